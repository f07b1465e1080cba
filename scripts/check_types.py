"""A user's program, for type checkers. Each `ignore` must be needed, or they fail."""

# pyright: reportUnnecessaryTypeIgnoreComment=true

from __future__ import annotations

from collections.abc import Mapping

import dm_env
from typing_extensions import assert_type

import acme_obs_wrappers as aow
from acme_obs_wrappers import (
    GymWrapper,
    checks,
    mujoco,
    single_precision,
    testing,
    transforms,
)
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from acme_obs_wrappers.observation_action_reward import OAR


class Negating(aow.TransformWrapper):
    """Negates rewards."""

    def make_transforms(
        self, inner: Mapping[str, transforms.Nest]
    ) -> Mapping[str, transforms.Transform]:
        """Says so."""

        def negate(leaf: transforms.Leaf) -> transforms.Transform:
            return transforms.stateless(leaf, leaf.spec, lambda x: -x)

        return {'reward': inner['reward'].map(negate)}


def use(env: dm_env.Environment) -> dm_env.Environment:
    """Builds a chain. A wrapper with `Any` for a base would pass for an int."""
    stack = aow.FrameStackingWrapper(Negating(env), 3, fill_behavior='first')
    assert_type(stack.reset(), dm_env.TimeStep)
    assert_type(stack.environment, dm_env.Environment)
    assert_type(aow.EnvironmentWrapper(env).step(None), dm_env.TimeStep)
    _number: int = stack  # type: ignore[assignment]
    aow.CopyGuardWrapper('walker')  # type: ignore[arg-type]
    return stack


def use_acmes_names(env: dm_env.Environment) -> None:
    """Each of Acme's module names offers the very class."""
    assert_type(aow.action_repeat.ActionRepeatWrapper(env), aow.ActionRepeatWrapper)
    assert_type(aow.atari_wrapper.AtariWrapper(env), aow.AtariWrapper)
    assert_type(aow.canonical_spec.CanonicalSpecWrapper(env), aow.CanonicalSpecWrapper)
    joined = aow.concatenate_observations.ConcatObservationWrapper(env)
    assert_type(joined, aow.ConcatObservationWrapper)
    assert_type(aow.delayed_reward.DelayedRewardWrapper(env), aow.DelayedRewardWrapper)
    expand = aow.expand_scalar_observation_shapes.ExpandScalarObservationShapesWrapper
    assert_type(expand(env), aow.ExpandScalarObservationShapesWrapper)
    assert_type(aow.gym_wrapper.GymWrapper(GymnasiumAdapter(env)), GymWrapper)
    assert_type(mujoco.MujocoPixelWrapper(env), aow.MujocoPixelWrapper)
    assert_type(aow.noop_starts.NoopStartsWrapper(env), aow.NoopStartsWrapper)
    assert_type(OAR(1, 2, 3), aow.OAR)
    assert_type(
        single_precision.SinglePrecisionWrapper(env), aow.SinglePrecisionWrapper
    )
    limit = checks.limit('limit', 5)
    assert_type(aow.step_limit.StepLimitWrapper(env, limit), aow.StepLimitWrapper)
    testing.check_environment(env)
