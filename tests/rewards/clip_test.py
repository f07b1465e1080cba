"""Tests of clipping rewards."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec


def clipped(spec, reward, *limits):
    env = Scripted(FLOAT, [0.0, 0.0], reward=reward, reward_spec=spec)
    env = aow.ClipRewardWrapper(env, *limits)
    assert env.reset().reward is None
    return env.step(None).reward, env.reward_spec()


class ClipRewardWrapperTest(parameterized.TestCase):
    @parameterized.parameters('f8', 'f4')
    def test_values(self, dtype):
        rewards = np.array([-np.inf, -3, -0.25, 1, 2, np.nan], dtype)
        wanted = np.array([-1, -1, -0.25, 1, 1, np.nan], dtype)
        assert_same(clipped(specs.Array((6,), dtype), rewards)[0], wanted)
        one_by_one = [clipped(specs.Array((), dtype), x)[0] for x in rewards]
        assert_same(one_by_one, list(wanted))

    @parameterized.parameters(
        (FLOAT, (), 'f8', -1, 1),
        (FLOAT, (0, np.inf), 'f8', 0, np.inf),
        (specs.BoundedArray((), 'f4', 0, 5), (-1, 0.1), 'f4', 0, np.float32(0.1)),
        (specs.BoundedArray((), 'f2', 3, 5), (), 'f2', 1, 1),
        (specs.DiscreteArray(6), (0.5, 2.5), 'f8', 0.5, 2.5),
    )
    def test_specs_follow(self, inner, limits, dtype, low, high):
        got, spec = clipped(inner, 4, *limits)
        assert_spec(spec, specs.BoundedArray, (), dtype, low, high)
        assert_same(got, np.array(min(4, high), dtype))

    @parameterized.parameters((2, 1), (np.inf, np.inf), (np.nan, 1))
    def test_refuses_an_empty_range(self, *limits):
        self.assertRaisesRegex(ValueError, 'minimum', clipped, FLOAT, 0.0, *limits)


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.ClipRewardWrapper(environment, -0.5, 30)


if __name__ == '__main__':
    absltest.main()
