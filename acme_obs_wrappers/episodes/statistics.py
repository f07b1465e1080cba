"""Keeps the returns and lengths of the latest episodes."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['EpisodeStatisticsWrapper']


class EpisodeStatisticsWrapper(StepWrapper):
    """Reports how well an agent does: the mean return and length of its episodes.

    A return is the undiscounted sum of an episode's rewards, in 64 bits. Timesteps pass
    through unchanged. An episode counts once it has ended, unless an error lost one of
    its steps. An episode that `reset` abandons does not count.

    A flag is a key of a Gym task's `info`, such as 'success'. Each flag adds two
    statistics. 'success_once' is the rate of episodes in which the flag was true at any
    step, including the steps within a repeated action. 'success_at_end' is the rate in
    which it was true at the last step. An `info` without the key counts as false.

    Example:
        >>> import gymnasium
        >>> import acme_obs_wrappers as aow
        >>> task = aow.GymWrapper(gymnasium.make('MountainCar-v0'))
        >>> env = aow.EpisodeStatisticsWrapper(task)
        >>> while not env.step(1).last():
        ...     pass
        >>> env.get_statistics()
        {'return': -200.0, 'length': 200.0}
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        deque_size: int = 1,
        *,
        flags: str | Iterable[str] = (),
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            deque_size: How many of the latest episodes to average over, up to 10**9.
            flags: One flag, or several. They need a `GymWrapper` further in.

        Raises:
            TypeError: `deque_size` is not a whole number, or a flag is not a string.
            ValueError: `deque_size` is out of range, rewards are not numbers of a fixed
                shape, or there are flags and no Gym task.
        """
        deque_size = checks.integer('deque_size', deque_size, 1, 10**9)
        self._finished = collections.deque[dict[str, Any]](maxlen=deque_size)
        self._shapes: list[tuple[str, tuple[int, ...]]] = []
        self._reported: set[str] = set()
        flags = checks.strings('flags', flags)
        super().__init__(environment, deque_size=deque_size, flags=flags)
        if flags and not hasattr(environment, 'count_flag'):
            raise ValueError(
                f"flags={flags} are read from a Gym task's info. They need our "
                'GymWrapper further in, and any wrapper between must forward attributes'
            )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Changes nothing, but checks that the rewards can be added up."""
        for leaf in inner['reward'].leaves:
            if leaf.dtype.kind not in 'biuf' or min(leaf.shape, default=0) < 0:
                raise ValueError(
                    f'{leaf.label}: expected numbers of a fixed shape, got '
                    f'{leaf.dtype} of shape {leaf.shape}'
                )
        return {}

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Starts the return and the length."""
        rewards = self.inner_specs['reward']
        shapes = [(leaf.label, leaf.shape) for leaf in rewards.leaves]
        if shapes != self._shapes:  # Returns of different shapes have no mean.
            self._shapes = shapes
            self._finished.clear()
        self._return, self._length = rewards.fill(0), 0
        self._counts_at_start = {
            x: self.count_flag(x) for x in self._arguments['flags']
        }
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Takes a step, and adds it to the return and the length."""
        timestep = step(action)
        self._return = self.inner_specs['reward'].add(self._return, timestep.reward)
        self._length += 1
        for name in self._counts_at_start:
            if name not in self._reported and (
                self.get_flag(name) is not None or self.count_flag(name)
            ):
                self._reported.add(name)
        return timestep

    def end_episode(self) -> None:
        """Counts the episode."""
        if not self.has_seen_every_step:
            return
        episode = {'return': self._return, 'length': self._length}
        for name, at_start in self._counts_at_start.items():
            episode[f'{name}_once'] = self.count_flag(name) > at_start
            episode[f'{name}_at_end'] = bool(self.get_flag(name))
        self._finished.append(episode)

    def carry_on_from(self, earlier: EpisodeStatisticsWrapper) -> None:
        """Keeps the episodes that have been counted."""
        self._finished = earlier._finished
        self._shapes, self._reported = earlier._shapes, earlier._reported

    def get_statistics(self) -> dict[str, Any]:
        """Returns the mean 'return' and 'length' of the latest finished episodes.

        Each flag adds its two rates. All values are Python floats, except that an array
        or a nest of rewards gives a return with the same structure.

        Raises:
            ValueError: No episode has finished yet, or a flag has never been reported.
        """
        if not self._finished:
            raise ValueError('No episode has finished yet, so there are no statistics')
        if missing := [x for x in self._arguments['flags'] if x not in self._reported]:
            raise ValueError(
                f'The task has never reported the flag {missing[0]!r}. Its latest info '
                f'has {list(self.get_info() or ())}'
            )
        rewards = self.inner_specs['reward']
        columns = {k: [x[k] for x in self._finished] for k in self._finished[0]}
        returns = map(rewards.flatten, columns.pop('return'))
        return {
            'return': rewards.unflatten(map(_mean, zip(*returns))),
            **{name: _mean(values) for name, values in columns.items()},
        }


def _mean(values: Any) -> Any:
    mean = np.mean(values, axis=0, dtype=float)
    return mean if mean.ndim else float(mean)
