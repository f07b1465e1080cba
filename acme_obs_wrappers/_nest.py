"""Walks nests of values by the nest of their specs.

dm-tree cannot do this job: it lets the value decide what is a leaf, sorts keys, and
works the structure out again on every call.
"""

from __future__ import annotations

import collections
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Union

import numpy as np
from dm_env import specs

from acme_obs_wrappers._leaf import Function, Leaf, Place, unchanged

MAX_DEPTH = 64


def _is_namedtuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(value, '_fields')


def by_key(container: Any) -> Mapping[Any, Any]:
    """A container's items by dict key, field name or position."""
    if isinstance(container, Mapping):
        return container
    if _is_namedtuple(container):
        return dict(zip(container._fields, container))
    return dict(enumerate(container))


def places(container: Any, place: Place) -> dict[Any, Place]:
    """The place of each of a container's items."""
    role, route, names, positions = place
    if isinstance(container, Mapping):
        return {
            k: Place(role, (*route, k), (*names, str(k)), positions) for k in container
        }
    if _is_namedtuple(container):
        fields = enumerate(container._fields)
        return {k: Place(role, (*route, i), (*names, k), positions) for i, k in fields}
    indices = range(len(container))
    return {i: Place(role, (*route, i), names, (*positions, i)) for i in indices}


class Branch:
    """A mapping, namedtuple, list or tuple of specs."""

    def __init__(self, spec: Any, place: Place) -> None:
        self.place = place
        self.kind = type(spec)
        self.is_mapping = isinstance(spec, Mapping)
        self.is_named = self.is_mapping or _is_namedtuple(spec)
        is_defaultdict = isinstance(spec, collections.defaultdict)
        self._leading_arguments = (spec.default_factory,) if is_defaultdict else ()
        items = by_key(spec)
        self.children = {
            k: parse(items[k], at) for k, at in places(spec, place).items()
        }
        self.leaves: list[Leaf] = [
            leaf for child in self.children.values() for leaf in child.leaves
        ]
        # Nearly every observation is a flat dict in the spec's order: the quick case.
        self._plain = (
            self.kind if self.kind in (dict, collections.OrderedDict) else None
        )
        self._keys = list(self.children)
        self._is_flat = all(isinstance(x, Leaf) for x in self.children.values())

    def split(self, value: Any) -> dict[Any, Any]:
        """Returns a container's items in the spec's order, or says what is amiss."""
        if self.is_named:
            fits = isinstance(value, Mapping) or _is_namedtuple(value)
        else:
            is_rows = isinstance(value, np.ndarray) and value.ndim > 0
            fits = isinstance(value, (list, tuple)) or is_rows
        if not fits:
            raise ValueError(
                f'{self.place}: expected a {self.kind.__name__} with '
                f'{list(self.children)}, got a {type(value).__name__}'
            )
        items = by_key(value) if self.is_named else dict(enumerate(value))
        if self.children.keys() != set(items):
            missing = [key for key in self.children if key not in items]
            extra = [key for key in items if key not in self.children]
            raise ValueError(
                f'{self.place}: expected {list(self.children)}, got {list(items)} '
                f'(missing {missing}, extra {extra})'
            )
        return {key: items[key] for key in self.children}

    def join(self, items: dict[Any, Any]) -> Any:
        """Puts items in a container of the spec's type."""
        if self.is_mapping:
            try:
                return self.kind(*self._leading_arguments, items)
            except TypeError:  # Some mappings take their items only as keywords.
                return self.kind(**items)
        if not self.is_named:
            return self.kind(items.values())
        # A namedtuple's type cannot lose or gain a field, so a dict stands in.
        same_fields = items.keys() == self.children.keys()
        return self.kind._make(map(items.get, self._keys)) if same_fields else items

    def has_spec(self, spec: Any) -> bool:
        """Whether `spec` is the same as the one this was parsed from."""
        if type(spec) is not self.kind:
            return False
        items = by_key(spec)
        return list(items) == self._keys and all(
            child.has_spec(items[key]) for key, child in self.children.items()
        )

    def flatten(self, value: Any) -> list[Any]:
        """Returns the value of each of `leaves`."""
        if (
            self._is_flat
            and type(value) is self._plain
            and len(value) == len(self._keys)
        ):
            try:
                return [value[key] for key in self._keys]
            except KeyError:
                pass  # `split` says which.
        pairs = zip(self.children.values(), self.split(value).values())
        return [leaf for child, item in pairs for leaf in child.flatten(item)]

    def unflatten(self, values: Iterable[Any]) -> Any:
        """Returns a fresh nest with one of `values` for each of `leaves`."""
        if self._is_flat and self._plain:
            result = self._plain()  # A loop is quicker than `OrderedDict(zip(...))`.
            for key, value in zip(self._keys, values):
                result[key] = value
            return result
        rest = iter(values)
        return self.join(
            {k: child.unflatten(rest) for k, child in self.children.items()}
        )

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
            if emptied and (self.is_named or isinstance(child, Leaf)):
                gone.append(key)
            elif (function := child.mapper(functions, dropped)) is not unchanged:
                work.append((key, function))
        keys, plain = self._keys, self._plain

        def edit(value: Any) -> Any:
            is_plain = type(value) is plain and [*value] == keys
            items = value.copy() if is_plain else self.split(value)
            for key in gone:
                del items[key]
            for key, function in work:
                items[key] = function(items[key])
            return items if is_plain else self.join(items)

        def rebuild(value: Any) -> Any:
            # Where every item is replaced, copying the dict first would be wasted.
            if plain is None or type(value) is not plain or len(value) != len(keys):
                return edit(value)
            result = plain()
            try:
                for key, function in work:
                    result[key] = function(value[key])
            except KeyError:
                self.split(value)  # It names the key, if that is what went wrong.
                raise
            return result

        return rebuild if len(work) == len(keys) else edit


Layout = Union[Leaf, Branch]


def parse(spec: Any, place: Place) -> Layout:
    """Works out the layout of a nest of specs."""
    if len(place.route) > MAX_DEPTH:
        raise ValueError(
            f'The {place.role} spec is nested over {MAX_DEPTH} levels deep'
        )
    if isinstance(spec, specs.Array):
        return Leaf(spec, place)
    if isinstance(spec, (Mapping, list, tuple)):
        return Branch(spec, place)
    raise TypeError(
        f'{place}: expected a dm_env spec, or a mapping, list or tuple of them, '
        f'got {spec!r}'
    )
