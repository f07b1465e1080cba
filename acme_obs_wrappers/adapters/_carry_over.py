"""Passes what wrappers keep across episodes to the chain that replaces theirs."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from typing import Any

from acme_obs_wrappers._engine import access
from acme_obs_wrappers.adapters import seeding
from acme_obs_wrappers.transform_wrapper import TransformWrapper


def carry_over(old_links: Iterable[Any], new_links: Iterable[Any]) -> None:
    """Gives each wrapper what the old one of the same class and rank has kept."""
    earlier_by_kind = collections.defaultdict(list)
    for link in old_links:
        earlier_by_kind[_kind(link)].append(link)
    for link in new_links:
        waiting = earlier_by_kind[_kind(link)]
        if waiting and isinstance(link, TransformWrapper):
            earlier = waiting.pop(0)
            _carry_states(earlier, link)
            link.carry_on_from(earlier)


def _kind(wrapper: Any) -> tuple[str, str]:
    """Names the class, since a class defined within `make` is a new one each time."""
    return type(wrapper).__module__, type(wrapper).__qualname__


def _carry_states(earlier: TransformWrapper, wrapper: TransformWrapper) -> None:
    # A state with a generator in it keeps the seed that `make` has just given it.
    made = access.transforms(wrapper).values()
    fresh = [(x, x.save()) for transform in made for x in transform.states if x.lasting]
    access.take_over_states(wrapper, earlier)
    for state, saved in fresh:
        if seeding.holds_generator(saved):
            state.restore(saved)
