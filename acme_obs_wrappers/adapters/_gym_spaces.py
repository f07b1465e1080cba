"""Gym's spaces as specs, and values on their way to and from Gym.

Nothing here imports Gym or Gymnasium: whoever made the environment has done so.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers.transforms import Leaf, Nest, Transform


def is_gyms(value: Any, module: str, name: str) -> bool:
    """Whether a value is of a class that Gymnasium and Gym both have."""
    return any(
        _chains.is_instance(value, x + module, name) for x in ('gymnasium', 'gym')
    )


def _is_space(space: Any, name: str) -> bool:
    return is_gyms(space, '.spaces', name)


def to_spec(space: Any, name: str) -> Any:
    """The specs of a space. Each is named after its key, or else like its parent."""
    if _is_space(space, 'Dict'):
        return {key: to_spec(x, key) for key, x in space.spaces.items()}
    if _is_space(space, 'Tuple'):
        return tuple(to_spec(x, name) for x in space.spaces)
    start = getattr(space, 'start', 0)  # Older releases have none.
    if _is_space(space, 'Discrete'):
        if start == 0:
            return specs.DiscreteArray(int(space.n), space.dtype, name)
        low, high = start, start + (space.n - 1)
    elif _is_space(space, 'MultiDiscrete'):
        low, high = np.zeros_like(space.nvec) + start, start + (space.nvec - 1)
    elif _is_space(space, 'MultiBinary'):
        low, high = 0, 1
    elif _is_space(space, 'Box'):
        low, high = space.low, space.high
    elif _is_space(space, 'Space') and space.dtype == np.dtype(str):
        return specs.StringArray((), str, name)
    else:
        raise ValueError(
            f'{name}: dm_env has no spec for a {type(space).__name__} space: {space!r}'
        )
    return specs.BoundedArray(space.shape, space.dtype, low, high, name)


def reader(spec: Any, role: str) -> Callable[[Any], Any]:
    """Returns a function that makes Gym's values fit their specs."""

    def read(leaf: Leaf) -> Transform:
        return Transform(leaf.spec, lambda value: casting.plain(leaf.read(value)))

    return Nest(spec, role).map(read).apply


def sender(space: Any) -> Callable[[Any], Any]:
    """Returns a function that makes an action a member of a space."""
    nest = Nest(to_spec(space, 'action'), 'action')
    spaces = dict(zip(nest.leaves, _leaves(space)))
    return nest.map(lambda x: Transform(x.spec, _leaf_sender(x, spaces[x]))).apply


def _leaves(space: Any) -> Iterator[Any]:
    if _is_space(space, 'Dict'):
        yield from (leaf for x in space.spaces.values() for leaf in _leaves(x))
    elif _is_space(space, 'Tuple'):
        yield from (leaf for x in space.spaces for leaf in _leaves(x))
    else:
        yield space


def _leaf_sender(leaf: Leaf, space: Any) -> Callable[[Any], Any]:
    if _is_space(space, 'Box'):
        # Noisy agents overshoot the bounds, and count on the task to clip.
        return lambda value: leaf.read(value).copy()

    def send(value: Any) -> Any:
        array = leaf.read(value)
        # Tasks use a scalar as a key, or as an index, where -1 would be the last.
        member = array.copy() if leaf.shape else array.item()
        if member not in space:
            raise ValueError(f'{leaf.label}: {member!r} is not in {space}')
        return member

    if not isinstance(leaf.spec, specs.DiscreteArray):
        return send
    count = leaf.spec.num_values  # Atari asks at each frame, and the space is slow.
    return lambda x: int(x) if isinstance(x, np.integer) and 0 <= x < count else send(x)
