"""Where a video's frames come from, and how fast they come in real time."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._dm_control import rendering
from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper
from acme_obs_wrappers.images import _gym_images, _gym_opengl
from acme_obs_wrappers.transforms import Nest

# Takes an observation, and returns an (H, W, 3) uint8 image, which may be a view.
Source = Callable[[Any], Array]

_ADVICE = 'name an image of the observation with key'
_ATARI_FRAMES_PER_SECOND = 60  # ale-py's `render_fps` is 30, whatever its frameskip.


def camera(environment: Any, view: Mapping[str, Any]) -> Source:
    """A source that renders a dm_control camera."""
    rendering.check_camera(environment, view, f' Or {_ADVICE}.')
    renderer = rendering.Renderer(environment, view)
    return lambda _: renderer.render()


def gym_task(environment: Any) -> Source:
    """A source that calls a Gym task's `render()`."""
    _gym_images.check_view(environment, f', or {_ADVICE}')
    task, render = _gym_images.task_of(environment), _gym_images.renderer(environment)

    def source(_: Any) -> Array:
        with contextlib.ExitStack() as stack:
            # A task may draw random numbers as it renders, so its state is restored.
            if bits := getattr(getattr(task, 'np_random', None), 'bit_generator', None):
                stack.callback(setattr, bits, 'state', bits.state)
            return _as_rgb(render(), 'render()')

    return source


def renders_itself(environment: Any) -> bool:
    """Whether this is a Gym task, and not one that only shows dm_control's physics."""
    task = _gym_images.task_of(environment)
    return task is not None and not hasattr(task, 'physics')


def observed(nest: Nest, key: str) -> Source:
    """A source that reads an image from the observation."""
    leaf, *others = nest.select(key)
    if others:
        labels = ', '.join(x.label for x in (leaf, *others))
        raise ValueError(f'key={key!r} must name one image, got {labels}')
    advice = '. Put the recorder inside any wrapper that stacks or casts the image'
    _channel_axis(leaf.shape, leaf.dtype, leaf.label, advice)
    index = nest.leaves.index(leaf)
    return lambda values: _as_rgb(leaf.read(nest.flatten(values)[index]), leaf.label)


def _as_rgb(value: Any, label: str) -> Array:
    image = np.asarray(value)
    axis = _channel_axis(image.shape, image.dtype, label)
    image = np.moveaxis(image.reshape(_three_axes(image.shape)), axis, 2)
    return np.broadcast_to(image, (*image.shape[:2], 3))


def _three_axes(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 4 and shape[0] == 1:  # Composer's buffer dimension.
        return shape[1:]
    return (*shape, 1) if len(shape) == 2 else shape


def _channel_axis(
    shape: tuple[int, ...], dtype: Any, label: str, advice: str = ''
) -> int:
    sides = _three_axes(shape)
    if dtype == np.uint8 and len(sides) == 3 and min(sides) > 0:
        for axis in 2, 0:
            if sides[axis] in (1, 3):
                return axis
    raise ValueError(
        f'{label}: expected one uint8 image, grey or RGB, got {shape} {dtype}{advice}'
    )


def stopwatch(environment: Any) -> Callable[[], float]:
    """Returns a function to call after one step, which says how many seconds it took.

    A simulator's own clock counts every repeat, whoever made it. For a Gym task with no
    clock, our repeats are known. The function returns 0 if nothing is known.
    """
    task = _gym_images.task_of(environment)
    if clock := _clock(environment, task):
        start = clock()
        return lambda: float(clock() - start)
    steps = math.prod(
        link._arguments['num_repeats']
        for link in _chains.links(environment)
        if isinstance(link, ActionRepeatWrapper)
    )
    rate = getattr(task, 'metadata', {}).get('render_fps')
    return lambda: steps / rate if rate else 0


def _clock(environment: Any, task: Any) -> Callable[[], float] | None:
    if not renders_itself(environment):
        return getattr(getattr(environment, 'physics', None), 'time', None)
    if frames := getattr(getattr(task, 'ale', None), 'getFrameNumber', None):
        return lambda: frames() / _ATARI_FRAMES_PER_SECOND
    simulators = _gym_opengl.mujoco_tasks(task)
    return (lambda: simulators[0].data.time) if simulators else None
