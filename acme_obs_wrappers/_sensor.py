"""When each of a leaf's frames is sampled, and when the sample arrives."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers import _checks, _history
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Leaf, fresh

_MINIMUM = {'update_interval': 1, 'delay': 0}


def check_steps(name: str, value: Any) -> Any:
    """Checks `update_interval` or `delay`. A function is checked as it is called."""
    return value if callable(value) else _checks.integer(name, value, _MINIMUM[name])


def make_sensors(leaves: list[Leaf], arguments: Mapping[str, Any]) -> list[Sensor]:
    """Returns a sensor for each leaf, if together they keep within the limit."""
    frame_bytes = _history.frame_bytes(leaves)
    delay = arguments['delay']
    _check_size(arguments, 0 if callable(delay) else delay, frame_bytes)
    return [Sensor(leaf, arguments, frame_bytes) for leaf in leaves]


def _check_size(arguments: Mapping[str, Any], delay: int, frame_bytes: int) -> None:
    size, interval = arguments['buffer_size'], arguments['update_interval']
    in_flight = -(-delay // (1 if callable(interval) else interval))
    cause = f'buffer_size={size} with a delay of {delay}'
    _history.check_size(cause, size + in_flight, frame_bytes)


class Sensor:
    """One leaf's samples: those to come, those in flight, and those that arrived."""

    def __init__(
        self, leaf: Leaf, arguments: Mapping[str, Any], frame_bytes: int
    ) -> None:
        self.leaf = leaf
        self._arguments = arguments
        self._frame_bytes = frame_bytes
        self.clear()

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
        value = self._arguments[name]
        if not callable(value):
            return int(value)
        return _checks.integer(f'{self.leaf.label}: {name}()', value(), _MINIMUM[name])

    def _add_to_schedule(self, time: int) -> None:
        delay = self._draw('delay')
        if callable(self._arguments['delay']):  # `make_sensors` checked a fixed one.
            _check_size(self._arguments, delay, self._frame_bytes)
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
        """Returns the buffer as of this frame, uncopied."""
        frame = self.leaf.read(frame)
        self._extend_schedule()
        buffer = self._buffer
        if buffer is None:
            buffer = np.empty(
                (self._arguments['buffer_size'], *frame.shape), frame.dtype
            )
            buffer[...] = fresh(
                _history.padding(frame, self._arguments['fill_behavior'])
            )
        arrivals = self._in_flight.get(self._time, [])
        taken, arrives = self._schedule[0]
        self._sample = fresh(frame[np.newaxis]) if taken == self._time else None
        if self._sample is not None and arrives == self._time:
            arrivals = [*arrivals, self._sample]
        if arrivals:
            buffer = np.concatenate(
                [buffer[len(arrivals) :], *arrivals[-len(buffer) :]]
            )
        self._next_buffer = buffer
        return buffer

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
            'in_flight': self._in_flight,
            'buffer': self._buffer,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._time = saved['time']
        self._schedule = collections.deque(saved['schedule'])
        self._in_flight = {time: list(x) for time, x in saved['in_flight'].items()}
        self._buffer = saved['buffer']
