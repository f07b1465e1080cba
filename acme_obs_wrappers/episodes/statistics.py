"""Keeps the returns and lengths of the latest episodes."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['EpisodeStatisticsWrapper']


class EpisodeStatisticsWrapper(StepWrapper):
    """Reports how well an agent does: the mean return and length of its episodes.

    A return is the sum of an episode's rewards, undiscounted and in 64 bits. Timesteps
    pass unchanged. An episode counts once it has ended, unless an error ate a part of
    it. One that `reset` abandons does not count.
    """

    def __init__(self, environment: dm_env.Environment, deque_size: int = 1) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            deque_size: How many of the latest episodes to average over, up to 10**9.

        Raises:
            TypeError: `deque_size` is not a whole number.
            ValueError: It is out of range, or rewards are not numbers of a fixed shape.
        """
        deque_size = checks.integer('deque_size', deque_size, 1, 10**9)
        self._finished = collections.deque[dict[str, Any]](maxlen=deque_size)
        self._return: Any = None
        self._length = 0
        self._shapes: list[tuple[str, tuple[int, ...]]] = []
        super().__init__(environment, deque_size=deque_size)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Changes nothing, but checks that the rewards can be added up."""
        for leaf in inner['reward'].leaves:
            if leaf.dtype.kind not in 'biuf':
                raise ValueError(f'{leaf.label}: expected numbers, got {leaf.dtype}')
            if any(length < 0 for length in leaf.shape):
                raise ValueError(
                    f'{leaf.label}: expected a fixed shape, got {leaf.shape}'
                )
        return {}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Starts the return and the length."""
        rewards = self.inner_specs['reward']
        shapes = [(leaf.label, leaf.shape) for leaf in rewards.leaves]
        if shapes != self._shapes:  # Returns of another form have no mean with these.
            self._shapes = shapes
            self._finished.clear()
        self._return, self._length = rewards.fill(0), 0
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Takes a step, and adds it to both."""
        timestep = step(action)
        self._return = self.inner_specs['reward'].add(self._return, timestep.reward)
        self._length += 1
        return timestep

    def end_episode(self) -> None:
        """Counts the episode."""
        if self.has_seen_every_step:
            self._finished.append({'return': self._return, 'length': self._length})

    def get_statistics(self) -> dict[str, Any]:
        """Returns the mean 'return' and 'length' of the latest finished episodes.

        Both are Python floats. An array or a nest of rewards gives a return like it.

        Raises:
            ValueError: No episode has finished yet.
        """
        if not self._finished:
            raise ValueError('No episode has finished yet, so there are no statistics')
        rewards = self.inner_specs['reward']
        returns = (rewards.flatten(episode['return']) for episode in self._finished)
        return {
            'return': rewards.unflatten(map(_mean, zip(*returns))),
            'length': _mean([episode['length'] for episode in self._finished]),
        }


def _mean(values: Any) -> Any:
    mean = np.mean(values, axis=0, dtype=float)
    return mean if mean.ndim else float(mean)
