"""`RunningStatistics` on batches, beside Gymnasium's `RunningMeanStd`."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from dm_env import specs
from gymnasium.wrappers import utils

import acme_obs_wrappers as aow
import timing

_SHAPES = {
    '256 walker states': (256, 24),
    '100,000 walker states': (100_000, 24),
    '4,096 humanoid states': (4096, 376),
    '256 images': (256, 84, 84, 3),
}


def _turn(function: Callable[[Any], Any], batch: Any) -> timing.Turn:
    def turn() -> float:
        start = time.process_time()
        function(batch)
        return time.process_time() - start

    return turn


def _normalize(peer: utils.RunningMeanStd, batch: Any) -> Any:
    """The formula of Gymnasium's `NormalizeObservation`, in the batch's dtype."""
    return ((batch - peer.mean) / np.sqrt(peer.var + 1e-8)).astype(batch.dtype)


def measure() -> dict[str, dict[str, float]]:
    """The speed of `update` and `normalize`, as a multiple of Gymnasium's."""
    rows: dict[str, dict[str, float]] = {name: {} for name in _SHAPES}
    for name, shape in _SHAPES.items():
        for dtype in 'float64', 'float32':
            batch = np.random.default_rng(0).random(shape, np.dtype(dtype))
            ours = aow.RunningStatistics(specs.Array(shape[1:], dtype))
            peer = utils.RunningMeanStd(shape=shape[1:])
            jobs = {
                'update': (ours.update, peer.update),
                'normalize': (ours.normalize, functools.partial(_normalize, peer)),
            }
            for job, pair in jobs.items():
                turns = {i: _turn(function, batch) for i, function in enumerate(pair)}
                our_times, peer_times = timing.interleave(turns, fewer=5).values()
                rows[name][f'{job}, {dtype}'] = float(np.median(peer_times / our_times))
            np.testing.assert_allclose(ours.variance, peer.var, rtol=1e-2)
    return rows
