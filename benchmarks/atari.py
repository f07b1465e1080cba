"""Whole Atari steps, resets included, beside each library's own preprocessing.

report.py prints the tables that need no PyTorch. Run this file, where Stable-Baselines3
is installed, for the table against that.
"""

from __future__ import annotations

import functools
import os
import pathlib
import re
import statistics
import sys
import time
import zlib
from collections.abc import Callable, Mapping
from typing import Any

os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')  # Idle threads count as CPU time.

import ale_py
import gymnasium
import numpy as np
from absl import app
from ale_py import vector_env
from gymnasium import wrappers

import acme_obs_wrappers as aow
import timing

sys.path.append(str(pathlib.Path(__file__).parents[1] / 'tests'))
import acme_files

Step = Callable[[int], Any]  # Takes a step, and starts a new episode when one is due.
Rows = dict[str, dict[str, float]]
_GAMES = 'Pong', 'Breakout', 'Seaquest', 'MsPacman', 'Enduro'
_STEPS_PER_TURN, _TURNS_PER_ROUND = 40, 2
_NOOPS = 0  # So that a recipe and its peer play the same games.


def _load(name: str) -> Any:
    return gymnasium.make(f'{name}NoFrameskip-v4')


@functools.cache
def _recipes() -> dict[str, Any]:
    """The functions of the manual's page."""
    names: dict[str, Any] = {}
    page = (pathlib.Path(__file__).parents[1] / 'docs' / 'atari.md').read_text()
    exec('\n'.join(re.findall(r'^```python\n(.*?)^```', page, re.M | re.S)), names)
    return names


def _gym_step(env: Any) -> Step:
    env.reset(seed=0)

    def step(action: int) -> Any:
        observation, _, terminated, truncated, _ = env.step(action)
        return env.reset()[0] if terminated or truncated else observation

    return step


def _vector_step(name: str) -> Step:
    """ale-py's C++ preprocessing, with one game on one thread."""
    env = vector_env.AtariVectorEnv(
        re.sub('(?<=.)([A-Z])', r'_\1', name).lower(),
        num_envs=1,
        num_threads=1,
        noop_max=_NOOPS,
        reward_clipping=False,
        use_fire_reset=False,
        autoreset_mode='SameStep',
    )
    env.reset(seed=0)
    return lambda action: env.step(np.array([action]))[0][0]


def _checksum(result: Any) -> int:
    """Of a dm_env's stack, or of Gym's newest frame: ale-py pads a stack with zeros."""
    screens = result.observation if isinstance(result, tuple) else result
    return zlib.crc32((screens[-1] if len(screens) == 4 else screens).tobytes())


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


def _time(name: str, steps: Mapping[str, Step]) -> dict[str, float]:
    """Each contender's mean µs for a step. All must give the same frames throughout."""
    checksums: dict[str, list[int]] = {x: [] for x in steps}
    num_actions = _load(name).action_space.n

    def turns(contender: str) -> timing.Turn:
        step, random = steps[contender], np.random.default_rng(0)

        def turn() -> float:
            seconds = 0.0
            for action in random.integers(num_actions, size=_STEPS_PER_TURN):
                start = time.process_time()
                result = step(action)
                seconds += time.process_time() - start
                if result is not None:
                    checksums[contender].append(_checksum(result))
            return seconds / _STEPS_PER_TURN

        return turn

    all_turns = {x: turns(x) for x in steps}
    runs = [timing.interleave(all_turns) for _ in range(_TURNS_PER_ROUND)]
    first, *others = filter(None, checksums.values())
    for other in others:
        np.testing.assert_array_equal(other, first)
    return {x: float(np.mean([run[x] for run in runs])) for x in steps}


def _compare(contenders: Mapping[str, Callable[[str], Step]]) -> Rows:
    """The first contender's µs for a step, and the others' speeds as its multiples."""
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    rows, peer = {}, next(iter(contenders))
    for name in _GAMES:
        times = _time(name, {k: make(name) for k, make in contenders.items()})
        theirs = times.pop(peer)
        rows[name] = {
            f'{peer}, µs': theirs,
            **{k: theirs / x for k, x in times.items()},
        }
    rows['Geometric mean'] = {
        column: statistics.geometric_mean(row[column] for row in rows.values())
        for column in rows[_GAMES[0]]
    }
    return rows


