"""How time and memory grow with ten times the leaves, the frames or the pixels."""

from __future__ import annotations

import collections
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tree

import acme_obs_wrappers as aow
import timing
import workloads
from workloads import Replay, record

Setup = tuple[Callable[[Any], Any], workloads.Workload]


class _Floor:
    """Steps by copying a finished output."""

    def __init__(self, output: Any) -> None:
        self._arrays = [np.array(x, order='C') for x in tree.flatten(output)]

    def reset(self) -> None:
        pass

    def step(self, action: Any) -> list[np.ndarray]:
        return [array.copy() for array in self._arrays]


def _tenfold(frame: Any) -> Any:
    return collections.OrderedDict(
        (f'{k}{i}', x.copy()) for i in range(10) for k, x in frame.items()
    )


def _pairs() -> dict[str, tuple[Setup, Setup]]:
    stack, cast = aow.FrameStackingWrapper, aow.SinglePrecisionWrapperFloat
    long_stack = partial(stack, num_frames=40)
    rodent, image = record(workloads.rodent, False), record(workloads.walker_pixels)
    rodents = rodent.edited(_tenfold)
    images = image.edited(lambda x: {'pixels': np.tile(x['pixels'], (5, 2, 1))[::-1]})
    return {
        'Stack, 15 to 150 leaves': ((stack, rodent), (stack, rodents)),
        'Cast, 15 to 150 leaves': ((cast, rodent), (cast, rodents)),
        'Stack rodent, 4 to 40 frames': ((stack, rodent), (long_stack, rodent)),
        'Stack pixels, 4 to 40 frames': ((stack, image), (long_stack, image)),
        'Stack, 84x84 to 420x168 pixels': ((stack, image), (stack, images)),
        'Cast, 84x84 to 420x168 pixels': ((cast, image), (cast, images)),
    }


def _memory(setup: Setup) -> tuple[int, int, int]:
    """The bytes of an output, of all at the peak, and of array data held."""
    wrap, workload = setup
    inner, action = Replay(workload), timing.action_for(workload.task)
    tracemalloc.start()
    env = wrap(inner)
    env.reset()
    for _ in range(50):
        output = sum(x.nbytes for x in tree.flatten(env.step(action).observation))
    peak = tracemalloc.get_traced_memory()[1]
    arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
    held = sum(
        x.size for x in tracemalloc.take_snapshot().filter_traces([arrays]).traces
    )
    tracemalloc.stop()
    return output, peak, held


def measure() -> dict[str, dict[str, float]]:
    """For each pair, the large case as a multiple of the small one."""
    rows = {}
    for name, pair in _pairs().items():
        action = timing.action_for(pair[0][1].task)
        envs = [wrap(Replay(workload)) for wrap, workload in pair]
        envs += [_Floor(env.reset().observation) for env in envs]
        turns = {i: timing.stepping(env, action, 30) for i, env in enumerate(envs)}
        small, large, small_floor, large_floor = timing.interleave(turns).values()
        (output, peak, _), (more_output, more_peak, held) = map(_memory, pair)
        rows[name] = {
            'Output': more_output / output,
            'Time': float(np.median(large / small)),
            'Floor time': float(np.median(large_floor / small_floor)),
            'Peak memory': more_peak / peak,
            'Held / output': held / more_output,
        }
    return rows
