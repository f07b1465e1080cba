"""Keeps a goal task's own functions from being used on values that wrappers changed.

Hindsight replay calls `compute_reward` on goals that came out of the chain, and mixes
the results with rewards that did.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)
from acme_obs_wrappers.transform_wrapper import TransformWrapper

_GOALS = ('achieved_goal', 'desired_goal')
_CASTS = (SinglePrecisionWrapper, SinglePrecisionWrapperFloat)


def guarded(name: str, value: Any, links: Iterable[Any]) -> Any:
    """Returns an attribute of a Gym task, or a function that refuses in its place."""
    if name != 'compute_reward':
        return value
    culprits = [type(link).__name__ for link in links if _changes_either(link)]
    if not culprits:
        return value

    def refuse(*arguments: Any, **options: Any) -> Any:
        raise ValueError(
            f"The task's compute_reward knows nothing of {culprits[0]}, which changes "
            'its rewards or its goals. Leave that out, exclude the goals from it, or '
            'define compute_reward on a Gymnasium wrapper outside the adapter'
        )

    return refuse


def _changes_either(link: Any) -> bool:
    if not isinstance(link, TransformWrapper) or isinstance(link, _CASTS):
        return False
    if {'repeats steps', 'holds rewards'} & set(link.order_effects()):
        return True
    pipeline = link._engine_runner.pipeline(link)
    # A leaf that passes on keeps its very spec.
    after = {id(leaf.spec) for nest in pipeline.outer.values() for leaf in nest.leaves}
    before = [x for x in pipeline.inner['observation'].leaves if x.path in _GOALS]
    if pipeline.reward:
        before += pipeline.inner['reward'].leaves
    return any(id(leaf.spec) not in after for leaf in before)
