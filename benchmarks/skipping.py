"""Whole episodes in which observations are discarded, beside Acme's wrappers."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from acme import wrappers as acme
from dm_control import manipulation, suite
from dm_control.suite.wrappers import pixels

import acme_obs_wrappers as aow
import timing
import workloads

Rows = dict[str, dict[str, float]]
_VIEW = {'height': 84, 'width': 84, 'camera_id': 0}


def _suite(name: str) -> Any:
    return suite.load(*name.split('-'), {'random': 0})


class _Dropping(acme.EnvironmentWrapper):
    """Drops the images, as a wrapper of one's own would."""

    def reset(self) -> Any:
        return self._drop(self._environment.reset())

    def step(self, action: Any) -> Any:
        return self._drop(self._environment.step(action))

    def _drop(self, timestep: Any) -> Any:
        for key in workloads.CAMERA, 'front_close':
            timestep.observation.pop(key, None)
        return timestep


def _pixels(module: Any, env: Any) -> Any:
    if module is acme:
        return pixels.Wrapper(env, render_kwargs=_VIEW)
    return aow.MujocoPixelWrapper(env, into='pixels')


def _launcher(module: Any) -> Any:
    """Acme's pixel launcher. Its stack is inside its repeat, and reads every image."""
    env = _suite('walker-walk')
    if module is acme:  # What Acme's MujocoPixelWrapper does.
        env = pixels.Wrapper(env, render_kwargs=_VIEW)
    else:
        env = aow.MujocoPixelWrapper(env)
    env = module.ActionRepeatWrapper(module.FrameStackingWrapper(env, 3), 2)
    return module.SinglePrecisionWrapper(env)


def _blind(make: Callable[[], Any]) -> dict[str, Any]:
    return {
        'Peer': _Dropping(make()),
        'Ours': aow.RemoveVisionWrapper(make()),
        '`stop_rendering`': aow.RemoveVisionWrapper(make(), stop_rendering=True),
    }


def _both(make: Callable[[Any], Any]) -> dict[str, Any]:
    return {'Peer': make(acme), 'Ours': make(aow)}


def _repeating(make: Callable[[], Any], repeats: int) -> dict[str, Any]:
    return _both(lambda module: module.ActionRepeatWrapper(make(), repeats))


def _play(envs: Mapping[str, Any], turn: int, clock: Any) -> dict[str, float]:
    """Plays an episode of each chain in turns, and returns the seconds of each.

    The peer's observations must come out of our chain too.
    """
    random, spec = np.random.default_rng(0), envs['Peer'].action_spec()
    seconds, latest = dict.fromkeys(envs, 0.0), {}
    for env in envs.values():
        env.reset()  # Only a run's first episode pays for starting OpenGL.
    for count in range(10**6 if timing.rounds() > 1 else 2):
        shape = turn, *spec.shape
        actions = random.uniform(spec.minimum, spec.maximum, shape).astype(spec.dtype)
        for name in random.permutation(list(envs)):
            env, start = envs[name], clock()
            timestep = None if count else env.reset()
            for action in actions:
                if (timestep := env.step(action)).last():
                    break
            seconds[name] += clock() - start
            latest[name] = timestep
        ours, theirs = (latest[name].observation for name in ('Ours', 'Peer'))
        if isinstance(ours, Mapping):
            ours = {key: ours[key] for key in theirs}
        np.testing.assert_equal(
            ours, theirs if isinstance(ours, dict) else theirs['pixels']
        )
        if timestep.last():
            break
    return seconds


def measure_cameras() -> Rows:
    """The seconds of the peer's episode, and our speed as a multiple of the peer's."""
    arm = partial(manipulation.load, 'reach_site_vision', 0)
    other_arm = partial(manipulation.load, 'lift_brick_vision', 0)
    rodent = workloads.lasting_rodent
    chains = {
        '`RemoveVisionWrapper`, reach_site_vision': partial(_blind, arm),
        '`RemoveVisionWrapper`, lift_brick_vision': partial(_blind, other_arm),
        '`RemoveVisionWrapper`, rodent': partial(_blind, rodent),
        'Repeat 2, reach_site_vision': partial(_repeating, arm, 2),
        'Repeat 4, reach_site_vision': partial(_repeating, arm, 4),
        'Repeat 2, rodent': partial(_repeating, rodent, 2),
        'Repeat 4, rodent': partial(_repeating, rodent, 4),
        **{
            f'Repeat 2 around pixels, {name}': partial(
                _both,
                lambda x, name=name: x.ActionRepeatWrapper(_pixels(x, _suite(name)), 2),
            )
            for name in ('walker-walk', 'cartpole-swingup')
        },
        "Acme's pixel launcher, walker-walk": partial(_both, _launcher),
    }
    rows = {}
    for name, make in chains.items():
        seconds = _play(make(), 5, time.perf_counter)
        theirs = seconds.pop('Peer')
        rows[name] = {'Peer, s': theirs, **{k: theirs / x for k, x in seconds.items()}}
    return rows


def measure_reward_dtypes() -> Rows:
    """The microseconds of a repeat of 4, on a stand-in that takes almost no time."""
    turns = {}
    for dtype in np.float64, np.float32:
        env = workloads.Replay(workloads.record(workloads.walker), dtype)
        action = timing.action_for(env)
        env = aow.ActionRepeatWrapper(env, 4)
        turns[dtype.__name__] = timing.stepping(env, action, 200)
    times = timing.interleave(turns)
    return {'Repeat 4': {k: float(np.median(x)) for k, x in times.items()}}


def measure_states() -> Rows:
    """Our repeat's speed as a multiple of Acme's, in CPU time over whole episodes."""
    rows: Rows = {}
    for name in map('-'.join, suite.BENCHMARKING):
        for repeats in 2, 8:
            envs = _repeating(partial(_suite, name), repeats)
            episodes = [
                _play(envs, 40 // repeats, time.process_time)
                for _ in range(timing.rounds(fewer=30))
            ]
            theirs, ours = (sum(x[k] for x in episodes) for k in envs)
            rows.setdefault(name, {})[f'Repeat {repeats}'] = theirs / ours
    columns = {k: [row[k] for row in rows.values()] for k in rows[name]}
    means = {k: statistics.geometric_mean(x) for k, x in columns.items()}
    return {**rows, 'Geometric mean': means}
