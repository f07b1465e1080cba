"""Gives any environment late, slowly sampled and buffered sensors."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers import (
    _casting,
    _checks,
    _history,
    _nest,
    _planned,
    _selection,
    _sensor,
    _specs,
)
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._history import FillBehavior
from acme_obs_wrappers._leaf import Function, Leaf, fresh

__all__ = ['ObservationBufferWrapper']

_AGGREGATORS = ('min', 'max', 'mean', 'median', 'sum')


class ObservationBufferWrapper(_planned.PlannedWrapper):
    """Composer's model of a sensor, for any dm_env, counted in control steps.

    Each leaf is sampled every `update_interval` steps, and a sample arrives `delay`
    steps later. The latest `buffer_size` arrivals are returned along a new first axis,
    oldest first. With a buffer of 2, an interval of 2 and a delay of 1:

        inner    1      2      3      4      5
        result   [0 0]  [0 1]  [0 1]  [1 3]  [1 3]
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: _selection.Keys = None,
        *,
        exclude: _selection.Keys = None,
        buffer_size: int = 1,
        update_interval: int | Callable[[], int] = 1,
        delay: int | Callable[[], int] = 0,
        aggregator: str | Callable[[Array], npt.ArrayLike] | None = None,
        fill_behavior: FillBehavior = FillBehavior.ZEROS,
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
                and a function whose `preserves_bounds` attribute is true.
            fill_behavior: What the buffer holds before samples arrive.
            strip_singleton_buffer_dim: Whether a buffer of 1 has no axis of its own.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: An argument is out of range, or history would be over 1 GiB.
        """
        _check_aggregator(aggregator)
        strip = _checks.flag('strip_singleton_buffer_dim', strip_singleton_buffer_dim)
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            buffer_size=_checks.integer('buffer_size', buffer_size, minimum=1),
            update_interval=_sensor.check_steps('update_interval', update_interval),
            delay=_sensor.check_steps('delay', delay),
            aggregator=aggregator,
            fill_behavior=_history.check_fill(fill_behavior),
            strip_singleton_buffer_dim=strip,
        )
        if aggregator is not None and strip and buffer_size == 1:
            warnings.warn(
                'A buffer of 1 is stripped before it is aggregated, so, as in '
                "composer, the aggregator reduces the observation's own first axis. "
                'Pass strip_singleton_buffer_dim=False or a larger buffer_size',
                stacklevel=2,
            )

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        layout = layouts['observation']
        sensors = _sensor.make_sensors(self._select(layout.leaves), self._arguments)
        changes = {sensor.leaf: self._plan_leaf(sensor) for sensor in sensors}
        return _planned.Plan(
            sensors, observation=_planned.Part.by_leaf(layout, changes)
        )

    def _plan_leaf(self, sensor: _sensor.Sensor) -> tuple[specs.Array, Function]:
        leaf, size = sensor.leaf, self._arguments['buffer_size']
        strip = size == 1 and self._arguments['strip_singleton_buffer_dim']
        shape = leaf.shape if strip else (size, *leaf.shape)
        bounds = _specs.bounds(leaf.spec)
        if size > 1 or self._arguments['delay']:  # Otherwise padding never shows.
            bounds = _history.padded_bounds(leaf, self._arguments['fill_behavior'])
        spec = _specs.rewrite(leaf.spec, shape, leaf.dtype, bounds)

        def read(frame: Any) -> Array:
            return fresh(sensor.push(frame).reshape(shape))

        aggregator = self._arguments['aggregator']
        if aggregator is None:
            return spec, read
        return _aggregate(Leaf(spec, leaf.place), read, aggregator)


def _check_aggregator(value: object) -> None:
    if value is None or callable(value):
        return
    complaint = f'aggregator must be one of {_AGGREGATORS}, a function or None'
    if not isinstance(value, str):
        raise TypeError(f'{complaint}, got {value!r}')
    if value not in _AGGREGATORS:
        raise ValueError(f'{complaint}, got {value!r}')


def _aggregate(
    buffer: Leaf, read: Function, aggregator: Any
) -> tuple[specs.Array, Function]:
    """Adds an aggregator to the function that reads a buffer."""
    if callable(aggregator):
        reduce, keeps_bounds = aggregator, getattr(aggregator, 'preserves_bounds', None)
    elif _casting.is_real(buffer.dtype):
        reduce = functools.partial(getattr(np, aggregator), axis=0)
        keeps_bounds = aggregator != 'sum'
    else:
        raise ValueError(
            f'{buffer.label}: expected real numbers for aggregator={aggregator!r}, '
            f'got dtype {buffer.dtype}. Exclude it'
        )
    bounds = _specs.bounds(buffer.spec) if keeps_bounds else None
    if bounds and aggregator == 'mean':
        reduce = _mean_within_range
    sample = _try_out(reduce, buffer)
    if bounds and any(x.shape not in ((), sample.shape) for x in bounds):
        bounds = _bounds_for(sample.shape, *bounds)
    spec = _specs.rewrite(buffer.spec, sample.shape, sample.dtype, bounds)
    result = Leaf(spec, buffer.place._replace(role='aggregated observation'))
    return spec, lambda frame: fresh(result.read(reduce(read(frame))))


def _try_out(reduce: Function, buffer: Leaf) -> Array:
    """Aggregates a blank buffer, to learn the shape and dtype of the result."""
    blank = np.zeros(buffer.shape, buffer.dtype)
    if blank.dtype.hasobject:
        blank[...] = getattr(buffer.spec, 'string_type', bytes)()
    try:
        with np.errstate(all='ignore'):
            sample = np.asarray(reduce(blank))
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f'{buffer.label}: the aggregator fails on a buffer of shape '
            f'{buffer.shape} and dtype {buffer.dtype}: {error}'
        ) from error
    # The width of a blank string says nothing of the real ones.
    return sample.astype(object) if sample.dtype.kind in 'SU' else sample


def _bounds_for(shape: tuple[int, ...], low: Array, high: Array) -> _specs.Bounds:
    try:
        return np.broadcast_to(low, shape), np.broadcast_to(high, shape)
    except ValueError:  # The aggregator has reduced an axis that the bounds vary on.
        return np.asarray(low.min()), np.asarray(high.max())


def _mean_within_range(buffer: Array) -> Any:
    # Rounding can carry a mean past a bound: that of three 0.1s is above 0.1.
    return np.clip(buffer.mean(axis=0), buffer.min(axis=0), buffer.max(axis=0))
