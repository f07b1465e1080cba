"""Plays an Atari game's frames as ale-py's `step` does, through ALE's public interface.

That `step` colours every pixel of every screen, at a third of the cost of emulating it.
Here a screen stays as indices of the palette, and only what has changed is coloured.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers._arrays.casting import Array

NoteStep = Callable[[Any, bool], None]


def is_patched(thing: Any) -> bool:
    """Whether any of an object's methods has been replaced on that object."""
    return any(callable(getattr(type(thing), name, None)) for name in vars(thing))


class Frame(NamedTuple):
    """What one tick of a game gave."""

    screen: Array  # The caller's own.
    lives: float
    rest: list[Any]  # The observation's leaves after the screen.
    reward: float
    discount: float
    is_last: bool


class Emulator:
    """One episode of a game."""

    @classmethod
    def under(cls, layers: Sequence[Any], note_step: NoteStep) -> Emulator | None:
        """Returns the emulator, if it alone decides what Gym's `step` gives.

        Args:
            layers: Gym's wrappers from the outside in, and then the game.
            note_step: Is told each frame's info, and whether the episode is over.
        """
        *outer, game = layers
        if type(game) is not getattr(sys.modules.get('ale_py.env'), 'AtariEnv', None):
            return None
        wrappers = sys.modules['gymnasium'].wrappers
        from_make = wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
        is_direct = (
            all(type(layer) in from_make for layer in outer)
            and not any(map(is_patched, layers))
            and getattr(game.spec, 'kwargs', {}).get('frameskip') == 1
            and getattr(game, '_frameskip', 1) == 1  # Some set it after `make`.
        )
        return cls(game, note_step) if is_direct else None

    def __init__(self, game: Any, note_step: NoteStep) -> None:
        self._ale, self._note_step = game.ale, note_step
        actions = sys.modules['ale_py'].Action
        self._actions = [getattr(actions, x) for x in game.get_action_meanings()]
        # ALE does not show its palette, so each colour is learnt as it first appears.
        self._palette = np.zeros((256, 3), np.uint8)
        self._known = b''  # The indices whose colours have been learnt.
        self._latest: Array | None = None  # A screen that has only those.
        self._pooled: tuple[Array, Array] | None = None  # Screens, and their maximum.

    def play(self, action: int) -> Frame:
        """Plays a frame. Its screen is for `pool` alone."""
        ale = self._ale
        reward = float(ale.act(self._actions[action]))
        is_over = ale.game_over(with_truncation=False)
        is_last, lives = is_over or ale.game_truncated(), ale.lives()
        info = {
            'lives': lives,
            'episode_frame_number': ale.getEpisodeFrameNumber(),
            'frame_number': ale.getFrameNumber(),
        }
        self._note_step(info, is_last)
        screen, discount = self._read_screen(), 0.0 if is_over else 1.0
        return Frame(screen, lives, [np.float64(lives)], reward, discount, is_last)

    def _read_screen(self) -> Array:
        indices = self._ale.getScreen()
        screen: Array = indices.view(np.uint64)  # Eight pixels are compared at a time.
        new = screen if self._latest is None else screen[screen != self._latest]
        if unknown := new.tobytes().translate(None, self._known):
            colours, where = self._ale.getScreenRGB().reshape(-1, 3), indices.tobytes()
            for index in set(unknown):
                self._palette[index] = colours[where.index(index)]
                self._known += bytes([index])
        self._latest = screen
        return screen

    def pool(self, screens: Sequence[Array]) -> Array:
        """A new RGB image: the maximum of some of this episode's screens."""
        height, words = len(screens[0]), np.array(screens).reshape(len(screens), -1)
        if self._pooled and len(self._pooled[0]) == len(words):
            (changed,) = (words != self._pooled[0]).any(axis=0).nonzero()
            pooled = self._pooled[1].copy()
        else:
            changed = np.arange(words.shape[1])
            pooled = np.empty((len(changed), 8 * 3), np.uint8)
        colours = self._palette.take(words.take(changed, axis=1).view(np.uint8), axis=0)
        pooled[changed] = colours.max(axis=0).reshape(-1, 8 * 3)
        self._pooled = words, pooled
        return pooled.reshape(height, -1, 3)
