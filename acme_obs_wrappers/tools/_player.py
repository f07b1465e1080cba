"""Plays a dm_env, or a Gym environment of either API, with random actions."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting, timesteps
from acme_obs_wrappers._arrays.leaf import Leaf, Place
from acme_obs_wrappers.adapters import _gym_spaces
from acme_obs_wrappers.tools import _layers, _outlines
from acme_obs_wrappers.transforms import Nest

Fields = dict[str, Any]


class Player:
    """Returns the results of `reset` and `step` as a dict of fields.

    Attributes:
        has_ended: Whether the latest step was its episode's last.
    """

    def __init__(self, environment: Any, argument: str = 'environment') -> None:
        self.simulator = _layers.of(environment, argument)[0]
        if hasattr(environment, 'single_action_space'):
            raise TypeError(f'{argument} must be one environment, not the vector')
        self.environment, self.has_ended = environment, False
        self.is_gym = _layers.is_gym(environment)

    def reset(self, seed: int | None = None) -> Fields:
        """Starts an episode. Only Gym's interface takes a seed."""
        self.has_ended = False
        if not self.is_gym:
            return self.fields(self.environment.reset())
        return {'observation': _gym_spaces.resetter(self.environment)(seed, None)[0]}

    def fields(self, result: Any) -> Fields:
        """Names the parts of what a step returned, and leaves out what is unknown.

        The ending comes first. It is text, so that no tolerance applies to it.
        """
        if not self.is_gym:
            values = timesteps.plain(result, self)._asdict()
            ending = values.pop('step_type').name
            self.has_ended = ending == 'LAST'
            extras = dict(sorted(timesteps.extras(result).items()))
            return {'ending': ending, 'extra field': extras, **values}
        observation, reward, terminated, truncated, _ = _gym_spaces.split_step(result)
        self.has_ended = bool(terminated or truncated)
        fields = {'termination': str(bool(terminated))}
        # The old API cannot say whether a terminal step was also truncated.
        if len(result) != 4 or not terminated:
            fields['truncation'] = str(bool(truncated))
        reward = float(np.squeeze(reward))  # Gym leaves its type open.
        return {**fields, 'reward': reward, 'observation': observation}

    def drawer(self, random: np.random.Generator) -> Callable[[], Any]:
        """Returns a function that draws actions for the present episode."""
        if not self.is_gym:
            nest = Nest(self.environment.action_spec(), 'action')
            return lambda: nest.unflatten(_draw_leaf(x, random) for x in nest.leaves)
        space = copy.deepcopy(self.environment.action_space)  # It holds a generator.
        space.seed(int(random.integers(2**31)))
        for _, part in _outlines.walk(space, Place('action')):
            if _outlines.is_box(part):  # Gym would draw huge numbers for wide bounds.
                spec = specs.BoundedArray(part.shape, part.dtype, part.low, part.high)
                part.sample = functools.partial(_draw, spec, random)
        return lambda: space.sample()


def _draw_leaf(leaf: Leaf, random: np.random.Generator) -> Any:
    if not casting.is_real(leaf.dtype):
        return leaf.spec.generate_value()
    return casting.plain(_draw(leaf.spec, random))


def _draw(spec: specs.Array, random: np.random.Generator) -> casting.Array:
    """Draws uniformly within the bounds, or close to zero where a bound is missing."""
    shape, dtype = spec.shape, spec.dtype
    low, high = bounds.of(spec) or (-1 if dtype.kind == 'f' else 0, 1)
    if dtype.kind != 'f':
        kind = dtype.newbyteorder('=')
        return np.asarray(random.integers(low, high, shape, kind, endpoint=True), dtype)
    no_low, no_high = (bounds.means_no_limit(np.asarray(x)) for x in (low, high))
    low, high = np.asarray(low, float), np.asarray(high, float)
    low = np.where(no_low, np.maximum(low, np.minimum(high, 0) - 1), low)
    high = np.where(no_high, np.minimum(high, np.maximum(low, 0) + 1), high)
    halves = random.uniform(low / 2, high / 2, shape)  # The full width could overflow.
    return np.asarray(2 * halves, dtype)
