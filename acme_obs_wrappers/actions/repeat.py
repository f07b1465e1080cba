"""Repeats each action for several steps."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.actions import _totals
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['ActionRepeatWrapper']


class ActionRepeatWrapper(StepWrapper):
    """Takes each action several times, but never across the end of an episode.

    It returns the last observation, the product of the discounts, and the discounted
    sum of the rewards: `r1 + d1 * r2 + d1 * d2 * r3`. Nested rewards are summed leaf
    by leaf, under one discount or under a nest of discounts like theirs.
    """

    def __init__(self, environment: dm_env.Environment, num_repeats: int = 1) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            num_repeats: How many inner steps make one step.

        Raises:
            TypeError: `num_repeats` is not a whole number.
            ValueError: It is below 1, or the discounts do not fit the rewards.
        """
        num_repeats = checks.integer('num_repeats', num_repeats, minimum=1)
        super().__init__(environment, num_repeats=num_repeats)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives the specs of the totals, which `take_step` works out."""
        totals = _totals.of(inner['reward'], inner['discount'])
        reward, discount = totals.specs(self._arguments['num_repeats'])
        return {
            'reward': Transform(reward),
            'discount': Transform(discount),
        }

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Repeats an action."""
        inner = self.inner_specs
        totals = _totals.of(inner['reward'], inner['discount'])
        sums, products = totals.start()
        for _ in range(self._arguments['num_repeats']):
            # A task may edit an action of any class.
            timestep = step(copy_of(action))
            totals.add(sums, products, timestep)
            if timestep.last():
                break
        return totals.put_into(timestep, sums, products)
