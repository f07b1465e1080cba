"""What `replay` costs for a row, beside a live step, and how that grows."""

from __future__ import annotations

import functools
import time
import tracemalloc
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import tree

import acme_obs_wrappers as aow
import timing
import workloads

_ROWS = 100
_MANY_ROWS = 100_000


def _state(env: dm_env.Environment, package: Any = aow) -> dm_env.Environment:
    env = package.FlattenObservationWrapper(package.CanonicalSpecWrapper(env))
    return package.FrameStackingWrapper(package.SinglePrecisionWrapper(env), 3)


def _pixels(env: dm_env.Environment) -> dm_env.Environment:
    env = aow.ImageLayoutWrapper(aow.CanonicalSpecWrapper(env))
    env = aow.FrameStackingWrapper(env, 3, axis=0, concatenate=True)
    return aow.SinglePrecisionWrapper(env)


# For each: what is recorded, the chain that it goes through, and live steps in a turn.
_CASES = {
    'Walker': (workloads.walker, _state, 40),
    'Quadruped': (workloads.quadruped, _state, 40),
    'Walker from pixels': (
        lambda: aow.MujocoPixelWrapper(workloads.walker()),
        _pixels,
        4,
    ),
}


def _episode(env: dm_env.Environment, num_steps: int) -> dict[str, Any]:
    """Ten real steps, over and over."""
    actions = np.random.default_rng(0).uniform(
        -0.8, 0.8, (10, *env.action_spec().shape)
    )
    env.reset()
    steps = [{'action': x, **env.step(x)._asdict()} for x in actions]
    episode = {}
    for role in 'observation', 'action', 'reward', 'discount':
        rows = np.arange(num_steps + (role == 'observation')) % 10
        values = [step[role] for step in steps]
        episode[role] = tree.map_structure(lambda *x, i=rows: np.stack(x)[i], *values)
    return episode


def _replaying(
    wrap: Callable[[Any], Any], like: Any, num_steps: int, package: Any = aow
) -> timing.Turn:
    """A turn of one call, with building the chain: seconds per row."""
    episode = _episode(like, num_steps)

    def turn() -> float:
        start = time.perf_counter()
        package.replay(wrap, episode, like=like)
        return (time.perf_counter() - start) / num_steps

    return turn


def _peak(turn: timing.Turn) -> int:
    tracemalloc.start()
    turn()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure() -> dict[str, dict[str, float]]:
    """A row of 1,000 against a live step, and 1,000 rows as a multiple of 100."""
    rows = {}
    for name, (make, wrap, steps) in _CASES.items():
        like, env = make(), wrap(make())
        turns = {
            'live': timing.whole_steps(env, timing.action_for(env), steps),
            'short': _replaying(wrap, like, _ROWS),
            'long': _replaying(wrap, like, 10 * _ROWS),
        }
        live, short, long = timing.interleave(turns, fewer=10).values()
        rows[name] = {
            'µs per row': float(np.median(long)),
            'Row / live step': float(np.median(long / live)),
            'Time at 10 times the rows': float(np.median(10 * long / short)),
            'Peak memory at 10 times': _peak(turns['long']) / _peak(turns['short']),
        }
    return rows


def measure_long(earlier: Any) -> dict[str, dict[str, float]]:
    """One very long episode, against the package at an earlier commit."""
    like = workloads.quadruped()
    turns = {
        x: _replaying(functools.partial(_state, package=x), like, _MANY_ROWS, x)
        for x in (aow, earlier)
    }
    now, before = timing.interleave(turns, fewer=50).values()
    row = {
        'Seconds': float(np.median(now)) * _MANY_ROWS / 1e6,
        'Speed / earlier': float(np.median(before / now)),
    }
    return {f'Quadruped, {_MANY_ROWS:,} rows': row}
