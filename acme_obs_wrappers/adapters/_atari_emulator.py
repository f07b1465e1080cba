"""The fast path of `AtariWrapper`, which plays frames through ALE's public interface.

It skips the timestep that each layer further in would build for every frame, which
would make a whole step take a fifth to two fifths longer.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.adapters._gym_spaces import gym_layers
from acme_obs_wrappers.adapters.gym_wrapper import GymAtariAdapter
from acme_obs_wrappers.episodes.noop_starts import NoopStartsWrapper


def frameskip(game: Any) -> Any:
    """The frames in one step of a Gym game: a number, a range, or None if unknown."""
    # ale-py has no public name for it, and Gymnasium's own wrapper reads this one too.
    return getattr(game, '_frameskip', None) or getattr(game, 'frameskip', None)


def frame_counter(game: Any) -> Callable[[], int]:
    """Reads the emulator's count of frames, or always 0 in a game that keeps none."""
    return getattr(getattr(game, 'ale', None), 'getEpisodeFrameNumber', lambda: 0)


def direct_emulator(wrapper: Any) -> Emulator | None:
    """The emulator, unless a layer between it and the wrapper could change a step."""
    adapter = inner = wrapper.environment
    if type(inner) is NoopStartsWrapper:
        adapter = inner.environment
    if type(adapter) is not GymAtariAdapter:
        return None
    *outer, game = gym_layers(adapter.environment)
    if type(game) is not _imported('ale_py.env', 'AtariEnv'):
        return None
    wrappers = sys.modules['gymnasium'].wrappers
    monitor = _imported('stable_baselines3.common.monitor', 'Monitor')
    from_make = {wrappers.OrderEnforcing, wrappers.PassiveEnvChecker}
    # A logger changes no frame. It must see each, and adds the score to the last info.
    loggers = {type(x) for x in outer} - from_make
    is_direct = (
        loggers <= {wrappers.RecordEpisodeStatistics, monitor}
        and not any(map(_is_patched, [wrapper, inner, adapter, *outer, game]))
        and frameskip(game) == 1
    )
    return Emulator(game, adapter, has_logger=bool(loggers)) if is_direct else None


def _imported(module: str, name: str) -> Any:
    """A class, or None if nobody has imported its module."""
    return getattr(sys.modules.get(module), name, None)


def _is_patched(thing: Any) -> bool:
    """Whether any of an object's methods has been replaced on that object."""
    return any(callable(getattr(type(thing), name, None)) for name in vars(thing))


class Frames:
    """What the frames of one step have given so far.

    Attributes:
        screens: Copies of the latest screens, as many as are pooled.
        rewards: Each frame's reward.
        lives: The lives after each frame.
        discount: The product of the discounts.
        rest: The latest observation's leaves after the screen.
        is_last: Whether the game's episode has ended.
    """

    def __init__(self, num_pooled: int) -> None:
        self.screens: deque[Array] = deque(maxlen=num_pooled)
        self.rewards: list[float] = []
        self.lives: list[float] = []
        self.discount = 1.0
        self.rest: Sequence[Any] = ()
        self.is_last = False


class Emulator:
    """One episode of a game."""

    def __init__(self, game: Any, adapter: GymAtariAdapter, has_logger: bool) -> None:
        self._ale, self._adapter = game.ale, adapter
        self._logger: Any = adapter.environment if has_logger else None
        actions = sys.modules['ale_py'].Action
        self._actions = [getattr(actions, x) for x in game.get_action_meanings()]
        channels = game.observation_space.shape[2:]
        self._read = game.ale.getScreenRGB if channels else game.ale.getScreenGrayscale

    def can_play(self, action: Any) -> bool:
        """Only the general path raises for None, resets, and counts a frame's flags."""
        adapter = self._adapter
        return not (action is None or adapter._reset_next_step or adapter._flag_counts)

    def play(self, action: int, count: int, frames: Frames) -> None:
        """Plays `count` frames, or until the episode ends."""
        ale, key, info = self._ale, self._actions[action], None
        for _ in range(count):
            if self._logger:
                screen, reward, _, _, info = self._logger.step(action)
            else:
                reward, screen = ale.act(key), self._read()
            frames.screens.append(screen)  # The game may end at any frame.
            frames.rewards.append(float(reward))
            frames.lives.append(ale.lives())
            frames.is_last = ale.game_over()  # The emulator's time limit is included.
            if frames.is_last:
                break
        frames.discount = 0.0 if ale.game_over(with_truncation=False) else 1.0
        frames.rest = [np.float64(frames.lives[-1])]
        info = info or {
            'lives': frames.lives[-1],
            'episode_frame_number': ale.getEpisodeFrameNumber(),
            'frame_number': ale.getFrameNumber(),
        }
        self._adapter._note_step(info, frames.is_last, ale.game_truncated())
