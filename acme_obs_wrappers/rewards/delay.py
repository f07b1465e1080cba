"""Holds rewards back, and pays their sum later."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import checks
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['DelayedRewardWrapper']


class DelayedRewardWrapper(StepWrapper):
    """Makes a task's rewards sparse, to test how well an agent assigns credit.

    It pays the plain sum of the rewards every so many steps, and as the episode ends.
    A sum that overflows the reward's dtype raises. With a period of 2:

        inner   1  2  3  4  5 (LAST)
        outer   0  3  0  7  5
    """

    def __init__(
        self, environment: dm_env.Environment, accumulation_period: float | None = 1
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            accumulation_period: The steps between payments. With None or inf, the only
                payment comes as the episode ends.

        Raises:
            TypeError: `accumulation_period` is not a whole number or None.
            ValueError: It is below 1.
        """
        period = checks.limit('accumulation_period', accumulation_period)
        self._held: Any = None
        self._steps_held = 0
        self._has_paid_early = False
        super().__init__(environment, accumulation_period=period)

    @property
    def _holds_rewards(self) -> bool:
        return bool(self._arguments['accumulation_period'] != 1)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives the spec of the payments, which `take_step` works out."""
        rewards = inner['reward']
        if not self._holds_rewards:
            return {}
        return {'reward': Transform(rewards.unflatten(map(_payment, rewards.leaves)))}

    def order_effects(self) -> Collection[str]:
        """It holds rewards."""
        return ['holds rewards'] if self._holds_rewards else []

    def order_conflicts(self) -> Mapping[str, str]:
        """What it holds may neither be dropped, nor be paid in another episode."""
        conflicts = {
            'drops steps': 'would pay the rewards of those steps',
            'splits episodes': "would pay one episode's rewards in the next",
        }
        return conflicts if self._holds_rewards else {}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Drops what an abandoned episode still owed."""
        self._held, self._steps_held = self.inner_specs['reward'].fill(0), 0
        self._has_paid_early = False
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Adds a step's reward, and pays the sum if it is due."""
        if self.is_final_step and self._has_paid_early:
            raise _too_far_in('repeats the last step, or has lost it to an error')
        timestep, rewards = step(action), self.inner_specs['reward']
        held, steps = rewards.add(self._held, timestep.reward), self._steps_held + 1
        is_due = steps == self._arguments['accumulation_period'] or timestep.last()
        if not (is_due or self.is_final_step):
            self._held, self._steps_held = held, steps
            return timestep._replace(reward=rewards.fill(0))
        payment = rewards.fit(held)
        self._held, self._steps_held = rewards.fill(0), 0
        self._has_paid_early = not is_due
        return timestep._replace(reward=payment)

    def end_episode(self) -> None:
        """Refuses an end that came too late for a payment."""
        if self._steps_held:
            raise _too_far_in('ended the episode unannounced')


def _too_far_in(finding: str) -> ValueError:
    return ValueError(
        f'A wrapper further out {finding}, so the last payment cannot come out whole. '
        'Put DelayedRewardWrapper outside the wrapper that ends the episode'
    )


def _payment(leaf: Leaf) -> specs.Array:
    """A payment may be 0 or a long sum, so only the rewards' sign still bounds it."""
    if leaf.bounds is None:
        return leaf.spec
    low, high = leaf.bounds
    return leaf.spec_with(
        bounds=(np.where(low < 0, -np.inf, 0), np.where(high > 0, np.inf, 0))
    )
