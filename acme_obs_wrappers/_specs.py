"""Rewrites a spec, keeping what still holds of it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Optional

import numpy as np
from dm_env import specs

from acme_obs_wrappers._casting import Array

Bounds = Optional[tuple[Array, Array]]


def bounds(spec: specs.Array) -> Bounds:
    """A spec's minimum and maximum, or None."""
    if isinstance(spec, specs.BoundedArray):
        return spec.minimum, spec.maximum
    return None


def with_zero(limits: Bounds) -> Bounds:
    """Widens bounds to hold 0."""
    if limits is None:
        return None
    low, high = limits
    return np.minimum(low, np.zeros_like(low)), np.maximum(high, np.zeros_like(high))


def rearranged(
    limits: Bounds, shape: tuple[int, ...], move: Callable[[Array], Array]
) -> Bounds:
    """Moves per-element bounds as `move` moves values of the given shape."""
    if limits is None:
        return None
    low, high = (move(np.broadcast_to(x, shape)) if x.ndim else x for x in limits)
    return low, high


def rewrite(
    spec: specs.Array, shape: tuple[int, ...], dtype: np.dtype[Any], limits: Bounds
) -> specs.Array:
    """Returns a spec with the same name and, if it can take the rest, class."""
    changes: dict[str, Any] = {}
    if shape != spec.shape:
        changes['shape'] = shape
    if dtype != spec.dtype:
        changes['dtype'] = dtype
    old = bounds(spec)
    if limits and old and not all(map(np.array_equal, limits, old)):
        changes['minimum'], changes['maximum'] = limits
    if (limits is None) == (old is None):
        try:
            return spec.replace(**changes)
        except (AttributeError, TypeError, ValueError):
            pass  # It does not fit, as a DiscreteArray has no shape and no floats.
    if limits is None:
        return specs.Array(shape, dtype, spec.name)
    return specs.BoundedArray(shape, dtype, *limits, spec.name)
