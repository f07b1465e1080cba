"""Whole environments on dm_control's tasks.

Each can be pickled wherever its task can. Composer's tasks cannot.
"""

from __future__ import annotations

import functools
from typing import Any

import dm_env
import numpy as np
from dm_control import composer, suite

import acme_obs_wrappers as aow


def acme_baseline(
    domain: str, task: str, seed: int | None = None
) -> dm_env.Environment:
    """Acme's control baseline: a float32 vector, and actions in [-1, 1]."""
    env = suite.load(domain, task, task_kwargs={'random': seed})
    env = aow.ConcatObservationWrapper(env)
    env = aow.CanonicalSpecWrapper(env, clip=True)
    return aow.SinglePrecisionWrapper(env)


def blind(task: composer.Task, **options: Any) -> dm_env.Environment:
    """A composer task with no cameras and no sensors of size zero, as in flybody.

    It renders nothing, so most tasks then need no OpenGL. For an environment that is
    already built, use `RemoveVisionWrapper(env)` in place of the first two lines.
    """
    aow.disable_cameras(task)
    env = composer.Environment(task, strip_singleton_obs_buffer_dim=True, **options)
    env = aow.SelectObservationsWrapper(env, drop_empty=True)
    env = aow.SinglePrecisionWrapper(env)
    return aow.CanonicalSpecWrapper(env, clip=True)


def pixels_and_state(
    env: dm_env.Environment, camera: str = 'front_close'
) -> dm_env.Environment:
    """A manipulation task's camera as (9, 84, 84) uint8, beside a float32 `state`."""
    env = aow.ImageLayoutWrapper(env, camera, squeeze=True)
    env = aow.FlattenObservationWrapper(env, exclude=camera, into='state')
    env = aow.SinglePrecisionWrapper(env)
    return aow.FrameStackingWrapper(
        env, 3, fill_behavior='first', axis=0, concatenate=True, keys=camera
    )


def late_sensors(env: dm_env.Environment, seed: int) -> dm_env.Environment:
    """Samples the walker's velocity at every second step, one to three steps late.

    The agent sees the mean of the latest two samples to arrive. Steps are counted where
    the wrapper sits, so outside an action repeat they are agent steps.

    A `functools.partial` is pickled and deep-copied with its generator's state. A
    lambda is not, and nor is `random.integers` on NumPy 1.
    """
    random = np.random.default_rng(seed)
    env = aow.ObservationBufferWrapper(
        env,
        'velocity',
        buffer_size=2,
        update_interval=2,
        delay=functools.partial(np.random.Generator.integers, random, 1, 4),
        aggregator='mean',
        fill_behavior='first',
    )
    return aow.SinglePrecisionWrapperFloat(env)
