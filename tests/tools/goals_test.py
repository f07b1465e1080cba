"""A goal task's `compute_reward` agrees with the chain's steps, or is refused."""

from functools import partial

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from gymnasium import spaces

import acme_obs_wrappers as aow
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class Reach(gymnasium.Env):
    action_space = spaces.Box(-2, 2, (2,), float)
    observation_space = spaces.Dict(
        dict.fromkeys(['achieved_goal', 'desired_goal', 'observation'], action_space)
    )

    def observe(self, place):
        return {
            'achieved_goal': place,
            'desired_goal': np.ones(2),
            'observation': -place,
        }

    def reset(self, *, seed=None, options=None):
        return self.observe(np.zeros(2)), {}

    def step(self, action):
        reward = self.compute_reward(action, np.ones(2), {})
        return self.observe(action), reward, False, False, {}

    def compute_reward(self, achieved, desired, info):
        return -np.abs(achieved - desired).sum()


def normalized(env, **options):
    statistics = aow.RunningStatistics(env.observation_spec(), **options)
    return aow.NormalizeObservationWrapper(env, statistics)


class GoalsTest(parameterized.TestCase):
    @parameterized.parameters(
        aow.CanonicalSpecWrapper,
        aow.CopyGuardWrapper,
        aow.EpisodeStatisticsWrapper,
        aow.SinglePrecisionWrapper,
        partial(aow.FrameStackingWrapper, keys='observation'),
        partial(normalized, exclude='*_goal'),
    )
    def test_agrees_where_neither_is_changed(self, wrap):
        env = GymnasiumAdapter(wrap(aow.GymWrapper(Reach())))
        env.reset()
        observation, reward, *_, info = env.step(np.array([0.25, -0.5]))
        goals = observation['achieved_goal'], observation['desired_goal']
        self.assertEqual(env.get_wrapper_attr('compute_reward')(*goals, info), reward)

    @parameterized.parameters(
        aow.ClipRewardWrapper,
        aow.FrameStackingWrapper,
        aow.NormalizeRewardWrapper,
        normalized,
        partial(aow.ActionRepeatWrapper, num_repeats=2),
        partial(aow.DelayedRewardWrapper, accumulation_period=2),
        partial(aow.ScaleRewardWrapper, scale=10),
    )
    def test_is_refused_where_either_is(self, wrap):
        chain = wrap(aow.GymWrapper(Reach()))
        env = GymnasiumAdapter(aow.SinglePrecisionWrapper(chain))
        for compute in env.compute_reward, env.get_wrapper_attr('compute_reward'):
            with self.assertRaisesRegex(ValueError, f'of {type(chain).__name__}, '):
                compute(np.ones(2), np.ones(2), {})


if __name__ == '__main__':
    absltest.main()
