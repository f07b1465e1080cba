"""Lays the float leaves of a nest side by side, as the columns of one float64 row."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env.specs import DiscreteArray

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers.observations._moments import Vector
from acme_obs_wrappers.transforms import Keys, Leaf, Nest

Shapes = dict[str, tuple[int, ...]]


class Columns:
    """The chosen leaves, sorted by name, so that the order of keys does not matter.

    Attributes:
        nest: All the specs.
        clip: The limit of normalised values, or None.
        shapes: The shape of each chosen leaf, by its name.
        width: Their number of elements.
        largest: The largest number that all their dtypes hold.
    """

    def __init__(
        self, nest: Nest, keys: Keys, exclude: Keys, clip: float | None
    ) -> None:
        selected = nest.select(keys, exclude)
        chosen = {leaf for leaf in selected if leaf.dtype.kind == 'f'}
        others = [x for x in selected if x not in chosen]
        if others and (keys is not None or not chosen):
            raise ValueError(_not_floats(others[0]))
        if not chosen:
            raise ValueError('At least one leaf must be left to normalise, got none')
        self.nest, self.clip, self.width = nest, clip, 0
        self.shapes: Shapes = {}
        self._spans: list[tuple[int, Leaf, slice]] = []
        for name, index in sorted((x, i) for i, x in enumerate(_names(nest.leaves))):
            if (leaf := nest.leaves[index]) in chosen:
                if any(length < 0 for length in leaf.shape):
                    raise ValueError(f'{leaf.label}: its shape varies, so exclude it')
                start, self.width = self.width, self.width + math.prod(leaf.shape)
                self.shapes[name] = leaf.shape
                self._spans.append((index, leaf, slice(start, self.width)))
        self._only_chosen = nest.drop(set(nest.leaves) - chosen).apply
        self.largest = min(_largest(leaf) for leaf in chosen)

    def spec(self) -> Any:
        """The specs of normalised values."""
        result = [leaf.spec for leaf in self.nest.leaves]
        for index, leaf, _ in self._spans:
            limit = self.clip and min(self.clip, _largest(leaf))
            result[index] = leaf.spec_with(bounds=(-limit, limit) if limit else None)
        return self.nest.unflatten(result)

    def read_row(self, values: Sequence[Any]) -> Vector:
        """Takes one value for each leaf, and returns a fresh (width,)."""
        parts = [leaf.read(values[index]) for index, leaf, _ in self._spans]
        return np.concatenate(parts, axis=None, dtype=np.float64)

    def read_batch(self, values: Sequence[Any]) -> list[Vector]:
        """Takes values with any leading axes. Returns each chosen leaf as (..., n)."""
        parts: list[Vector] = []
        for index, leaf, span in self._spans:
            array = np.asarray(values[index])
            if array.dtype.kind not in 'biuf':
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

    def write(self, rows: Vector, values: Sequence[Any]) -> Any:
        """Returns the nest of `values`, with fresh `rows` clipped and put in place."""
        peak = max(rows.max(initial=0), -rows.min(initial=0))
        if self.clip and peak > self.clip:
            self.check_finite(rows)
            rows, peak = rows.clip(-self.clip, self.clip, out=rows), self.clip
        result, leading, is_split = list(values), rows.shape[:-1], len(self._spans) > 1
        for index, leaf, span in self._spans:
            array = rows[..., span].astype(leaf.dtype, 'C', copy=is_split)
            if not peak <= self.largest:  # It is NaN, or the cast may have overflowed.
                _check_finite(leaf, array)
            result[index] = casting.plain(array.reshape(leading + leaf.shape))
        return self.nest.unflatten(result)

    def check_finite(self, rows: Vector) -> None:
        """Raises a ValueError that names a leaf with NaN or an infinity."""
        if not np.isfinite(rows).all():
            for _, leaf, span in self._spans:
                _check_finite(leaf, rows[..., span])

    def check_same(self, shapes: Shapes, whose: str) -> None:
        """Raises a ValueError if `shapes` has other leaves, or other shapes."""
        for name in {**self.shapes, **shapes}:
            if (theirs := shapes.get(name)) != (ours := self.shapes.get(name)):
                raise ValueError(
                    f'{whose} are for other specs: {name or "the array"!r} has '
                    f'{_described(theirs)} in them, and {_described(ours)} here'
                )

    def split(self, row: Vector) -> list[Vector]:
        """A fresh float64 array for each of `shapes`."""
        return [row[span].reshape(leaf.shape).copy() for _, leaf, span in self._spans]

    def to_nest(self, row: Vector) -> Any:
        """The same, in the nest's containers."""
        result: list[Any] = [None] * len(self.nest.leaves)
        for (index, _, _), array in zip(self._spans, self.split(row)):
            result[index] = array
        return self._only_chosen(self.nest.unflatten(result))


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


def _largest(leaf: Leaf) -> float:
    return float(np.finfo(leaf.dtype).max)


def _check_finite(leaf: Leaf, array: Vector) -> None:
    if not np.isfinite(array).all():
        raise ValueError(f'{leaf.label}: a value is NaN, infinite or far too large')


def _described(shape: tuple[int, ...] | None) -> str:
    return 'no statistics' if shape is None else f'shape {shape}'
