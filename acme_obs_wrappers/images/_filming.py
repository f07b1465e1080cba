"""Where a video's frames come from, and how fast they come in real time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._dm_control import rendering
from acme_obs_wrappers.images import _gym_images
from acme_obs_wrappers.transforms import Nest

# Takes an observation, and returns a fresh (H, W, 3) uint8 image.
Source = Callable[[Any], Array]

_ADVICE = 'name an image of the observation with key'
_ATARI_FRAMES_PER_SECOND = 60  # ale-py's `render_fps` is 30, whatever its frameskip.


def camera(environment: Any, view: Mapping[str, Any]) -> Source:
    """Films a camera of dm_control's."""
    rendering.check_camera(environment, view, f' Or {_ADVICE}.')
    renderer = rendering.Renderer(environment, view)
    return lambda _: renderer.render()


def gym_task(environment: Any) -> Source:
    """Films a Gym task's `render()`."""
    _gym_images.check_render_mode(environment, f', or {_ADVICE}')
    return lambda _: _as_rgb(_render_unnoticed(environment), 'render()')


def renders_itself(environment: Any) -> bool:
    """Whether this is a Gym task, and not one that only shows dm_control's physics."""
    task = _gym_images.task_of(environment)
    return task is not None and not hasattr(task, 'physics')


def observed(nest: Nest, key: str) -> Source:
    """Films an image of the observation."""
    leaf, *others = nest.select(key)
    if others:
        labels = ', '.join(x.label for x in (leaf, *others))
        raise ValueError(f'key={key!r} must name one image, got {labels}')
    advice = '. Put the recorder inside any stacking or casting'
    _channel_axis(leaf.shape, leaf.dtype, leaf.label, advice)
    index = nest.leaves.index(leaf)
    return lambda values: _as_rgb(leaf.read(nest.flatten(values)[index]), leaf.label)


def _as_rgb(value: Any, label: str) -> Array:
    image = np.asarray(value)
    axis = _channel_axis(image.shape, image.dtype, label)
    image = np.moveaxis(image.reshape(_three_axes(image.shape)), axis, 2)
    return np.broadcast_to(image, (*image.shape[:2], 3)).copy()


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


def _render_unnoticed(environment: Any) -> Any:
    """Puts back any random numbers drawn, so that a filmed episode is like the rest."""
    random = getattr(_gym_images.task_of(environment), 'np_random', None)
    if not isinstance(random, np.random.Generator):
        return _gym_images.render(environment)
    state = random.bit_generator.state
    try:
        return _gym_images.render(environment)
    finally:
        random.bit_generator.state = state


class Stopwatch:
    """Measures the simulator's own time, so that a repeat counts whoever made it."""

    def __init__(self, environment: Any) -> None:
        self._task = task = _gym_images.task_of(environment)
        self._steps, self._steps_per_second = 0, None
        self._clock: Callable[[], float] | None = None
        if not renders_itself(environment):
            self._clock = getattr(getattr(environment, 'physics', None), 'time', None)
        elif frames := getattr(getattr(task, 'ale', None), 'getFrameNumber', None):
            self._clock = lambda: frames() / _ATARI_FRAMES_PER_SECOND
        else:
            self._steps_per_second = getattr(task, 'metadata', {}).get('render_fps')
        self._start = self._clock() if self._clock else 0

    def seconds(self) -> float:
        """The time since it was made, or 0 where there is no telling."""
        if self._steps_per_second:
            return float(self._steps / self._steps_per_second)
        return float(self._clock() - self._start) if self._clock else 0.0

    @contextlib.contextmanager
    def counting_steps(self) -> Iterator[None]:
        """Listens in on a Gym task's `step`, as Gym keeps no clock and no count."""
        if not self._steps_per_second:
            yield
            return
        task, step, is_own = self._task, self._task.step, 'step' in vars(self._task)

        def counted(*arguments: Any, **options: Any) -> Any:
            self._steps += 1
            return step(*arguments, **options)

        try:
            task.step = counted
            yield
        finally:
            if is_own:
                task.step = step
            else:
                vars(task).pop('step', None)
