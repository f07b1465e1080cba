"""`replay` takes the layout that it is given, and checks that it has one episode."""

import copy
import functools

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import StepType, specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing
from recorded import each, record, stacked, without_last_observation

ACTION = specs.BoundedArray((), float, -1, 1)
LAYOUTS = None, 'dummy_first', 'dummy_last', 'no_last_observation'
STEP_MARKERS = 'terminals', 'timeouts', 'terminations', 'truncations', 'dones'


def fake(spec=helpers.FLOAT, action=ACTION):
    return testing.FakeEnvironment(spec, action, episode_length=4)


def replay(episode, layout=None, like=None, wrap=lambda env: env):
    return aow.replay(wrap, episode, like=like or fake(), layout=layout)


def laid_out(episode, layout, dummy=0.0):
    """A recorded episode in one of the layouts."""
    if layout == 'no_last_observation':
        return without_last_observation(episode)
    before, after = (
        [dummy] * (layout == 'dummy_first'),
        [dummy] * (layout == 'dummy_last'),
    )
    return {
        role: rows if role == 'observation' else [*before, *rows, *after]
        for role, rows in episode.items()
    }


class LayoutTest(parameterized.TestCase):
    @parameterized.product(layout=LAYOUTS, dummy=[0.0, 0.375, -7, np.nan, None])
    def test_each_gives_the_live_values_whatever_its_dummy(self, layout, dummy):
        episode, live = record(stacked, fake())
        got = replay(laid_out(episode, layout, dummy), layout, wrap=stacked)
        is_short = layout == 'no_last_observation'
        helpers.assert_same(got, without_last_observation(live) if is_short else live)

    def test_rlds_rows_of_cartpole(self):
        like = aow.GymWrapper(gymnasium.make('CartPole-v1'))
        episode = {
            'observation': np.zeros((4, 4)),
            'action': [0, 1, 1, 0],
            'reward': [1, 1, 1, 0],
            'discount': [1, 1, 1, 0],
        }
        self.assertRaisesRegex(
            ValueError, 'Name the layout', replay, episode, like=like
        )
        got = replay(episode, 'dummy_last', like)
        self.assertEqual(
            [got[x].tolist() for x in ('action', 'reward', 'discount')],
            [[0, 1, 1], [1, 1, 1], [1, 1, 1]],
        )

    def test_a_sparse_reward_and_a_repeated_first_action(self):
        episode = {
            'observation': [1, 2, 3, 4],
            'action': [0.25, 0.25, 0.5, 0.75],
            'reward': [0, 0, 0, 1],
        }
        self.assertRaisesRegex(ValueError, 'Name the layout', replay, episode)
        got = replay(episode, 'no_last_observation')
        self.assertEqual({k: x.tolist() for k, x in got.items()}, episode)

    @parameterized.parameters('action', 'reward', 'discount')
    def test_equal_counts_list_the_layouts_even_with_markers(self, role):
        episode = {'observation': [1, 2], role: [0, 1], 'step_type': [0, 2]}
        with self.assertRaisesRegex(ValueError, '.*'.join([role, *LAYOUTS[1:]])):
            replay(episode)

    @parameterized.parameters(*LAYOUTS[1:])
    def test_counts_that_contradict_the_layout(self, layout):
        episode = {'observation': [1, 2, 3], 'action': [0, 0, 0], 'reward': [0, 1]}
        wanted = f"reward has 2 rows for 3 .*Expected 3 with layout='{layout}'"
        self.assertRaisesRegex(ValueError, wanted, replay, episode, layout)

    def test_an_unknown_layout(self):
        with self.assertRaisesRegex(ValueError, "layout must .*'dummy_last'.*'rlds'"):
            replay({'observation': [1]}, 'rlds')

    def test_dreamers_flat_keys(self):
        like = fake({'orientations': helpers.FLOAT})
        episode = {'orientations': [1.0, 2.0], 'reward': [0, 1]}
        with self.assertRaisesRegex(ValueError, "'orientations'.*under 'observation'"):
            replay(episode, 'dummy_first', like)
        got = replay({**episode, 'observation': episode}, 'dummy_first', like)
        self.assertEqual(got['observation']['orientations'].tolist(), [1, 2])


class Bonus(aow.StepWrapper):
    def take_step(self, step, action):
        timestep = step(action)
        return timestep._replace(reward=timestep.reward + timestep.observation)


