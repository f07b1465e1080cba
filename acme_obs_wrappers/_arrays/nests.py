"""Walks nests of values by the nest of their specs.

dm-tree cannot do this job: it lets the value decide what is a leaf, sorts keys, and
works the structure out again on every call.
"""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Union

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting, containers
from acme_obs_wrappers._arrays.leaf import Function, Leaf, Place, unchanged

MAX_DEPTH = 64
_DOUBLE = np.dtype(float)


class LeafLayout:
    """The layout of one leaf. Its methods are those of `ContainerLayout`."""

    def __init__(self, leaf: Leaf) -> None:
        self.place = leaf.place
        self.leaves = [leaf]
        self._spec = leaf.spec
        self._head = leaf.shape, leaf.dtype, leaf.spec.name

    def has_spec(self, spec: Any) -> bool:
        # The `==` of specs is slow, and skips name, class and string type.
        kind = type(self._spec)
        return spec is self._spec or (
            type(spec) is kind
            and (spec.shape, spec.dtype, spec.name) == self._head
            and (kind is specs.Array or details(spec) == details(self._spec))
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
    """A spec's string type and bounds, in a form that is quick to compare."""
    found = [getattr(spec, 'string_type', None)]
    for bound in bounds.of(spec) or ():
        found += bound.shape, bound.tobytes()
    return found


class ContainerLayout:
    """The layout of a container of specs."""

    def __init__(self, spec: Any, place: Place) -> None:
        self.place = place
        self.kind = spec.__class__
        self.is_named = containers.is_named(spec)
        self.join = containers.maker(spec)
        items = containers.by_key(spec)
        self.children = {
            k: parse(items[k], at) for k, at in containers.places(spec, place).items()
        }
        self.leaves: list[Leaf] = [
            leaf for child in self.children.values() for leaf in child.leaves
        ]
        self._keys = list(self.children)
        # Nearly every observation is a flat dict: the fast path.
        is_plain = self.kind in (dict, collections.OrderedDict)
        is_flat = all(isinstance(x, LeafLayout) for x in self.children.values())
        self._plain = self.kind if is_plain else None
        self._flat = self._plain if is_flat and len(self._keys) > 1 else None
        self._get_all = operator.itemgetter(*self._keys) if self._flat else unchanged
        # Atari's is a flat tuple, which is walked at each of the emulator's frames.
        self._row = self.kind if is_flat and self.kind in (tuple, list) else None

    def split(self, value: Any) -> dict[Any, Any]:
        """Returns a container's items in the spec's order, or raises a ValueError."""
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
        if type(value) is self._flat and len(value) == len(self._keys):
            try:
                return self._get_all(value)  # type: ignore[no-any-return]
            except KeyError:
                pass  # `split` names the missing key.
        if type(value) is self._row and len(value) == len(self._keys):
            return tuple(value)
        pairs = zip(self.children.values(), self.split(value).values())
        return [leaf for child, item in pairs for leaf in child.flatten(item)]

    def unflatten(self, values: Iterable[Any]) -> Any:
        """Returns a fresh nest with one of `values` for each of `leaves`."""
        if self._flat:
            result = self._flat()  # A loop is quicker than `OrderedDict(zip(...))`.
            for key, value in zip(self._keys, values):
                result[key] = value
            return result
        if self._row:
            return self._row(itertools.islice(values, len(self._keys)))
        rest = iter(values)
        items = {key: child.unflatten(rest) for key, child in self.children.items()}
        return self.join(items)

    def mapper(
        self, functions: Mapping[Leaf, Function], dropped: Collection[Leaf] = ()
    ) -> Function:
        """Returns a function that turns a nest of values into a fresh one.

        Args:
            functions: What to apply to each leaf. The others pass uncopied.
            dropped: Leaves to leave out. A container goes when its last leaf does,
                unless it is in a list, where its position may stand for a player.
        """
        gone, work = [], []
        for key, child in self.children.items():
            emptied = child.leaves and all(leaf in dropped for leaf in child.leaves)
            if emptied and (self.is_named or isinstance(child, LeafLayout)):
                gone.append(key)
            else:
                work.append((key, child.mapper(functions, dropped)))
        plain, count = self._plain, len(self._keys)

        def apply(value: Any) -> Any:
            is_usual = type(value) is plain and len(value) == count
            items = value if is_usual else self.split(value)
            result = plain() if plain else {}
            try:
                for key in gone:
                    items[key]  # A dropped key must still be present.
                for key, function in work:
                    result[key] = function(items[key])
            except KeyError:
                self.split(value)  # This raises a clearer error if a key is missing.
                raise
            return result if plain else self.join(result)

        if gone or any(function is not unchanged for _, function in work):
            return apply
        if self._row:
            return lambda value: self.unflatten(self.flatten(value))
        keys = self._keys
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
    if isinstance(nest, float) and isinstance(layout, LeafLayout):  # The usual reward.
        return not layout.leaves[0].shape and layout.leaves[0].dtype == _DOUBLE
    try:
        for leaf, value in zip(layout.leaves, layout.flatten(nest)):
            array = np.asarray(value)
            if array.shape != leaf.shape or array.dtype != leaf.dtype:
                return False
    except ValueError:
        return False
    return True


def fitted(layout: Layout, nest: Any) -> Any:
    """Returns values as they are if they fit their specs, and otherwise cast to fit."""
    if fits(layout, nest):
        return nest
    pairs = zip(layout.leaves, layout.flatten(nest))
    return layout.unflatten(casting.plain(leaf.read(value)) for leaf, value in pairs)


def picker(
    leaves: Sequence[Leaf], flatten: Function, picked: Sequence[Leaf]
) -> Function:
    """Returns a function from a nest of values to the values of some of its leaves."""
    if not picked:
        return lambda _: ()
    position = {leaf: i for i, leaf in enumerate(leaves)}
    positions = [position[leaf] for leaf in picked]

    def pick(nest: Any) -> list[Any]:
        values = flatten(nest)
        return [values[i] for i in positions]

    return pick


def adder(layout: Layout, rest: Any, keys: Sequence[str]) -> Callable[..., Any]:
    """Returns a function that gives a nest more keys, after those it has.

    Args:
        layout: The inner nest, whose kind of container the result has.
        rest: The spec of the inner nest, less any leaves that were consumed.
        keys: The keys to add. The function takes what is left, then their values.
    """
    role = layout.place.role
    if isinstance(layout, LeafLayout) or not layout.is_named:
        kind = 'bare array' if isinstance(layout, LeafLayout) else 'list'
        raise ValueError(f'Adding {keys} needs an {role} with keys, not a {kind}')
    if clashes := [key for key in keys if key in containers.by_key(rest)]:
        raise ValueError(f'Adding {keys} would overwrite {role} {clashes[0]!r}')
    return lambda others, values: layout.join(
        {**containers.by_key(others), **dict(zip(keys, values))}
    )
