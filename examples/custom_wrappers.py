"""Wrappers of one's own, beyond those of the manual's page "Writing a wrapper".

In the package, `StepLimitWrapper`, `DelayedRewardWrapper` and `NoopStartsWrapper` are
short enough to read next. tests/extending_test.py has observation noise, an action
delay and sticky actions.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import TimeStep

import acme_obs_wrappers as aow
from acme_obs_wrappers import transforms
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

Step = Callable[[Any], TimeStep]


class FadingWrapper(aow.TransformWrapper):
    """Fades out the part of the reward above `cap`, over `num_steps` steps.

    Its count is a lasting state, which outlives episodes and is pickled with the
    wrapper. Such a state belongs to one chain. To share something between chains, pass
    it to each as an argument.
    """

    def __init__(
        self, environment: dm_env.Environment, cap: float, num_steps: int
    ) -> None:
        """Wraps an environment."""
        super().__init__(environment, cap=cap, num_steps=num_steps)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives each reward a count of the steps of all episodes."""
        cap, num_steps = self._arguments['cap'], self._arguments['num_steps']

        def update(steps: int, reward: np.ndarray) -> tuple[int, np.ndarray]:
            weight = max(0, 1 - steps / num_steps)
            capped = np.minimum(reward, cap, dtype=float)
            return steps + 1, (1 - weight) * capped + weight * reward

        def fade(leaf: Leaf) -> Transform:
            spec = leaf.spec_with(dtype=np.float64, bounds=None)
            return transforms.stateful(leaf, spec, update, 0, lasting=True)

        return {'reward': inner['reward'].map(fade)}


class CountWrapper(aow.StepWrapper):
    """Counts the episodes that have ended."""

    num_episodes = 0

    def end_episode(self) -> None:
        """Counts one, even if a wrapper further out ended it."""
        self.num_episodes += 1


class BonusWrapper(aow.StepWrapper):
    """Adds 10 to the reward of an episode's last step.

    It treats `is_final_step` as it does LAST. Two orders can never be right, so they
    raise: a wrapper further out may end the episode without using `final_step`, or
    another library's action repeat may make several steps in a row final.
    """

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Removes the reward's bounds, which the bonus could break."""
        (reward,) = inner['reward'].leaves
        return {'reward': Transform(reward.spec_with(bounds=None))}

    def begin_episode(self, timestep: TimeStep) -> TimeStep:
        """Notes that this episode has had no bonus."""
        self._has_bonus = False
        return timestep

    def take_step(self, step: Step, action: Any) -> TimeStep:
        """Adds the bonus if the episode ends with this step."""
        if self._has_bonus:
            raise ValueError('The last step was repeated. Put BonusWrapper further out')
        timestep = step(action)
        self._has_bonus = timestep.last() or self.is_final_step
        return timestep._replace(reward=timestep.reward + 10 * self._has_bonus)

    def end_episode(self) -> None:
        """Raises if the last reward was returned without its bonus."""
        if not self._has_bonus:
            raise ValueError('The end came unannounced. Put BonusWrapper further out')


class ResignWrapper(aow.StepWrapper):
    """Ends the episode when the first element of the action is 1."""

    def take_step(self, step: Step, action: Any) -> TimeStep:
        """Announces the end, so that a `BonusWrapper` further in adds its bonus."""
        if action[0] < 1:
            return step(action)
        timestep = self.final_step(step, action)
        return dm_env.termination(timestep.reward, timestep.observation)


class ChapterWrapper(aow.StepWrapper):
    """Splits a long episode into chapters of five steps.

    To test it with `testing.WrapperContractMixin`, set `splits_episodes = True`.
    """

    def begin_episode(self, timestep: TimeStep) -> TimeStep:
        """Starts a chapter, with the observation on which the last one ended."""
        self._steps = 0
        return timestep

    def take_step(self, step: Step, action: Any) -> TimeStep:
        """Makes the fifth step LAST, without resetting the inner environment."""
        timestep = step(action)
        self._steps += 1
        return self.split_episode(timestep) if self._steps == 5 else timestep
