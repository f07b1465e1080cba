"""Joins leaves into one vector."""

from __future__ import annotations

import itertools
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


def joiner(
    leaves: Sequence[Leaf], flatten: Function, joined: Sequence[Leaf], dtype: Any
) -> Function:
    """Returns a function that makes the vector of `joined` from a nest of `leaves`."""
    index = {leaf: i for i, leaf in enumerate(leaves)}
    ends = itertools.accumulate(map(size, joined))
    parts = [(index[x], slice(end - size(x), end), x) for x, end in zip(joined, ends)]
    length, empty = parts[-1][1].stop, np.empty

    def join(observation: Any) -> Array:
        values, result = flatten(observation), empty(length, dtype)
        for i, span, leaf in parts:
            result[span] = leaf.read(values[i]).ravel()
        return result

    if dtype.char not in 'fd' or any(x.dtype != dtype or x.shape[1:] for x in joined):
        return join
    vectors = [(i, span) for i, span, leaf in parts if leaf.shape]
    scalars = [(i, span.start) for i, span, leaf in parts if not leaf.shape]

    def join_quickly(observation: Any) -> Array:
        values, result = flatten(observation), empty(length, dtype)
        view: Any = result.data
        try:
            # A memoryview takes only its own dtype and shape: it checks as it copies.
            for i, span in vectors:
                view[span] = values[i]
            for i, at in scalars:
                value = values[i]
                if value.dtype is not dtype or value.ndim:
                    return join(observation)
                result[at] = value
        except (AttributeError, BufferError, TypeError, ValueError):
            return join(observation)
        return result

    return join_quickly
