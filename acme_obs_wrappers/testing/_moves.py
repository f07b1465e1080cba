"""What the contract's test cases do to a wrapper: ends, starts, errors and edits."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, containers
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.testing import _inspect, _spy
from acme_obs_wrappers.testing._spy import Rig, expect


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

    A step limit announces one step, and an early termination none. A step limit
    outside someone else's action repeat announces several.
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


def toggle_key(key: Any) -> _spy.Tamper:
    """Removes a key or position from the observation, or adds it if it is absent."""

    def edit(observation: Any) -> Any:
        items = dict(containers.by_key(observation))
        if items.pop(key, None) is None:
            items[key] = 1.0
        return items if containers.is_named(observation) else tuple(items.values())

    return edit_observation(edit)


def scribble(parts: _inspect.Parts) -> None:
    for array in parts.arrays.values():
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


def fail(rig: Rig, call: Callable[[Rig], Any] = Rig.step) -> None:
    """Makes a call during which the simulator raises."""
    rig.inner.error = OSError('The simulator failed')
    with contextlib.suppress(OSError):
        call(rig)
        raise AssertionError("the inner environment's error was swallowed")
    rig.inner.error = None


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
    rig.inner.end_after(1)
    play_to_last(rig, 1)


def fail_to_restart(rig: Rig) -> None:
    play_to_last(rig, 0)
    fail(rig)


def play_to_split(rig: Rig) -> None:
    has_split = any(rig.step().last() and rig.has_split for _ in range(4 * _spy.STEPS))
    expect(has_split, 'despite splits_episodes, no episode was split')


def start_by_step(rig: Rig, action: Any = ...) -> dm_env.TimeStep:
    timestep = rig.step(action)
    expect(timestep.first(), 'step_type: with no episode under way, step gave no FIRST')
    return timestep


def restart_unannounced(rig: Rig) -> None:
    rig.inner.end_after(0)
    start_by_step(rig)


# The ways for an episode to end, and to start.
WITH_LAST: dict[str, Callable[[Rig], Any]] = {
    'a termination': lambda rig: play_to_last(rig, 0),
    'a truncation': lambda rig: play_to_last(rig, 1),
    'an episode of one step': play_one_step_episode,
    'a LAST and a failed step': fail_to_restart,
}
WITH_NO_LAST: dict[str, Callable[[Rig], Any]] = {
    'a MID timestep': lambda rig: None,
    'a FIRST timestep': Rig.reset,
}
BY_STEP: dict[str, Callable[[Rig], Any]] = {
    'step(None)': lambda rig: start_by_step(rig, None),
    'step(action)': start_by_step,
}
