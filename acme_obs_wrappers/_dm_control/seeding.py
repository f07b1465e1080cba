"""Seeds a task of dm_control's, and knows which of its stock parts no seed reaches."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import private_names, simulators

_LOCOMOTION = 'dm_control.locomotion'
_DRAW_GLOBALLY = {
    f'{_LOCOMOTION}.arenas.mazes': 'MazeWithTargets',
    f'{_LOCOMOTION}.tasks.reach': 'TwoTouch',
    f'{_LOCOMOTION}.walkers.initializers': 'RandomlySampledInitializer',
}


def generator(simulator: Any) -> np.random.RandomState | None:
    """The generator of a suite or composer environment, or None for any other."""
    found = None
    if simulators.is_composer(simulator):
        found = simulator.random_state
    elif simulators.is_suite(simulator):
        found = getattr(simulator.task, 'random', None)
    return found if isinstance(found, np.random.RandomState) else None


def seed(simulator: Any, seed: int) -> None:
    """Seeds that generator in place, as others may hold it."""
    if (random := generator(simulator)) is None:
        return
    words = [(seed >> shift) % 2**32 for shift in range(0, seed.bit_length(), 32)]
    random.seed(seed if seed < 2**32 else words)
    if private_names.has(simulator, private_names.FIXED_RANDOM_STATE):
        # Under `fixed_initial_state`, each reset goes back to this.
        simulator._fixed_random_state = random.get_state()


def doubt(simulator: Any) -> str | None:
    """Why we cannot tell whether `seed` makes the episodes repeat, or None."""
    if generator(simulator) is None:
        return 'it is no suite, composer or Gym task'
    if simulators.is_composer(simulator) and not private_names.has(
        simulator, private_names.FIXED_RANDOM_STATE
    ):
        composer = sys.modules[_chains.COMPOSER].Environment
        if 'fixed_initial_state' in inspect.signature(composer).parameters:
            return 'in this dm_control, fixed_initial_state would undo a seed'
    return None


def obstacle(part: Any) -> str | None:
    """Why an object that a task holds keeps its episodes from repeating, or None."""
    if _chains.is_instance(part, 'labmaze', 'RandomMaze'):
        return 'it holds a RandomMaze, which has a generator of its own'
    if any(_chains.is_instance(part, *x) for x in _DRAW_GLOBALLY.items()):
        return f"its {type(part).__name__} draws on NumPy's global generator"
    if _chains.is_instance(
        part, 'dm_control.manipulation.bricks', 'Reassemble'
    ) and any(getattr(part, name, True) for name in private_names.SHUFFLES_BRICKS):
        return 'it shuffles the order of bricks that the last episode left'
    return None


def is_model_element(value: Any) -> bool:
    """Whether this is a piece of XML. Those are nearly all that a task holds."""
    return _chains.is_instance(value, 'dm_control.mjcf', 'Element')
