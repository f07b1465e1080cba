"""Gives any environment late, slowly sampled and buffered sensors."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes, bounds, history, selection
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.history import FillBehavior
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.observations import _aggregators
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, State, Transform

__all__ = ['ObservationBufferWrapper']

_MINIMUM = {'update_interval': 1, 'delay': 0}
# What a sample in flight takes besides its data, when the timing is random.
_SAMPLE_BYTES = 400


class ObservationBufferWrapper(TransformWrapper):
    """Composer's model of a sensor, for any dm_env, counted in control steps.

    Each leaf is sampled every `update_interval` steps, and a sample arrives `delay`
    steps later. The latest `buffer_size` arrivals are returned along a new first axis,
    oldest first. With a buffer of 2, an interval of 2 and a delay of 1:

        inner    1      2      3      4      5
        result   [0 0]  [0 1]  [0 1]  [1 3]  [1 3]

    Values and specs are those of composer's `Updater` at one physics step for each
    control step, with equally seeded functions too. They differ where it is wrong:

    - Under ZEROS, bounds are widened to hold 0 if the padding can show.
    - A buffer of 1 is aggregated over its own axis, and not over the observation's.
    - Bounds survive 'min', 'max', 'mean' and 'median'. Under bounds, a mean never
      rounds past its largest or smallest sample.
    - A sum that overflows raises. A mean or a median never overflows.
    """

    _is_new = False  # True during construction.

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        exclude: Keys = None,
        buffer_size: int = 1,
        update_interval: int | Callable[[], int] = 1,
        delay: int | Callable[[], int] = 0,
        aggregator: str | Callable[[npt.NDArray[Any]], npt.ArrayLike] | None = None,
        fill_behavior: FillBehavior | str = FillBehavior.ZEROS,
        strip_singleton_buffer_dim: bool = True,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the leaves to treat so; all by default.
            exclude: Paths or globs of leaves to leave as they are.
            buffer_size: How many samples to return.
            update_interval: The steps between samples, or a function that is called
                for each sample of each leaf.
            delay: The steps that a sample takes to arrive, or such a function. A late
                sample may arrive after a newer one.
            aggregator: What reduces the buffer over its first axis: 'min', 'max',
                'mean', 'median', 'sum' or a function. Bounds survive the first four,
                and a function whose `preserves_bounds` attribute is true. A function
                has one trial for each leaf, to learn the shape of its result.
            fill_behavior: What the buffer holds before samples arrive.
            strip_singleton_buffer_dim: Whether a buffer of 1 that is not aggregated has
                no axis of its own.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: An argument is out of range, or history would be over 1 GiB.
        """
        _aggregators.check(aggregator)
        self._trials: dict[Any, Any] = {}
        self._is_new = True
        strip = checks.flag('strip_singleton_buffer_dim', strip_singleton_buffer_dim)
        super().__init__(
            environment,
            keys=selection.patterns('keys', keys),
            exclude=selection.patterns('exclude', exclude),
            buffer_size=checks.integer('buffer_size', buffer_size, minimum=1),
            update_interval=_check_steps('update_interval', update_interval),
            delay=_check_steps('delay', delay),
            aggregator=aggregator,
            fill_behavior=history.check_fill(fill_behavior),
            strip_singleton_buffer_dim=strip,
        )
        del self._is_new

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives each chosen leaf a sensor, and perhaps an aggregator."""
        nest, arguments = inner['observation'], self._arguments
        leaves = nest.select(arguments['keys'], arguments['exclude'])
        made = {leaf: _read(x) for leaf, x in _make_sensors(leaves, arguments).items()}
        if (aggregator := arguments['aggregator']) is not None:
            # A trial may draw on a generator, so its result is kept, pickles included,
            # and any after construction is made on a copy.
            trials = self._trials
            for leaf, buffered in made.items():
                buffer = Leaf(buffered.spec, leaf.place)
                key = leaf.place.keys, buffer.shape, buffer.dtype.str
                if key not in trials:
                    tried = aggregator if self._is_new else copy_of(aggregator)
                    trials[key] = _aggregators.try_out(tried, buffer)
                spec, apply = _aggregators.after(
                    buffered.apply, aggregator, buffer, *trials[key]
                )
                made[leaf] = Transform(spec, apply, buffered.states)
        return {'observation': nest.map(made.get)}


def _check_steps(name: str, value: Any) -> Any:
    """Checks `update_interval` or `delay`. A function is checked as it is called."""
    return value if callable(value) else checks.integer(name, value, _MINIMUM[name])


def _in_flight(arguments: Mapping[str, Any], delay: int) -> int:
    """The most samples that can be on their way at once."""
    interval = arguments['update_interval']
    return -(-delay // (1 if callable(interval) else int(interval)))


def _make_sensors(
    leaves: list[Leaf], arguments: Mapping[str, Any]
) -> dict[Leaf, _Sensor]:
    """Returns a sensor for each leaf, if together they keep within the limit."""
    size, delay = arguments['buffer_size'], arguments['delay']
    is_random = callable(delay) or callable(arguments['update_interval'])
    frame_bytes = history.frame_bytes(leaves)
    overhead = is_random * len(leaves) * _SAMPLE_BYTES

    def check_size(delay: int) -> None:
        cause, flying = (
            f'buffer_size={size} with a delay of {delay}',
            _in_flight(arguments, delay),
        )
        history.check_size(cause, size + flying, frame_bytes, flying * overhead)

    check_size(0 if callable(delay) else delay)
    if is_random:
        return {leaf: _RandomSensor(leaf, arguments, check_size) for leaf in leaves}
    return {leaf: _RegularSensor(leaf, arguments) for leaf in leaves}


def _read(sensor: _Sensor) -> Transform:
    leaf, limits = sensor.leaf, bounds.of(sensor.leaf.spec)
    if sensor.size > 1 or sensor.arguments['delay']:  # Otherwise padding never shows.
        limits = history.padded_bounds(leaf, sensor.fill)
    spec = bounds.rewrite(leaf.spec, sensor.shape, leaf.dtype, limits)
    made = Transform(spec, sensor.push, [sensor])
    if sensor.strip:
        return made
    remedy = 'Put this wrapper inside ObservationBufferWrapper'
    return axes.of(leaf).stacked(0, remedy).attach(made)


class _Sensor(State):
    """One leaf's samples: those in flight, and those that have arrived."""

    def __init__(self, leaf: Leaf, arguments: Mapping[str, Any]) -> None:
        super().__init__(leaf)
        self.leaf, self.arguments = leaf, arguments
        self.size, self.fill = arguments['buffer_size'], arguments['fill_behavior']
        is_stripped = arguments['strip_singleton_buffer_dim']
        self.strip = is_stripped and self.size == 1 and arguments['aggregator'] is None
        self.shape = leaf.shape if self.strip else (self.size, *leaf.shape)
        self.clear()

    def push(self, frame: Any) -> Array:
        """Returns a copy of the buffer as of this frame."""
        raise NotImplementedError


