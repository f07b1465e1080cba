"""Tests DelayedRewardWrapper."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import testing
from helpers import FLOAT


def paying(rewards, period, spec=FLOAT):
    """A started wrapper around two episodes with these rewards."""
    frames = [0.0] * (len(rewards) + 1)
    inner = helpers.Scripted(FLOAT, frames, frames, reward_spec=spec)
    inner.timesteps = [
        x._replace(reward=reward)
        for x, reward in zip(inner.timesteps, [None, *rewards] * 2)
    ]
    env = aow.DelayedRewardWrapper(inner, period)
    env.reset()
    return env


class DelayedRewardTest(parameterized.TestCase):
    @parameterized.parameters(
        (1, [1, 2, 3, 4, 5]),
        (2, [0, 3, 0, 7, 5]),
        (5, [0, 0, 0, 0, 15]),
        (None, [0, 0, 0, 0, 15]),
        (np.inf, [0, 0, 0, 0, 15]),
    )
    def test_pays_each_period_and_at_last(self, period, wanted):
        env = paying([1, 2, 3, 4, 5], period)
        rewards = [env.step(None).reward for _ in range(11)]
        self.assertEqual(rewards, [*wanted, None, *wanted])

    def test_sums_each_leaf_in_its_dtype(self):
        spec = {'b': specs.Array((2,), np.float32), 'a': [specs.Array((), np.int32)]}
        env = paying([{'a': [3], 'b': [0.5, 1]}] * 2, 2, spec)
        for count in 0, 2:
            wanted = {'b': np.float32([0.5, 1]) * count, 'a': [np.int32(3 * count)]}
            helpers.assert_same(env.step(None).reward, wanted)

    @parameterized.parameters(
        (1, (1, 3), (1, 3)),
        (2, (1, 3), (0, np.inf)),
        (None, (-3, -1), (-np.inf, 0)),
        (2, ([-1, 0], [1, 0]), ([-np.inf, 0], [np.inf, 0])),
    )
    def test_the_spec_holds_zero_and_every_sum(self, period, inner, wanted):
        spec = specs.BoundedArray(np.shape(inner[0]), np.float32, *inner)
        env = aow.DelayedRewardWrapper(
            testing.FakeEnvironment(FLOAT, None, spec), period
        )
        helpers.assert_spec(env.reward_spec(), type(spec), spec.shape, 'f4', *wanted)
        testing.check_environment(env)

    @parameterized.parameters(
        (100, np.int8), (-(2**63), np.int64), (True, bool), (3e38, np.float32)
    )
    def test_refuses_a_sum_that_overflows(self, reward, dtype):
        env = paying([reward] * 2, 2, specs.Array((), dtype))
        env.step(None)
        self.assertRaisesRegex(ValueError, 'reward: .*overflows', env.step, None)

    @parameterized.parameters(
        lambda env: aow.DelayedRewardWrapper(env, np.inf),
        lambda env: aow.ActionRepeatWrapper(env, 5000),
    )
    def test_a_long_sum_of_narrow_floats_does_not_stall(self, wrap):
        spec, one = specs.Array((), np.float16), np.float16(1)
        env = wrap(helpers.Scripted(FLOAT, [0] * 5001, reward=one, reward_spec=spec))
        while not (timestep := env.step(None)).last():
            pass
        helpers.assert_same(timestep.reward, np.float16(5000))

    def test_a_reset_drops_what_is_held_and_starts_the_count_again(self):
        env = aow.DelayedRewardWrapper(helpers.Scripted(FLOAT, range(9), reward=1.0), 3)
        env.timesteps[3] = env.timesteps[0]
        env.reset(), env.step(None), env.step(None), env.reset()
        self.assertEqual([env.step(None).reward for _ in range(3)], [0, 0, 3])

    @parameterized.parameters((0, ValueError), (1.5, TypeError))
    def test_refuses_a_bad_period(self, period, error):
        with self.assertRaisesRegex(error, 'accumulation_period'):
            aow.DelayedRewardWrapper(catalog.fake(), period)


if __name__ == '__main__':
    absltest.main()
