"""Repeats each action for several steps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.actions._totals import Totals
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['ActionRepeatWrapper']

_LAST = dm_env.StepType.LAST


class ActionRepeatWrapper(StepWrapper):
    """Takes each action several times, but never across the end of an episode.

    It returns the last observation, the product of the discounts, and the discounted
    sum of the rewards: `r1 + d1 * r2 + d1 * d2 * r3`. Nested rewards are summed leaf
    by leaf, under one discount or under a nest of discounts like theirs.

    Reward bounds widen to include the sum, and integer rewards become float64. As in
    Acme, `control_timestep()` stays the simulator's. The observations of the earlier
    inner steps are not computed, where that is known to change no value.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> one = specs.BoundedArray((), float, 1, 1)
        >>> inner = testing.FakeEnvironment({}, reward_spec=one, discount_spec=one)
        >>> env = aow.ActionRepeatWrapper(inner, num_repeats=4)
        >>> timestep = env.reset()
        >>> float(env.step([0.0, 0.0]).reward)
        4.0
    """

    not_pickled = ('_totals',)
    _totals: Totals | None = None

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
        self._totals = Totals(inner, self._arguments['num_repeats'])
        reward, discount = self._totals.rewards.spec, self._totals.discounts.spec
        return {'reward': Transform(reward), 'discount': Transform(discount)}

    def order_effects(self) -> Collection[str]:
        """Declares that one step takes several inner steps."""
        return ['repeats steps'] if self._arguments['num_repeats'] > 1 else []

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Repeats an action."""
        repeats = self._arguments['num_repeats']
        if (totals := self._totals) is None:  # A subclass replaced `make_transforms`.
            totals = self._totals = Totals(self.inner_specs, repeats)
        reward, discount = totals.empty
        # `step` copies an array, but a task may edit an action of any class.
        is_array = type(action) is np.ndarray

        def take(count: int) -> dm_env.TimeStep:
            nonlocal reward, discount
            for _ in range(count):
                timestep = step(action if is_array else copy_of(action))
                reward, discount = totals.add(reward, discount, timestep)
                if timestep[0] is _LAST:
                    break
            return timestep

        early = repeats - 1
        if not early or (timestep := self.early_step(take, early))[0] is not _LAST:
            timestep = take(1)
        return totals.put_into(timestep, reward, discount)
