"""The containers that dm-tree walks: how to look into one, and how to make another."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Mapping, MappingView, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.leaf import Place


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
    return type(value) is not np.ndarray and (is_named(value) or is_sequence(value))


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


def rebuild(like: Any, items: dict[Any, Any]) -> Any:
    """Puts items in a new container of the same class as `like`."""
    kind = like.__class__  # A proxy hides its `type`.
    if isinstance(like, Mapping):
        try:
            if isinstance(like, collections.defaultdict):
                return kind(like.default_factory, items)
            return kind(items)
        except TypeError:  # Some mappings take their items only as keywords.
            return kind(**items)
    if (names := fields(like)) is None:
        values = list(items.values())
        # A view cannot be made on its own.
        return values if isinstance(like, MappingView) else kind(values)
    if items.keys() != set(names):
        return items  # The class cannot lose or gain a field, so a dict stands in.
    if isinstance(like, tuple):
        return kind._make(map(items.get, names))
    return kind(**{_argument(x): items[x.name] for x in kind.__attrs_attrs__})


def _argument(attribute: Any) -> str:
    """The constructor's name for a field of an attrs class, such as `x` for `_x`."""
    return str(getattr(attribute, 'alias', None) or attribute.name.lstrip('_'))


def is_data(value: Any) -> bool:
    """Whether a value is an array, a container or a dataclass."""
    return (
        isinstance(value, np.ndarray)
        or is_container(value)
        or dataclasses.is_dataclass(value)
    )
