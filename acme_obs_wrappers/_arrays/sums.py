"""Adds up rewards, for every wrapper that needs a sum."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import Leaf, number


def dtype_for(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """What to add in. In its own dtype, a float16 sum would stop growing at 2048."""
    widest = {'b': np.int64, 'i': np.int64, 'u': np.uint64}.get(dtype.kind, np.float64)
    return np.result_type(dtype, widest)


def add(leaf: Leaf, total: Any, values: Sequence[Any]) -> Any:
    """Adds values of a leaf to a total, and raises a ValueError on overflow."""
    if not leaf.shape and leaf.dtype.char in 'efd':  # Python's floats are far faster.
        # Acme's Atari uses `sum`, which rounds otherwise than `+` from Python 3.12.
        result = sum([number(leaf, x) for x in values], float(total))
        if math.isfinite(result):
            return result
    dtype, arrays = dtype_for(leaf.dtype), [leaf.read(x) for x in values]
    if dtype.kind in 'iu':  # NumPy's integers wrap, and Python's do not.
        exact: Any = sum(np.asarray(x, dtype).astype(object) for x in (total, *arrays))
        low, high = map(int, casting.limits(dtype))
        if not np.all((low <= exact) & (exact <= high)):
            raise ValueError(f'{leaf.label}: the sum {exact} overflows {dtype}')
        return casting.plain(np.array(exact, dtype))
    with casting.refusing_overflow(leaf.label):
        return sum((x.astype(dtype) for x in arrays), np.asarray(total, dtype))
