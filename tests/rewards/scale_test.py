"""Tests of scaling rewards."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec


def scaled(spec, reward, scale):
    env = Scripted(FLOAT, [0.0, 0.0], reward=reward, reward_spec=spec)
    env = aow.ScaleRewardWrapper(env, scale)
    assert env.reset().reward is None
    return env.step(None).reward, env.reward_spec()


class ScaleRewardWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        ('f8', 3.0, np.float64(1.5)),
        ('f8', np.array(3.0), np.float64(1.5)),
        ('f8', 3, np.float64(1.5)),
        ('f8', np.inf, np.float64(np.inf)),
        ('f4', 3.0, np.float32(1.5)),
        ('i4', 3, np.float64(1.5)),
        ('?', True, np.float64(0.5)),
    )
    def test_values_and_dtypes(self, dtype, reward, wanted):
        got, spec = scaled(specs.Array((), dtype, 'pay'), reward, 0.5)
        self.assertEqual((type(got), got), (type(wanted), wanted))
        assert_spec(spec, specs.Array, (), wanted.dtype)
        self.assertEqual(spec.name, 'pay')

    @parameterized.parameters((2, [2, 4], np.inf), (-2, -np.inf, [-2, -4]), (0, 0, 0))
    def test_bounds_follow(self, scale, low, high):
        inner = {'a': specs.BoundedArray((2,), 'f4', [1, 2], np.inf)}
        got, spec = scaled(inner, {'a': [1, 5]}, scale)
        assert_same(got, {'a': np.float32([scale, 5 * scale])})
        assert_spec(spec['a'], specs.BoundedArray, (2,), 'f4', low, high)

    @parameterized.parameters('f2', 'f4', 'f8')
    def test_a_reward_at_its_bound_stays_within_the_spec(self, dtype):
        for top in np.arange(1, 30).astype(dtype) / 7:
            got, spec = scaled(specs.BoundedArray((), dtype, 0, top), top, 0.1)
            self.assertEqual(got, spec.maximum)

    @parameterized.product(
        dtype=['f2', 'f4', 'f8', 'i8', '?'],
        wrapper=[(aow.ScaleRewardWrapper, 0.1), (aow.ClipRewardWrapper, -0.3, 7.7)],
    )
    def test_scalars_and_arrays_give_the_same_bits(self, dtype, wrapper):
        def result(reward):
            spec = specs.Array(reward.shape, dtype)
            inner = Scripted(FLOAT, [0.0, 0.0], reward=reward, reward_spec=spec)
            env = wrapper[0](inner, *wrapper[1:])
            env.reset()
            return env.step(None).reward

        rewards = np.random.default_rng(0).normal(0, 9, 20).astype(dtype)
        assert_same(np.array(list(map(result, rewards))), result(rewards))

    @parameterized.parameters(
        ('f2', np.float16(1000), 100), ('f2', 1000.0, 100), ('f8', 1e300, 1e300)
    )
    def test_refuses_an_overflow(self, dtype, reward, scale):
        with self.assertRaisesRegex(ValueError, 'reward: .* overflows float'):
            scaled(specs.Array((), dtype), reward, scale)

    @parameterized.parameters(
        ('f8', '2', TypeError), ('f8', np.inf, ValueError), ('U1', 2, ValueError)
    )
    def test_bad_arguments(self, dtype, scale, error):
        env = Scripted(FLOAT, reward_spec=specs.Array((), dtype))
        self.assertRaisesRegex(error, 'number', aow.ScaleRewardWrapper, env, scale)


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.ScaleRewardWrapper(environment, -2.5)

    def make_reward_spec(self):
        return specs.BoundedArray((), np.float64, 0.1, 7)


if __name__ == '__main__':
    absltest.main()
