"""A goal task's `compute_reward` and the like agree with the chain, or raise."""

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

    def compute_terminated(self, achieved, desired, info):
        return bool(np.all(achieved == desired))

    compute_truncated = compute_terminated


class ReachByKey(Reach):
    """Its goals are dicts."""

    observation_space = spaces.Dict(
        dict.fromkeys(Reach.observation_space, spaces.Dict(hand=Reach.action_space))
    )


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
    def test_raises_where_either_is(self, wrap):
        chain = wrap(aow.GymWrapper(Reach()))
        env = GymnasiumAdapter(aow.SinglePrecisionWrapper(chain))
        for compute in env.compute_reward, env.get_wrapper_attr('compute_reward'):
            with self.assertRaisesRegex(ValueError, f'of {type(chain).__name__}, '):
                compute(np.ones(2), np.ones(2), {})

    @parameterized.product(
        name=['compute_reward', 'compute_terminated', 'compute_truncated'],
        task=[Reach, ReachByKey],
        nest=[aow.EnvironmentWrapper, aow.ObservationActionRewardWrapper],
    )
    def test_each_raises_where_goals_at_any_depth_are_changed(self, name, task, nest):
        env = GymnasiumAdapter(normalized(nest(aow.GymWrapper(task()))))
        with self.assertRaisesRegex(ValueError, f'{name} .* of NormalizeObservation'):
            getattr(env.unwrapped, name)(np.ones(2), np.ones(2), {})

    @parameterized.parameters(
        aow.ClipRewardWrapper,
        partial(aow.ActionRepeatWrapper, num_repeats=2),
        partial(normalized, exclude='*_goal'),
    )
    def test_an_ending_needs_only_the_goals_unchanged(self, wrap):
        env = GymnasiumAdapter(wrap(aow.GymWrapper(Reach())))
        got = [env.compute_terminated(np.full(2, x), np.ones(2), {}) for x in (0, 1)]
        self.assertEqual(got, [False, True])


if __name__ == '__main__':
    absltest.main()
