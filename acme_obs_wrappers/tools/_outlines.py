"""A layer's specs or Gym spaces in one form, to show them and to compare them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers._arrays import bounds, containers
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers._dm_control import asking
from acme_obs_wrappers.tools import _layers


class Part(NamedTuple):
    """One leaf or container.

    Attributes:
        form: Everything but the bounds, such as `(3,) float32` or `dict ['a', 'b']`.
        bounds: Its minimum and maximum, or None.
        keys: A container's keys, or None for a leaf.
        kind: A container's name, such as `dict`.
    """

    form: str
    bounds: bounds.Bounds = None
    keys: dict[Any, None] | None = None
    kind: str = ''

    def __str__(self) -> str:
        if self.bounds is None or not all(x.size for x in self.bounds):
            return self.form
        low, high = self.bounds
        is_even = low.min() == low.max() and high.min() == high.max()
        ends = f'[{float(low.min()):g}, {float(high.max()):g}]'
        return f'{self.form} {"in" if is_even else "unevenly in"} {ends}'

    def is_within(self, other: Part) -> bool:
        """Whether this part's bounds allow nothing that the other's do not."""
        low, high = self.bounds or (-np.inf, np.inf)
        lowest, highest = other.bounds or (-np.inf, np.inf)
        return not (np.any(low < lowest) or np.any(high > highest))

    def has_form_of(self, other: Part, ignores_key_order: bool = False) -> bool:
        """Whether only the bounds may differ. Equal keys may print differently."""
        if self.keys is None or other.keys is None:
            return self.form == other.form
        has_order = ignores_key_order or list(self.keys) == list(other.keys)
        return self.kind == other.kind and self.keys == other.keys and has_order

    def is_like(self, other: Part) -> bool:
        """Whether two parts have the same form and bounds."""
        is_same = self.has_form_of(other) and bool(self.bounds) == bool(other.bounds)
        return is_same and self.is_within(other) and other.is_within(self)


Outline = Mapping[Place, Part]


def outline(layer: Any) -> Outline:
    """Every part of a dm_env's specs, or of a Gym environment's two spaces."""
    if _layers.is_gym(layer):
        specs = {x: getattr(layer, f'{x}_space') for x in ('observation', 'action')}
    else:
        ask = asking.Asker(layer).ask
        specs = {x: ask(x) for x in asking.ROLES if hasattr(layer, f'{x}_spec')}
    nodes = (x for role, spec in specs.items() for x in walk(spec, Place(role)))
    return {place: _part(node) for place, node in nodes}


def walk(nest: Any, place: Place) -> Iterator[tuple[Place, Any]]:
    """Each container and leaf of specs, spaces or values, parents before children."""
    # Without its rank, a key has the same place in a dict and in a namedtuple.
    yield place._replace(rank=()), nest
    if containers.is_container(nest):
        items = containers.by_key(nest)
        for key, child in containers.places(nest, place).items():
            yield from walk(items[key], child)


def container(node: Any) -> Part:
    """A container's keys, and the name by which dm-tree, and so Acme, knows it."""
    keys, name = containers.by_key(node).keys(), node.__class__.__name__
    if isinstance(node, (Mapping, list)):
        name = 'dict' if isinstance(node, Mapping) else 'list'
    contents = list(keys) if containers.is_named(node) else f'of {len(keys)}'
    return Part(f'{name} {contents}', keys=dict.fromkeys(keys), kind=name)


def _part(node: Any) -> Part:
    if containers.is_container(node):
        return container(node)
    if hasattr(node, 'generate_value'):
        sort = 'discrete' if hasattr(node, 'num_values') else node.shape
        return Part(f'{sort} {node.dtype}', bounds.of(node))
    if is_box(node):
        is_open = np.isneginf(node.low).all() and np.isposinf(node.high).all()
        limits = None if is_open else (node.low, node.high)
        return Part(f'{node.shape} {node.dtype}', limits)
    return Part(' '.join(repr(node).split()))


def is_box(space: Any) -> bool:
    """Whether this is a `Box` of Gym's or of Gymnasium's."""
    return hasattr(space, 'low') and hasattr(space, 'high')
