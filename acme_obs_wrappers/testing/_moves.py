"""What the contract's cases do to a wrapper: ends, starts and edits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.testing import _inspect, _spy
from acme_obs_wrappers.testing._spy import Rig


def expect(holds: object, finding: str) -> None:
    if not holds:
        raise AssertionError(finding)


def grown(spec: specs.Array) -> specs.Array:
    """The spec with one more along its longest axis, if its bounds allow that."""
    if not spec.shape or any(x.ndim for x in bounds.of(spec) or ()):
        return spec
    shape = list(spec.shape)
    shape[np.argmax(shape)] += 1
    grown: specs.Array = spec.replace(shape=shape)
    return grown


class Cutter(StepWrapper):
    """Ends an episode after `limit` steps, and announces the last `notices` as final.

    One notice is a step limit's. None is a fall's, and two come through a repeat.
    """

    steps = 0

    def take_step(self, step: Callable[[Any], dm_env.TimeStep], action: Any) -> Any:
        self.steps += 1
        left = self._arguments['limit'] - self.steps
        is_final = left < self._arguments['notices']
        timestep = self.final_step(step, action) if is_final else step(action)
        return timestep if left else timestep._replace(step_type=dm_env.StepType.LAST)


def edit_observation(edit: Callable[[Any], Any]) -> _spy.Tamper:
    return lambda timestep: timestep._replace(observation=edit(timestep.observation))


def scribble(parts: _inspect.Parts) -> None:
    for array in _inspect.arrays(parts).values():
        if array.flags.writeable:
            array[...] = 0


def may_step(hook: Callable[[Any], Any], calls: list[str]) -> Callable[[Any], Any]:
    """Excuses the steps that `begin_episode` takes, as no-op starts do."""

    def run(timestep: dm_env.TimeStep) -> Any:
        before = len(calls)
        result = hook(timestep)
        calls[before:] = [call for call in calls[before:] if call != 'step']
        return result

    return run


def note_calls(wrapper: Any, name: str, calls: list[str]) -> None:
    method = getattr(wrapper, name)

    def run(*arguments: Any) -> Any:
        calls.append(name)
        return method(*arguments)

    vars(wrapper)[name] = run


def play_to_last(rig: Rig, discount: float) -> None:
    """Ends the episode by termination (0) or truncation (1)."""

    def tamper(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if not timestep.last():
            return timestep
        return timestep._replace(discount=np.full_like(timestep.discount, discount))

    rig.inner.tamper = tamper
    ended = any(rig.step().last() and not rig.has_split for _ in range(_spy.STEPS))
    rig.inner.tamper = None
    expect(ended, 'step_type: the inner LAST timestep did not come through')


def play_one_step_episode(rig: Rig) -> None:
    rig.reset()
    rig.inner.steps_left = 1
    play_to_last(rig, 1)


def play_to_split(rig: Rig) -> None:
    has_split = any(rig.step().last() and rig.has_split for _ in range(4 * _spy.STEPS))
    expect(has_split, 'despite splits_episodes, no episode was split')


def restart_unannounced(rig: Rig) -> None:
    rig.inner.steps_left = 0
    expect(rig.step().first(), 'step_type: the inner FIRST did not come through')


# The ways for an episode to end, and to start.
WITH_LAST: dict[str, Callable[[Rig], Any]] = {
    'a termination': lambda rig: play_to_last(rig, 0),
    'a truncation': lambda rig: play_to_last(rig, 1),
    'an episode of one step': play_one_step_episode,
}
WITH_NO_LAST: dict[str, Callable[[Rig], Any]] = {
    'a MID timestep': lambda rig: None,
    'a FIRST timestep': Rig.reset,
}
BY_STEP: dict[str, Callable[[Rig], Any]] = {
    'step(None)': lambda rig: rig.step(None),
    'step(action)': Rig.step,
}
