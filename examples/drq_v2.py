"""Replaces the file `dmc.py` of DrQ-v2 and of URLB.

Given the same simulator actions, the images are bit-identical to theirs. These differ:

- They scale actions in float32 and we in float64, so seeded runs diverge after a while.
- Rewards are float32 at once, as their replay buffer stores them.
- A discount of 0, at a failure, stays 0. They turn it into 1.

For JAX's (84, 84, 9), leave out `ImageLayoutWrapper` and `axis=0`. To render several
times faster, with other images, call `aow.lower_render_quality`.
"""

from __future__ import annotations

import contextlib

# PyTorch's GPU builds load triton when the first optimiser is made. If dm_control has
# loaded OSMesa by then, their two copies of LLVM clash, and the process crashes.
with contextlib.suppress(ImportError):
    import triton  # noqa: F401

import dm_env
from dm_control import manipulation, suite

import acme_obs_wrappers as aow


def make_drq_v2(
    name: str, frame_stack: int, action_repeat: int, seed: int
) -> dm_env.Environment:
    """Takes DrQ-v2's task names, such as walker_walk, cup_catch and reach_duplo."""
    domain, task = name.split('_', 1)
    domain = 'ball_in_cup' if domain == 'cup' else domain
    if (domain, task) in suite.ALL_TASKS:
        env = suite.load(domain, task, task_kwargs={'random': seed})
        camera = 2 if domain == 'quadruped' else 0
    else:
        env = manipulation.load(f'{name}_vision', seed)
        # The task's own camera gives way to ours, which renders more quickly.
        env = aow.RemoveVisionWrapper(env, stop_rendering=True)
        camera = 'front_close'
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, action_repeat))
    return stacked_pixels(env, camera, frame_stack)


def make_urlb(
    name: str, obs_type: str, frame_stack: int, action_repeat: int, seed: int
) -> dm_env.Environment:
    """Observes DrQ-v2's 'pixels', or 'states' as one float32 vector.

    Keep URLB's package `custom_dmc_tasks`, which has the tasks that the suite lacks,
    such as walker_flip and jaco_reach_top_left.
    """
    import custom_dmc_tasks

    domain, task = name.split('_', 1)
    domain = 'ball_in_cup' if domain == 'cup' else domain
    if domain == 'jaco':
        env, camera = custom_dmc_tasks.make_jaco(task, obs_type, seed), 'front_close'
        if obs_type == 'pixels':
            env = aow.RemoveVisionWrapper(env, stop_rendering=True)
    else:
        load = (
            suite.load if (domain, task) in suite.ALL_TASKS else custom_dmc_tasks.make
        )
        env = load(domain, task, {'random': seed}, {'flat_observation': True})
        camera = 2 if domain == 'quadruped' else 0
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, action_repeat))
    if obs_type == 'pixels':
        return stacked_pixels(env, camera, frame_stack)
    env = aow.SinglePrecisionWrapper(aow.FlattenObservationWrapper(env))
    return aow.ExtendedTimeStepWrapper(env)


def stacked_pixels(
    env: dm_env.Environment, camera: int | str, frame_stack: int
) -> dm_env.Environment:
    """Observes (3 * frame_stack, 84, 84) uint8, with the oldest frame first."""
    env = aow.ImageLayoutWrapper(aow.MujocoPixelWrapper(env, camera_id=camera))
    env = aow.FrameStackingWrapper(
        env, frame_stack, fill_behavior='first', axis=0, concatenate=True
    )
    return aow.ExtendedTimeStepWrapper(aow.SinglePrecisionWrapper(env))
