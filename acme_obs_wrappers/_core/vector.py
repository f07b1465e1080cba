"""Joins leaves into one vector."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs
from numpy import ndarray  # Looking it up on every leaf is measurable.

from acme_obs_wrappers._core import bounds, casting
from acme_obs_wrappers._core.casting import Array
from acme_obs_wrappers._core.leaf import Function, Leaf, size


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
    widest = (-np.inf, np.inf) if dtype.kind == 'f' else casting.limits(dtype)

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
    scalars, vectors, others, length = [], [], [], 0
    for leaf in joined:
        span = slice(length, length + size(leaf))
        if not leaf.shape:
            scalars.append((index[leaf], length, leaf.dtype.type, leaf))
        elif len(leaf.shape) == 1:
            vectors.append((index[leaf], span, leaf.shape, leaf.dtype, leaf))
        else:
            others.append((index[leaf], span, leaf))
        length = span.stop
    empty = np.empty

    def join(observation: Any) -> Array:
        # For a few small arrays this is quicker than `np.concatenate`.
        values, result = flatten(observation), empty(length, dtype)
        for i, at, kind, leaf in scalars:
            value = values[i]
            result[at] = value if type(value) is kind else leaf.read(value)
        for i, span, shape, own_dtype, leaf in vectors:
            value = values[i]
            fits = type(value) is ndarray and value.shape == shape
            result[span] = (
                value if fits and value.dtype is own_dtype else leaf.read(value)
            )
        for i, span, leaf in others:
            result[span] = leaf.read(values[i]).ravel()
        return result

    return join
