"""Raises if a wrapper would make another one further in give wrong values."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from acme_obs_wrappers._engine import episodes


def check(wrapper: Any, effects: Collection[str]) -> None:
    """Raises a ValueError that names the order to use, if any effect has a conflict."""
    for inner in episodes.further_in(wrapper) if effects else ():
        for effect, harm in inner.order_conflicts().items():
            if effect in effects:
                ours, theirs = type(wrapper).__name__, type(inner).__name__
                raise ValueError(
                    f'{ours} {effect}, so the {theirs} further in {harm}. '
                    f'Put {theirs} outside {ours}'
                )
