"""Turns specs into Gymnasium's spaces.

A spec says less than a space: `MultiDiscrete`, `MultiBinary` and a `Box` of integers
all become a `BoundedArray`. So a leaf that is still as a Gym task gave it gets the
task's own space back.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from dm_env import specs
from gymnasium import spaces

from acme_obs_wrappers._arrays import bounds, casting, containers, nests
from acme_obs_wrappers._arrays.leaf import Place, size
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.adapters._gym_spaces import is_space, nest_of, space_of, to_spec
from acme_obs_wrappers.single_precision import CASTS
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest

Space = spaces.Space[Any]
Origin = tuple[Leaf, Any]  # A leaf of a Gym task's, and its space.


def changed_leaves(link: Any, role: str) -> list[Leaf]:
    """The inner leaves that one of our wrappers neither passes on nor merely casts."""
    if not isinstance(link, TransformWrapper) or isinstance(link, CASTS):
        return []
    return access.pipeline(link).changed_leaves(role)


def to_space(spec: Any, role: str, task_spaces: Any, links: list[Any]) -> Space:
    """The space of a chain's specs, given any Gym task's own spaces by role."""
    origins = list(_origins(role, task_spaces, links))
    each = (_space(leaf, _origin(leaf, origins)) for leaf in Nest(spec, role).leaves)
    space, own = _joined(spec, each), task_spaces.get(role)
    # An unchanged space is shared, as by Gymnasium's own wrappers.
    return own if is_same(space, own) else space


def number_reader(spec: Any, role: str) -> Callable[[Any], float]:
    """Returns a function that makes a float of a reward or a discount."""
    is_array = isinstance(spec, specs.Array)
    if not (is_array and spec.shape in ((), (1,)) and casting.is_real(spec.dtype)):
        raise ValueError(f'{role}: Gymnasium takes one number, got {spec!r}')
    (leaf,) = Nest(spec, role).leaves
    exact = () if leaf.shape else (leaf.dtype.type, *[float] * (leaf.dtype == float))
    return lambda x: float(x if type(x) in exact else leaf.read(x).item())


def _joined(spec: Any, each: Iterator[Space]) -> Space:
    """Puts one space for each leaf into Gymnasium's containers."""
    if isinstance(spec, specs.Array):
        return next(each)
    items = {key: _joined(x, each) for key, x in containers.by_key(spec).items()}
    if not containers.is_named(spec):
        return spaces.Tuple(list(items.values()))
    space = spaces.Dict(list(items.items()))  # Given a dict, Gymnasium would sort it.
    # From 1.4 on, its wrappers sort the spaces that they make unless this is false.
    space.sort_keys = list(items) == sorted(items, key=str)
    return space


def is_same(space: Any, other: Any) -> bool:
    """Gymnasium's `==` may overlook key order, dtypes and small changes of bounds."""
    if not (isinstance(other, spaces.Space) and space == other):
        return False
    return nests.parse(to_spec(space, ''), Place('')).has_spec(to_spec(other, ''))


def _origins(role: str, task_spaces: Any, links: list[Any]) -> Iterator[Origin]:
    """Each leaf of a Gym task's, with the space that it would have in one of our roles.

    That gains '' for a string that the chain may pad in its observation. A delay pads,
    and so does showing the action before there is one. A padded number shows in the
    bounds of its spec, but a string's spec has no bounds.
    """
    changed = {x.spec.name for y in links for x in changed_leaves(y, 'observation')}
    for its_role, whole in task_spaces.items():
        for leaf in nest_of(whole, its_role).leaves:
            space = space_of(leaf, whole)
            may_be_padded = its_role == 'action' or leaf.spec.name in changed
            is_shown_text = role == 'observation' and leaf.dtype == object
            if is_shown_text and may_be_padded and '' not in space:
                space = _text(space, 0) if is_space(space, 'Text') else None
            yield leaf, space


def _origin(leaf: Leaf, origins: list[Origin]) -> Any:
    """The task's space for a leaf that wrappers have at most moved, or None."""

    def fits(old: Leaf, space: Any) -> bool:
        # A cast to another integer dtype does not change a discrete space.
        are_choices = leaf.dtype.kind in 'iu' and not is_space(space, 'Box')
        ours, its = ((x.spec.name, x.shape, type(x.spec)) for x in (leaf, old))
        if ours != its or not (old.dtype == leaf.dtype or are_choices):
            return False
        return all(np.all(x == y) for x, y in zip(leaf.bounds or (), old.bounds or ()))

    def likeness(old: Leaf) -> tuple[int, bool]:
        """Wrappers put a nest under more keys, such as its role: paths end alike."""
        ours, its = ((x.place.role, *x.place.keys) for x in (leaf, old))
        depth = sum(ours[-n:] == its[-n:] for n in range(1, len(its) + 1))
        return depth, old.place.role == leaf.place.role

    found = [(likeness(old), space) for old, space in origins if fits(old, space)]
    highest = max((rank for rank, _ in found), default=None)
    best = [space for rank, space in found if rank == highest]
    return best[0] if best and all(x == best[0] for x in best) else None


def _space(leaf: Leaf, origin: Any) -> Space:
    if isinstance(origin, spaces.Space):
        return copy.deepcopy(origin)
    # Any other origin is a space of old Gym's, which Gymnasium does not accept.
    if is_space(origin, 'Discrete'):
        return spaces.Discrete(origin.n, start=getattr(origin, 'start', 0))
    if is_space(origin, 'MultiDiscrete'):
        return spaces.MultiDiscrete(origin.nvec, origin.dtype)
    if is_space(origin, 'MultiBinary'):
        return spaces.MultiBinary(origin.n)
    if is_space(origin, 'Text'):
        return _text(origin, origin.min_length)
    if isinstance(leaf.spec, specs.DiscreteArray):
        return _discrete(leaf, leaf.spec.num_values)
    if not casting.is_real(leaf.dtype):
        raise ValueError(
            f'{leaf.label}: Gymnasium has no space for dtype {leaf.dtype}. Drop this '
            "leaf or, if it is a Gym task's, exclude it from any stacking and padding"
        )
    size(leaf)  # Raises for a dynamic shape, which has no space either.
    low, high = (
        np.broadcast_to(x, leaf.shape).astype(leaf.dtype)
        for x in leaf.bounds or bounds.widest(leaf.dtype)
    )
    return spaces.Box(low, high, leaf.shape, leaf.dtype.type)


def _text(origin: Any, shortest: int) -> Space:
    longest, characters = origin.max_length, origin.characters
    return spaces.Text(longest, min_length=shortest, charset=characters)


def _discrete(leaf: Leaf, count: int) -> Space:
    # Agents choose by `argmax`, whose int64 is in no space of a narrower dtype.
    # Gymnasium also keeps the count itself in the dtype.
    if leaf.place.role == 'action' or count > np.iinfo(leaf.dtype).max:
        return spaces.Discrete(count)
    try:
        return spaces.Discrete(count, dtype=leaf.dtype)
    except TypeError:  # Older releases of Gymnasium have no such argument.
        space: Space = spaces.Discrete(count)
        space.dtype = leaf.dtype
        return space
