"""Short cuts to `casting.cast` for the usual case: float64 values well in range.

Looking for overflow in a small array costs several times as much as casting it.
Anything unusual, NaN included, falls through to the careful cast.
"""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping
from math import fabs, hypot
from typing import Any

import numpy as np
from numpy import array, ndarray  # Looking them up on every leaf is measurable.

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import Function, Leaf, as_array, size

_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)
_SAFE = float(np.finfo(_SINGLE).max)
# The short cuts pay for leaves of up to this many elements...
_SMALL = 256
# ...and joining them pays from this many leaves on.
_MANY = 6
# One leaf keeps its whole block alive, so a block and its header stay under 4 KiB.
_BLOCK = 896


def _is_small_double(leaf: Leaf, dtype: np.dtype[Any]) -> bool:
    is_small = all(length >= 0 for length in leaf.shape) and size(leaf) <= _SMALL
    return is_small and (leaf.dtype, dtype) == (_DOUBLE, _SINGLE)


def leaf_caster(leaf: Leaf, dtype: np.dtype[Any], saturate: bool = False) -> Function:
    """Returns a function that checks one leaf's value and casts it to `dtype`."""
    shape = leaf.shape
    # A cast from these cannot overflow.
    narrower = {t for t in map(np.dtype, '?BbHhIiqefd') if np.can_cast(t, dtype)}

    def cast(value: Any) -> Any:
        if type(value) is not ndarray or value.shape != shape:
            if value is None:
                return None
            value = as_array(leaf, value, dynamic=True)
        if value.dtype == dtype:
            return value
        if value.dtype in narrower:
            return value.astype(dtype, 'C')
        return casting.cast(value, dtype, leaf.label, saturate)

    def cast_small_double(value: Any) -> Any:
        if type(value) is ndarray:
            fits = value.shape == shape and value.dtype == _DOUBLE
            # No element is larger than the norm.
            if fits and hypot(*value.ravel().tolist()) < _SAFE:
                return value.astype(dtype, 'C')
        elif isinstance(value, float) and not shape and fabs(value) < _SAFE:
            return array(value, dtype)
        return cast(value)

    return cast_small_double if _is_small_double(leaf, dtype) else cast


def nest_caster(
    nest: Any, jobs: Mapping[Leaf, tuple[np.dtype[Any], Function]], one_by_one: Function
) -> Function:
    """Returns a function that equals `one_by_one`, but casts small leaves in one go.

    Those leaves come back as separate stretches of a few fresh float32 arrays.

    Args:
        nest: The inner specs, as a `Nest`.
        jobs: The new dtype and the function of each leaf that is cast.
        one_by_one: Applies those functions to a nest of values.
    """
    small = [x for x, (dtype, _) in jobs.items() if _is_small_double(x, dtype)]
    if len(small) < _MANY:
        return one_by_one
    flatten, unflatten = nest.flatten, nest.unflatten
    index = {leaf: i for i, leaf in enumerate(nest.leaves)}
    get_small = operator.itemgetter(*(index[leaf] for leaf in small))
    shapes = [leaf.shape for leaf in small]
    blocks = list(_blocks(small, index))
    not_vectors = [(index[x], x.shape) for x in small if len(x.shape) != 1]
    joined = set(small)
    others = [(index[x], f) for x, (_, f) in jobs.items() if x not in joined]

    def cast(observation: Any) -> Any:
        values = list(flatten(observation))
        doubles = get_small(values)
        if [getattr(value, 'shape', None) for value in doubles] != shapes:
            return one_by_one(observation)
        try:
            whole = np.concatenate(doubles, axis=None)
        except TypeError:
            return one_by_one(observation)
        # One sum of squares shows that no element is too large.
        if whole.dtype != _DOUBLE or not np.vdot(whole, whole) < _SAFE:
            return one_by_one(observation)
        for span, stretches in blocks:
            block = whole[span].astype(_SINGLE)
            for i, stretch in stretches:
                values[i] = block[stretch]
        for i, shape in not_vectors:
            values[i] = values[i].reshape(shape)
        for i, function in others:
            values[i] = function(values[i])
        return unflatten(values)

    return cast


def _blocks(
    leaves: list[Leaf], index: Mapping[Leaf, int]
) -> Iterator[tuple[slice, list[tuple[int, slice]]]]:
    """Yields each block's span in the whole, and its leaves' stretches in the block."""
    start, filled = 0, 0
    stretches: list[tuple[int, slice]] = []
    for leaf in leaves:
        if filled + size(leaf) > _BLOCK:
            yield slice(start, start + filled), stretches
            start, filled, stretches = start + filled, 0, []
        stretches.append((index[leaf], slice(filled, filled + size(leaf))))
        filled += size(leaf)
    yield slice(start, start + filled), stretches
