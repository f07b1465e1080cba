"""Walks nests of values by the nest of their specs.

dm-tree cannot do this job: it lets the value decide what is a leaf, sorts keys, and
works the structure out again on every call.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Union

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, containers
from acme_obs_wrappers._arrays.leaf import Function, Leaf, Place, unchanged

MAX_DEPTH = 64
_PLAIN = (dict, collections.OrderedDict)


class LeafLayout:
    """The layout of one leaf. Its methods are those of `ContainerLayout`."""

    def __init__(self, leaf: Leaf) -> None:
        self.place = leaf.place
        self.leaves = [leaf]

    def has_spec(self, spec: Any) -> bool:
        own = self.leaves[0].spec
        return spec is own or (
            type(spec) is type(own) and details(spec) == details(own)
        )

    def flatten(self, value: Any) -> Sequence[Any]:
        return (value,)

    def unflatten(self, values: Iterable[Any]) -> Any:
        return next(iter(values))

    def mapper(
        self, functions: Mapping[Leaf, Function], dropped: Collection[Leaf] = ()
    ) -> Function:
        return functions.get(self.leaves[0], unchanged)


def details(spec: specs.Array) -> list[Any]:
    """What tells two specs apart. Their own `==` is slow, and skips name and type."""
    found = [spec.shape, spec.dtype, spec.name, getattr(spec, 'string_type', None)]
    for bound in bounds.of(spec) or ():
        found += bound.shape, bound.tobytes()
    return found


class ContainerLayout:
    """The layout of a container of specs."""

    _is_flat = False  # For a layout in an older pickle.

    def __init__(self, spec: Any, place: Place) -> None:
        self.place = place
        self.kind = spec.__class__
        self.is_named = containers.is_named(spec)
        self.join = functools.partial(containers.rebuild, spec)
        items = containers.by_key(spec)
        self.children = {
            k: parse(items[k], at) for k, at in containers.places(spec, place).items()
        }
        self.leaves: list[Leaf] = [
            leaf for child in self.children.values() for leaf in child.leaves
        ]
        self._keys = list(self.children)
        self._is_flat = all(isinstance(x, LeafLayout) for x in self.children.values())
        # These two classes are filled directly, which is much faster than `join`.
        self._plain = self.kind if self.kind in _PLAIN else None

    def split(self, value: Any) -> Mapping[Any, Any]:
        """Returns a container's items in the spec's order, or raises a ValueError."""
        # The fast path, for a container of the spec's own type and order.
        if type(value) is self.kind:
            items = value if self._plain else containers.by_key(value)
            if list(items) == self._keys:
                return items
        if self.is_named:
            fits = containers.is_named(value)
        else:
            is_rows = isinstance(value, np.ndarray) and value.ndim > 0
            fits = is_rows or containers.is_sequence(value)
        if not fits:
            raise ValueError(
                f'{self.place}: expected a {self.kind.__name__} with '
                f'{self._keys}, got a {type(value).__name__}'
            )
        items = containers.by_key(value) if self.is_named else dict(enumerate(value))
        if self.children.keys() != set(items):
            missing = [key for key in self.children if key not in items]
            extra = [key for key in items if key not in self.children]
            raise ValueError(
                f'{self.place}: expected {self._keys}, got {list(items)} '
                f'(missing {missing}, extra {extra})'
            )
        return {key: items[key] for key in self.children}

    def has_spec(self, spec: Any) -> bool:
        """Whether `spec` is the same as the one this was parsed from."""
        if spec.__class__ is not self.kind:
            return False
        items = spec if self._plain else containers.by_key(spec)
        return list(items) == self._keys and all(
            child.has_spec(items[key]) for key, child in self.children.items()
        )

    def flatten(self, value: Any) -> Sequence[Any]:
        """Returns the value of each of `leaves`."""
        items = self.split(value).values()
        if self._is_flat:
            return list(items)
        pairs = zip(self.children.values(), items)
        return [leaf for child, item in pairs for leaf in child.flatten(item)]

    def unflatten(self, values: Iterable[Any]) -> Any:
        """Returns a fresh nest with one of `values` for each of `leaves`."""
        rest, result = iter(values), self._plain() if self._plain else {}
        for key, child in self.children.items():
            result[key] = child.unflatten(rest)
        return result if self._plain else self.join(result)

    def mapper(
        self, functions: Mapping[Leaf, Function], dropped: Collection[Leaf] = ()
    ) -> Function:
        """Returns a function that turns a nest of values into a fresh one.

        Args:
            functions: What to apply to each leaf. The others pass uncopied.
            dropped: Leaves to leave out. A container goes when its last leaf does,
                unless it is in a list, where its position may stand for a player.
        """
        work = []
        for key, child in self.children.items():
            emptied = child.leaves and all(leaf in dropped for leaf in child.leaves)
            if not (emptied and (self.is_named or isinstance(child, LeafLayout))):
                work.append((key, child.mapper(functions, dropped)))
        plain, keys = self._plain, self._keys

        def apply(value: Any) -> Any:
            items, result = self.split(value), plain() if plain else {}
            for key, function in work:
                result[key] = function(items[key])
            return result if plain else self.join(result)

        if work != [(key, unchanged) for key in keys]:
            return apply
        return lambda x: x.copy() if type(x) is plain and list(x) == keys else apply(x)


Layout = Union[LeafLayout, ContainerLayout]


def parse(spec: Any, place: Place) -> Layout:
    """Works out the layout of a nest of specs."""
    if len(place.keys) > MAX_DEPTH:
        raise ValueError(
            f'The {place.role} spec is nested over {MAX_DEPTH} levels deep'
        )
    if isinstance(spec, specs.Array):
        return LeafLayout(Leaf(spec, place))
    if isinstance(spec, Leaf):  # A nest that is unpickled keeps its leaves.
        return LeafLayout(spec)
    if containers.is_container(spec):
        return ContainerLayout(spec, place)
    raise TypeError(
        f'{place}: expected a dm_env spec, or a mapping, list or tuple of them, '
        f'got {spec!r}'
    )


def fits(layout: Layout, nest: Any) -> bool:
    """Whether values have their specs' keys, shapes and dtypes just as they are."""
    try:
        for leaf, value in zip(layout.leaves, layout.flatten(nest)):
            array = np.asarray(value)
            if array.shape != leaf.shape or array.dtype != leaf.dtype:
                return False
    except ValueError:
        return False
    return True


def picker(
    leaves: Sequence[Leaf], flatten: Function, picked: Sequence[Leaf]
) -> Function:
    """Returns a function from a nest of values to the values of some of its leaves."""
    position = {leaf: i for i, leaf in enumerate(leaves)}
    positions = [position[leaf] for leaf in picked]

    def pick(nest: Any) -> list[Any]:
        values = flatten(nest)
        return [values[i] for i in positions]

    return pick
