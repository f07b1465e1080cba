"""Accumulates rewards, and returns their sum later."""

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

    It returns the undiscounted sum of the rewards every so many steps and at the end of
    the episode, and 0 otherwise. A sum that overflows the reward's dtype raises
    `ValueError`. With a period of 2:

        inner   1  2  3  4  5 (LAST)
        outer   0  3  0  7  5

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> one = specs.BoundedArray((), float, 1, 1)
        >>> inner = testing.FakeEnvironment({}, reward_spec=one, episode_length=5)
        >>> env = aow.DelayedRewardWrapper(inner, accumulation_period=2)
        >>> timestep = env.reset()
        >>> [float(env.step([0.0, 0.0]).reward) for _ in range(5)]
        [0.0, 2.0, 0.0, 2.0, 1.0]
    """

    def __init__(
        self, environment: dm_env.Environment, accumulation_period: float | None = 1
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            accumulation_period: How many steps' rewards make one sum. With None or inf,
                the only sum comes at the end of the episode.

        Raises:
            TypeError: `accumulation_period` is not a whole number or None.
            ValueError: It is below 1.
        """
        period = checks.limit('accumulation_period', accumulation_period)
        super().__init__(environment, accumulation_period=period)

    @property
    def _holds_rewards(self) -> bool:
        return bool(self._arguments['accumulation_period'] != 1)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives the spec of the sums, which `take_step` works out."""
        rewards = inner['reward']
        if not self._holds_rewards:
            return {}
        return {'reward': Transform(rewards.unflatten(map(_sum_spec, rewards.leaves)))}

    def order_effects(self) -> Collection[str]:
        """Declares that rewards come out later than their steps."""
        return ['holds rewards'] if self._holds_rewards else []

    def order_conflicts(self) -> Mapping[str, str]:
        """A sum must not include dropped steps, or those of another episode."""
        conflicts = {
            'drops steps': 'would return the rewards of those steps',
            'splits episodes': "would return one episode's rewards in the next",
        }
        return conflicts if self._holds_rewards else {}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Drops any rewards that an abandoned episode left."""
        self._held, self._steps_held = self.inner_specs['reward'].fill(0), 0
        self._has_paid_early = False
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Adds a step's reward, and returns the sum if it is due."""
        if self.is_final_step and self._has_paid_early:
            raise _too_far_in('repeats the last step, or has lost it to an error')
        timestep, rewards = step(action), self.inner_specs['reward']
        held, steps = rewards.add(self._held, timestep.reward), self._steps_held + 1
        is_due = steps == self._arguments['accumulation_period'] or timestep.last()
        if not (is_due or self.is_final_step):
            self._held, self._steps_held = held, steps
            return timestep._replace(reward=rewards.fill(0))
        total = rewards.fit(held)
        self._held, self._steps_held = rewards.fill(0), 0
        self._has_paid_early = not is_due
        return timestep._replace(reward=total)

    def end_episode(self) -> None:
        """Raises if the episode has ended before its last rewards were returned."""
        if self._steps_held:
            raise _too_far_in('ended the episode unannounced')


def _too_far_in(finding: str) -> ValueError:
    return ValueError(
        f'A wrapper further out {finding}, so the accumulated rewards cannot all be '
        'returned. Put DelayedRewardWrapper outside the wrapper that ends the episode'
    )


def _sum_spec(leaf: Leaf) -> specs.Array:
    """A result may be 0 or a long sum, so only the rewards' sign still bounds it."""
    if leaf.bounds is None:
        return leaf.spec
    low, high = leaf.bounds
    return leaf.spec_with(
        bounds=(np.where(low < 0, -np.inf, 0), np.where(high > 0, np.inf, 0))
    )
