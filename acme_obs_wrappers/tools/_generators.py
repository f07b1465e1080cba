"""Searches a chain for the random generators that a seed would not reach."""

from __future__ import annotations

import gc
import random
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from acme_obs_wrappers._dm_control import seeding
from acme_obs_wrappers.adapters import gym_wrapper
from acme_obs_wrappers.transform_wrapper import TransformWrapper

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
# What these refer to belongs to the whole program, and not to one chain.
_SHARED = (type, types.ModuleType, types.FrameType)
# These are most of what there is to search, and are nothing that draws.
_PLAIN = frozenset({dict, list, tuple, str, int, float, np.ndarray})


def parts(root: Any, without: Iterable[Any] = ()) -> Iterator[Any]:
    """An object, and all that it refers to by a way that avoids some others."""
    seen, waiting = {id(root), *map(id, without)}, [root]
    while waiting:
        kind = type(value := waiting.pop())
        if kind not in _PLAIN:
            if issubclass(kind, _SHARED) or seeding.is_model_element(value):
                continue
            yield value
            if kind is types.FunctionType:  # Not its globals.
                value = value.__closure__, value.__defaults__, value.__kwdefaults__
        fresh = {id(x): x for x in gc.get_referents(value) if id(x) not in seen}
        seen.update(fresh)
        waiting += fresh.values()


def is_generator(value: Any) -> bool:
    """Whether this is a generator of NumPy's or of Python's."""
    return issubclass(type(value), _GENERATORS)


def out_of_reach(environment: Any) -> list[Any]:
    """The generators, and parts of dm_control's tasks, that `reseed` cannot seed."""
    links = list(gym_wrapper.links_to_task(environment))
    bottom = links[-1]
    task = []
    if isinstance(bottom, gym_wrapper.GymWrapper):
        # What a Gym task does with its seed is its own affair.
        task = [bottom, *gym_wrapper.gym_layers(bottom.environment)]
    found = [
        x
        for x in parts([environment], [*task, seeding.generator(bottom)])
        if is_generator(x) or seeding.obstacle(x)
    ]
    if not found:
        return []
    others = [*links, getattr(bottom, 'task', None)]
    owners = filter(has_hook, links)
    reached = {id(x) for link in owners for x in parts(link, others) if is_generator(x)}
    return [x for x in found if id(x) not in reached]


def has_hook(link: Any) -> bool:
    """Whether a link of a chain seeds its own generators."""
    return (
        isinstance(link, TransformWrapper)
        and type(link).reseed is not TransformWrapper.reseed
    )
