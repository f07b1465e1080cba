"""Gets images from the Gym task at the bottom of a chain, without importing Gym."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers import _chains
from acme_obs_wrappers.images import _gym_opengl
from acme_obs_wrappers.step_wrapper import StepWrapper

ATARI_FRAME_RATE = 60  # ale-py's `render_fps` is 30, whatever its frameskip.


def task_of(environment: Any) -> Any:
    """The Gym task below all wrappers, Gym's own too, or None."""
    task = getattr(environment, 'unwrapped', None)
    return task if hasattr(task, 'action_space') else None


def check_view(environment: Any, advice: str = '') -> None:
    """Raises if a Gym task's `render()` gives no image, or a useless one."""
    task, mode = task_of(environment), getattr(environment, 'render_mode', None)
    name = type(task).__name__
    if mode != 'rgb_array':
        has = 'no render_mode' if mode is None else f'render_mode={mode!r}'
        raise ValueError(
            f'{name} was made with {has}, so it renders no image. Make it with '
            f"render_mode='rgb_array'{advice}"
        )
    for simulator in _gym_opengl.mujoco_tasks(task):
        _check_camera(simulator, name)


def _check_camera(task: Any, name: str) -> None:
    mujoco, camera_id = sys.modules['mujoco'], getattr(task, 'camera_id', -1)
    if not hasattr(task, 'mujoco_renderer'):
        if camera_id is not None:
            raise ValueError(
                f'Gym renders black images if it is given a camera_id, and {name} was '
                f'made with camera_id={camera_id}. Make it with camera_name instead'
            )
    # Gymnasium 1.4 defaults to the free camera, where earlier versions took 'track'.
    elif (
        camera_id is None
        and getattr(task.mujoco_renderer, 'camera_id', None) == -1
        and mujoco.mj_name2id(task.model, mujoco.mjtObj.mjOBJ_CAMERA, 'track') != -1
    ):
        raise ValueError(
            f"{name} was made with no camera, and this Gymnasium's default camera does "
            "not follow the body. Make it with camera_name='track', or with "
            'camera_id=-1 for a camera that stands still'
        )


def render(environment: Any) -> Any:
    """Calls the chain's `render()`, protected from other tasks' use of OpenGL."""
    return _gym_opengl.render(task_of(environment), environment.render)


def repeats(environment: Any) -> int:
    """How many steps our `ActionRepeatWrapper` and `AtariWrapper` take per action."""
    return math.prod(
        link._arguments.get('num_repeats') or link._arguments.get('action_repeats', 1)
        for link in _chains.links(environment)
        if isinstance(link, StepWrapper) and 'repeats steps' in link.order_effects()
    )


def image_spec(environment: Any, name: str) -> specs.Array:
    """Describes the task's images, which Gym has no space for."""
    # `has_reset` is that of the wrapper which `gymnasium.make` adds.
    if environment.get_info() is None and not getattr(environment, 'has_reset', False):
        # Rendering would start OpenGL, after which no forked worker could render. Other
        # tasks may mean something else by `height`, as MiniGrid does.
        for task in _gym_opengl.mujoco_tasks(task_of(environment)):
            if getattr(task, 'height', None):
                return specs.Array((task.height, task.width, 3), np.uint8, name)
        environment._reset_for_rendering()
    image = render(environment)
    if np.ndim(image) not in (2, 3):
        raise ValueError(f'render() must return an image, got {image!r:.80}')
    return specs.Array(np.shape(image), np.asarray(image).dtype, name)
