"""Whole agent steps on pixel tasks, beside the chain that DrQ-v2 builds."""

from __future__ import annotations

import math
import pathlib
import sys
from functools import partial
from typing import Any

import numpy as np
from dm_control import manipulation, suite

import acme_obs_wrappers as aow
import timing
import workloads

sys.path.append(str(pathlib.Path(__file__).parents[1] / 'examples'))
import pixel_chains

Rows = dict[str, dict[str, float]]
_QUALITIES = {'Identical': None, "`'fast'`": 'fast', "`'plain'`": 'plain'}


def _suite(name: str, camera: int = 0) -> tuple[Any, int]:
    return partial(suite.load, *name.split('-'), {'random': 0}), camera


def _arm(name: str) -> tuple[Any, str]:
    return partial(manipulation.load, name, 0), 'front_close'


# For each: how to make it, its camera, and perhaps the side of its image.
_TASKS = {
    'walker-walk': _suite('walker-walk'),
    'cheetah-run': _suite('cheetah-run'),
    'cartpole-swingup': _suite('cartpole-swingup'),
    '`reach_duplo_vision`': _arm('reach_duplo_vision'),
    'quadruped-walk': _suite('quadruped-walk', 2),
    'Rodent, its own 64x64 camera': (workloads.rodent, 'walker/egocentric'),
    'finger-spin': _suite('finger-spin'),
    '`lift_large_box_vision`': _arm('lift_large_box_vision'),
    'walker-walk, ten times the pixels': (*_suite('walker-walk'), 266),
}


def _least_psnr(envs: dict[str, Any], shape: tuple[int, ...]) -> dict[str, float]:
    """The least PSNR against the usual chain, over an episode's first images."""
    random, least = np.random.default_rng(0), dict.fromkeys(_QUALITIES, math.inf)
    for step in range(timing.rounds(fewer=5) + 1):
        action = random.uniform(-1, 1, shape).astype(np.float32)
        timesteps = {k: x.step(action) if step else x.reset() for k, x in envs.items()}
        newest = {k: x.observation[-3:].astype(float) for k, x in timesteps.items()}
        for name in least:
            if error := np.mean((newest[name] - newest['Usual']) ** 2):
                least[name] = min(least[name], 10 * math.log10(255**2 / error))
    if least.pop('Identical') < math.inf:
        raise AssertionError("Our images are not those of dm_control's wrappers")
    return least


def measure() -> Rows:
    """The usual chain's steps per second, and ours as a multiple of it."""
    rows = {}
    for name, (make, *view) in _TASKS.items():
        envs = {'Usual': pixel_chains.Usual(make(), *view)}
        for label, quality in _QUALITIES.items():
            envs[label] = pixel_chains.ours(make(), *view)
            if quality:
                aow.lower_render_quality(envs[label], quality)
        action = timing.action_for(envs['Identical'])
        psnr = _least_psnr(envs, action.shape)
        turns = {key: timing.whole_steps(env, action, 5) for key, env in envs.items()}
        times = timing.interleave(turns, fewer=10)
        row = rows[name] = {'Usual, steps/s': 1e6 / float(np.median(times['Usual']))}
        for label in _QUALITIES:
            row[label] = float(np.median(times['Usual'] / times[label]))
            if label in psnr:
                row[f'{label} dB'] = psnr[label]
    return rows
