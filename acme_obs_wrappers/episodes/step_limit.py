"""Ends episodes after a number of steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.step_wrapper import StepWrapper

__all__ = ['StepLimitWrapper']


class StepLimitWrapper(StepWrapper):
    """Gives a time limit to a task that has none, or a shorter one.

    The timestep at the limit becomes LAST, and keeps its reward and discount. The inner
    episode has not ended then, so the next `step` resets it. With a limit of 2:

        call     reset()  step()  step()  step()
        inner    FIRST    MID     MID     reset(): FIRST
        result   FIRST    MID     LAST    FIRST

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = aow.StepLimitWrapper(testing.FakeEnvironment({}), 2)
        >>> action = env.action_spec().generate_value()
        >>> [env.step(action).step_type.name for _ in range(4)]
        ['FIRST', 'MID', 'LAST', 'FIRST']
    """

    def __init__(
        self, environment: dm_env.Environment, step_limit: float | None = None
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            step_limit: The most steps in an episode, or None or inf for no limit.

        Raises:
            TypeError: `step_limit` is not a whole number or None.
            ValueError: `step_limit` is below 1.
        """
        super().__init__(environment, step_limit=checks.limit('step_limit', step_limit))

    @property
    def step_limit(self) -> int | None:
        """The most steps in an episode, or None if this wrapper sets no limit."""
        limit: int | None = self._arguments['step_limit']
        return limit

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Starts the count."""
        self._steps_left = self.step_limit or math.inf
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Takes a step, and counts it."""
        if self._steps_left > 1:
            timestep = step(action)
            self._steps_left -= 1
            return timestep
        timestep = self.final_step(step, action)
        return timestep._replace(step_type=dm_env.StepType.LAST)
