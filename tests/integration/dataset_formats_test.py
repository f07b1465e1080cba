"""The recipes of docs/offline-data.md, on rows laid out as each project stores them."""

import functools
import io

import gymnasium
import h5py
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import helpers
from recorded import each, record, stacked, without_last_observation
from simulators import suite_task

ENDS = 'terminals', 'timeouts'


@functools.cache
def recipe(name):
    return helpers.run_page(helpers.ROOT / 'docs' / 'offline-data.md')[name]


def cartpole():
    """Its first three episodes include a fall and a time limit."""
    return aow.GymWrapper(gymnasium.make('CartPole-v1', max_episode_steps=18), seed=0)


def walker(steps=5):
    """The files have float32 values and actions in [-1, 1], as this chain has."""
    return aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(suite_task(steps=steps)))


def episodes(like, count=3):
    return zip(*(record(stacked, like) for _ in range(count)))


def dummy_first(episode):
    rows = {'observation': episode['observation']}
    for role, dummy in ('action', 0), ('reward', 0), ('discount', 1):
        rows[role] = np.insert(episode[role], 0, dummy, axis=0)
    return rows


def flags(episode):
    """The markers of RLDS and of Dreamer, with a row for each observation."""
    rows = np.arange(len(episode['reward']) + 1)
    is_last = rows == rows[-1]
    is_terminal = is_last & (episode['discount'][-1] == 0)
    return {'is_first': rows == 0, 'is_last': is_last, 'is_terminal': is_terminal}


def joined(parts):
    return each(lambda *x: np.concatenate(x), *parts)


def npz(arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return np.load(io.BytesIO(file.getvalue()))


def hdf5(arrays):
    with h5py.File(file := io.BytesIO(), 'w') as root:
        root.update(arrays)
    return h5py.File(file, 'r')


def without(role, episode):
    return {k: x for k, x in episode.items() if k != role}


class FormatTest(parameterized.TestCase):
    def test_rlds(self):
        recorded, live = episodes(like := cartpole())
        self.assertEqual({x['discount'][-1] for x in recorded}, {0, 1})
        for episode, wanted in zip(recorded, live):
            columns = {**episode, **flags(episode)}
            for role in 'action', 'reward', 'discount':
                columns[role] = np.append(episode[role], 0)
            steps = (dict(zip(columns, row)) for row in zip(*columns.values()))
            helpers.assert_same(recipe('from_rlds')(steps, stacked, like), wanted)

    def test_d4rl(self):
        recorded, live = episodes(like := cartpole())
        parts = []
        for episode in recorded:
            ends = flags(episode)
            parts.append(
                {
                    'observations': episode['observation'][:-1],
                    'next_observations': episode['observation'][1:],
                    'actions': episode['action'],
                    'rewards': np.float32(episode['reward']),
                    'terminals': ends['is_terminal'][1:],
                    'timeouts': (ends['is_last'] & ~ends['is_terminal'])[1:],
                }
            )
        dataset = {**joined(parts), 'metadata/algorithm': b'SAC'}
        wanted = [without('discount', without_last_observation(x)) for x in live]
        helpers.assert_same(list(recipe('from_d4rl')(dataset, stacked, like)), wanted)
        for part, name in zip(
            sorted(parts, key=lambda x: x['timeouts'][-1])[::2], ENDS
        ):
            both = joined([part, part])
            both.update({x: both[f'{x}s'] for x in ('observation', 'action', 'reward')})
            with self.assertRaisesRegex(ValueError, f"'{name}' is True"):
                aow.replay(stacked, both, like=like, layout='no_last_observation')

    def test_exorl(self):
        episode, live = record(stacked, like := aow.FlattenObservationWrapper(walker()))
        rows = dummy_first(episode)
        for role in 'reward', 'discount':
            rows[role] = rows[role][:, np.newaxis]
        file = npz({**rows, 'physics': np.zeros((6, 18))})
        helpers.assert_same(recipe('from_exorl')(file, stacked, like), live)

    def test_vd4rl(self):
        def wrap(env):
            return aow.FrameStackingWrapper(env, 3, axis=0, concatenate=True)

        camera = aow.MujocoPixelWrapper(
            helpers.Simulated(helpers.FLOAT, episode_length=4)
        )
        like = aow.SinglePrecisionWrapper(aow.ImageLayoutWrapper(camera))
        recorded, live = zip(*(record(wrap, like) for _ in range(3)))
        step_type = np.array([0.0, 1, 1, 1, 2])  # Its converter stores floats.
        file = hdf5(
            joined({**dummy_first(x), 'step_type': step_type} for x in recorded)
        )
        self.assertEqual(file['observation'].shape, (15, 3, 84, 84))
        helpers.assert_same(tuple(recipe('from_vd4rl')(file, wrap, like)), live)
        with self.assertRaisesRegex(ValueError, "'step_type' is 2.0 in row 4 of 15"):
            aow.replay(wrap, file, like=like, layout='dummy_first')

    def test_split_goes_into_the_groups_of_an_hdf5_file(self):
        file = hdf5({'observation/height': np.arange(5.0), 'action': np.arange(5)})
        first, second = recipe('split')(file, [0, 1, 0, 0, 1])
        self.assertEqual(first['observation']['height'].tolist(), [0, 1])
        self.assertEqual(second['action'].tolist(), [2, 3, 4])

    def test_dreamer(self):
        episode, live = record(stacked, like := walker())
        rows = without('discount', dummy_first(episode))
        image = np.zeros((6, 64, 64, 3), np.uint8)
        file = npz(
            {**rows.pop('observation'), **rows, **flags(episode), 'image': image}
        )
        got = recipe('from_dreamer')(file, stacked, like)
        helpers.assert_same(got, without('discount', live))

    def test_robomimic(self):
        episode, live = record(stacked, like := suite_task(steps=5))
        arrays = {
            'actions': episode['action'],
            'rewards': episode['reward'],
            'dones': [0, 0, 1, 1, 1],  # Each step that ends in a successful state.
            'states': np.zeros((5, 18)),
        }
        for key, rows in episode['observation'].items():
            arrays.update({f'obs/{key}': rows[:-1], f'next_obs/{key}': rows[1:]})
        file = hdf5({f'data/demo_0/{key}': x for key, x in arrays.items()})
        got = recipe('from_robomimic')(file['data/demo_0'], stacked, like)
        helpers.assert_same(got, without('discount', without_last_observation(live)))


if __name__ == '__main__':
    absltest.main()