class NoLastObservationTest(parameterized.TestCase):
    @parameterized.parameters(False, True)
    def test_normalisers_learn_from_each_recorded_row_once(self, reverse):
        def wrap(env, observations, rewards):
            wrappers = [
                functools.partial(
                    aow.NormalizeObservationWrapper, statistics=observations
                ),
                functools.partial(aow.NormalizeRewardWrapper, statistics=rewards),
            ]
            return aow.wrap_all(env, wrappers[:: -1 if reverse else 1])

        ours, theirs = (
            {
                x: aow.RunningStatistics(helpers.FLOAT)
                for x in ('observations', 'rewards')
            }
            for _ in range(2)
        )
        episode, live = record(functools.partial(wrap, **theirs), fake())
        episode = without_last_observation(episode)
        got = replay(episode, LAYOUTS[3], wrap=functools.partial(wrap, **ours))
        helpers.assert_same(got, without_last_observation(live))
        self.assertEqual([x.count for x in ours.values()], [4, 4])
        self.assertAlmostEqual(ours['observations'].mean, episode['observation'].mean())

    def test_a_delay_returns_all_in_the_last_step(self):
        episode = {'observation': [1, 2, 3, 4], 'reward': [1, 2, 4, 8]}
        got = replay(episode, LAYOUTS[3], wrap=lambda x: aow.DelayedRewardWrapper(x, 3))
        self.assertEqual(got['reward'].tolist(), [0, 0, 7, 8])

    def test_no_reward_is_computed_from_the_missing_observation(self):
        episode = {'observation': [1, 2, 3], 'reward': [0, 0, 0]}
        with self.assertRaisesRegex(ValueError, "^Bonus cannot .*layout='dummy_last'"):
            replay(episode, LAYOUTS[3], wrap=Bonus)
        got = replay(episode, 'dummy_last', wrap=Bonus)
        self.assertEqual(got['reward'].tolist(), [2, 3])

    @parameterized.parameters(({'reward': [0.1, 0.2]},), ({},))
    def test_other_wrappers_that_leave_the_reward_alone_run(self, more):
        episode = {'observation': [1, 2], **more}
        got = replay(episode, LAYOUTS[3], wrap=helpers.Forwarding)
        self.assertEqual({k: x.tolist() for k, x in got.items()}, episode)


class MarkerTest(parameterized.TestCase):
    @parameterized.parameters(
        ('step_type', [0, 2, 0, 2], 1),
        ('step_type', [0.0, 1.0, 0.0, 1.0], 2),
        ('step_type', [StepType.MID] * 3 + [StepType.LAST], 0),
        ('step_type', [1, 2, 1], 1),
        ('is_first', [True, False, True, False], 2),
        ('is_first', [False] * 4, 0),
        ('start_of_episode', [1, 0, 0, 1], 3),
        ('start_of_episode', [0, 0, 0, 0], 0),
        ('is_last', [False, False, True, False], 2),
        ('is_terminal', [True, False, False, False], 0),
        *((x, [False, True, False], 1) for x in STEP_MARKERS),
        ('dones', np.float32([[1], [0], [1]]), 0),
    )
    def test_the_error_names_the_column_and_the_row(self, name, values, row):
        with self.assertRaisesRegex(ValueError, f"'{name}' is .* in row {row} "):
            replay({'observation': [1, 2, 3, 4], name: values})

    @parameterized.product(name=STEP_MARKERS, layout=LAYOUTS)
    def test_a_step_marker_lies_in_the_row_of_its_reward(self, name, layout):
        def marked(row):
            episode = {'observation': np.arange(4), name: np.arange(3) == row}
            return laid_out(episode, layout, dummy=True)

        got = replay(marked(2), layout)['observation']
        self.assertEqual(got[:3].tolist(), [0, 1, 2])
        wanted = f"'{name}' is True in row {1 + (layout == 'dummy_first')} "
        self.assertRaisesRegex(ValueError, wanted, replay, marked(1), layout)

    @parameterized.product(layout=LAYOUTS, has_ended=[False, True])
    def test_one_episode_passes_even_if_it_is_unfinished(self, layout, has_ended):
        starts, ends = [True, False, False], [False, False, has_ended]
        episode = {
            'observation': [1, 2, 3],
            'step_type': [0, 1, 1 + has_ended],
            **dict.fromkeys(('is_first', 'start_of_episode'), starts),
            **dict.fromkeys(('is_last', 'is_terminal'), ends),
        }
        helpers.assert_same(replay(episode, layout), {'observation': np.arange(1.0, 4)})

    def test_a_loop_may_record_the_step_types_of_its_steps_alone(self):
        got = replay({'observation': [1, 2, 3], 'step_type': [1, 2]})
        self.assertEqual(got['observation'].tolist(), [1, 2, 3])

    def test_a_marker_of_another_length(self):
        with self.assertRaisesRegex(ValueError, "'timeouts' has 9 values for 2 obs"):
            replay({'observation': [1, 2], 'timeouts': np.zeros(9)})


