"""Joins observations into one vector."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes, bounds, containers, nests
from acme_obs_wrappers._arrays.leaf import check_real, size
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, Transform

__all__ = ['FlattenObservationWrapper']


class FlattenObservationWrapper(TransformWrapper):
    """Flattens observations and joins them into one vector, as an MLP takes them.

    The vector has per-element bounds, and the dtype that `np.concatenate` would give
    it. A leaf with no bounds gets bounds as wide as that dtype. In a multi-agent task,
    such as soccer, all the players go into the one vector.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> spec = {'pose': specs.Array((2, 3), float), 'speed': specs.Array((), float)}
        >>> env = aow.FlattenObservationWrapper(testing.FakeEnvironment(spec))
        >>> env.reset().observation.shape
        (7,)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        exclude: Keys = None,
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
            ValueError: There is nothing to join, a leaf is not numeric, or the key
                `into` cannot be added to the observation.
        """
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            into=checks.key('into', into),
            sort_keys=checks.flag('sort_keys', sort_keys),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Joins the chosen leaves, and puts the vector in its place."""
        nest, into = inner['observation'], self._arguments['into']
        joined = nest.select(self._arguments['keys'], self._arguments['exclude'])
        if not joined:
            raise ValueError(f'Nothing of {nest.paths} is selected. Exclude fewer keys')
        if self._arguments['sort_keys']:
            joined = in_sorted_order(joined, 'sort_keys=True')
        return {'observation': join(nest, joined, into)}


def in_sorted_order(leaves: Sequence[Leaf], cause: str) -> list[Leaf]:
    """Sorts leaves as Acme does. `cause` is what asks for that, for errors."""
    try:
        return sorted(leaves, key=lambda leaf: leaf.place.rank)
    except TypeError as error:
        keys = [leaf.place.keys for leaf in leaves]
        raise ValueError(f'{cause} cannot sort the keys {keys}: {error}') from None


def join(nest: Nest, leaves: Sequence[Leaf], into: str | None = None) -> Transform:
    """Joins some leaves into a vector, which replaces the nest or goes `into` a key."""
    spec = _vector_spec(leaves, into or 'state')
    dtype, pick = spec.dtype, nests.picker(nest.leaves, nest.flatten, leaves)

    def vector(values: Sequence[Any]) -> Any:
        arrays = [leaf.read(value) for leaf, value in zip(leaves, values)]
        return np.concatenate(arrays, axis=None, dtype=dtype)

    if into is None:
        made = Transform(spec, lambda x: vector(pick(x)))
    elif containers.is_named(nest.spec) or len(leaves) < len(nest.leaves):
        made = nest.extend({into: spec}, lambda x: [vector(x)], leaves)
    else:
        made = Transform({into: spec}, lambda x: {into: vector(pick(x))})
    is_rendered = all(axes.of(leaf).is_rendered for leaf in leaves)
    return axes.Axes(is_rendered=is_rendered).attach(made, spec)


def _vector_spec(leaves: Sequence[Leaf], name: str) -> specs.BoundedArray:
    """The vector's spec, with each element's bounds and `np.concatenate`'s dtype."""
    for leaf in leaves:
        check_real(leaf, 'to join')
    shape = (sum(map(size, leaves)),)
    dtype = np.result_type(*dict.fromkeys(leaf.dtype for leaf in leaves))
    lows, highs = [], []
    for leaf in leaves:
        low, high = leaf.bounds or bounds.widest(dtype)
        lows.append(np.full(leaf.shape, low, dtype).ravel())
        highs.append(np.full(leaf.shape, high, dtype).ravel())
    return specs.BoundedArray(shape, dtype, np.hstack(lows), np.hstack(highs), name)
