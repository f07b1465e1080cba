"""Seeds a whole chain, and finds the random generators that a seed would not reach."""

# ruff: noqa: NPY002
from __future__ import annotations

import contextlib
import functools
import inspect
import random
import sys
import threading
import types
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.adapters.gym_wrapper import GymWrapper, links_to_task
from acme_obs_wrappers.transform_wrapper import TransformWrapper

__all__ = ['reseed']

_GENERATORS = (np.random.RandomState, np.random.Generator, random.Random)
_GLOBAL_IDS = {id(np.random.mtrand._rand), id(vars(random)['_inst'])}
_MAZE = ('dm_control.locomotion.arenas.mazes', 'MazeWithTargets')
# If it shuffles, this task starts from the order of bricks that the last episode left.
_REASSEMBLE = ('dm_control.manipulation.bricks', 'Reassemble')
_SHUFFLES = ('_randomize_initial_order', '_randomize_desired_order')
# These classes of dm_control's use NumPy's global generator, in `step` too.
_GLOBAL_USERS = (
    _MAZE,
    ('dm_control.locomotion.tasks.reach', 'TwoTouch'),
    ('dm_control.locomotion.walkers.initializers', 'RandomlySampledInitializer'),
)
_PLAIN = frozenset({type(None), bool, int, float, str, np.float64, np.ndarray})
_MOST_ITEMS = 100  # A longer list or dict is data, such as a log or a dataset.
_LOCK = threading.RLock()


def reseed(environment: dm_env.Environment, seed: int) -> None:
    """Seeds a whole chain, so that its next episodes repeat. Call `reset` after it.

    It seeds a suite task's `task.random` or a composer environment's `random_state`. A
    Gym task gets the seed at its next reset. Each wrapper gets the seed through its
    `reseed` hook. An episode that was split, as at a lost life, does not continue.

    Any other simulator may or may not need a seed, so it causes a warning.

    To find generators that would stay unseeded, `reseed` looks at the attributes and
    arguments of each wrapper, the task and its entities. It also looks into functions
    there, and into lists, tuples and dicts of up to 100 items, but into no other
    object. Python's and NumPy's generators count, and so does labmaze's `RandomMaze`.

    Args:
        environment: Any chain.
        seed: A non-negative integer.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The seed is negative, or the episodes would not repeat. Either the
            chain holds a generator that no hook seeds, or it is one of the few tasks of
            dm_control's that ignore their own generator. The chain is left unchanged.

    Example:
        >>> from dm_control import suite
        >>> import acme_obs_wrappers as aow
        >>> env = aow.NoopStartsWrapper(suite.load('cartpole', 'swingup'))
        >>> def start(seed):
        ...     aow.reseed(env, seed)
        ...     return env.reset().observation['position'].tolist()
        >>> start(1) == start(1) != start(2)
        True
    """
    checks.environment(environment)
    seed = checks.integer('seed', seed, minimum=0)
    links = list(links_to_task(environment))
    check(links, seeds_globals=False)
    seed_links(links, seed)


def seed_links(links: Sequence[Any], seed: int) -> None:
    """Seeds every part of a chain that can be seeded, from the inside out."""
    if isinstance(bottom := links[-1], GymWrapper):
        bottom._next_seed = seed
    elif (generator := _task_generator(bottom)) is not None:
        words = [(seed >> shift) % 2**32 for shift in range(0, seed.bit_length(), 32)]
        generator.seed(seed if seed < 2**32 else words)  # In place: others may hold it.
        if hasattr(bottom, '_fixed_random_state'):
            # Under `fixed_initial_state`, each reset goes back to this state.
            bottom._fixed_random_state = generator.get_state()
    forget_splits(links)
    for link in filter(_has_hook, reversed(links)):
        link.reseed(seed)


def forget_splits(links: Sequence[Any]) -> None:
    """Makes the next `reset` reach the task, even if a wrapper split its episode."""
    for link in links:
        if isinstance(link, TransformWrapper):
            access.forget_split(link)


def check(links: Sequence[Any], *, seeds_globals: bool) -> None:
    """Raises if a seed would not repeat a chain's episodes, and warns if unsure."""
    if reasons := {_obstacle(x, seeds_globals) for x in _unseeded_parts(links)} - {''}:
        raise ValueError(
            f'Cannot seed this chain: {", and ".join(sorted(reasons))}. Build it with '
            'GymnasiumAdapter.from_factory, from a function that passes its seed on'
        )
    if why := _doubt(links[-1]):
        warnings.warn(
            f'Cannot seed {type(links[-1]).__name__}: {why}. If it needs a seed, build '
            'it with GymnasiumAdapter.from_factory',
            stacklevel=3,
        )


def uses_global_generator(links: Sequence[Any]) -> bool:
    """Whether a part of a chain is known to use a global generator in any call."""
    return any(map(_is_global_user, _unseeded_parts(links)))


def holds_generator(value: Any) -> bool:
    """Whether an object is a random generator, or directly holds one."""
    parts = _opened([value, *_attributes(value)])
    return any(issubclass(type(x), _GENERATORS) for x in parts)


