"""Hands what a chain's wrappers keep across episodes to the chain that replaces it."""

from __future__ import annotations

import collections
from typing import Any

from acme_obs_wrappers.adapters import gym_wrapper
from acme_obs_wrappers.tools import _generators
from acme_obs_wrappers.transform_wrapper import TransformWrapper


def carry_over(old: Any, new: Any) -> None:
    """Gives each wrapper what its forerunner kept across episodes."""
    forerunners = collections.defaultdict(list)
    for wrapper in _ours(old):
        forerunners[_kind(wrapper)].append(wrapper)
    for wrapper in _ours(new):
        if waiting := forerunners[_kind(wrapper)]:
            earlier = waiting.pop(0)
            _carry_states(earlier, wrapper)
            wrapper.carry_on_from(earlier)


def _ours(chain: Any) -> list[TransformWrapper]:
    links = gym_wrapper.links_to_task(chain)
    return [x for x in links if isinstance(x, TransformWrapper)]


def _kind(wrapper: Any) -> tuple[str, str]:
    """A class that is defined within `make` is a new one each time."""
    return type(wrapper).__module__, type(wrapper).__qualname__


def _carry_states(earlier: TransformWrapper, wrapper: TransformWrapper) -> None:
    old, new = (x._engine_runner.pipeline(x) for x in (earlier, wrapper))
    # A state with a generator in it keeps the seed that `make` has just given it.
    fresh = [(state, state.save()) for state in new.states if state.lasting]
    new.take_over(old)
    for state, saved in fresh:
        if any(map(_generators.is_generator, _generators.parts(saved))):
            state.restore(saved)
