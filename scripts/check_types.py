"""A user's program, for type checkers. Each `ignore` must be needed, or they fail."""

# pyright: reportUnnecessaryTypeIgnoreComment=true

from __future__ import annotations

from collections.abc import Mapping

import dm_env
from typing_extensions import assert_type

import acme_obs_wrappers as aow
from acme_obs_wrappers import transforms


class Negating(aow.TransformWrapper):
    """Negates rewards."""

    def make_transforms(
        self, inner: Mapping[str, transforms.Nest]
    ) -> Mapping[str, transforms.Transform]:
        """Says so."""

        def negate(leaf: transforms.Leaf) -> transforms.Transform:
            return transforms.stateless(leaf, leaf.spec, lambda x: -x)

        return {'reward': inner['reward'].map(negate)}


def use(env: dm_env.Environment) -> dm_env.Environment:
    """Builds a chain. A wrapper with `Any` for a base would pass for an int."""
    stack = aow.FrameStackingWrapper(Negating(env), 3, fill_behavior='first')
    assert_type(stack.reset(), dm_env.TimeStep)
    assert_type(stack.environment, dm_env.Environment)
    assert_type(aow.EnvironmentWrapper(env).step(None), dm_env.TimeStep)
    _number: int = stack  # type: ignore[assignment]
    aow.CopyGuardWrapper('walker')  # type: ignore[arg-type]
    return stack
