"""Tests of normalising rewards."""

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec


class Splitting(aow.StepWrapper):
    def take_step(self, step, action):
        return self.split_episode(step(action))


def paying(*episodes, spec=FLOAT, discount=1.0):
    env = Scripted(FLOAT, reward_spec=spec)
    for *rewards, last in episodes:
        env.timesteps += [
            dm_env.restart(0.0),
            *(dm_env.transition(x, 0.0) for x in rewards),
            dm_env.truncation(last, 0.0, discount),
        ]
    return env


def rewards(env, count):
    timesteps = [env.reset(), *(env.step(None) for _ in range(count))]
    return [x.reward for x in timesteps if not x.first()]


class NormalizeRewardWrapperTest(parameterized.TestCase):
    def assert_returns(self, env, returns):
        statistics = env.statistics
        self.assertLen(returns, statistics.count)
        self.assertAlmostEqual(statistics.mean[()], np.mean(returns), places=12)
        self.assertAlmostEqual(statistics.variance[()], np.var(returns), places=12)

    @parameterized.parameters(0.0, 1.0)
    def test_the_return_starts_afresh_with_each_episode(self, discount):
        env = aow.NormalizeRewardWrapper(paying([1, 1], [1], discount=discount))
        got, returns = rewards(env, 4), [1, 1.99, 1]
        deviations = [1, *(np.sqrt(np.var(returns[:n]) + 1e-8) for n in (2, 3))]
        np.testing.assert_allclose(got, np.divide(1, deviations), rtol=1e-12)
        self.assert_returns(env, returns)

    def test_a_cut_further_out_ends_the_return(self):
        inner = paying([1, 1, 9], [1])
        del inner.timesteps[3]  # The limit resets before it.
        env = aow.StepLimitWrapper(aow.NormalizeRewardWrapper(inner), 2)
        rewards(env, 4)
        self.assert_returns(env, [1, 1.99, 1])

    def test_a_split_ends_the_return_only_from_further_in(self):
        inside = Splitting(aow.NormalizeRewardWrapper(paying([1, 2, 4]), gamma=0.5))
        outside = aow.NormalizeRewardWrapper(Splitting(paying([1, 2, 4])), gamma=0.5)
        for env, returns in (inside, [1, 2.5, 5.25]), (outside, [1, 2, 4]):
            rewards(env, 5)
            self.assert_returns(env, returns)

    def test_a_failed_step_leaves_no_trace(self):
        env = aow.NormalizeRewardWrapper(paying([1, np.inf, 2]), gamma=0.5)
        rewards(env, 1)
        self.assertRaisesRegex(ValueError, 'reward: .*infinite', env.step, None)
        env.step(None)
        self.assert_returns(env, [1, 2.5])

    def test_a_refused_observation_takes_its_reward_with_it(self):
        inner = Scripted({'x': FLOAT}, [{'x': 0}, {'x': 0}, {}, {'x': 0}], reward=1.0)
        env = aow.NormalizeRewardWrapper(inner, gamma=0.5)
        rewards(env, 1)
        self.assertRaises(ValueError, env.step, None)
        env.step(None)
        self.assert_returns(env, [1, 1.5])

    @parameterized.parameters(FLOAT, specs.Array((1,), 'f4'))
    def test_the_dummy_reward_of_a_first_is_no_sample(self, spec):
        def play(*wrappers):
            env = aow.wrap_all(testing.FakeEnvironment({}, None, spec), wrappers)
            got = [env.step(np.zeros(2)).reward for _ in range(25)]
            return got, env.statistics.count, env.statistics.variance

        wrappers = aow.ExtendedTimeStepWrapper, aow.NormalizeRewardWrapper
        assert_same(play(*wrappers), play(*reversed(wrappers)))
        self.assertEqual(play(*wrappers)[1], 22)

    def test_a_first_is_no_sample_when_the_specs_change_with_it(self):
        inner = testing.FakeEnvironment({'x': FLOAT})
        env = aow.NormalizeRewardWrapper(aow.ExtendedTimeStepWrapper(inner))
        env.reset()
        inner.observation_spec()['x'] = specs.Array((2,), float)
        self.assertEqual(env.reset().observation['x'].shape, (2,))
        self.assertEqual(env.statistics.count, 0)

    @parameterized.parameters(((),), ((1,),))
    def test_frozen_statistics_need_a_sample(self, shape):
        spec = specs.Array(shape, float)
        inner, empty = paying([np.ones(shape)], spec=spec), aow.RunningStatistics(spec)
        env = aow.NormalizeRewardWrapper(inner, empty, frozen=True)
        self.assertRaisesRegex(ValueError, 'need a sample', rewards, env, 1)

    def test_frozen_statistics_divide_and_clip(self):
        statistics = aow.RunningStatistics(FLOAT, clip=3)
        statistics.update([98, 102])
        env = aow.NormalizeRewardWrapper(paying([1, -4, 50]), statistics, frozen=True)
        np.testing.assert_allclose(rewards(env, 3), [0.5, -2, 3])
        assert_spec(env.reward_spec(), specs.BoundedArray, (), 'f8', -3, 3)
        self.assert_returns(env, [98, 102])

    @parameterized.product(clip=(None, 0.3), frozen=(False, True), dtype=('f4', 'f8'))
    def test_numbers_and_arrays_give_the_same_bits(self, clip, frozen, dtype):
        numbers = np.r_[0, 0, np.random.default_rng(0).normal(3, 9, 40)]
        results = []
        for shape in (), (1,):
            spec = specs.Array(shape, dtype)
            statistics = aow.RunningStatistics(spec, clip=clip)
            statistics.update(np.reshape([1, 8] if frozen else [], (-1, *shape)))
            inner = paying(numbers.reshape(-1, *shape).tolist(), spec=spec)
            env = aow.NormalizeRewardWrapper(inner, statistics, frozen=frozen)
            parts = rewards(env, 42), statistics.mean, statistics.variance
            results.append([np.ravel(x) for x in parts])
        assert_same(*results)

    def test_each_element_has_its_own_return(self):
        spec = {'a': specs.DiscreteArray(9), 'b': specs.Array((2,), 'f4')}
        episode = [{'a': 1, 'b': [1, 8]}, {'a': 4, 'b': [8, 0]}]
        env = aow.NormalizeRewardWrapper(paying(episode, spec=spec), gamma=1)
        wanted = {'a': 4 / np.sqrt(4 + 1e-8), 'b': np.float32([2, 0])}
        assert_same(rewards(env, 2)[1], wanted)
        assert_spec(env.reward_spec()['a'], specs.Array, (), 'f8')

    @parameterized.parameters(
        ({'gamma': 1.5}, 'gamma must be at most 1'),
        ({'frozen': True}, 'frozen=True needs statistics'),
        ({'statistics': aow.RunningStatistics({'x': FLOAT})}, 'for other specs'),
    )
    def test_bad_arguments(self, arguments, message):
        with self.assertRaisesRegex(ValueError, message):
            aow.NormalizeRewardWrapper(paying(), **arguments)


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    has_lasting_state = True

    def make_wrapper(self, environment):
        return aow.NormalizeRewardWrapper(environment)


if __name__ == '__main__':
    absltest.main()