def seeded_states(seed: int) -> dict[str, Any]:
    """Returns states for `global_generators`. They are plain data, which pickles."""
    # The seed is hashed, so as not to repeat the numbers of a task with the same seed.
    words = np.random.SeedSequence(seed).generate_state(4)
    states: dict[str, Any] = {}
    with global_generators(states):
        np.random.seed(words)
        random.seed(words.tobytes())
    return states


@contextlib.contextmanager
def global_generators(states: dict[str, Any]) -> Iterator[None]:
    """Sets NumPy's and Python's global generators temporarily, and updates `states`.

    Seeding them for good would make the rest of the program, such as a replay buffer,
    repeat its random numbers after each seeded reset.
    """

    def swap(new: dict[str, Any]) -> dict[str, Any]:
        old = {'numpy': np.random.get_state(legacy=False), 'python': random.getstate()}
        if new:
            np.random.set_state(new['numpy'])
            random.setstate(new['python'])
        return old

    with _LOCK:
        outside = swap(states)
        try:
            yield
        finally:
            states.update(swap(outside))


def _task_generator(simulator: Any) -> np.random.RandomState | None:
    found = None
    if _chains.is_composer(simulator):
        found = simulator.random_state
    elif _chains.is_suite(simulator):
        found = getattr(simulator.task, 'random', None)
    return found if isinstance(found, np.random.RandomState) else None


def _has_hook(link: Any) -> bool:
    is_ours = isinstance(link, TransformWrapper)
    return is_ours and type(link).reseed is not TransformWrapper.reseed


def _unseeded_parts(links: Sequence[Any]) -> list[Any]:
    """What the wrappers, the task and its entities hold, less what `reseed` seeds."""
    *holders, bottom = links
    seeded = set()
    if not isinstance(bottom, GymWrapper):  # A Gym task is trusted with its seed.
        holders.append(bottom)
        seeded.add(id(_task_generator(bottom)))
        if _chains.is_composer(bottom):
            entities = list(bottom.task.iter_entities())
            mazes = [x.maze for x in entities if _chains.is_instance(x, *_MAZE)]
            holders += bottom.task, *entities, *mazes
        elif _chains.is_suite(bottom):
            holders.append(bottom.task)
    parts = holders[len(links) :]  # The task or an entity may be an obstacle itself.
    for holder in holders:
        parts += (held := _opened(_attributes(holder)))
        if _has_hook(holder):
            seeded.update(id(x) for x in held if issubclass(type(x), _GENERATORS))
    return [x for x in parts if id(x) not in seeded]


def _attributes(holder: Any) -> list[Any]:
    found = list(getattr(holder, '__dict__', {}).values())
    # Our own transforms use only generators that are attributes or arguments too.
    if isinstance(holder, TransformWrapper) and not _chains.is_ours(type(holder)):
        for transform in access.pipeline(holder).transforms.values():
            found += transform.apply, *map(vars, transform.states)
    return found


def _opened(values: Iterable[Any]) -> list[Any]:
    """Replaces functions and short containers by the objects that they hold."""
    found, seen, waiting = [], {}, list(values)
    while waiting:
        if (kind := type(value := waiting.pop())) in _PLAIN or id(value) in seen:
            continue
        seen[id(value)] = value
        if issubclass(kind, (list, tuple, dict)):
            if len(value) <= _MOST_ITEMS:
                waiting += value.values() if issubclass(kind, dict) else value
        elif kind is types.FunctionType:
            waiting += value.__closure__, value.__defaults__, value.__kwdefaults__
        elif kind is types.CellType:
            with contextlib.suppress(ValueError):  # The variable has no value yet.
                waiting.append(value.cell_contents)
        elif kind is functools.partial:
            waiting += value.func, value.args, value.keywords
        elif kind in (types.MethodType, types.BuiltinMethodType):
            waiting.append(value.__self__)
        else:
            found.append(value)
    return found


def _is_global_user(part: Any) -> bool:
    is_known = any(_chains.is_instance(part, *kind) for kind in _GLOBAL_USERS)
    return is_known or id(part) in _GLOBAL_IDS


def _obstacle(part: Any, seeds_globals: bool) -> str:
    """Why a part of a chain keeps its episodes from repeating, or '' if it does not."""
    name = type(part).__name__
    if _is_global_user(part):
        return '' if seeds_globals else f'its {name} uses a global generator'
    if issubclass(type(part), _GENERATORS):
        return f'it holds a {name} of its own, which no reseed hook seeds'
    if _chains.is_instance(part, 'labmaze.random_maze', 'RandomMaze'):
        return 'it holds a RandomMaze, which has a generator of its own'
    shuffles = (getattr(part, x, True) for x in _SHUFFLES)
    if _chains.is_instance(part, *_REASSEMBLE) and any(shuffles):
        return 'it shuffles the order of bricks that the last episode left'
    return ''


def _doubt(simulator: Any) -> str:
    """Why a seed may not repeat a simulator's episodes, or '' if it will."""
    if isinstance(simulator, GymWrapper):
        return ''
    if _task_generator(simulator) is None:
        return 'it is not a suite, composer or Gym task'
    if _chains.is_composer(simulator) and not hasattr(simulator, '_fixed_random_state'):
        composer = sys.modules[_chains.COMPOSER].Environment
        if 'fixed_initial_state' in inspect.signature(composer).parameters:
            return 'in this dm_control, fixed_initial_state would undo a seed'
    return ''