def _acmes_recipe(package: Any, name: str) -> Any:
    return package.AtariWrapper(package.GymAtariAdapter(_load(name), seed=0))


def measure(earlier: Any = None) -> Rows:
    """Acme's recipe, as a multiple of Acme's speed; also in an earlier package."""
    contenders = {
        'Acme': lambda name: acme_files.atari(_load(name), seed=0).step,
        'Ours': lambda name: _acmes_recipe(aow, name).step,
        'Emulator alone': lambda name: _emulator(_load(name)),
    }
    if earlier:
        contenders['Earlier'] = lambda name: _acmes_recipe(earlier, name).step
    return _compare(contenders)


def measure_gymnasium() -> Rows:
    """The manual's recipe for Gymnasium's preprocessing, and ale-py's, beside it."""

    def theirs(name: str) -> Step:
        env = wrappers.AtariPreprocessing(_load(name), noop_max=_NOOPS)
        return _gym_step(wrappers.FrameStackObservation(env, 4))

    ours = _recipes()['make_as_gymnasium']
    return _compare(
        {
            'Gymnasium': theirs,
            'Ours': lambda name: _gym_step(ours(name, _NOOPS)),
            'AtariVectorEnv': _vector_step,
        }
    )


def measure_sb3() -> Rows:
    """The manual's recipe for Stable-Baselines3's, as a multiple of its speed."""
    from stable_baselines3.common import atari_wrappers, monitor

    def monitored(wrap: Any) -> Callable[[str], Step]:
        return lambda name: _gym_step(wrap(monitor.Monitor(_load(name)), _NOOPS))

    return _compare(
        {
            'Stable-Baselines3': monitored(atari_wrappers.AtariWrapper),
            'Ours': monitored(_recipes()['AsSb3']),
        }
    )


class _Watching(aow.StepWrapper):
    def take_step(self, step: Callable[[Any], Any], action: Any) -> Any:
        return step(action)


class _Stopwatch(aow.EnvironmentWrapper):
    """Notes how long the latest step took further in."""

    def step(self, action: Any) -> Any:
        start = time.perf_counter()
        timestep = self._environment.step(action)
        self.seconds = time.perf_counter() - start
        return timestep


def measure_layers() -> Rows:
    """What one layer that changes nothing adds to a whole step of Pong, in µs.

    The emulator's time varies by more than a layer costs. So each step is timed both
    inside the layer and outside it, and the figure is the median difference.
    """
    inner = _Stopwatch(_acmes_recipe(aow, 'Pong'))

    def turns(env: Any) -> timing.Turn:
        def turn() -> float:
            env.reset()
            costs = []
            for _ in range(_STEPS_PER_TURN):
                start = time.perf_counter()
                env.step(0)
                costs.append(time.perf_counter() - start - inner.seconds)
                wholes.append(inner.seconds * 1e6)
            return statistics.median(costs)

        return turn

    wholes: list[float] = []
    layers = {
        'No layer': inner,
        'EnvironmentWrapper': aow.EnvironmentWrapper(inner),
        'TransformWrapper': aow.TransformWrapper(inner),
        'StepWrapper': _Watching(inner),
    }
    times = timing.interleave({name: turns(env) for name, env in layers.items()})
    bare, whole = times.pop('No layer'), statistics.median(wholes)
    costs = {name: float(np.median(x - bare)) for name, x in times.items()}
    return {k: {'µs': x, '% of a step': 100 * x / whole} for k, x in costs.items()}


def main(argv: list[str]) -> None:
    """Prints the table against Stable-Baselines3."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    print("| Game | Stable-Baselines3's step, µs | Ours |\n|---|--:|--:|")
    for name, row in measure_sb3().items():
        print('| {} | {:.0f} | {:.2f} |'.format(name, *row.values()))


if __name__ == '__main__':
    app.run(main)
