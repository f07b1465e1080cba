"""Keeps a goal task's own functions from being used on values that wrappers changed.

Hindsight replay calls `compute_reward` on goals that came out of the chain, and mixes
the results with rewards that came out of it too.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from acme_obs_wrappers.adapters._gymnasium_spaces import changed_leaves
from acme_obs_wrappers.transform_wrapper import TransformWrapper

_FUNCTIONS = ('compute_reward', 'compute_terminated', 'compute_truncated')
_GOALS = {'achieved_goal', 'desired_goal'}


def guarded(name: str, value: Any, links: Iterable[Any]) -> Any:
    """Returns an attribute of a Gym task, or in its place a function that raises."""
    if name not in _FUNCTIONS:
        return value
    culprits = [x for x in links if _changes_goals(x) or _changes_result(x, name)]
    if not culprits:
        return value
    culprit = type(culprits[0]).__name__

    def refuse(*arguments: Any, **options: Any) -> Any:
        raise ValueError(
            f"The task's {name} knows nothing of {culprit}, which changes its rewards "
            'or its goals. Leave that wrapper out, exclude the goals from it, or '
            f'define {name} on a Gymnasium wrapper outside the adapter'
        )

    return refuse


def _changes_goals(link: Any) -> bool:
    leaves = changed_leaves(link, 'observation')
    return any(_GOALS.intersection(leaf.place.names) for leaf in leaves)


def _changes_result(link: Any, name: str) -> bool:
    if name != 'compute_reward' or not isinstance(link, TransformWrapper):
        return False
    sums_rewards = {'repeats steps', 'holds rewards'}.intersection(link.order_effects())
    return bool(sums_rewards or changed_leaves(link, 'reward'))
