"""Joins observations into one vector, under Acme's name and in Acme's order."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import dm_env

from acme_obs_wrappers._arrays import containers, selection
from acme_obs_wrappers.observations import flatten
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['ConcatObservationWrapper']


class ConcatObservationWrapper(TransformWrapper):
    """Joins scalars and vectors into one vector, in the sorted order of their keys.

    Use it for an agent that was trained behind Acme's wrapper of this name. For other
    shapes, globs or the spec's own order, use `FlattenObservationWrapper`.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> one, two = (specs.BoundedArray((), int, x, x) for x in (1, 2))
        >>> env = testing.FakeEnvironment({'velocity': two, 'position': one})
        >>> aow.ConcatObservationWrapper(env).reset().observation.tolist()
        [1, 2]
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        name_filter: str | Iterable[str] | None = None,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            name_filter: The exact top-level keys to join, in any order; all by default.
                The others are dropped.

        Raises:
            TypeError: `name_filter` is not a key or a sequence of them.
            ValueError: A key is absent, nothing is left to join, or a leaf is not a
                scalar or a vector of real numbers.
        """
        names = selection.frozen(name_filter)
        if not (names is None or isinstance(names, Iterable)):
            raise TypeError(f'name_filter must be a sequence of keys, got {names!r}')
        super().__init__(environment, name_filter=names and tuple(names))

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Joins the leaves under the chosen keys."""
        nest, names = inner['observation'], self._arguments['name_filter']
        joined = list(nest.leaves)
        is_bare = not containers.is_container(nest.spec)
        keys = [] if is_bare else list(containers.by_key(nest.spec))
        if names is not None:
            wanted = {(name,) for name in names}
            joined = [leaf for leaf in joined if leaf.place.keys[:1] in wanted]
            if absent := [name for name in names if name not in keys]:
                advice = selection.suggestion(absent[0], keys)
                raise ValueError(
                    f'name_filter has {absent[0]!r}, which is not observed.{advice} '
                    f'The keys are {keys}'
                )
        if not joined:
            raise ValueError(f'name_filter={names} leaves nothing of {keys} to join')
        for leaf in joined:
            if len(leaf.shape) > 1:
                raise ValueError(
                    f'{leaf.label}: expected a scalar or a vector, got shape '
                    f'{leaf.shape}. FlattenObservationWrapper takes any shape'
                )
        joined = flatten.in_sorted_order(joined, 'ConcatObservationWrapper')
        return {'observation': flatten.join(nest, joined)}
