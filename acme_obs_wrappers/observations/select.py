"""Keeps some observations and drops the others."""

from __future__ import annotations

from collections.abc import Mapping

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Nest, Transform

__all__ = ['SelectObservationsWrapper']


class SelectObservationsWrapper(TransformWrapper):
    """Shows an agent only some of the observations, uncopied and in the spec's order.

    As under `RemoveVisionWrapper`, a camera that is left out is not rendered.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> spec = dict.fromkeys(['arm_pos', 'arm_vel', 'goal'], specs.Array((), 'f'))
        >>> env = aow.SelectObservationsWrapper(testing.FakeEnvironment(spec), 'arm_*')
        >>> list(env.reset().observation)
        ['arm_pos', 'arm_vel']
    """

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
            raise ValueError(f'The selection leaves nothing of {nest.paths}. Keep more')
        if not arguments['unwrap']:
            return {'observation': nest.drop(set(nest.leaves) - set(kept))}
        if len(kept) > 1:
            labels = ', '.join(leaf.label for leaf in kept)
            raise ValueError(f'unwrap=True needs one leaf, got {len(kept)}: {labels}')
        flatten, index = nest.flatten, nest.leaves.index(kept[0])
        return {'observation': Transform(kept[0].spec, lambda x: flatten(x)[index])}
