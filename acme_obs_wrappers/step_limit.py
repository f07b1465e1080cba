"""Ends episodes after a number of steps."""

from __future__ import annotations

import math
from typing import Any

import dm_env
from dm_env import StepType, TimeStep

from acme_obs_wrappers._arrays import checks, timesteps
from acme_obs_wrappers._arrays.timesteps import boundaries_seen
from acme_obs_wrappers.transform_wrapper import TransformWrapper

__all__ = ['StepLimitWrapper']

_MID = StepType.MID
_new_tuple = tuple.__new__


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
        self._limit = self._steps_left = step_limit or math.inf
        super().__init__(environment, step_limit=step_limit)

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        timestep = super().reset()
        self._steps_left = self._limit
        return timestep

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if the last one has ended."""
        plan, left = self._plan, self._steps_left
        if not (left > 1 and plan.in_episode and plan.is_plain):
            return self._step_carefully(self._environment.step, action)
        # A short cut for the usual step, as the work is less than the cost of a call.
        boundaries, timestep = boundaries_seen(), None
        try:
            timestep = self._environment.step(action)
            if type(timestep) is TimeStep and timestep[0] is _MID:
                _, reward, discount, observation = timestep
                observation = plan.observation(observation)
                self._steps_left = left - 1
                return _new_tuple(TimeStep, (_MID, reward, discount, observation))
            return self._step_carefully(_returning(timestep), action)
        except BaseException:
            plan.recover(boundaries, timestep)
            raise

    def _step_carefully(self, call: Any, action: Any) -> dm_env.TimeStep:
        plan = self._plan
        if not self._steps_left:
            return self.reset()
        if plan.is_between_episodes(self):
            self._steps_left = self._limit
        timestep = plan.step(self, call, action)
        # After an inner LAST the inner environment starts the next episode itself.
        if timestep.step_type != _MID:
            self._steps_left = self._limit
            return timestep
        self._steps_left -= 1
        if self._steps_left:
            return timestep
        plan.end_episode()
        return timesteps.replace(timestep, step_type=StepType.LAST)


def _returning(timestep: Any) -> Any:
    # A lambda within `step` would make its variables cells, and slow every call.
    return lambda _: timestep
