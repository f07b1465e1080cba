"""Holds rewards back, and pays their sum later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, specs

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['DelayedRewardWrapper']


class DelayedRewardWrapper(StepWrapper):
    """Pays the plain sum of the rewards every so many steps, and at LAST.

    With a period of 2:

        inner   1  2  3  4  5 (LAST)
        outer   0  3  0  7  5

    Put it outside any step limit. It cannot see a LAST that is made further out, and
    would never pay what it then holds.
    """

    def __init__(
        self, environment: dm_env.Environment, accumulation_period: int | None = 1
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            accumulation_period: The steps between payments, or None to pay at LAST.

        Raises:
            TypeError: `accumulation_period` is neither an integer nor None.
            ValueError: It is below 1.
        """
        period = accumulation_period
        if period is not None:
            period = checks.integer('accumulation_period', period, minimum=1)
        self._held: list[Array] = []
        self._steps = 0
        super().__init__(environment, accumulation_period=period)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives the spec of the payments, which `take_step` works out."""
        rewards = inner['reward']
        if self._arguments['accumulation_period'] == 1:
            return {'reward': Transform(rewards.spec)}
        spec = rewards.unflatten(map(_payment_spec, rewards.leaves))
        return {'reward': Transform(spec)}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Drops what an episode that was cut short still owed."""
        self._held, self._steps = self._zeros(), 0
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Adds a step's reward, and pays the sum if it is due."""
        timestep, rewards = step(action), self.inner_specs['reward']
        values = rewards.flatten(timestep.reward)
        held = list(map(_add, rewards.leaves, self._held, values))
        paid, steps = self._zeros(), self._steps + 1
        is_due = steps == self._arguments['accumulation_period']
        if is_due or timestep.step_type == StepType.LAST:
            paid, held, steps = held, paid, 0
        self._held, self._steps = held, steps
        reward = rewards.unflatten(map(casting.plain, paid))
        return timestep._replace(reward=reward)

    def _zeros(self) -> list[Array]:
        return [np.zeros(x.shape, x.dtype) for x in self.inner_specs['reward'].leaves]


def _add(leaf: Leaf, total: Array, reward: Any) -> Array:
    reward = leaf.read(reward)
    if leaf.dtype.kind in 'biu':  # NumPy's integers wrap, and Python's do not.
        exact = total.astype(object) + reward.astype(object)
        low, high = map(int, casting.limits(leaf.dtype))
        if not np.all((low <= exact) & (exact <= high)):
            raise ValueError(f'{leaf.label}: the sum {exact} overflows {leaf.dtype}')
    with casting.refusing_overflow(leaf.label):
        return np.asarray(total + reward, leaf.dtype, 'C')


def _payment_spec(leaf: Leaf) -> specs.Array:
    """A payment may be 0 or a long sum, so only the rewards' sign still bounds it."""
    if limits := bounds.of(leaf.spec):
        (low, high), zero = bounds.widest(leaf.dtype), leaf.dtype.type(0)
        limits = np.where(limits[0] < 0, low, zero), np.where(limits[1] > 0, high, zero)
    return bounds.rewrite(leaf.spec, leaf.shape, leaf.dtype, limits)
