"""Gets images from the Gym task at the bottom of a chain, without importing Gym."""

from __future__ import annotations

import copy
import random
import sys
import weakref
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._dm_control import forks, opengl

RESET_FIRST = 'Call reset() on the GymWrapper before you wrap it'
# The `MjrContext` of each MuJoCo viewer that we have drawn with, and that viewer.
_VIEWERS: dict[Any, weakref.ref[Any]] = {}


def task_of(environment: Any) -> Any:
    """The Gym task below all wrappers, Gym's own too, or None."""
    task = getattr(environment, 'unwrapped', None)
    return task if hasattr(task, 'action_space') else None


def check_render_mode(environment: Any, advice: str = '') -> None:
    """Refuses a Gym task whose `render()` gives no image."""
    if (mode := getattr(environment, 'render_mode', None)) != 'rgb_array':
        has = 'no render_mode' if mode is None else f'render_mode={mode!r}'
        raise ValueError(
            f'{type(task_of(environment)).__name__} was made with {has}, so it renders '
            f"no image. Make it with render_mode='rgb_array'{advice}"
        )


def render(environment: Any) -> Any:
    """Returns what the task's `render()` does, undisturbed by other MuJoCo tasks.

    Gymnasium gives each of those an OpenGL context, but then uses whichever was made
    last. That shows another model's meshes or, once that task is closed, nothing.
    """
    renderer = getattr(task_of(environment), 'mujoco_renderer', None)
    if not renderer:
        return environment.render()
    forks.note_rendering()
    opengl.forget_current()
    if renderer.viewer:
        renderer.viewer.make_context_current()
    image = environment.render()
    if renderer.viewer and renderer.viewer.con not in _VIEWERS:
        _keep_buffers(renderer.viewer)
    return image


def _keep_buffers(viewer: Any) -> None:
    """Keeps a viewer's buffers past its end, and frees those of viewers that are gone.

    Buffers are freed by number, in whichever context is current. Left to Python, that
    would delete another task's. So it is done here, in a context made for the purpose.
    """
    _VIEWERS[viewer.con] = weakref.ref(viewer)
    if unused := [buffers for buffers, owner in list(_VIEWERS.items()) if not owner()]:
        scratch = type(viewer.opengl_context)(1, 1)
        scratch.make_current()
        for buffers in unused:
            buffers.free()
            _VIEWERS.pop(buffers, None)
        scratch.free()
        viewer.make_context_current()


def image_spec(environment: Any, name: str) -> specs.Array:
    """Describes the task's images, which Gym has no space for.

    A task renders only once it has been reset. But a spare reset would use up its seed
    or its random numbers, and Gymnasium aims MuJoCo's camera by the first state that it
    draws. So a task that has not been reset is left alone.
    """
    task = task_of(environment)
    # `has_reset` is that of the wrapper which `gymnasium.make` adds.
    if environment.get_info() is not None or getattr(environment, 'has_reset', False):
        image = render(environment)
    elif all(hasattr(task, x) for x in ('mujoco_renderer', 'height', 'width')):
        # A twin would start OpenGL, after which no forked worker could render.
        return specs.Array((task.height, task.width, 3), np.uint8, name)
    else:
        image = _image_of_a_twin(task)
    if np.ndim(image) not in (2, 3):
        raise ValueError(f'render() must return an image, got {image!r:.80}')
    return specs.Array(np.shape(image), np.asarray(image).dtype, name)


def _image_of_a_twin(task: Any) -> Any:
    pygame = sys.modules.get('pygame')
    uses_pygame = pygame and (pygame.get_init() or pygame.display.get_init())
    # Some tasks draw from the global generators.
    shared = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        spec = getattr(task, 'spec', None)
        twin = spec.make(render_mode='rgb_array') if spec else copy.deepcopy(task)
        twin.reset()
        image = copy.copy(twin.render())
        # A copy may share a connection with the task. Closing quits pygame for all.
        if spec and not uses_pygame:
            twin.close()
    except Exception as error:  # The task's own code may raise anything.
        raise ValueError(
            f'Cannot learn the size of the images from a second {type(task).__name__}. '
            f'{RESET_FIRST}. {type(error).__name__}: {error}'
        ) from error
    finally:
        random.setstate(shared[0])
        np.random.set_state(shared[1])  # noqa: NPY002
    return image
