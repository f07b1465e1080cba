"""Whole chains on real tasks, simulator and resets included, beside a peer's."""

from __future__ import annotations

import functools
import time
from typing import Any

import dm_env_wrappers
import gymnasium
import numpy as np
from acme import wrappers as acme
from dm_control import suite

import acme_obs_wrappers as aow
import timing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter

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


def _round_trip(task: str, stacks: bool) -> dict[str, Any]:
    """A limit and statistics, or a stack, in Gymnasium's wrappers and in ours."""
    theirs, ours = gymnasium.make(task), aow.GymWrapper(gymnasium.make(task))
    if stacks:
        theirs = gymnasium.wrappers.FrameStackObservation(theirs, 4)
        ours = aow.FrameStackingWrapper(ours, 4, fill_behavior='first', axis=0)
    else:
        theirs = gymnasium.wrappers.TimeLimit(theirs, 100)
        theirs = gymnasium.wrappers.RecordEpisodeStatistics(theirs)
        ours = aow.EpisodeStatisticsWrapper(aow.StepLimitWrapper(ours, 100))
    envs = {'Gymnasium': theirs, 'Ours': GymnasiumAdapter(ours)}
    np.testing.assert_equal(*(env.reset(seed=0)[0] for env in envs.values()))
    return envs


def _seeded_resets(env: Any) -> timing.Turn:
    def turn() -> float:
        start = time.process_time()
        for seed in range(20):
            env.reset(seed=seed)
        return (time.process_time() - start) / 20

    return turn


def _gym_steps(env: Any) -> timing.Turn:
    env.action_space.seed(0)

    def turn() -> float:
        actions = [env.action_space.sample() for _ in range(50)]
        start = time.process_time()
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()
        return (time.process_time() - start) / len(actions)

    return turn


_ROUND_TRIPS = [
    ('seeded reset, stack 4', _seeded_resets, True, ['CartPole-v1', 'Hopper-v5']),
    ('seeded reset, limit, statistics', _seeded_resets, False, ['CartPole-v1']),
    (
        'limit, statistics',
        _gym_steps,
        False,
        ['InvertedPendulum-v5', 'HalfCheetah-v5', 'Hopper-v5', 'Ant-v5'],
    ),
]


def measure_round_trips() -> dict[str, dict[str, float]]:
    """The CPU time of Gymnasium's call, and our speed between the two adapters."""
    rows = {}
    for name, turns, stacks, tasks in _ROUND_TRIPS:
        for task in tasks:
            envs = _round_trip(task, stacks)
            times = timing.interleave({k: turns(x) for k, x in envs.items()})
            theirs, ours = (times[k].mean() for k in envs)
            rows[f'{task}: {name}'] = {'Gymnasium, µs': theirs, 'Ours': theirs / ours}
    return rows
