"""Whole chains on real tasks, simulator and resets included, beside Acme's."""

from __future__ import annotations

import functools
import time
from typing import Any

import dm_env_wrappers
import numpy as np
from acme import wrappers as acme
from dm_control import suite

import acme_obs_wrappers as aow
import timing

_TASKS = ('cartpole', 'swingup'), ('walker', 'walk')  # The first steps quickest.
_SIMULATOR_STEPS_PER_TURN = 80


def _control(module: Any, env: Any, repeats: int = 1, frames: int = 1) -> Any:
    """Acme's control baseline, perhaps with a repeat, a limit and a stack."""
    if repeats > 1:
        env = module.StepLimitWrapper(module.ActionRepeatWrapper(env, repeats), 100)
    # dm-acme 0.2.2 has no such wrapper. This is a copy of 0.4.0's.
    env = (dm_env_wrappers if module is acme else module).ConcatObservationWrapper(env)
    env = module.SinglePrecisionWrapper(module.CanonicalSpecWrapper(env, clip=True))
    return module.FrameStackingWrapper(env, frames) if frames > 1 else env


_CHAINS = {
    'join, scale, cast': {},
    'and stack 3': {'frames': 3},
    'and repeat 2, limit': {'frames': 3, 'repeats': 2},
    'and repeat 8, limit': {'frames': 3, 'repeats': 8},
    'repeat 8, limit, no stack': {'repeats': 8},
}


def _turns(env: Any, steps: int) -> timing.Turn:
    random, spec = np.random.default_rng(0), env.action_spec()
    env.reset()

    def turn() -> float:
        actions = random.uniform(-1, 1, (steps, *spec.shape)).astype(spec.dtype)
        start = time.process_time()
        for action in actions:
            if env.step(action).last():
                env.reset()
        return (time.process_time() - start) / steps

    return turn


def measure(baseline: Any = None) -> dict[str, dict[str, float]]:
    """The CPU time of Acme's step, and our speed as a multiple of Acme's."""
    modules = {
        'Acme': acme,
        'Ours': aow,
        **({'Baseline': baseline} if baseline else {}),
    }
    rows = {}
    for task in _TASKS:
        load = functools.partial(suite.load, *task, task_kwargs={'random': 0})
        for name, options in _CHAINS.items():
            steps = _SIMULATOR_STEPS_PER_TURN // options.get('repeats', 1)
            envs = {k: _control(x, load(), **options) for k, x in modules.items()}
            np.testing.assert_equal(envs['Ours'].reset(), envs['Acme'].reset())
            times = timing.interleave({k: _turns(x, steps) for k, x in envs.items()})
            theirs = times.pop('Acme').mean()
            speeds = {k: theirs / x.mean() for k, x in times.items()}
            rows[f'{task[0]}: {name}'] = {'Acme, µs': theirs, **speeds}
    return rows
