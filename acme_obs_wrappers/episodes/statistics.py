"""Keeps the returns and lengths of the latest episodes."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import size
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['EpisodeStatisticsWrapper']


class EpisodeStatisticsWrapper(StepWrapper):
    """Adds up each episode's rewards, undiscounted, and counts its steps.

    Timesteps pass unchanged. An episode counts only if the wrapper saw both its FIRST
    and its LAST, so put it outside any step limit.
    """

    def __init__(self, environment: dm_env.Environment, deque_size: int = 1) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            deque_size: How many of the latest episodes to average over.

        Raises:
            TypeError: `deque_size` is not a whole number.
            ValueError: It is below 1, or a reward is not real or has no fixed shape.
        """
        deque_size = checks.integer('deque_size', deque_size, minimum=1)
        # For each episode: its length, then the sum of each leaf of the reward.
        self._finished = collections.deque[list[Any]](maxlen=deque_size)
        self._totals: list[Any] | None = None
        self._shapes: list[tuple[str, tuple[int, ...]]] = []
        super().__init__(environment, deque_size=deque_size)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Changes nothing, but checks that the rewards can be added up."""
        for leaf in inner['reward'].leaves:
            size(leaf)
            if not casting.is_real(leaf.dtype):
                raise ValueError(f'{leaf.label}: expected numbers, got {leaf.dtype}')
        return {}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Starts the totals, unless the episode's start was missed."""
        shapes = [(x.label, x.shape) for x in self.inner_specs['reward'].leaves]
        if shapes != self._shapes:  # Returns of another form have no mean with these.
            self._shapes = shapes
            self._finished.clear()
        self._totals = [0] * (1 + len(shapes)) if timestep.first() else None
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Takes a step, and adds it to the totals."""
        timestep = step(action)
        if self._totals is not None:
            nest = self.inner_specs['reward']
            rewards = zip(nest.leaves, nest.flatten(timestep.reward))
            terms = [1, *(leaf.read(x).astype(np.float64) for leaf, x in rewards)]
            with casting.refusing_overflow('return'):
                self._totals = [x + term for x, term in zip(self._totals, terms)]
            if timestep.last():
                self._finished.append(self._totals)
        return timestep

    def get_statistics(self) -> dict[str, Any]:
        """Returns the mean 'return' and 'length' of the latest finished episodes.

        Both are Python floats. An array or a nest of rewards gives a return like it.

        Raises:
            ValueError: No episode has finished yet.
        """
        if not self._finished:
            raise ValueError('No episode has finished yet, so there are no statistics')
        means = (np.mean(column, axis=0) for column in zip(*self._finished))
        length, *sums = (x if x.ndim else float(x) for x in means)
        return {'return': self.inner_specs['reward'].unflatten(sums), 'length': length}
