"""Whole steps per second on real tasks, simulator and renderer included."""

from __future__ import annotations

from typing import Any

import numpy as np
from acme import wrappers as acme

import acme_obs_wrappers as aow
import cases
import timing
import workloads

# For each: how to make it, the steps in a turn, and whether composer renders it.
_TASKS = {
    'Walker': (workloads.walker, 40, False),
    'Rodent with camera': (workloads.rodent, 4, True),
    'Manipulation with camera': (workloads.manipulation, 4, True),
}


def measure(baseline: Any = None) -> dict[str, dict[str, float]]:
    """Steps per second, bare and through each chain. Resets are not timed."""
    rows = {}
    for name, (make, steps, can_stop) in _TASKS.items():
        envs = {
            'Bare': make(),
            'Our chain': cases.cast_and_stack(aow, make()),
            "Acme's chain": cases.cast_and_stack(acme, make()),
        }
        if baseline:
            envs['Baseline'] = cases.cast_and_stack(baseline, make())
        if can_stop:
            envs['`stop_rendering`'] = aow.RemoveVisionWrapper(
                make(), stop_rendering=True
            )
        action = timing.action_for(envs['Bare'])
        turns = {
            key: timing.whole_steps(env, action, steps) for key, env in envs.items()
        }
        times = timing.interleave(turns, fewer=10 if can_stop else 1)
        rows[name] = {key: 1e6 / float(np.median(x)) for key, x in times.items()}
        if can_stop:
            rows[name]['Gain'] = rows[name]['`stop_rendering`'] / rows[name]['Bare']
        if baseline:
            ratios = times['Our chain'] / times['Baseline']
            rows[name]['Our time / Baseline'] = float(np.median(ratios))
    return rows