class StatisticsTest(parameterized.TestCase):
    @parameterized.product(
        kind=[aow.NormalizeObservationWrapper, aow.NormalizeRewardWrapper],
        make=[lambda: None, lambda: aow.RunningStatistics(helpers.FLOAT, clip=5)],
    )
    def test_those_that_wrap_makes_would_start_afresh(self, kind, make):
        with self.assertRaisesRegex(ValueError, f'^{kind.__name__} .*`statistics`'):
            replay({'observation': [1]}, wrap=lambda x: stacked(kind(x, make())))

    def test_the_callers_learn_from_every_episode(self):
        statistics = aow.RunningStatistics(helpers.FLOAT)
        wrap = functools.partial(aow.NormalizeObservationWrapper, statistics=statistics)
        for rows in [1, 2], [3, 6]:
            replay({'observation': rows}, wrap=wrap)
        self.assertEqual((statistics.count, statistics.mean), (4, 3))

    def test_wrap_is_called_twice_only_while_they_are_empty(self):
        observations, rewards = (aow.RunningStatistics(helpers.FLOAT) for _ in 'ab')
        calls = []

        def wrap(env):
            calls.append(env)
            env = aow.NormalizeObservationWrapper(env, observations)
            return aow.NormalizeRewardWrapper(env, rewards)

        for total in 2, 3:
            replay({'observation': [1, 2], 'reward': [1]}, wrap=wrap)
            self.assertLen(calls, total)

    def test_wrap_may_load_frozen_ones(self):
        statistics = aow.RunningStatistics(helpers.FLOAT)
        statistics.update(np.array([0.0, 4.0]))

        def wrap(env):
            loaded = copy.deepcopy(statistics)
            return aow.NormalizeObservationWrapper(env, loaded, frozen=True)

        got = replay({'observation': [2, 6]}, wrap=wrap)
        np.testing.assert_allclose(got['observation'], [0, 2], atol=1e-6)


class ScaleTest(parameterized.TestCase):
    @parameterized.parameters(
        ((2, 2, 3), np.float32, 1, np.uint8(255)),
        ((2, 2, 3), np.float32, 1, np.float32(255)),
        ((2, 2), np.float64, 1, np.float32(-0.5)),
        ((12,), np.float32, 1, np.uint8(255)),
        ((), np.int32, 4, np.int32(5)),
        ((2, 2), np.uint8, 15, np.uint8(255)),
    )
    def test_values_outside_the_bounds(self, shape, dtype, maximum, value):
        like = fake({'image': specs.BoundedArray(shape, dtype, 0, maximum)})
        rows = np.zeros((3, *shape), value.dtype)
        got = replay({'observation/image': rows}, like=like)['observation']
        helpers.assert_same(got, {'image': rows.astype(dtype)})
        rows[-1] = value
        with self.assertRaisesRegex(ValueError, f"'image': .* from 0.0 to .*{value}"):
            replay({'observation/image': rows}, like=like)

    def test_a_dummy_action_among_the_real_ones(self):
        episode = {'observation': [1, 2, 3], 'action': [-1, 0, 1]}
        with self.assertRaisesRegex(ValueError, 'action: expected values from 0'):
            replay(episode, 'dummy_last', fake(action=specs.DiscreteArray(2)))

    def test_float_images_under_an_integer_spec(self):
        like = fake(specs.Array((2, 2), np.uint8))
        with self.assertRaisesRegex(ValueError, 'expected uint8 values, got 0.5'):
            replay({'observation': np.full((1, 2, 2), 0.5)}, like=like)

    def test_overshoot_and_rounding_pass_as_they_do_live(self):
        like = fake([specs.BoundedArray(x, float, 0, 0.1) for x in ((2,), (2, 2))])
        rows = np.float32([[0, 0.2]]), np.full((1, 2, 2), np.float32(0.1))
        got = replay({'observation': rows}, like=like)['observation']
        helpers.assert_same(got, each(np.float64, list(rows)))


if __name__ == '__main__':
    absltest.main()
