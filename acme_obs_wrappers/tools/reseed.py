"""Seeds a whole chain."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._dm_control import seeding
from acme_obs_wrappers.adapters import gym_wrapper
from acme_obs_wrappers.tools import _generators
from acme_obs_wrappers.transform_wrapper import TransformWrapper

__all__ = ['reseed']


def reseed(environment: dm_env.Environment, seed: int) -> None:
    """Makes a chain's next episodes repeat. Call `reset` after it.

    It seeds the dm_control task at the bottom, or has a Gym task's next reset take the
    seed. It hands the seed to the `reseed` hook of each of our wrappers. An episode
    that was split, as at a lost life, does not go on.

    It warns of a simulator that it does not know, which may or may not need a seed.

    Args:
        environment: Any chain.
        seed: An integer, from 0 up.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The seed is negative, or the episodes would not repeat: the chain
            holds a generator that no hook seeds, or is one of dm_control's few tasks
            that draw elsewhere. The chain is left as it was.
    """
    checks.environment(environment)
    seed = checks.integer('seed', seed, minimum=0)
    check_reach(environment)
    seed_links(environment, seed)


def check_reach(environment: Any) -> None:
    """Refuses a chain that a seed would not repeat, and warns if it cannot tell."""
    if found := _generators.out_of_reach(environment):
        raise refusal(
            seeding.obstacle(x)
            or f'it holds a {type(x).__name__} of its own, which no reseed hook seeds'
            for x in found
        )
    *_, bottom = gym_wrapper.links_to_task(environment)
    if not isinstance(bottom, gym_wrapper.GymWrapper) and (
        why := seeding.doubt(bottom)
    ):
        warnings.warn(
            f'Cannot seed {type(bottom).__name__}: {why}. If it needs a seed, build it '
            'with GymnasiumAdapter.from_factory',
            stacklevel=3,
        )


def refusal(reasons: Iterable[str]) -> ValueError:
    """The error for a chain whose episodes a seed would not repeat."""
    return ValueError(
        f'Cannot seed this chain: {", and ".join(sorted(set(reasons)))}. Build it with '
        'GymnasiumAdapter.from_factory, from a function that hands its seed on'
    )


def seed_links(environment: Any, seed: int) -> None:
    """Seeds all of a chain that can be seeded, from the inside out."""
    links = list(gym_wrapper.links_to_task(environment))
    if isinstance(links[-1], gym_wrapper.GymWrapper):
        links[-1]._next_seed = seed
    else:
        seeding.seed(links[-1], seed)
    drop_splits(environment)
    for link in reversed(links):
        if _generators.has_hook(link):
            link.reseed(seed)


def drop_splits(environment: Any) -> None:
    """Has the next `reset` reach the task, though a wrapper has split its episode."""
    for link in gym_wrapper.links_to_task(environment):
        if isinstance(link, TransformWrapper):
            link._engine_runner.episode.resume_from = None
