"""Gym's spaces as specs, and calls and values on their way to and from Gym.

Nothing here imports Gym or Gymnasium: whoever made the environment has done so.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import Function
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

_INTS = (int, np.integer)
_NUMBERS = (float, np.float32, *_INTS)  # These need no checked cast.
_REWARD = Nest(specs.Array((), np.float64), 'reward')


def is_gyms(value: Any, module: str, name: str) -> bool:
    """Whether a value is of a class that Gymnasium and Gym both have."""
    return any(
        _chains.is_instance(value, x + module, name) for x in ('gymnasium', 'gym')
    )


def is_space(space: Any, name: str) -> bool:
    return is_gyms(space, '.spaces', name)


def gym_layers(environment: Any) -> list[Any]:
    """Gym's wrappers from the outside in, and then the task itself."""
    layers = [environment]
    while is_gyms(layers[-1], '', 'Wrapper'):
        layers.append(layers[-1].env)
    return layers


def resetter(environment: Any) -> Callable[[Any, Any], Sequence[Any]]:
    """Returns a function of a seed and options, which resets a task of either API.

    The function gives the observation and the info, which is None before Gym 0.26.
    """
    # Gym's wrappers take any keyword, so only the task shows which API this is.
    task = gym_layers(environment)[-1]
    takes = functools.cache(functools.partial(_reset_takes, task))
    depth = _pair_depth(environment.observation_space)

    def reset(seed: int | None, options: dict[str, Any] | None) -> Sequence[Any]:
        arguments: dict[str, Any] = {}
        if options is not None and takes('options'):
            arguments['options'] = options
        elif options:
            raise ValueError(
                f'{type(task).__name__}.reset takes no options, got {options!r}'
            )
        if seed is not None:
            if not takes('seed') and hasattr(task, 'seed'):
                environment.seed(seed)
            else:
                arguments['seed'] = seed
        result = environment.reset(**arguments)
        return result if _pair_depth(result) > depth else (result, None)

    return reset


def _reset_takes(task: Any, name: str) -> bool:
    parameters = inspect.signature(task.reset).parameters
    if name in parameters:
        return True
    # Under the old API, `**kwargs` says nothing. Gym 0.26 removed it, with `Env.seed`.
    is_new = _chains.is_instance(task, 'gymnasium', 'Env') or (
        _chains.is_instance(task, 'gym', 'Env')
        and not hasattr(sys.modules['gym'].Env, 'seed')
    )
    takes_any = any(x.kind is x.VAR_KEYWORD for x in parameters.values())
    return takes_any and (is_new or not hasattr(task, 'seed'))


def _pair_depth(value: Any) -> int:
    """Counts nested `(anything, dict)` pairs. Since Gym 0.26, `reset` adds one."""
    value = getattr(value, 'spaces', value)
    if not (isinstance(value, (tuple, list)) and len(value) == 2):
        return 0
    is_pair = isinstance(getattr(value[1], 'spaces', value[1]), Mapping)
    return 1 + _pair_depth(value[0]) if is_pair else 0


def split_step(result: Sequence[Any]) -> Sequence[Any]:
    """Returns the observation, the reward, `terminated`, `truncated` and the info."""
    if len(result) != 4:
        return result
    observation, reward, done, info = result  # Before Gym 0.26.
    truncated = done and info.get('TimeLimit.truncated')
    return observation, reward, done and not truncated, truncated, info


def to_spec(space: Any, name: str) -> Any:
    """The specs of a space. Each is named after its key, or else like its parent."""
    if is_space(space, 'Dict'):
        return {key: to_spec(x, key) for key, x in space.spaces.items()}
    if is_space(space, 'Tuple'):
        return tuple(to_spec(x, name) for x in space.spaces)
    start = getattr(space, 'start', 0)  # Older releases have none.
    if is_space(space, 'Discrete'):
        if start == 0:
            return specs.DiscreteArray(int(space.n), space.dtype, name)
        low, high = start, start + (space.n - 1)
    elif is_space(space, 'MultiDiscrete'):
        low, high = np.zeros_like(space.nvec) + start, start + (space.nvec - 1)
    elif is_space(space, 'MultiBinary'):
        low, high = 0, 1
    elif is_space(space, 'Box'):
        low, high = space.low, space.high
    elif is_space(space, 'Space') and space.dtype == np.dtype(str):
        return specs.StringArray((), str, name)
    else:
        raise ValueError(
            f'{name}: dm_env has no spec for a {type(space).__name__} space: {space!r}'
        )
    return specs.BoundedArray(space.shape, space.dtype, low, high, name)


def nest_of(space: Any, role: str) -> Nest:
    return Nest(to_spec(space, role), role)


def space_of(leaf: Leaf, space: Any) -> Any:
    """The part of a space from which `to_spec` made a leaf."""
    return functools.reduce(lambda x, key: x.spaces[key], leaf.place.keys, space)


class Converter:
    """A Gym environment's specs, and functions for its values. It is never pickled."""

    def __init__(self, environment: Any) -> None:
        self.observations = nest_of(environment.observation_space, 'observation')
        self.actions = nest_of(environment.action_space, 'action')
        self.observation = from_gym(self.observations.spec, 'observation')
        self.action = to_gym(environment.action_space, 'action')
        self.reset, self.layers = resetter(environment), gym_layers(environment)

    def reward(self, value: Any) -> Any:
        """Reads one number, which some tasks return as an array of one element."""
        if isinstance(value, _NUMBERS):
            return np.float64(value)
        return _REWARD.fit(np.squeeze(value))


def from_gym(spec: Any, role: str) -> Function:
    """Returns a function that makes Gym's values fit some specs. It copies actions."""

    def convert(leaf: Leaf) -> Transform:
        def read(value: Any) -> Any:
            array = leaf.read(value)
            return casting.plain(array.copy() if role == 'action' else array)

        return Transform(leaf.spec, _with_fast_choices(leaf, leaf.dtype.type, read))

    return Nest(spec, role).map(convert).apply


def to_gym(whole: Any, role: str) -> Function:
    """Returns a function that makes a dm_env's values fresh members of a space."""

    def convert(leaf: Leaf) -> Transform:
        return Transform(leaf.spec, _to_member(leaf, space_of(leaf, whole)))

    return nest_of(whole, role).map(convert).apply


def _to_member(leaf: Leaf, space: Any) -> Function:
    is_scalar = is_space(space, 'Discrete') or leaf.dtype == object
    # Noisy agents overshoot the bounds of a Box, and count on the task to clip.
    if leaf.place.role == 'observation' or is_space(space, 'Box'):
        return lambda x: leaf.read(x)[()] if is_scalar else leaf.read(x).copy()

    def send(value: Any) -> Any:
        array = leaf.read(value)
        # Tasks use a scalar as a key, or as an index, where -1 would be the last.
        member = array.item() if is_scalar else array.copy()
        if member not in space:
            raise ValueError(f'{leaf.label}: {member!r} is not in {space}')
        return member

    return _with_fast_choices(leaf, int, send)


def _with_fast_choices(leaf: Leaf, kind: Function, general: Function) -> Function:
    """Spares a valid discrete value a checked cast, which takes microseconds."""
    if not isinstance(leaf.spec, specs.DiscreteArray):
        return general
    count = leaf.spec.num_values
    return lambda x: kind(x) if isinstance(x, _INTS) and 0 <= x < count else general(x)
