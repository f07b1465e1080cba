"""DrQ-v2's pixel chain twice: on our wrappers, and on dm_control's as usual.

Both scale and repeat actions, and return three stacked frames with channels first.
"""

from __future__ import annotations

import collections
from typing import Any

import dm_env
import numpy as np
from dm_control.suite.wrappers import action_scale, pixels

import acme_obs_wrappers as aow

REPEATS, FRAMES = 2, 3


def own_camera(env: dm_env.Environment) -> tuple[str, Any] | None:
    """The key and the observable of a composer task's camera."""
    observables = getattr(env.task, 'observables', {}).items()
    return next(
        ((k, x) for k, x in observables if x.enabled and hasattr(x, 'height')), None
    )


def ours(
    env: dm_env.Environment, camera_id: int | str, size: int = 84
) -> dm_env.Environment:
    """Renders once outside the repeat, in place of any camera that the task has."""
    options = None
    if camera := own_camera(env):
        size, options = camera[1].height, {'scene_option': camera[1].scene_option}
        env = aow.RemoveVisionWrapper(env, stop_rendering=True)
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, REPEATS))
    env = aow.MujocoPixelWrapper(
        env, height=size, width=size, camera_id=camera_id, render_kwargs=options
    )
    env = aow.FrameStackingWrapper(
        aow.ImageLayoutWrapper(env),
        FRAMES,
        fill_behavior='first',
        axis=0,
        concatenate=True,
    )
    return aow.SinglePrecisionWrapper(env)


class _Repeat(aow.EnvironmentWrapper):
    """Repeats with no checks. Rewards are of no interest here."""

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
        for _ in range(REPEATS):
            timestep = self.environment.step(action)
            if not timestep.mid():
                break
        return timestep


class Usual:
    """Takes a composer task's own camera, or else adds `pixels.Wrapper`."""

    def __init__(
        self, env: dm_env.Environment, camera_id: int | str, size: int = 84
    ) -> None:
        """Builds the chain."""
        camera = own_camera(env)
        self._key = camera[0] if camera else 'pixels'
        self._env = action_scale.Wrapper(_Repeat(env), -1.0, 1.0)
        if not camera:
            view = {'height': size, 'width': size, 'camera_id': camera_id}
            self._env = pixels.Wrapper(self._env, render_kwargs=view)
        self._frames: collections.deque[np.ndarray] = collections.deque(maxlen=FRAMES)

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        return self._stack(self._env.reset())

    def step(self, action: np.ndarray) -> dm_env.TimeStep:
        """Takes a step."""
        return self._stack(self._env.step(action.astype(float)))

    def _stack(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        image = timestep.observation[self._key]
        frame = image.reshape(image.shape[-3:]).transpose(2, 0, 1).copy()
        self._frames.extend([frame] * (FRAMES if timestep.first() else 1))
        return timestep._replace(observation=np.concatenate(self._frames))
