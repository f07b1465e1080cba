"""Tests of `EpisodeStatisticsWrapper`."""

import copy
import pickle

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same


def paying(*episodes, spec=FLOAT):
    """An environment with these rewards, one list for each episode."""
    env = Scripted(FLOAT, *(range(len(x) + 1) for x in episodes), reward_spec=spec)
    rewards = (x for episode in episodes for x in (None, *episode))
    env.timesteps = [
        x._replace(reward=y, discount=0.5) for x, y in zip(env.timesteps, rewards)
    ]
    return env


def finish(env):
    while not env.step(0).last():
        pass
    return env.get_statistics()


class EpisodeStatisticsTest(parameterized.TestCase):
    @parameterized.parameters(
        ({}, [(3, 2), (10, 1), (15, 3)]),
        ({'deque_size': 2}, [(3, 2), (6.5, 1.5), (12.5, 2)]),
    )
    def test_means_over_the_latest_episodes(self, options, wanted):
        env = aow.EpisodeStatisticsWrapper(paying([1, 2], [10], [4, 5, 6]), **options)
        for total, length in wanted:
            got = finish(env)
            self.assertEqual(got, {'return': total, 'length': length})
            self.assertEqual(list(map(type, got.values())), [float, float])

    def test_timesteps_pass_unchanged(self):
        env = aow.EpisodeStatisticsWrapper(testing.FakeEnvironment(FLOAT))
        twin = testing.FakeEnvironment(FLOAT)
        for _ in range(13):
            assert_same(env.step(np.ones(2)), twin.step(np.ones(2)))

    def test_has_none_before_the_first_episode_ends(self):
        env = aow.EpisodeStatisticsWrapper(paying([1, 2]))
        for _ in range(2):
            self.assertRaisesRegex(ValueError, 'No episode', env.get_statistics)
            env.step(0)
        self.assertRaisesRegex(ValueError, 'No episode', env.get_statistics)

    @parameterized.parameters(lambda env: env.reset(), lambda env: env.step(0))
    def test_an_episode_cut_short_does_not_count(self, restart):
        inner = paying([1], [100, 100], [2, 3])
        del inner.timesteps[4]
        env = aow.EpisodeStatisticsWrapper(inner, 9)
        finish(env), env.reset(), env.step(0), restart(env)
        self.assertEqual(env.get_statistics(), {'return': 1, 'length': 1})
        self.assertEqual(finish(env), {'return': 3, 'length': 1.5})

    def test_an_episode_whose_start_was_missed_does_not_count(self):
        inner = paying([1, 2, 3], [4])
        inner.reset(), inner.step(0)
        env = aow.EpisodeStatisticsWrapper(inner, 9)
        self.assertRaisesRegex(ValueError, 'No episode', finish, env)
        self.assertEqual(finish(env), {'return': 4, 'length': 1})

    @parameterized.parameters(
        ('f4', [2**24, 1, 1]), ('f2', [2048, 1, 1]), ('u1', [255] * 3), ('?', [1] * 3)
    )
    def test_totals_do_not_round_or_wrap(self, dtype, rewards):
        inner = paying(np.array(rewards, dtype), spec=specs.Array((), dtype))
        got = finish(aow.EpisodeStatisticsWrapper(inner))
        self.assertEqual(got['return'], sum(rewards))

    def test_an_overflow_is_refused(self):
        env = aow.EpisodeStatisticsWrapper(paying([1e308, 1e308]))
        self.assertRaisesRegex(ValueError, 'reward: .*overflows', finish, env)

    def test_nested_rewards_give_a_nested_return(self):
        spec = {'a': specs.Array((2,), 'f4'), 'b': FLOAT}
        inner = paying([{'a': [1, 2], 'b': 3}, {'b': 6, 'a': [4, 5]}], spec=spec)
        env = aow.EpisodeStatisticsWrapper(inner)
        finish(env)['return']['a'][:] = 0
        assert_same(env.get_statistics()['return'], {'a': np.array([5.0, 7]), 'b': 9.0})

    def test_starts_afresh_when_the_rewards_change_shape(self):
        inner = paying([1], [[2, 3]])
        env = aow.EpisodeStatisticsWrapper(inner, 2)
        finish(env)
        inner.other_specs['reward_spec'] = specs.Array((2,), float)
        assert_same(finish(env)['return'], np.array([2.0, 3]))

    def test_copies_keep_their_own_totals(self):
        env = aow.EpisodeStatisticsWrapper(paying([1], [2, 3]), 3)
        finish(env), env.reset(), env.step(0)
        for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
            self.assertEqual(finish(twin), {'return': 3, 'length': 1.5})

    @parameterized.parameters(
        (FLOAT, 0, ValueError, 'deque_size must be at least 1'),
        (FLOAT, None, TypeError, 'deque_size must be an integer'),
        (specs.StringArray(()), 1, ValueError, 'reward: expected numbers'),
        (specs.Array((-1,), float), 1, ValueError, 'reward: expected a fixed shape'),
    )
    def test_bad_arguments(self, spec, deque_size, error, message):
        with self.assertRaisesRegex(error, message):
            aow.EpisodeStatisticsWrapper(paying(spec=spec), deque_size)


if __name__ == '__main__':
    absltest.main()
