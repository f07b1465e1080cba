"""Whole Atari steps, resets included, beside Acme's and Gymnasium's preprocessing."""

from __future__ import annotations

import pathlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import ale_py
import gymnasium
import numpy as np
from gymnasium import wrappers

import acme_obs_wrappers as aow
import timing

sys.path.append(str(pathlib.Path(__file__).parents[1] / 'tests'))
import acme_files

Step = Callable[[int], Any]  # Takes a step, and starts a new episode when one is due.
_GAMES = 'Pong', 'Breakout', 'Seaquest', 'MsPacman', 'Enduro'
_STEPS_PER_TURN = 80


def _ours(game: Any) -> Step:
    return aow.AtariWrapper(aow.GymAtariAdapter(game, seed=0)).step


def _acme(game: Any) -> Step:
    return acme_files.atari(game, seed=0).step


def _gymnasium(game: Any) -> Step:
    env = wrappers.FrameStackObservation(wrappers.AtariPreprocessing(game, 0), 4)
    env.reset(seed=0)
    return lambda action: any(env.step(action)[2:4]) and env.reset()


def _emulator(game: Any) -> Step:
    """Four frames, of which no screen is read."""
    game.reset(seed=0)
    ale = game.unwrapped.ale
    actions = ale.getMinimalActionSet()

    def step(action: int) -> None:
        for _ in range(4):
            ale.act(actions[action])
        if ale.game_over():
            ale.reset_game()

    return step


_CONTENDERS = {
    'Acme': _acme,
    'Ours': _ours,
    'Gymnasium': _gymnasium,
    'Emulator alone': _emulator,
}


def _measure(name: str) -> dict[str, float]:
    latest = {}

    def turns(contender: str) -> timing.Turn:
        game = gymnasium.make(f'{name}NoFrameskip-v4')
        step, random = _CONTENDERS[contender](game), np.random.default_rng(0)

        def turn() -> float:
            actions = random.integers(game.action_space.n, size=_STEPS_PER_TURN)
            start = time.process_time()
            for action in actions:
                latest[contender] = step(action)
            return (time.process_time() - start) / _STEPS_PER_TURN

        return turn

    times = timing.interleave({x: turns(x) for x in _CONTENDERS})
    np.testing.assert_equal(latest['Ours'], latest['Acme'])
    acme = times.pop('Acme').mean()
    return {'Acme, µs': acme, **{k: acme / x.mean() for k, x in times.items()}}


def measure() -> dict[str, dict[str, float]]:
    """The CPU time of Acme's step, and the others' speeds as multiples of Acme's."""
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    rows = {name: _measure(name) for name in _GAMES}
    rows['Geometric mean'] = {
        column: statistics.geometric_mean(row[column] for row in rows.values())
        for column in rows[_GAMES[0]]
    }
    return rows
