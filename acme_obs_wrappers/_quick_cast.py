"""Short cuts to `_casting.cast` for the usual case: float64 values well in range.

Looking for overflow in a small array costs several times as much as casting it.
Anything unusual, NaN included, falls through to the careful cast.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Mapping
from math import fabs, hypot
from typing import Any

import numpy as np
from dm_env import specs
from numpy import array, ndarray  # Looking them up on every leaf is measurable.

from acme_obs_wrappers import _casting, _nest
from acme_obs_wrappers._leaf import Function, Leaf

_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)
_SAFE = float(np.finfo(_SINGLE).max)
# The short cuts pay for leaves of up to this many elements...
_SMALL = 256
# ...and joining them pays from this many leaves on.
_MANY = 6


def _is_small_double(leaf: Leaf, dtype: np.dtype[Any]) -> bool:
    is_small = all(length >= 0 for length in leaf.shape) and leaf.size <= _SMALL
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
            value = leaf.as_array(value, dynamic=True)
        if value.dtype == dtype:
            return value
        if value.dtype in narrower:
            return value.astype(dtype, 'C')
        return _casting.cast(value, dtype, leaf.label, saturate)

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
    layout: _nest.Layout, changes: Mapping[Leaf, tuple[specs.Array, Function]]
) -> Function:
    """Returns a function that applies `changes`, casting small leaves in one go.

    Those leaves come back as separate stretches of one fresh float32 array.
    """
    functions = {leaf: function for leaf, (_, function) in changes.items()}
    one_by_one = layout.mapper(functions)
    small = [x for x, (spec, _) in changes.items() if _is_small_double(x, spec.dtype)]
    if len(small) < _MANY:
        return one_by_one
    index = {leaf: i for i, leaf in enumerate(layout.leaves)}
    get_small = operator.itemgetter(*(index[leaf] for leaf in small))
    shapes = [leaf.shape for leaf in small]
    ends = itertools.accumulate(leaf.size for leaf in small)
    stretches = [(index[x], slice(end - x.size, end)) for x, end in zip(small, ends)]
    not_vectors = [(index[x], x.shape) for x in small if len(x.shape) != 1]
    joined = set(small)
    others = [(index[x], f) for x, f in functions.items() if x not in joined]

    def cast(nest: Any) -> Any:
        values = layout.flatten(nest)
        doubles = get_small(values)
        if [getattr(value, 'shape', None) for value in doubles] != shapes:
            return one_by_one(nest)
        block = np.concatenate(doubles, axis=None)
        # One sum of squares shows that no element is too large.
        if block.dtype != _DOUBLE or not np.vdot(block, block) < _SAFE:
            return one_by_one(nest)
        block = block.astype(_SINGLE)
        for i, stretch in stretches:
            values[i] = block[stretch]
        for i, shape in not_vectors:
            values[i] = values[i].reshape(shape)
        for i, function in others:
            values[i] = function(values[i])
        return layout.unflatten(values)

    return cast
