"""Reduces a sensor's buffer over its first axis."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Function, Leaf, check_real, copy_of
from acme_obs_wrappers.transforms import Transform

Trial = tuple[tuple[int, ...], np.dtype[Any]]  # The shape and dtype of a result.
NAMES = ('min', 'max', 'mean', 'median', 'sum')


def try_out(aggregator: Function, buffer: Leaf) -> Trial:
    """Aggregates a valid buffer, to learn the shape and dtype of the result."""
    try:
        with np.errstate(all='ignore'):
            sample = np.asarray(aggregator(bounds.blank(buffer.spec)))
    except (TypeError, ValueError, IndexError) as error:
        raise ValueError(
            f'{buffer.label}: the aggregator fails on a buffer of shape '
            f'{buffer.shape} and dtype {buffer.dtype}: {error}'
        ) from error
    # The width of a blank string says nothing of the real ones.
    return sample.shape, np.dtype(object) if sample.dtype.kind in 'SU' else sample.dtype


def after(sensor: Transform, buffer: Leaf, reduce: Function, trial: Trial) -> Transform:
    """Returns a transform that aggregates the buffer that `sensor` returns."""
    shape, dtype = trial
    limits = buffer.bounds if getattr(reduce, 'preserves_bounds', False) else None
    spec = bounds.rewrite(buffer.spec, shape, dtype, _fitted(limits, shape))
    result = Leaf(spec, buffer.place._replace(role='aggregated observation'))
    return Transform(
        spec, lambda x: copy_of(result.read(reduce(sensor.apply(x)))), sensor.states
    )


def _fitted(limits: bounds.Bounds, shape: tuple[int, ...]) -> bounds.Bounds:
    try:
        return bounds.rearranged(limits, shape, np.asarray)
    except ValueError:  # The aggregator has reduced an axis that the bounds vary on.
        return limits and (np.asarray(limits[0].min()), np.asarray(limits[1].max()))


def for_leaf(aggregator: Any, leaf: Leaf) -> Any:
    """Returns a function as it is, and turns one of `NAMES` into a function."""
    if callable(aggregator):
        return aggregator
    check_real(leaf, f'for aggregator={aggregator!r}')
    # An array's own methods are faster than NumPy's functions, but it has no median.
    function = functools.partial(getattr(np.ndarray, aggregator, np.median), axis=0)

    def total(buffer: Array) -> Any:
        with casting.refusing_overflow(leaf.label):
            value = function(buffer)
        if value.dtype.kind in 'iu':
            # An overflowed sum is wrong by 2**64, which even a float sum reveals.
            rough = buffer.sum(axis=0, dtype=float)
            if np.any(np.abs(rough - value) > 2.0 ** (8 * value.dtype.itemsize - 1)):
                raise ValueError(f'{leaf.label}: the sum overflows {value.dtype}')
        return value

    def average(buffer: Array) -> Any:
        with np.errstate(all='ignore'):
            value = function(buffer)
            # The result always fits the dtype, though the sum on the way may not.
            if not np.isfinite(value).all():
                scale = 2 ** len(buffer).bit_length()  # A power of two scales exactly.
                scaled = _within(function(buffer / scale) * scale, buffer)
                value = np.where(np.isfinite(value), value, scaled)
        return _within(value, buffer) if aggregator == 'mean' and leaf.bounds else value

    careful = {'sum': total, 'mean': average, 'median': average}
    made: Any = careful.get(aggregator, function)
    made.preserves_bounds = aggregator != 'sum'
    return made


def _within(average: Any, buffer: Array) -> Any:
    """Rounding can carry a mean past its samples: that of three 0.1s is above 0.1."""
    return np.clip(average, buffer.min(axis=0), buffer.max(axis=0))
