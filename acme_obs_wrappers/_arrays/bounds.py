"""Reads a spec's bounds, and rewrites a spec with the same name and class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Optional

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.casting import Array

Bounds = Optional[tuple[Array, Array]]
# Up to this size a bound keeps one entry for each element, for callers to index.
_SMALL = 1024


def of(spec: specs.Array) -> Bounds:
    """A spec's minimum and maximum, or None."""
    if isinstance(spec, specs.BoundedArray):
        return spec.minimum, spec.maximum
    return None


def widest(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The bounds that stand for none, in a real dtype."""
    return (-np.inf, np.inf) if dtype.kind == 'f' else casting.limits(dtype)


def means_no_limit(bound: Array) -> Array:
    """Where a real bound is infinite, is MuJoCo's 1e10, or ends a signed dtype."""
    if bound.dtype.kind not in 'if':
        return np.zeros(bound.shape, bool)
    lowest, highest = casting.limits(bound.dtype)
    is_mujocos = np.abs(bound.astype(float)) == 1e10
    return np.asarray((bound <= lowest) | (bound >= highest) | is_mujocos)


def with_zero(limits: Bounds) -> Bounds:
    """Widens bounds to hold 0."""
    if limits is None:
        return None
    low, high = limits
    return np.minimum(low, np.zeros_like(low)), np.maximum(high, np.zeros_like(high))


def compact(bound: Array) -> Array:
    """Shrinks a large bound along the axes on which it does not vary."""
    if bound.size <= _SMALL:
        return bound
    for axis in range(bound.ndim):
        first = bound[(slice(None),) * axis + (slice(1),)]
        if not bound.strides[axis] or (bound == first).all():
            bound = first
    return bound.reshape(()) if bound.size == 1 else bound


def stored(bound: Any, dtype: np.dtype[Any]) -> Array:
    """A bound as a spec of this dtype can keep it."""
    array = compact(np.asarray(bound))
    if array.dtype.kind != 'f' or dtype.kind not in 'biu':
        return array
    (lowest, highest), is_endless = widest(dtype), np.isinf(array)
    finite = casting.cast(np.where(is_endless, 0, array), dtype, 'bound')
    return np.where(is_endless, np.where(array < 0, lowest, highest), finite)


def rearranged(
    limits: Bounds, shape: tuple[int, ...], move: Callable[[Array], Array]
) -> Bounds:
    """Moves per-element bounds as `move` moves values of the given shape."""
    if limits is None:
        return None
    low, high = (
        compact(move(np.broadcast_to(x, shape))) if x.ndim else x
        for x in map(compact, limits)
    )
    return low, high


def with_exact_ends(
    result: Any, given: Array, source: tuple[Any, Any], target: tuple[Any, Any]
) -> Array:
    """Corrects the rounding of values that were mapped from one interval onto another.

    The ends give the ends exactly, and what was within the bounds stays within them.
    """
    (start, end), (low, high), exact = source, target, np.array(result)
    np.copyto(exact, low, where=(given == start) | ((given > start) & (exact < low)))
    np.copyto(exact, high, where=(given == end) | ((given < end) & (exact > high)))
    return exact


def rewrite(
    spec: specs.Array, shape: tuple[int, ...], dtype: np.dtype[Any], limits: Bounds
) -> specs.Array:
    """Returns a spec with the same name, and the same class if that class fits."""
    changes: dict[str, Any] = {}
    if shape != spec.shape:
        changes['shape'] = shape
    if dtype != spec.dtype:
        changes['dtype'] = dtype
    old = of(spec)
    if limits and old and not all(map(np.array_equal, limits, old)):
        changes['minimum'], changes['maximum'] = limits
    if (limits is None) == (old is None):
        try:
            result: specs.Array = spec.replace(**changes)
            return result
        except (AttributeError, TypeError, ValueError):
            pass  # The class does not fit: a DiscreteArray must be an integer scalar.
    if limits is None:
        return specs.Array(shape, dtype, spec.name)
    return specs.BoundedArray(shape, dtype, *limits, spec.name)


def blank(spec: specs.Array) -> Array:
    """The valid value nearest to zero, or empty strings."""
    value = np.zeros(spec.shape, spec.dtype)
    if value.dtype.hasobject:
        value[...] = getattr(spec, 'string_type', bytes)()
    elif limits := of(spec):
        value[...] = np.clip(value, *limits)
    return value
