"""Narrows an action's dtype such that a valid action stays valid in both directions."""

from __future__ import annotations

from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.leaf import Function, Leaf


def round_inward(
    inner: specs.BoundedArray, rounded: specs.BoundedArray, cast_back: Function
) -> tuple[specs.Array, Function]:
    """Tightens the bounds of `rounded`, which are those of `inner` to the nearest.

    Returns:
        The float32 spec, and the function that takes its actions back to float64.
    """
    low = casting.round_toward(inner.minimum, rounded.dtype, np.inf)
    high = casting.round_toward(inner.maximum, rounded.dtype, -np.inf)
    # Where no float32 lies within the bounds, the nearest one stands for the minimum.
    pinned = low > high
    if pinned.any():
        low, high = (np.where(pinned, rounded.minimum, x) for x in (low, high))
    spec = bounds.rewrite(rounded, rounded.shape, rounded.dtype, (low, high))
    stand_in = np.where(pinned, low.astype(float), np.nan)

    def unpin(action: Any) -> Any:
        action = cast_back(action)
        result = np.where(action == stand_in, inner.minimum, action)
        return result.astype(inner.dtype, copy=False)

    return spec, unpin if pinned.any() else cast_back


def narrow(inner: Leaf, outer: specs.Array, actions: Any) -> Any:
    """Casts an inner action, or an array with one in each row, to the outer dtype."""
    given = np.asarray(actions)
    result = casting.cast(given, outer.dtype, inner.label)
    if inner.bounds and (limits := bounds.of(outer)):
        is_valid = (inner.bounds[0] <= given) & (given <= inner.bounds[1])
        result = np.where(is_valid, np.clip(result, *limits), result)
    return casting.plain(result)
