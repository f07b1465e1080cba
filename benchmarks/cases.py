"""The jobs whose overhead is timed, and who does each."""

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
from acme import wrappers as acme

import workloads
from workloads import CAMERA, record

ACME, GYM, BARE = 'Acme', 'Gymnasium', 'Bare Python'


@dataclasses.dataclass
class Case:
    """One job. `ours` takes the package and an environment; `peer` just the latter.

    The two must give the same values, or be within `tolerance` once they have settled.
    """

    name: str
    workload: workloads.Workload
    ours: Callable[[Any, Any], Any]
    peer_name: str
    peer: Callable[[Any], Any]
    action_dtype: type = np.float32
    tolerance: float = 0


def named(wrapper: str, *arguments: Any, **options: Any) -> Callable[[Any, Any], Any]:
    """A function that wraps an environment in some package's wrapper of that name."""
    return lambda module, env: getattr(module, wrapper)(env, *arguments, **options)


def cast_and_stack(module: Any, env: dm_env.Environment) -> dm_env.Environment:
    """The usual chain, from any package that has Acme's names."""
    return module.FrameStackingWrapper(module.SinglePrecisionWrapper(env))


class _Bare:
    """The least that edits an observation, and perhaps copies the action."""

    def __init__(
        self, edit: Callable[[Any], Any], env: Any, copy_action: bool = False
    ) -> None:
        self._env, self._edit, self._copy_action = env, edit, copy_action

    def reset(self) -> None:
        self._edit(self._env.reset().observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        action = action.copy() if self._copy_action else action
        step_type, reward, discount, observation = self._env.step(action)
        return dm_env.TimeStep(step_type, reward, discount, self._edit(observation))


def _copy(observation: Any) -> Any:
    copies = collections.OrderedDict()
    for key, value in observation.items():
        copies[key] = value.copy()
    return copies


def _remove_camera(observation: Any) -> Any:
    observation = observation.copy()
    del observation[CAMERA]
    return observation


def _delay_by_two(env: Any) -> _Bare:
    line: collections.deque[Any] = collections.deque(maxlen=3)

    def delay(observation: Any) -> Any:
        while len(line) < 2:
            line.append({key: np.zeros_like(x) for key, x in observation.items()})
        line.append(_copy(observation))
        return collections.OrderedDict(line[0])

    return _Bare(delay, env)


def _channels_first(image: np.ndarray) -> np.ndarray:
    return image.transpose(2, 0, 1).copy()


def _workloads() -> dict[str, workloads.Workload]:
    return {
        'walker': record(workloads.walker),
        'rodent': record(workloads.rodent, False),
        'pixels': record(workloads.walker_pixels).edited(workloads.contiguous),
        'pixels, negative strides': record(workloads.walker_pixels),
    }


def _beside_acme(name: str, workload: Any, job: Any, *more: Any) -> Case:
    return Case(name, workload, job, ACME, partial(job, acme), *more)


def core() -> list[Case]:
    """The jobs of Acme's stacker and caster, with their default arguments."""
    jobs = {
        'Stack': named('FrameStackingWrapper'),
        'Cast': named('SinglePrecisionWrapper'),
    }
    cases = [
        _beside_acme(f'{verb} {name}', workload, job)
        for verb, job in jobs.items()
        for name, workload in _workloads().items()
    ]
    both = 'Cast and stack rodent with camera'
    return [*cases, _beside_acme(both, record(workloads.rodent), cast_and_stack)]


def control() -> list[Case]:
    """The jobs of Acme's other wrappers, on the quadruped."""
    quadruped = record(workloads.quadruped)
    jobs = {
        'Scale actions': named('CanonicalSpecWrapper'),
        'Scale and clip actions': named('CanonicalSpecWrapper', clip=True),
        'Add action and reward': named('ObservationActionRewardWrapper'),
        'Limit steps': named('StepLimitWrapper', 10**9),
        'Repeat 2': named('ActionRepeatWrapper', 2),
    }
    cases = [_beside_acme(k, quadruped, job, np.float64) for k, job in jobs.items()]
    # dm-acme 0.2.2 has no such wrapper. This is a copy of 0.4.0's.
    theirs = dm_env_wrappers.ConcatObservationWrapper
    ours = named('ConcatObservationWrapper')
    return [*cases, Case('Concatenate', quadruped, ours, ACME, theirs)]


def gymnasium() -> list[Case]:
    """The jobs that Gymnasium has a wrapper for, in its layout and containers."""
    stack = partial(gym.FrameStackObservation, stack_size=4, padding_type='zero')
    walker = record(workloads.walker).edited(dict)
    rodent = record(workloads.rodent).edited(dict)
    image = record(workloads.walker_pixels).edited(lambda x: x['pixels'])
    kept = [key for key in rodent.frames[0] if key != CAMERA]
    rows = [
        *(
            (f'Stack {k}', x.edited(dict), named('FrameStackingWrapper', axis=0), stack)
            for k, x in _workloads().items()
        ),
        (
            'Buffer walker',
            walker,
            named('ObservationBufferWrapper', buffer_size=4),
            stack,
        ),
        (
            'Flatten walker',
            walker,
            named('FlattenObservationWrapper'),
            gym.FlattenObservation,
        ),
        (
            'Remove rodent camera',
            rodent,
            named('RemoveVisionWrapper'),
            partial(gym.FilterObservation, filter_keys=kept),
        ),
        (
            'Cast one image to float32',
            image,
            named('SinglePrecisionWrapperFloat'),
            partial(gym.DtypeObservation, dtype=np.float32),
        ),
    ]
    return [Case(name, x, ours, GYM, peer) for name, x, ours, peer in rows]


def everyday() -> list[Case]:
    """Resizing, grey and normalising, against Gymnasium's wrappers for them."""
    camera = record(workloads.walker_pixels).edited(lambda x: x['pixels'])
    screen = record(workloads.walker).edited(workloads.screen_maker())
    walker = record(workloads.walker).edited(workloads.vector)
    rodent = record(workloads.rodent, False).edited(workloads.vector)
    cases = []
    for name, images, size in (
        ('camera', camera, (64, 64)),
        ('screen', screen, (84, 84)),
    ):
        ours = named('ResizeImageWrapper', size, method='cv2_area')
        peer = partial(gym.ResizeObservation, shape=size)
        cases.append(Case(f'Resize {name}', images, ours, GYM, peer))
        ours = named('GrayscaleWrapper', method='gymnasium', keep_dim=False)
        cases.append(Case(f'Grey {name}', images, ours, GYM, gym.GrayscaleObservation))
    # Gymnasium's statistics start from a prior, so its values differ a little.
    for name, workload, ours, peer in (
        ('walker', walker, 'NormalizeObservationWrapper', gym.NormalizeObservation),
        ('rodent', rodent, 'NormalizeObservationWrapper', gym.NormalizeObservation),
        ('rewards', walker, 'NormalizeRewardWrapper', gym.NormalizeReward),
    ):
        job = named(ours)
        cases.append(Case(f'Normalise {name}', workload, job, GYM, peer, tolerance=0.1))
    return cases


def bare() -> list[Case]:
    """The jobs whose peer is a few lines of Python and NumPy, with no checks."""
    guard = partial(_Bare, _copy, copy_action=True)
    image = record(workloads.walker_pixels).edited(lambda x: x['pixels'])
    rows = [
        *(
            (f'Guard {k}', x, named('CopyGuardWrapper'), guard)
            for k, x in _workloads().items()
        ),
        (
            'Remove rodent camera',
            record(workloads.rodent),
            named('RemoveVisionWrapper'),
            partial(_Bare, _remove_camera),
        ),
        (
            'Channels first',
            image,
            named('ImageLayoutWrapper'),
            partial(_Bare, _channels_first),
        ),
        (
            'Delay walker by 2',
            record(workloads.walker),
            named('ObservationBufferWrapper', delay=2),
            _delay_by_two,
        ),
    ]
    return [Case(name, x, ours, BARE, peer) for name, x, ours, peer in rows]
