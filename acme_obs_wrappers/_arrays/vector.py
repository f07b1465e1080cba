"""Joins leaves into one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Function, Leaf, size


def spec(leaves: Sequence[Leaf], name: str) -> specs.BoundedArray:
    """The vector's spec, with each element's bounds and `np.concatenate`'s dtype."""
    for leaf in leaves:
        if not casting.is_real(leaf.dtype):
            raise ValueError(
                f'{leaf.label}: expected real numbers to join, got dtype {leaf.dtype}. '
                'Exclude it'
            )
    length = sum(map(size, leaves))
    dtype = np.result_type(*dict.fromkeys(leaf.dtype for leaf in leaves))
    widest = bounds.widest(dtype)

    def bound(side: int) -> Array:
        parts = [
            np.broadcast_to((bounds.of(x.spec) or widest)[side], x.shape).astype(dtype)
            for x in leaves
        ]
        return np.concatenate(parts, axis=None)

    return specs.BoundedArray((length,), dtype, bound(0), bound(1), name)


def joiner(leaves: Sequence[Leaf], dtype: Any) -> Function:
    """Returns a function that makes the vector from the values of the leaves."""

    def join(values: Sequence[Any]) -> Array:
        arrays = [leaf.read(value) for leaf, value in zip(leaves, values)]
        return np.concatenate(arrays, axis=None, dtype=dtype)

    return join


def in_sorted_order(leaves: Sequence[Leaf], cause: str) -> list[Leaf]:
    """Sorts leaves as Acme does. `cause` is what asks for that, for errors."""
    try:
        return sorted(leaves, key=lambda leaf: leaf.place.rank)
    except TypeError as error:
        keys = [leaf.place.keys for leaf in leaves]
        raise ValueError(f'{cause} cannot sort the keys {keys}: {error}') from None
