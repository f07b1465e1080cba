"""Gives scalar observations an axis."""

from __future__ import annotations

from collections.abc import Mapping

import dm_env
import numpy as np

from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform, stateless

__all__ = ['ExpandScalarObservationShapesWrapper']


class ExpandScalarObservationShapesWrapper(TransformWrapper):
    """Turns each observation of shape `()` into one of shape `(1,)`.

    Many networks join their inputs along the last axis, which a scalar lacks.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment({'height': specs.Array((), float)})
        >>> env = aow.ExpandScalarObservationShapesWrapper(env)
        >>> env.reset().observation['height'].shape
        (1,)
    """

    def __init__(self, environment: dm_env.Environment) -> None:
        """Wraps an environment."""
        super().__init__(environment)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Expands the scalars, and passes the rest on."""
        return {'observation': inner['observation'].map(_expand)}


def _expand(leaf: Leaf) -> Transform | None:
    if leaf.shape:
        return None
    return stateless(leaf, leaf.spec_with(shape=(1,)), np.atleast_1d)
