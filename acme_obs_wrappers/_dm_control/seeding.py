"""Seeds the task at the bottom of a chain, and finds what that seed does not reach."""

# ruff: noqa: NPY002
from __future__ import annotations

import contextlib
import gc
import inspect
import pickle
import random
import sys
import threading
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import private_names, simulators

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
# What these refer to belongs to the whole program, and not to one chain.
_SHARED = (type, types.ModuleType, types.FrameType)
_GLOBAL_LOCK = threading.RLock()


def reseed(environment: Any, seed: int) -> list[str]:
    """Seeds the task's generator, and returns any reasons why that may not suffice."""
    bottom = simulators.simulator(environment)
    if simulators.is_composer(bottom):
        generator = bottom.random_state
    else:
        generator = getattr(getattr(bottom, 'task', None), 'random', None)
    if not isinstance(generator, np.random.RandomState):
        return ['it is no suite or composer task']
    # In place, as others may hold it. It takes a large seed as 32-bit words.
    words = [(seed >> shift) % 2**32 for shift in range(0, seed.bit_length(), 32)]
    generator.seed(seed if seed < 2**32 else words)
    others = {type(x).__name__ for x in _generators(environment) if x is not generator}
    reasons = [f'it holds a {name} of its own' for name in sorted(others)]
    if _chains.is_instance(bottom.task, 'dm_control.manipulation.bricks', 'Reassemble'):
        reasons.append('it may shuffle the order of bricks that the last episode left')
    if simulators.is_composer(bottom):
        if private_names.has(bottom, private_names.FIXED_RANDOM_STATE):
            # Under `fixed_initial_state`, each reset goes back to this.
            bottom._fixed_random_state = generator.get_state()
        elif _can_fix_initial_state():
            reasons.append('in this dm_control, fixed_initial_state would undo a seed')
    return reasons


def _can_fix_initial_state() -> bool:
    """Whether composer has that option, which its older releases lack."""
    composer = sys.modules['dm_control.composer.environment']
    return 'fixed_initial_state' in inspect.signature(composer.Environment).parameters


def _generators(environment: Any) -> Iterator[Any]:
    """Each generator that a chain refers to, at any depth."""
    seen, waiting = {id(environment)}, [environment]
    while waiting:
        kind = type(value := waiting.pop())
        if issubclass(kind, _GENERATORS) or _chains.is_instance(
            value, 'labmaze', 'RandomMaze'
        ):
            yield value
        elif not (issubclass(kind, _SHARED) or _is_model_element(value)):
            if kind is types.FunctionType:  # Not its globals.
                value = value.__closure__, value.__defaults__, value.__kwdefaults__
            fresh = {id(x): x for x in gc.get_referents(value) if id(x) not in seen}
            seen.update(fresh)
            waiting += fresh.values()


def _is_model_element(value: Any) -> bool:
    """Whether this is a piece of XML. Those would be nearly all of the search."""
    return _chains.is_instance(value, 'dm_control.mjcf', 'Element')


def global_state() -> bytes:
    """A value that changes whenever NumPy's global generator is drawn on."""
    return pickle.dumps(np.random.get_state(legacy=False))


def new_stream(seed: int) -> dict[str, Any]:
    """A seeded state for `as_global`. It is plain data, to be pickled."""
    stream = dict(np.random.get_state(legacy=False))
    with as_global(stream):
        # Hashed, so as not to repeat the draws of a task with the same seed.
        np.random.seed(np.random.SeedSequence(seed).generate_state(4))
    return stream


@contextlib.contextmanager
def as_global(stream: dict[str, Any]) -> Iterator[None]:
    """Makes draws on NumPy's global generator, as of stock mazes, advance a stream.

    Seeding that generator for good would make the rest of the program, such as a replay
    buffer, repeat its draws after each seeded reset.
    """
    with _GLOBAL_LOCK:
        outside = np.random.get_state(legacy=False)
        try:
            np.random.set_state(stream)
            yield
        finally:
            stream.update(np.random.get_state(legacy=False))
            np.random.set_state(outside)
