"""Whole episodes of pixel tasks, resets included, beside the chain of DrQ-v2."""

from __future__ import annotations

import itertools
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

_STEPS = 500  # A suite episode's, under a repeat of 2. The others are shorter.
_DEPTH_STEPS = 50  # Each step does the same work, so a short episode will do.
_TURN = 5  # Few, so that a change in the machine's speed meets all the chains alike.
_COMPARED = 11  # Later, rounding in the scaled actions may part the simulations.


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
    'Rodent, its own 64x64 camera': (workloads.lasting_rodent, 'walker/egocentric'),
    'finger-spin': _suite('finger-spin'),
    '`lift_large_box_vision`': _arm('lift_large_box_vision'),
    'walker-walk, ten times the pixels': (*_suite('walker-walk'), 266),
}


def _play(envs: dict[str, Any], actions: np.ndarray) -> dict[str, list[Any]]:
    """Plays an episode of each chain, in turns: each timestep, with its seconds."""
    for env in envs.values():
        env.reset()  # Only a run's first episode pays for starting OpenGL.
    episodes = {name: timing.episode(env, actions) for name, env in envs.items()}
    played: dict[str, list[Any]] = {name: [] for name in envs}
    random = np.random.default_rng(0)
    for _ in range(len(actions) // _TURN + 1):
        for name in random.permutation(list(envs)):
            for timestep, seconds in itertools.islice(episodes[name], _TURN):
                is_compared = len(played[name]) < _COMPARED
                played[name].append((timestep if is_compared else None, seconds))
    return played


def _least_psnr(ours: list[Any], usual: list[Any]) -> float:
    pairs = zip(ours[:_COMPARED], usual)
    error = max(
        np.mean((x.observation[-3:].astype(float) - y.observation[-3:]) ** 2)
        for (x, _), (y, _) in pairs
    )
    return 10 * math.log10(255**2 / error) if error else math.inf


def measure() -> Rows:
    """The usual chain's steps per second, and ours as a multiple of it.

    Each chain plays one episode, which `--rounds=1` cuts short.
    """
    rows, steps = {}, _STEPS if timing.rounds() > 1 else 3
    for name, (make, *view) in _TASKS.items():
        envs = {'Usual': pixel_chains.Usual(make(), *view)}
        for label, quality in _QUALITIES.items():
            envs[label] = pixel_chains.ours(make(), *view)
            if quality:
                aow.lower_render_quality(envs[label], quality)
        shape = steps, *envs['Identical'].action_spec().shape
        played = _play(envs, np.random.default_rng(0).uniform(-1, 1, shape).astype('f'))
        if _least_psnr(played['Identical'], played['Usual']) < math.inf:
            raise AssertionError("Our images are not those of dm_control's wrappers")
        times = {key: [seconds for _, seconds in x] for key, x in played.items()}
        rates = {key: (len(x) - 1) / sum(x) for key, x in times.items()}
        row = {'Steps': len(times['Usual']) - 1, 'Usual, steps/s': rates['Usual']}
        for label, quality in _QUALITIES.items():
            row[label] = rates[label] / rates['Usual']
            if quality:
                row[f'{label} dB'] = _least_psnr(played[label], played['Usual'])
        plain = times["`'plain'`"]
        rows[name] = {**row, "Reset at `'plain'`, %": 100 * plain[0] / sum(plain)}
    return rows


def measure_depth() -> Rows:
    """What depth adds to an episode of pixels, as a multiple of its time without."""
    rows, steps = {}, _DEPTH_STEPS if timing.rounds() > 1 else 3
    for name in 'walker-walk', 'cartpole-swingup':
        make, camera = _TASKS[name]
        for label, quality in _QUALITIES.items():
            pixels = partial(aow.MujocoPixelWrapper, camera_id=camera, into='pixels')
            second = partial(pixels, into='depth', render_kwargs={'depth': True})
            tasks = [aow.ActionRepeatWrapper(make(), 2) for _ in range(3)]
            envs = {
                'None': pixels(tasks[0]),
                '`depth_into`': pixels(tasks[1], depth_into='depth'),
                'A second wrapper': second(pixels(tasks[2])),
            }
            for task in tasks if quality else ():
                aow.lower_render_quality(task, quality)
            shape = steps, *tasks[0].action_spec().shape
            played = _play(envs, np.random.default_rng(0).uniform(-1, 1, shape))
            times = {key: sum(seconds for _, seconds in x) for key, x in played.items()}
            without = times.pop('None')
            rows[f'{name}, {label}'] = {k: x / without for k, x in times.items()}
    return rows
