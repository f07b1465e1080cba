"""Lays the float leaves of a nest side by side, as the columns of one float64 row."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from dm_env.specs import Array, DiscreteArray

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import size
from acme_obs_wrappers.observations._moments import Row, Vector
from acme_obs_wrappers.transforms import Keys, Leaf, Nest

Shapes = dict[str, tuple[int, ...]]


class Columns:
    """The chosen leaves, sorted by name, so that the order of keys does not matter.

    Attributes:
        nest: All the specs.
        clip: The limit of normalised values, or None.
        shapes: The shape of each chosen leaf, by its name.
        width: Their number of elements.
    """

    def __init__(
        self, nest: Nest, keys: Keys, exclude: Keys, clip: float | None
    ) -> None:
        selected = nest.select(keys, exclude)
        chosen = [leaf for leaf in selected if leaf.dtype.kind == 'f']
        others = [x for x in selected if x.dtype.kind != 'f']
        if others and (keys is not None or not chosen):
            raise ValueError(_not_floats(others[0]))
        if not chosen:
            raise ValueError('At least one leaf must be left to normalise, got none')
        self.nest, self.clip, self.width = nest, clip, 0
        self.shapes: Shapes = {}
        self._spans: dict[Leaf, slice] = {}
        names = dict(zip(nest.leaves, _names(nest.leaves)))
        for leaf in sorted(chosen, key=names.__getitem__):
            start, self.width = self.width, self.width + size(leaf)
            self.shapes[names[leaf]] = leaf.shape
            self._spans[leaf] = slice(start, self.width)
        self._only_chosen = nest.drop(set(nest.leaves) - set(chosen)).apply
        self._limit = min(map(self._limit_of, chosen))
        is_bare = isinstance(nest.spec, Array) and nest.spec.dtype.isnative
        self._number = chosen[0] if is_bare and not nest.spec.shape else None

    def spec_of(self, leaf: Leaf) -> Array:
        """The spec of a leaf's results."""
        if leaf not in self._spans:
            return leaf.spec
        limit = self._limit_of(leaf)
        return leaf.spec_with(bounds=(-limit, limit) if self.clip else None)

    def _limit_of(self, leaf: Leaf) -> float:
        return min(self.clip or math.inf, float(np.finfo(leaf.dtype).max))

    def by_leaf(self, values: Any) -> dict[Leaf, Any]:
        """Checks a nest of values, and returns the value of each of its leaves."""
        return dict(zip(self.nest.leaves, self.nest.flatten(values)))

    def read_row(self, values: Mapping[Leaf, Any]) -> Row:
        """Returns one sample as a fresh row."""
        if self._number:
            return float(self._number.read(values[self._number]))
        parts = [leaf.read(values[leaf]) for leaf in self._spans]
        return np.concatenate(parts, axis=None, dtype=np.float64)

    def read_batch(self, values: Mapping[Leaf, Any]) -> list[Vector]:
        """Takes values with any leading axes. Returns each chosen leaf as (..., n)."""
        parts: list[Vector] = []
        for leaf, span in self._spans.items():
            array = np.asarray(values[leaf])
            if not casting.is_real(array.dtype):
                raise ValueError(f'{leaf.label}: expected numbers, got {array.dtype}')
            own = array.shape[: max(array.ndim - len(leaf.shape), 0)]
            leading = parts[0].shape[:-1] if parts else own
            if array.shape != leading + leaf.shape:
                raise ValueError(
                    f'{leaf.label}: expected shape {leaf.shape} after the leading axes '
                    f'{leading}, got {array.shape}'
                )
            array = array.astype(leaf.dtype, copy=False)
            parts.append(array.reshape(*leading, span.stop - span.start))
        return parts

    def split(self, row: Row) -> dict[Leaf, Vector]:
        """A fresh float64 array for each chosen leaf."""
        vector = np.array(row, ndmin=1)
        return {x: vector[span].reshape(x.shape) for x, span in self._spans.items()}

    def to_nest(self, row: Row) -> Any:
        """A copy of a row in the nest's containers, without the other leaves."""
        parts = self.split(row)
        return self._only_chosen(self.nest.unflatten(map(parts.get, self.nest.leaves)))

    def write(self, rows: Row, values: Mapping[Leaf, Any]) -> Any:
        """Returns the nest of `values`, with fresh `rows` clipped and put in place."""
        if self._number and isinstance(rows, float) and abs(rows) <= self._limit:
            return self._number.dtype.type(rows)
        rows, result = np.atleast_1d(rows), dict(values)
        leading, is_split = rows.shape[:-1], len(self._spans) > 1
        fits = max(rows.max(initial=0), -rows.min(initial=0)) <= self._limit
        if self.clip and not fits:
            self.check_finite(rows)
            rows.clip(-self.clip, self.clip, out=rows)
        for leaf, span in self._spans.items():
            array = rows[..., span].astype(leaf.dtype, 'C', copy=is_split)
            if not fits:  # It is NaN, or the cast may have overflowed.
                _check_finite(leaf, array)
            result[leaf] = casting.plain(array.reshape(leading + leaf.shape))
        return self.nest.unflatten(result.values())

    def check_finite(self, rows: Row) -> None:
        """Raises a ValueError that names a leaf with NaN or an infinity."""
        is_number = isinstance(rows, float)
        if not (math.isfinite(rows) if is_number else np.isfinite(rows).all()):
            for leaf, span in self._spans.items():
                _check_finite(leaf, np.atleast_1d(rows)[..., span])

    def check_same(self, shapes: Shapes, whose: str) -> None:
        """Raises a ValueError if `shapes` has other leaves, or other shapes."""
        for name in {**self.shapes, **shapes}:
            if (theirs := shapes.get(name)) != (ours := self.shapes.get(name)):
                raise ValueError(
                    f'{whose} are for other specs: {name or "the array"!r} has '
                    f'{_described(theirs)} in them, and {_described(ours)} here'
                )


def _names(leaves: Sequence[Leaf]) -> list[str]:
    """Each leaf's path. Leaves that share a path, as in a list, are numbered."""
    totals = collections.Counter(leaf.path for leaf in leaves)
    numbers = {path: iter(range(total)) for path, total in totals.items()}
    paths = (leaf.path for leaf in leaves)
    return [f'{x}[{next(numbers[x])}]' if totals[x] > 1 else x for x in paths]


def _not_floats(leaf: Leaf) -> str:
    cast = f'SinglePrecisionWrapperFloat(env, dtypes={ {leaf.dtype.name: "float32"} })'
    can_cast = leaf.dtype.kind in 'biu' and not isinstance(leaf.spec, DiscreteArray)
    remedy = f'Cast it first with {cast}' if can_cast else 'Choose leaves of floats'
    return f'{leaf.label}: expected floats to normalise, got {leaf.dtype}. {remedy}'


def _check_finite(leaf: Leaf, array: Vector) -> None:
    if not np.isfinite(array).all():
        raise ValueError(f'{leaf.label}: a value is NaN, infinite or far too large')


def _described(shape: tuple[int, ...] | None) -> str:
    return 'no statistics' if shape is None else f'shape {shape}'
