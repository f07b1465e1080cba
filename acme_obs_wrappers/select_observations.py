"""Keeps some observations and drops the others."""

from __future__ import annotations

from collections.abc import Mapping

import dm_env

from acme_obs_wrappers import _checks, _nest, _planned, _selection

__all__ = ['SelectObservationsWrapper']


class SelectObservationsWrapper(_planned.PlannedWrapper):
    """Keeps the chosen leaves, uncopied and in the spec's order."""

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: _selection.Keys = None,
        *,
        exclude: _selection.Keys = None,
        drop_empty: bool = False,
        unwrap: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the leaves to keep; all by default.
            exclude: Paths or globs of leaves to drop.
            drop_empty: Whether to drop the leaves whose spec has a length of 0.
            unwrap: Whether to return the one remaining leaf without its containers.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: No leaf would be left, or more than one under `unwrap`.
        """
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            drop_empty=_checks.flag('drop_empty', drop_empty),
            unwrap=_checks.flag('unwrap', unwrap),
        )

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        layout = layouts['observation']
        kept = self._select(layout.leaves)
        if self._arguments['drop_empty']:
            kept = [leaf for leaf in kept if 0 not in leaf.shape]
        if not kept:
            raise ValueError(
                f'The selection leaves nothing of {_selection.paths(layout.leaves)}'
            )
        if not self._arguments['unwrap']:
            dropped = set(layout.leaves) - set(kept)
            return _planned.Plan(observation=_planned.Part.by_leaf(layout, {}, dropped))
        if len(kept) > 1:
            labels = ', '.join(leaf.label for leaf in kept)
            raise ValueError(f'unwrap=True needs one leaf, got {len(kept)}: {labels}')
        index = layout.leaves.index(kept[0])
        part = _planned.Part(kept[0].spec, lambda nest: layout.flatten(nest)[index])
        return _planned.Plan(observation=part)
