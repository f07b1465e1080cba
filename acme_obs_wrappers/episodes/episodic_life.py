"""Makes each life of an Atari game an episode."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.episodes import noop_starts
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['EpisodicLifeWrapper']


class EpisodicLifeWrapper(StepWrapper):
    """Ends an episode when a life is lost, so that an agent learns to stay alive.

    The step that loses a life is LAST with discount 0, and the game continues:

        lives   3       3     2      2       2     1      1       0     0
        inner   FIRST   MID   MID            MID   MID            MID   LAST
        outer   FIRST   MID   LAST   FIRST   MID   LAST   FIRST   MID   LAST

    The last life ends only at game over, because some games continue for a while with
    0 lives. A `reset` just after a lost life begins the next life. Any other `reset`
    starts a new game.

    Wrappers further in see whole games, and wrappers further out see single lives. So a
    frame stack further in still shows the end of the previous life.

    Example:
        >>> import gymnasium
        >>> import acme_obs_wrappers as aow
        >>> game = gymnasium.make('ale_py:BreakoutNoFrameskip-v4')
        >>> env = aow.EpisodicLifeWrapper(aow.AtariWrapper(aow.GymAtariAdapter(game)))
        >>> while not env.step(1).last():  # Launches the ball, and misses it.
        ...     pass
        >>> env.reset().first(), env.get_info()['lives']
        (True, 4)
    """

    not_pickled = ('_ale',)

    def __init__(
        self, environment: dm_env.Environment, *, noop_action: int | None = None
    ) -> None:
        """Wraps an environment.

        Args:
            environment: An Atari game, with any wrappers. The number of lives comes
                from `unwrapped.ale.lives()`.
            noop_action: An action to play once before each life but the first, as
                Stable-Baselines3 does with 0. Its reward is dropped.

        Raises:
            TypeError: The environment is not an Atari game, or `noop_action` is not an
                integer or None.
            ValueError: The game has no such action.
        """
        if noop_action is not None:
            noop_action = checks.integer('noop_action', noop_action)
        self._lives = 0
        super().__init__(environment, noop_action=noop_action)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Changes no value, but finds the emulator and checks the no-op."""
        game: Any = getattr(self.environment, 'unwrapped', None)
        if not hasattr(game, 'ale'):
            raise TypeError(f'environment must be an Atari game, got {game!r}')
        self._ale = game.ale
        if (noop := self._arguments['noop_action']) is not None:
            noop_starts.make_noop(inner['action'], noop)
        return {}

    def order_effects(self) -> Collection[str]:
        """Declares that games are split, and that the agent never sees the no-op."""
        has_noop = self._arguments['noop_action'] is not None
        return ['splits episodes', 'drops steps'] if has_noop else ['splits episodes']

    def begin_episode(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        """Plays any no-op, and notes the lives."""
        if self.is_resuming and (noop := self._arguments['noop_action']) is not None:
            timestep = self.environment.step(self.inner_specs['action'].fill(noop))
            if timestep.last():
                timestep = self.environment.reset()
        self._lives = self._ale.lives()
        return timestep

    def take_step(
        self, step: Callable[[Any], dm_env.TimeStep], action: Any
    ) -> dm_env.TimeStep:
        """Takes a step, and ends the episode if it cost a life."""
        timestep = step(action)
        before, self._lives = self._lives, self._ale.lives()
        if not 0 < self._lives < before:
            return timestep
        discount = self.inner_specs['discount'].fill(0)
        return self.split_episode(timestep._replace(discount=discount))
