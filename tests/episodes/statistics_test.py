"""Tests of `EpisodeStatisticsWrapper`."""

import copy
import functools
import pickle

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from gymnasium import spaces

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from gym_tasks import Robot
from helpers import FLOAT, Forwarding, Scripted, assert_same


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

    def test_an_episode_that_began_without_the_wrapper_is_abandoned(self):
        inner = paying([1, 2, 3], [4])
        inner.reset(), inner.step(0)
        del inner.timesteps[:2]
        env = aow.EpisodeStatisticsWrapper(inner, 9)
        self.assertTrue(env.step(0).first())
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
        (specs.Array((-1,), float), 1, ValueError, r'fixed shape, got .*\(-1,\)'),
    )
    def test_bad_arguments(self, spec, deque_size, error, message):
        with self.assertRaisesRegex(error, message):
            aow.EpisodeStatisticsWrapper(paying(spec=spec), deque_size)


class TheirRepeat(Forwarding):
    def step(self, action):
        for _ in range(3):
            if not (timestep := self.env.step(action)).mid():
                break
        return timestep


def counting(task, wrap=lambda x: x, flags=('is_success',)):
    task.action_space = spaces.Discrete(2)
    return aow.EpisodeStatisticsWrapper(wrap(aow.GymWrapper(task)), 4, flags=flags)


class FlagsContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        # What the wrapper asks of a `GymWrapper`, for a flag that is always true.
        environment.get_flag = bool
        environment.count_flag = functools.partial(steps_of, environment)
        return aow.EpisodeStatisticsWrapper(environment, flags='success')


def steps_of(fake, flag):
    return fake.tick


class FlagsTest(parameterized.TestCase):
    @parameterized.parameters(
        lambda x: x, lambda x: aow.ActionRepeatWrapper(x, 3), TheirRepeat
    )
    def test_shares_count_every_step_of_the_task(self, wrap):
        env = counting(task := Robot(), wrap)
        for task.successes in [2], [0], [1, 6], [4, 5]:  # 0 is the reset.
            got = finish(env)
        self.assertEqual(
            list(got), ['return', 'length', 'is_success_once', 'is_success_at_end']
        )
        self.assertEqual(
            (got['is_success_once'], got['is_success_at_end']), (0.75, 0.25)
        )

    def test_the_end_is_where_a_limit_further_out_puts_it(self):
        got = finish(aow.StepLimitWrapper(counting(Robot([2]), flags='is_success'), 2))
        self.assertEqual(got['is_success_at_end'], 1)

    def test_no_ops_and_abandoned_episodes_do_not_count(self):
        env = counting(
            task := Robot([1, 3]), lambda x: aow.NoopStartsWrapper(x, 0, 2, noop_min=2)
        )
        env.reset(), env.step(0)
        task.successes = [1]
        env.reset()
        self.assertEqual(finish(env)['is_success_once'], 0)

    @parameterized.parameters([1.0], [np.ones(1)], [np.True_])
    def test_a_flag_may_be_any_number_and_come_on_some_steps_alone(self, value):
        env = counting(task := Robot(), TheirRepeat, ['won'])
        observe = task.observe
        task.observe = lambda: (
            task.info.update(won=value) if task.steps == 1 else task.info.pop('won', 0),
            observe(),
        )[1]
        got = finish(env)
        self.assertEqual((got['won_once'], got['won_at_end']), (1, 0))

    def test_nan_is_no_success(self):
        (task := Robot()).info['won'] = np.nan
        with self.assertRaisesRegex(ValueError, 'a flag must be one number, got nan'):
            finish(counting(task, flags='won'))

    @parameterized.parameters(
        ('success', "never reported the flag 'success'.*'is_success'"),
        ('log', r"info\['log'\]: a flag must be one number"),
    )
    def test_names_a_flag_that_is_none(self, name, message):
        self.assertRaisesRegex(
            ValueError, message, finish, counting(Robot(), flags=name)
        )

    def test_a_copy_carries_on(self):
        env = counting(Robot([1]))
        env.reset(), env.step(0)
        self.assertEqual(finish(pickle.loads(pickle.dumps(env)))['is_success_once'], 1)

    def test_bad_arguments(self):
        self.assertRaisesRegex(TypeError, 'flags must be', counting, Robot(), flags=[1])
        with self.assertRaisesRegex(ValueError, 'need our GymWrapper'):
            aow.EpisodeStatisticsWrapper(paying(), flags='success')


if __name__ == '__main__':
    absltest.main()
