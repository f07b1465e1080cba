"""Keeps some observations and drops the others."""

from __future__ import annotations

from collections.abc import Mapping

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Nest, Transform

__all__ = ['SelectObservationsWrapper']


class SelectObservationsWrapper(TransformWrapper):
    """Shows an agent only some observations: uncopied, and in the spec's order."""

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        exclude: Keys = None,
        drop_empty: bool = False,
        unwrap: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the leaves to keep; all by default.
            exclude: Paths or globs of leaves to drop.
            drop_empty: Whether to drop the leaves whose spec has a length of 0. That
                includes DeepMind Lab's of varying length.
            unwrap: Whether to return the one remaining leaf without its containers.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: No leaf would be left, or more than one under `unwrap`.
        """
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            drop_empty=checks.flag('drop_empty', drop_empty),
            unwrap=checks.flag('unwrap', unwrap),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Drops the leaves that are not chosen."""
        nest, arguments = inner['observation'], self._arguments
        kept = nest.select(arguments['keys'], arguments['exclude'])
        if arguments['drop_empty']:
            kept = [leaf for leaf in kept if 0 not in leaf.shape]
        if not kept:
            raise ValueError(f'The selection leaves nothing of {nest.paths}')
        if not arguments['unwrap']:
            return {'observation': nest.drop(set(nest.leaves) - set(kept))}
        if len(kept) > 1:
            labels = ', '.join(leaf.label for leaf in kept)
            raise ValueError(f'unwrap=True needs one leaf, got {len(kept)}: {labels}')
        flatten, index = nest.flatten, nest.leaves.index(kept[0])
        return {'observation': Transform(kept[0].spec, lambda x: flatten(x)[index])}
