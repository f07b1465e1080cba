"""Times environments in turn, so that a busy machine slows them all alike."""

from __future__ import annotations

import functools
import gc
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from absl import flags

_ROUNDS = flags.DEFINE_integer(
    'rounds', 101, 'Turns for each contender.', lower_bound=1
)

Turn = Callable[[], float]


def rounds(fewer: int = 1) -> int:
    """How many turns each contender gets, or so many times fewer for slow ones."""
    return max(1, _ROUNDS.value // fewer)


def action_for(env: Any, dtype: type = np.float32) -> np.ndarray:
    """An action, by default as a float32 agent would give it."""
    return np.zeros(env.action_spec().shape, dtype)


def stepping(env: Any, action: Any, steps: int, resets: int = 0) -> Turn:
    """A turn of `steps` steps, or of `resets` episodes that long: seconds per step."""
    env.reset()

    def turn() -> float:
        step, start = env.step, time.perf_counter()
        for _ in range(resets or 1):
            if resets:
                env.reset()
            for _ in range(steps):
                step(action)
        return (time.perf_counter() - start) / (steps * (resets or 1))

    return turn


def whole_steps(env: Any, action: Any, steps: int) -> Turn:
    """A turn on a real task: the median seconds of its steps, less any that reset."""
    env.reset()

    def turn() -> float:
        times: list[float] = []
        while len(times) < steps:
            start = time.perf_counter()
            if not env.step(action).first():
                times.append(time.perf_counter() - start)
        return float(np.median(times))

    return turn


def episode(env: Any, actions: Iterable[Any]) -> Iterator[tuple[Any, float]]:
    """Plays until LAST or the last action. Yields each timestep, with its seconds."""
    for call in env.reset, *(functools.partial(env.step, x) for x in actions):
        start = time.perf_counter()
        timestep = call()
        yield timestep, time.perf_counter() - start
        if timestep.last():
            return


def interleave(turns: Mapping[Any, Turn], fewer: int = 1) -> dict[Any, np.ndarray]:
    """Runs the turns in a new order each round: microseconds per step, by round."""
    names, random = list(turns), np.random.default_rng(0)
    times: dict[Any, list[float]] = {name: [] for name in names}
    gc.collect()
    for _ in range(1 + rounds(fewer)):
        for index in random.permutation(len(names)):
            times[names[index]].append(turns[names[index]]())
    return {name: np.array(x[1:]) * 1e6 for name, x in times.items()}  # Less a warm-up.
