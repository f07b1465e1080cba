"""The containers that dm-tree walks: how to look into one, and how to make another."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Mapping, MappingView, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.leaf import Place

Items = dict[Any, Any]


def fields(value: Any) -> Sequence[str] | None:
    """The field names of a namedtuple or an attrs class, or None."""
    if isinstance(value, tuple):
        return getattr(value, '_fields', None)
    attributes = getattr(value.__class__, '__attrs_attrs__', None)
    return None if attributes is None else [x.name for x in attributes]


def is_named(value: Any) -> bool:
    """Whether a value is a container whose items go by key or field."""
    return isinstance(value, Mapping) or fields(value) is not None


def is_sequence(value: Any) -> bool:
    """Whether a value is a container whose items have positions."""
    is_text = isinstance(value, (str, bytes, bytearray, memoryview))
    return isinstance(value, (Sequence, MappingView)) and not is_text


def is_container(value: Any) -> bool:
    """Whether a value is a container of either sort."""
    return is_named(value) or is_sequence(value)


def by_key(container: Any) -> Mapping[Any, Any]:
    """A container's items by dict key, field name or position."""
    if isinstance(container, Mapping):
        return container
    if (names := fields(container)) is not None:
        return {name: getattr(container, name) for name in names}
    return dict(enumerate(container))


def places(container: Any, place: Place) -> dict[Any, Place]:
    """The place of each of a container's items."""
    role, keys, names, positions, rank = place
    is_mapping, has_names = isinstance(container, Mapping), is_named(container)
    return {
        key: Place(
            role,
            (*keys, key),
            (*names, str(key)) if has_names else names,
            positions if has_names else (*positions, i),
            (*rank, key if is_mapping else i),
        )
        for i, key in enumerate(by_key(container))
    }


def maker(container: Any) -> Callable[[Items], Any]:
    """Returns a function that puts items in a new container like this one."""
    kind, names = container.__class__, fields(container)  # A proxy hides its `type`.
    if isinstance(container, Mapping):
        if isinstance(container, collections.defaultdict):
            return _mapping_maker(kind, container.default_factory)
        return _mapping_maker(kind)
    if names is not None:
        return _record_maker(kind, names)
    if isinstance(container, MappingView):  # A view cannot be made on its own.
        kind = list
    return lambda items: kind(list(items.values()))


def is_data(value: Any) -> bool:
    """Whether a value is an array, a container or a dataclass."""
    return (
        isinstance(value, np.ndarray)
        or is_container(value)
        or dataclasses.is_dataclass(value)
    )


def _mapping_maker(kind: Any, *leading: Any) -> Callable[[Items], Any]:
    def make(items: Items) -> Any:
        try:
            return kind(*leading, items)
        except TypeError:  # Some mappings take their items only as keywords.
            return kind(**items)

    return make


def _record_maker(kind: Any, names: Sequence[str]) -> Callable[[Items], Any]:
    # attrs takes the field `_x` as the argument `x`.
    arguments = {
        x.name: getattr(x, 'alias', None) or x.name.lstrip('_')
        for x in getattr(kind, '__attrs_attrs__', ())
    }

    def make(items: Items) -> Any:
        if items.keys() != set(names):
            return items  # The class cannot lose or gain a field, so a dict stands in.
        if issubclass(kind, tuple):
            return kind._make(map(items.get, names))
        return kind(**{arguments[name]: items[name] for name in names})

    return make
