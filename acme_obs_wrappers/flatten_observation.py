"""Joins observations into one vector."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _casting, _checks, _nest, _planned, _selection, _specs
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Leaf

__all__ = ['FlattenObservationWrapper']


class FlattenObservationWrapper(_planned.PlannedWrapper):
    """Ravels leaves and joins them into one vector, with per-element bounds.

    The vector has the dtype that `np.concatenate` would give it.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: _selection.Keys = None,
        *,
        exclude: _selection.Keys = None,
        into: str | None = None,
        sort_keys: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the leaves to join; all by default.
            exclude: Paths or globs of leaves not to join.
            into: A key for the vector, which then follows the leaves that were not
                joined. By default the vector is the whole observation.
            sort_keys: Whether to join in sorted order, as Acme does, instead of the
                spec's. The order of `keys` never matters.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: There is nothing to join, a leaf holds no numbers, or there is
                no place for `into`.
        """
        if not isinstance(into, (str, type(None))):
            raise TypeError(f'into must be a string or None, got {into!r}')
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            into=into,
            sort_keys=_checks.flag('sort_keys', sort_keys),
        )

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        layout, into = layouts['observation'], self._arguments['into']
        leaves = self._select(layout.leaves)
        if not leaves:
            raise ValueError(
                f'Nothing of {_selection.paths(layout.leaves)} is selected'
            )
        if self._arguments['sort_keys']:
            leaves.sort(key=lambda leaf: leaf.place.route)
        spec = _vector_spec(leaves, into or 'state')
        index = {leaf: i for i, leaf in enumerate(layout.leaves)}
        sources, dtype = [(index[leaf], leaf.read) for leaf in leaves], spec.dtype

        def join(observation: Any) -> Any:
            values = layout.flatten(observation)
            arrays = [read(values[i]) for i, read in sources]
            return np.concatenate(arrays, axis=None, dtype=dtype)

        vector = _planned.Part(spec, join)
        part = (
            vector if into is None else _beside_the_rest(layout, leaves, into, vector)
        )
        return _planned.Plan(observation=part)


def _vector_spec(leaves: list[Leaf], name: str) -> specs.BoundedArray:
    for leaf in leaves:
        if not _casting.is_real(leaf.dtype):
            raise ValueError(
                f'{leaf.label}: expected real numbers to join, got dtype {leaf.dtype}. '
                'Exclude it'
            )
    size = sum(leaf.size for leaf in leaves)
    dtype = np.result_type(*dict.fromkeys(leaf.dtype for leaf in leaves))
    widest = (-np.inf, np.inf) if dtype.kind == 'f' else _casting.limits(dtype)

    def bound(side: int) -> Array:
        parts = [
            np.broadcast_to((_specs.bounds(x.spec) or widest)[side], x.shape).astype(
                dtype
            )
            for x in leaves
        ]
        return np.concatenate(parts, axis=None)

    return specs.BoundedArray((size,), dtype, bound(0), bound(1), name)


def _beside_the_rest(
    layout: _nest.Layout, joined: list[Leaf], key: str, vector: _planned.Part
) -> _planned.Part:
    """Puts the vector under `key`, after the leaves that were not joined."""
    if not (isinstance(layout, _nest.Branch) and layout.is_named):
        if len(joined) < len(layout.leaves):
            raise ValueError(f'into={key!r} needs an observation with keys, not a list')
        return _planned.Part({key: vector.spec()}, lambda x: {key: vector.convert(x)})
    rest = _planned.Part.by_leaf(layout, {}, set(joined))
    if key in _nest.by_key(rest.spec()):
        raise ValueError(
            f'into={key!r} would overwrite an observation that is not joined'
        )

    def add(others: Any, value: Any) -> Any:
        return layout.join({**_nest.by_key(others), key: value})

    return _planned.Part(
        add(rest.spec(), vector.spec()),
        lambda x: add(rest.convert(x), vector.convert(x)),
    )
