"""Joins observations into one vector."""

from __future__ import annotations

from collections.abc import Mapping

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes, containers, nests, vector
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Nest, Transform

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
            joined = vector.in_sorted_order(joined, 'sort_keys=True')
        spec = vector.spec(joined, into or 'state')
        join = vector.joiner(joined, spec.dtype)
        pick = nests.picker(nest.leaves, nest.flatten, joined)
        if into is None:
            made = Transform(spec, lambda x: join(pick(x)))
        elif containers.is_named(nest.spec) or len(joined) < len(nest.leaves):
            made = nest.extend({into: spec}, lambda x: [join(x)], joined)
        else:
            made = Transform({into: spec}, lambda x: {into: join(pick(x))})
        is_rendered = all(axes.of(leaf).is_rendered for leaf in joined)
        return {'observation': axes.Axes(is_rendered=is_rendered).attach(made, spec)}
