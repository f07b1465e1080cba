"""Models delayed, slowly sampled and buffered sensors for any environment."""

from __future__ import annotations

import types
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes, bounds, history, selection
from acme_obs_wrappers._arrays.history import FillBehavior
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.observations import _aggregators
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, State, Transform

__all__ = ['ObservationBufferWrapper']

_MINIMUM = {'update_interval': 1, 'delay': 0}
# The memory that a sample takes until it arrives, besides its data.
_SAMPLE_BYTES = 400


class ObservationBufferWrapper(TransformWrapper):
    """Delays, subsamples and buffers observations, as real sensors do.

    It is composer's model of a sensor, for any dm_env, counted in control steps. Each
    leaf is sampled every `update_interval` steps, and a sample arrives `delay` steps
    later. The latest `buffer_size` arrivals are returned along a new first axis, oldest
    first.

    Values and specs are those of composer's `Updater` at one physics step for each
    control step, also with equally seeded functions. These cases differ, because the
    `Updater` is wrong in them:

    - With `FillBehavior.ZEROS`, bounds are widened to include 0 if padding can appear.
    - A buffer of 1 is aggregated over its own axis, and not over the observation's.
    - 'min', 'max', 'mean' and 'median' keep the bounds. A bounded mean is never rounded
      past its largest or smallest sample.
    - A sum that overflows raises `ValueError`. A mean or a median never overflows.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> task = testing.FakeEnvironment(specs.Array((), int))
        >>> env = aow.ObservationBufferWrapper(task, buffer_size=2, delay=1)
        >>> env.reset().observation.tolist()
        [0, 0]
        >>> [env.step([0.0, 0.0]).observation.tolist() for _ in range(3)]
        [[0, 1], [1, 2], [2, 3]]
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
            keys: Paths or globs of the leaves to model as sensors; all by default.
            exclude: Paths or globs of leaves to leave as they are.
            buffer_size: How many samples to return.
            update_interval: The number of steps between samples, or a function that
                returns it. The function is called for each sample of each leaf.
            delay: The number of steps that a sample takes to arrive, or such a
                function. A late sample may arrive after a newer one.
            aggregator: What reduces the buffer over its first axis: 'min', 'max',
                'mean', 'median', 'sum' or a function. The first four keep the bounds,
                as does a function whose `preserves_bounds` attribute is true. A
                function is tried once for each leaf, to find the shape of its result.
            fill_behavior: What the buffer contains before samples arrive.
            strip_singleton_buffer_dim: Whether a buffer of 1 that is not aggregated has
                no axis of its own.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: An argument is out of range, or history would be over 1 GiB.
                Each sample that has yet to arrive counts 400 bytes more than its data.
        """
        if not callable(aggregator):
            names = *_aggregators.NAMES, None
            checks.choice('aggregator, if not a function,', aggregator, names)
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
        size, interval = arguments['buffer_size'], arguments['update_interval']
        frame_bytes = history.frame_bytes(leaves)

        def check_size(delay: int) -> None:
            """Raises if the buffers and the samples on their way exceed the limit."""
            in_flight = -(-delay // (1 if callable(interval) else interval))
            overhead = in_flight * len(leaves) * _SAMPLE_BYTES
            cause = f'buffer_size={size} with a delay of {delay}'
            history.check_size(cause, size + in_flight, frame_bytes, overhead)

        check_size(0 if callable(arguments['delay']) else arguments['delay'])
        made = {x: _Sensor(x, arguments, check_size).transform() for x in leaves}
        if (aggregator := arguments['aggregator']) is not None:
            # A trial may draw random numbers. So its result is kept, in pickles too,
            # and a trial after construction uses a copy of the aggregator.
            trials = self._trials
            for leaf, sensor in made.items():
                buffer = Leaf(sensor.spec, leaf.place)
                reduce = _aggregators.for_leaf(aggregator, leaf)
                key = leaf.place.keys, buffer.shape, buffer.dtype.str
                if key not in trials:
                    tried = reduce if self._is_new else copy_of(reduce)
                    trials[key] = _aggregators.try_out(tried, buffer)
                made[leaf] = _aggregators.after(sensor, buffer, reduce, trials[key])
        return {'observation': nest.map(made.get)}


def _check_steps(name: str, value: Any) -> Any:
    """Checks `update_interval` or `delay`. A function is checked as it is called."""
    return value if callable(value) else checks.integer(name, value, _MINIMUM[name])


class _Sensor(State):
    """One leaf's samples: those on their way, and those that have arrived.

    Between steps it keeps these, in `_kept`:

    - `time`: the number of timesteps so far in this episode.
    - `schedule`: when each coming sample is taken, and when it arrives.
    - `in_flight`: the samples on their way, by their time of arrival.
    - `buffer`: the latest arrivals, or None before the first timestep.
    """

    def __init__(
        self, leaf: Leaf, arguments: Mapping[str, Any], check: Callable[[int], None]
    ) -> None:
        super().__init__(leaf)
        self._leaf, self._arguments, self._check_size = leaf, arguments, check
        self._size, self._fill = arguments['buffer_size'], arguments['fill_behavior']
        strip = arguments['strip_singleton_buffer_dim']
        self._strip = strip and self._size == 1 and arguments['aggregator'] is None
        self.clear()

    def transform(self) -> Transform:
        leaf, limits = self._leaf, self._leaf.bounds
        if self._size > 1 or self._arguments['delay']:  # Otherwise no padding appears.
            limits = history.padded_bounds(leaf, self._fill)
        shape = leaf.shape if self._strip else (self._size, *leaf.shape)
        spec = bounds.rewrite(leaf.spec, shape, leaf.dtype, limits)
        made = Transform(spec, self._push, [self])
        remedy = 'Put this wrapper inside ObservationBufferWrapper'
        return made if self._strip else axes.of(leaf).stacked(0, remedy).attach(made)

    def clear(self) -> None:
        self.restore({'time': 0, 'schedule': [], 'in_flight': {}, 'buffer': None})

    def save(self) -> dict[str, Any]:
        return copy_of(vars(self._kept))

    def restore(self, saved: dict[str, Any]) -> None:
        self._kept = types.SimpleNamespace(**copy_of(saved))

    def _draw(self, name: str) -> Any:
        if not callable(value := self._arguments[name]):
            return value
        steps = checks.integer(f'{self._leaf.label}: {name}()', value(), _MINIMUM[name])
        if name == 'delay':
            self._check_size(steps)
        return steps

    def _push(self, frame: Any) -> Any:
        """Returns a copy of the buffer as of this frame."""
        frame, kept = self._leaf.read(frame), self._kept
        time, schedule, buffer = kept.time, kept.schedule, kept.buffer
        if not (time or schedule):
            schedule.append((0, self._draw('delay')))
        # Drawing just as far ahead as composer does, and in the same order, makes
        # equally seeded functions give the same timings as they give there.
        latest = schedule[-1][0] if schedule else 0
        while time and latest <= time:
            latest += self._draw('update_interval')
            schedule.append((latest, latest + self._draw('delay')))
        if buffer is None:
            padding = history.padding(frame, self._fill)
            buffer = copy_of(np.broadcast_to(padding, (self._size, *frame.shape)))
        arrivals = kept.in_flight.get(time, [])
        taken, arrives = schedule[0]
        sample = copy_of(frame[np.newaxis]) if taken == time else None
        if taken == arrives == time:
            arrivals = [*arrivals, sample]
        if arrivals:
            parts = [buffer[len(arrivals) :], *arrivals[-self._size :]]
            buffer = np.concatenate(parts, dtype=frame.dtype)
        self._pending = sample, arrives, buffer
        return copy_of(buffer[0, ...] if self._strip else buffer)

    def commit(self) -> None:
        kept = self._kept
        sample, arrives, kept.buffer = self._pending
        if sample is not None:
            del kept.schedule[0]
            kept.in_flight[arrives] = [*kept.in_flight.get(arrives, ()), sample]
        kept.in_flight.pop(kept.time, None)
        kept.time += 1
