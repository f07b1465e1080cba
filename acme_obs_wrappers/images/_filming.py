"""Where a video's frames come from, and how fast they come in real time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import axes
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._dm_control import render_options, rendering
from acme_obs_wrappers.images import _gym_images, _gym_opengl
from acme_obs_wrappers.transforms import Leaf, Nest

# Takes an observation, and returns an (H, W, 3) uint8 image, which may be a view.
Source = Callable[[Any], Array]

_ADVICE = 'name an image of the observation with key'
_DEFAULT_VIEW = {'height': 240, 'width': 320, 'camera_id': 0}
_DEFAULT_RATE = 30


def source(environment: Any, nest: Nest, arguments: Mapping[str, Any]) -> Source:
    """Returns the source that the recorder's arguments choose."""
    if arguments['key'] is not None:
        return _observed(nest, arguments['key'])
    view = {name: arguments[name] for name in render_options.VIEW}
    if _gym_task(environment) is None:
        rendering.check_camera(environment, view, f' Or {_ADVICE}.')
        renderer = rendering.Renderer(environment, view)
        return lambda _: renderer.render()
    if view != _DEFAULT_VIEW:
        raise ValueError(
            f'A Gym task chooses its own size and camera, got {view}. Pass these to '
            'gymnasium.make instead, if the task takes them'
        )
    _gym_images.check_view(environment, f', or {_ADVICE}')
    return lambda _: _render_gym_task(environment)


def _gym_task(environment: Any) -> Any:
    """The Gym task, or None if there is none or it only shows dm_control's physics."""
    task = _gym_images.task_of(environment)
    return None if hasattr(task, 'physics') else task


def _render_gym_task(environment: Any) -> Array:
    """A task may draw random numbers as it renders, so its generator is restored."""
    generator = getattr(environment.unwrapped, 'np_random', None)
    bits = getattr(generator, 'bit_generator', None)
    state = bits and bits.state
    try:
        image = np.asarray(_gym_images.render(environment))
    finally:
        if bits:
            bits.state = state
    (leaf,) = Nest(specs.Array(image.shape, image.dtype), 'render()').leaves
    return _as_rgb(image, _sides(leaf))


def _observed(nest: Nest, key: str) -> Source:
    leaf, *others = nest.select(key)
    if others:
        labels = ', '.join(x.label for x in (leaf, *others))
        raise ValueError(f'key={key!r} must name one image, got {labels}')
    index, sides = nest.leaves.index(leaf), _sides(leaf)
    return lambda values: _as_rgb(leaf.read(nest.flatten(values)[index]), sides)


def _sides(leaf: Leaf) -> list[int]:
    """Returns the axes of the height and width. Raises unless the leaf is one image."""
    known = axes.of(leaf)
    names, usual = known.names, ('height', 'width', 'channels')
    if known.assumed_from and names[-3:] == usual and leaf.shape[-1] not in (1, 3):
        names = *names[:-3], 'channels', 'height', 'width'  # Another library's layout.
    sides = [i for i, name in enumerate(names) if name.startswith(('height', 'width'))]
    is_one = all(
        i in sides or length == 1 or (names[i], length) == ('channels', 3)
        for i, length in enumerate(leaf.shape)
    )
    if leaf.dtype != np.uint8 or len(sides) != 2 or not is_one or min(leaf.shape) < 1:
        raise ValueError(
            f'{leaf.label}: expected one uint8 image, grey or RGB, got {leaf.shape} '
            f'{leaf.dtype} with the axes ({", ".join(known.names)}). Put the recorder '
            'inside any wrapper that stacks or casts the image'
        )
    return sides


def _as_rgb(image: Array, sides: list[int]) -> Array:
    image = np.moveaxis(image, sides, (0, 1))
    size = image.shape[:2]
    return np.broadcast_to(image.reshape(*size, -1), (*size, 3))


def real_time(environment: Any) -> Callable[[], float]:
    """Returns a function to call after one step, which gives the steps per second.

    A simulator's own clock counts every repeat, whoever made it. For a Gym task with no
    clock, only our own repeats are known.
    """
    if clock := _clock(environment):
        start = clock()
        return lambda: 1 / (clock() - start) if clock() > start else _DEFAULT_RATE
    rate = getattr(_gym_images.task_of(environment), 'metadata', {}).get('render_fps')
    return lambda: rate / _gym_images.repeats(environment) if rate else _DEFAULT_RATE


def _clock(environment: Any) -> Callable[[], float] | None:
    if (task := _gym_task(environment)) is None:
        return getattr(getattr(environment, 'physics', None), 'time', None)
    if frames := getattr(getattr(task, 'ale', None), 'getFrameNumber', None):
        return lambda: frames() / _gym_images.ATARI_FRAME_RATE
    simulators = _gym_opengl.mujoco_tasks(task)
    return (lambda: simulators[0].data.time) if simulators else None
