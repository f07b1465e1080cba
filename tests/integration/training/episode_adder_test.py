"""The recipe of docs/offline-data.md, on what Acme's `EpisodeAdder` writes."""

import acme
import gym
import numpy as np
import reverb
import tree
from absl.testing import absltest, parameterized
from acme.adders import reverb as adders
from dm_control import suite

import acme_obs_wrappers as aow
import helpers
from recorded import record, stacked

RECIPES = helpers.run_page(helpers.ROOT / 'docs' / 'offline-data.md')


class Adding(aow.EnvironmentWrapper):
    """Gives an adder each timestep, as Acme's actors do."""

    def reset(self):
        self._arguments['adder'].add_first(timestep := super().reset())
        return timestep

    def step(self, action):
        self._arguments['adder'].add(action, timestep := super().step(action))
        return timestep


def walker():
    return suite.load('walker', 'walk', {'time_limit': 0.2, 'random': 0})


def cartpole():
    return aow.GymWrapper(gym.make('CartPole-v1'), seed=0)


class EpisodeAdderTest(parameterized.TestCase):
    def written(self, like, length=None, **options):
        """One episode as a learner samples it, and as the live chain gave it."""
        specs = acme.make_environment_spec(like)
        signature = adders.EpisodeAdder.signature(specs, sequence_length=length)
        name = adders.DEFAULT_PRIORITY_TABLE
        server = reverb.Server([reverb.Table.queue(name, 1, signature=signature)])
        self.addCleanup(server.stop)
        address = f'localhost:{server.port}'
        adder = adders.EpisodeAdder(reverb.Client(address), 100, **options)
        _, live = record(stacked, Adding(like, adder=adder))
        samples = reverb.TrajectoryDataset.from_table_signature(address, name, 1)
        return tree.map_structure(np.asarray, next(iter(samples)).data), live

    @parameterized.parameters((walker, 1), (cartpole, 0))
    def test_a_time_limit_and_a_fall(self, make, last_discount):
        trajectory, live = self.written(like := aow.SinglePrecisionWrapper(make()))
        got = RECIPES['from_acme'](trajectory, stacked, like)
        helpers.assert_same(got, live)
        self.assertEqual(got['discount'][-1], last_discount)
        with self.assertRaisesRegex(ValueError, "Name the layout.*'dummy_last'"):
            aow.replay(stacked, trajectory._asdict(), like=like)

    def test_padding_is_not_taken_for_steps(self):
        like = aow.SinglePrecisionWrapper(walker())
        trajectory, _ = self.written(like, 100, padding_fn=np.zeros)
        with self.assertRaisesRegex(ValueError, "'discount' is 0.0 in row 8 of 100"):
            RECIPES['from_acme'](trajectory, stacked, like)


if __name__ == '__main__':
    absltest.main()
