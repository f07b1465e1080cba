"""The cost of a wrapped step less a bare one, for our wrappers and their peers."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import dm_env
import dm_env_wrappers
import gymnasium.wrappers as gym
import numpy as np
import tree
from acme import wrappers as acme

import acme_obs_wrappers as aow
import timing
import workloads
from workloads import CAMERA, GymReplay, Replay, record

OURS, ACME, GYM, BARE = 'Ours', 'Acme', 'Gymnasium', 'Bare Python'
_MODULES = {OURS: aow, ACME: acme, 'dm-env-wrappers': dm_env_wrappers}


@dataclasses.dataclass
class Case:
    """One job, and each contender's way to wrap an environment for it."""

    name: str
    workload: workloads.Workload
    contenders: dict[str, Callable[[Any], Any]]


class _BareGuard:
    """The least that copies an action and an observation."""

    def __init__(self, env: dm_env.Environment) -> None:
        self._env, self.reset = env, env.reset

    def step(self, action: Any) -> dm_env.TimeStep:
        step_type, reward, discount, observation = self._env.step(action.copy())
        copies = collections.OrderedDict()
        for key, value in observation.items():
            copies[key] = value.copy()
        return dm_env.TimeStep(step_type, reward, discount, copies)


class _BareRemoval(_BareGuard):
    """The least that drops the camera and leaves the inner observation alone."""

    def step(self, action: Any) -> dm_env.TimeStep:
        step_type, reward, discount, observation = self._env.step(action)
        observation = observation.copy()
        del observation[CAMERA]
        return dm_env.TimeStep(step_type, reward, discount, observation)


def _workloads() -> dict[str, workloads.Workload]:
    return {
        'walker': record(workloads.walker),
        'rodent': record(workloads.rodent, False),
        'pixels': record(workloads.walker_pixels).edited(workloads.contiguous),
        'pixels, negative strides': record(workloads.walker_pixels),
    }


def cast_and_stack(module: Any, env: dm_env.Environment) -> dm_env.Environment:
    """The usual chain, from any package that has Acme's names."""
    return module.FrameStackingWrapper(module.SinglePrecisionWrapper(env))


def acme_cases() -> list[Case]:
    """The jobs of Acme's stacker and caster, with their default arguments."""
    cases = [
        Case(
            f'{job} {name}',
            workload,
            {k: getattr(x, wrapper) for k, x in _MODULES.items()},
        )
        for job, wrapper in [
            ('Stack', 'FrameStackingWrapper'),
            ('Cast', 'SinglePrecisionWrapper'),
        ]
        for name, workload in _workloads().items()
    ]
    chains = {key: partial(cast_and_stack, x) for key, x in _MODULES.items()}
    return [
        *cases,
        Case('Cast and stack rodent with camera', record(workloads.rodent), chains),
    ]


def gymnasium_cases() -> list[Case]:
    """The jobs that Gymnasium has a wrapper for, in its layout and containers."""
    stackers = {
        OURS: partial(aow.FrameStackingWrapper, axis=0),
        GYM: partial(gym.FrameStackObservation, stack_size=4, padding_type='zero'),
    }
    cases = [
        Case(f'Stack {k}', x.edited(dict), stackers) for k, x in _workloads().items()
    ]
    rodent = record(workloads.rodent).edited(dict)
    kept = [key for key in rodent.frames[0] if key != CAMERA]
    removers = {
        OURS: aow.RemoveVisionWrapper,
        GYM: partial(gym.FilterObservation, filter_keys=kept),
    }
    image = record(workloads.walker_pixels).edited(lambda x: x['pixels'])
    casters = {
        OURS: aow.SinglePrecisionWrapperFloat,
        GYM: partial(gym.DtypeObservation, dtype=np.float32),
    }
    return [
        *cases,
        Case('Remove rodent camera', rodent, removers),
        Case('Cast one image to float32', image, casters),
    ]


def bare_cases() -> list[Case]:
    """The jobs that have no peer but a few lines of Python."""
    guards = {OURS: aow.CopyGuardWrapper, BARE: _BareGuard}
    removers = {OURS: aow.RemoveVisionWrapper, BARE: _BareRemoval}
    cases = [Case(f'Guard {k}', x, guards) for k, x in _workloads().items()]
    return [*cases, Case('Remove rodent camera', record(workloads.rodent), removers)]


class Floor:
    """Steps by copying a finished output."""

    def __init__(self, output: Any) -> None:
        """Keeps the arrays of a nest."""
        self._arrays = [np.array(x, order='C') for x in tree.flatten(output)]

    def reset(self) -> None:
        """Does nothing."""

    def step(self, action: Any) -> list[np.ndarray]:
        """Copies them."""
        return [array.copy() for array in self._arrays]


def _check_outputs(case: Case, envs: dict[str, Any], action: Any) -> Any:
    """Stops the benchmark unless all contenders agree. Returns one output."""
    for env in envs.values():
        env.reset()
    for _ in range(9):
        outputs = {k: x.step(action)[0 if k == GYM else 3] for k, x in envs.items()}
        for name, output in outputs.items():
            tree.map_structure(
                partial(
                    np.testing.assert_array_equal,
                    strict=True,
                    err_msg=f'{case.name}: {name}',
                ),
                output,
                outputs[OURS],
            )
    return outputs[OURS]


def measure(case: Case, short_episodes: bool = False) -> dict[str, float]:
    """Each contender's median overhead per step, in microseconds, and the floor."""
    replay_for = {
        name: GymReplay if name == GYM else Replay for name in case.contenders
    }
    envs = {
        k: wrap(replay_for[k](case.workload)) for k, wrap in case.contenders.items()
    }
    action = timing.action_for(case.workload.task)
    floor = Floor(_check_outputs(case, envs, action))
    bare = {replay: replay(case.workload) for replay in replay_for.values()}
    length = {'steps': 10, 'resets': 5} if short_episodes else {'steps': 100}
    everything = {**envs, **bare, Floor: floor}
    times = timing.interleave(
        {k: timing.stepping(x, action, **length) for k, x in everything.items()}
    )
    result = {k: float(np.median(times[k] - times[replay_for[k]])) for k in envs}
    return {**result, 'Floor': float(np.median(times[Floor]))}