class _RegularSensor(_Sensor):
    """With fixed timing samples keep their order, so sample n is slot n of a ring."""

    def __init__(self, leaf: Leaf, arguments: Mapping[str, Any]) -> None:
        super().__init__(leaf, arguments)
        self._interval, self._delay = arguments['update_interval'], arguments['delay']
        self._length = self.size + _in_flight(arguments, self._delay)
        self._ring = np.zeros((self._length, *leaf.shape), leaf.dtype)
        self._holds_objects = leaf.dtype.hasobject

    def clear(self) -> None:
        self._time = 0

    def commit(self) -> None:
        self._time += 1

    def push(self, frame: Any) -> Array:
        frame, ring, time = self.leaf.read(frame), self._ring, self._time
        if self._holds_objects:
            frame = copy_of(frame)
        if not time:
            ring[-self.size :] = history.padding(frame, self.fill)
        if not time % self._interval:  # The slot's last sample has left the buffer.
            ring[time // self._interval % self._length, ...] = frame
        end = self._arrived_by(time)
        if self.strip:
            buffer = ring[(end - 1) % self._length, ...].copy()
        else:
            start = (end - self.size) % self._length
            buffer = ring.take(np.arange(start, start + self.size), 0, None, 'wrap')
        return copy_of(buffer) if self._holds_objects else buffer

    def _arrived_by(self, time: int) -> int:
        return (
            0 if time < self._delay else int((time - self._delay) // self._interval) + 1
        )

    def save(self) -> dict[str, Any]:
        return {'time': self._time, 'ring': self._ring.copy()}

    def restore(self, saved: dict[str, Any]) -> None:
        self._time = saved['time']
        self._ring[...] = saved['ring']


class _RandomSensor(_Sensor):
    """Draws when each sample is taken, and when it arrives."""

    def __init__(
        self,
        leaf: Leaf,
        arguments: Mapping[str, Any],
        check_size: Callable[[int], None],
    ) -> None:
        super().__init__(leaf, arguments)
        self._check_size = check_size

    def clear(self) -> None:
        self._time = 0
        # The time at which each coming sample is taken, and at which it arrives.
        self._schedule: collections.deque[tuple[int, int]] = collections.deque()
        self._in_flight: dict[int, list[Array]] = {}  # By time of arrival.
        self._buffer: Array | None = None
        # What `push` leaves for `commit`.
        self._sample: Array | None = None
        self._next_buffer: Array | None = None

    def _draw(self, name: str) -> int:
        value = self.arguments[name]
        if not callable(value):
            return int(value)
        return checks.integer(f'{self.leaf.label}: {name}()', value(), _MINIMUM[name])

    def _add_to_schedule(self, time: int) -> None:
        delay = self._draw('delay')
        self._check_size(delay)
        self._schedule.append((time, time + delay))

    def _extend_schedule(self) -> None:
        if self._time == 0:
            if not self._schedule:
                self._add_to_schedule(0)
            return
        # Drawing just as far ahead as composer does, and in the same order, makes
        # equally seeded functions give the same timings there and here.
        latest = self._schedule[-1][0] if self._schedule else 0
        while latest <= self._time:
            latest += self._draw('update_interval')
            self._add_to_schedule(latest)

    def push(self, frame: Any) -> Array:
        frame = self.leaf.read(frame)
        self._extend_schedule()
        buffer = self._buffer
        if buffer is None:
            buffer = np.empty((self.size, *frame.shape), frame.dtype)
            buffer[...] = copy_of(history.padding(frame, self.fill))
        arrivals = self._in_flight.get(self._time, [])
        taken, arrives = self._schedule[0]
        self._sample = copy_of(frame[np.newaxis]) if taken == self._time else None
        if self._sample is not None and arrives == self._time:
            arrivals = [*arrivals, self._sample]
        if arrivals:
            parts = [buffer[len(arrivals) :], *arrivals[-self.size :]]
            buffer = np.concatenate(parts, dtype=frame.dtype)
        self._next_buffer = buffer
        return copy_of(buffer.reshape(self.shape))

    def commit(self) -> None:
        if self._sample is not None:
            _, arrives = self._schedule.popleft()
            self._in_flight.setdefault(arrives, []).append(self._sample)
        self._in_flight.pop(self._time, None)
        self._buffer = self._next_buffer
        self._time += 1

    def save(self) -> dict[str, Any]:
        return {
            'time': self._time,
            'schedule': list(self._schedule),
            'in_flight': {time: list(x) for time, x in self._in_flight.items()},
            'buffer': self._buffer,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._time = saved['time']
        self._schedule = collections.deque(saved['schedule'])
        self._in_flight = {time: list(x) for time, x in saved['in_flight'].items()}
        self._buffer = saved['buffer']
