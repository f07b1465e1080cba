"""Ends episodes after a number of steps."""

from __future__ import annotations

from typing import Any

import dm_env
from dm_env import StepType

from acme_obs_wrappers._core import checks, timesteps
from acme_obs_wrappers.transform_wrapper import TransformWrapper

__all__ = ['StepLimitWrapper']

_FIRST = StepType.FIRST


class StepLimitWrapper(TransformWrapper):
    """Makes the timestep at the limit LAST, with its own reward and discount.

    The inner episode has not ended then, so the next `step` resets it. With a limit of
    2:

        call     reset()  step()  step()  step()
        inner    FIRST    MID     MID     reset(): FIRST
        result   FIRST    MID     LAST    FIRST
    """

    def __init__(
        self, environment: dm_env.Environment, step_limit: int | None = None
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            step_limit: The most steps in an episode, or None for no limit.

        Raises:
            TypeError: `step_limit` is not an integer or None.
            ValueError: It is below 1.
        """
        if step_limit is not None:
            step_limit = checks.integer('step_limit', step_limit, minimum=1)
        self._elapsed = 0
        self._must_reset = False
        super().__init__(environment, step_limit=step_limit)

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        timestep = super().reset()
        self._elapsed, self._must_reset = 0, False
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if the last one has ended."""
        plan = self._plan
        if not plan.in_episode and plan.is_between_episodes(self):
            if self._must_reset:
                return self.reset()
            self._elapsed = 0
        timestep = plan.step(self, self._environment.step, action)
        elapsed = 0 if timestep.step_type == _FIRST else self._elapsed + 1
        self._elapsed = elapsed
        # An inner LAST is left as it is, and the inner environment restarts itself.
        if elapsed == self._arguments['step_limit'] and plan.in_episode:
            self._must_reset = True
            plan.end_episode()
            return timesteps.replace(timestep, step_type=StepType.LAST)
        return timestep
