"""Shows a float64 action spec as float32, such that valid outside is valid inside."""

from __future__ import annotations

from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.leaf import Function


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
