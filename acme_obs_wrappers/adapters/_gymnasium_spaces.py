"""Turns specs into Gymnasium's spaces, and values from one form into the other."""

from __future__ import annotations

from typing import Any

import numpy as np
from dm_env import specs
from gymnasium import spaces

from acme_obs_wrappers._arrays import bounds, casting, containers
from acme_obs_wrappers._arrays.leaf import copy_of, size
from acme_obs_wrappers.transforms import Leaf, Nest


class Part:
    """One of the dm_env's nests, and the same in Gymnasium's containers."""

    def __init__(self, spec: Any, role: str) -> None:
        self._inner = Nest(spec, role)
        self._outer = Nest(_rebuilt(spec, dict, tuple), role)

    def space(self) -> spaces.Space[Any]:
        nest = self._outer.unflatten(map(_space, self._inner.leaves))
        result: spaces.Space[Any] = _rebuilt(nest, spaces.Dict, spaces.Tuple)
        return result

    def outward(self, nest: Any) -> Any:
        values = map(_read, self._inner.leaves, self._inner.flatten(nest))
        return self._outer.unflatten(values)

    def inward(self, nest: Any) -> Any:
        values = map(_read, self._inner.leaves, self._outer.flatten(nest))
        return self._inner.unflatten(values)


def _rebuilt(nest: Any, make_dict: Any, make_tuple: Any) -> Any:
    if isinstance(nest, (specs.Array, spaces.Space)):
        return nest
    items = {
        k: _rebuilt(x, make_dict, make_tuple)
        for k, x in containers.by_key(nest).items()
    }
    if containers.is_named(nest):
        return make_dict(list(items.items()))  # Given a dict, Gymnasium would sort it.
    return make_tuple(list(items.values()))


def _read(leaf: Leaf, value: Any) -> Any:
    array = copy_of(leaf.read(value))
    return array[()] if isinstance(leaf.spec, specs.DiscreteArray) else array


def _space(leaf: Leaf) -> spaces.Space[Any]:
    if isinstance(leaf.spec, specs.DiscreteArray):
        return _discrete(leaf.spec.num_values, leaf.dtype)
    if not casting.is_real(leaf.dtype):
        raise ValueError(
            f'{leaf.label}: Gymnasium has no space for dtype {leaf.dtype}. Drop it'
        )
    size(leaf)  # Nor for a dynamic shape.
    low, high = (
        np.broadcast_to(x, leaf.shape).astype(leaf.dtype)
        for x in bounds.of(leaf.spec) or bounds.widest(leaf.dtype)
    )
    return spaces.Box(low, high, leaf.shape, leaf.dtype.type)


def _discrete(count: int, dtype: np.dtype[Any]) -> spaces.Space[Any]:
    if count > np.iinfo(dtype).max:  # Gymnasium keeps the count itself in the dtype.
        dtype = np.dtype(np.int64)
    try:
        return spaces.Discrete(count, dtype=dtype)
    except TypeError:  # Older releases of Gymnasium have no such argument.
        space: spaces.Space[Any] = spaces.Discrete(count)
        space.dtype = dtype
        return space
