"""Keeps an agent and a simulator from sharing memory."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from numpy import ndarray  # Looking it up on every leaf is measurable.

from acme_obs_wrappers import _casting, _checks, _nest, _planned
from acme_obs_wrappers._leaf import Function, Leaf, fresh

__all__ = ['CopyGuardWrapper']


class CopyGuardWrapper(_planned.PlannedWrapper):
    """Copies each timestep on the way out, and each action on the way in.

    No array or container that it returns shares memory with the simulator or with
    another timestep, and every array is C-contiguous.
    """

    _ROLES = ('observation', 'reward', 'discount')

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        copy_actions: bool = True,
        read_only: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            copy_actions: Whether to copy actions, which some environments keep.
            read_only: Whether to make the returned arrays unwritable.

        Raises:
            TypeError: An argument has the wrong type.
        """
        super().__init__(
            environment,
            copy_actions=_checks.flag('copy_actions', copy_actions),
            read_only=_checks.flag('read_only', read_only),
        )

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        read_only = self._arguments['read_only']
        parts = {
            role: _planned.Part.by_leaf(
                layout, {x: (x.spec, _copier(x, read_only)) for x in layout.leaves}
            )
            for role, layout in layouts.items()
        }
        return _planned.Plan((), **parts)

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step."""
        if self._arguments['copy_actions']:
            action = fresh(action) if type(action) is ndarray else copy.deepcopy(action)
        return self._convert(self._environment.step(action))


def _copier(leaf: Leaf, read_only: bool) -> Function:
    shape, dtype = leaf.shape, leaf.dtype
    is_simple = not (read_only or dtype.hasobject)
    # Scalars cannot change, so those that fit the spec need no copy.
    scalars: set[type] = set()
    if not shape and _casting.is_real(dtype):
        scalars = {t for t in (dtype.type, bool, int, float) if np.dtype(t) == dtype}

    def copy_leaf(value: Any) -> Any:
        kind = type(value)
        if (
            kind is ndarray
            and is_simple
            and value.shape == shape
            and value.dtype == dtype
        ):
            return value.copy()
        if kind in scalars or value is None:
            return value
        array = fresh(leaf.read(value, dynamic=True))
        array.flags.writeable = not read_only
        return array

    return copy_leaf
