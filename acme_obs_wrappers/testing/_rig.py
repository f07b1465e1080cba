"""The wrapper under test around a fake, and the ways to play and disturb the two."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.testing import _inspect, _values, fakes

EPISODE_LENGTH = 12
STEPS = 30  # Enough to cross the ends of two episodes.
Edit = Callable[[Any], Any]
Record = list[_inspect.Snapshot]


class Spy(fakes.FakeEnvironment):
    """A fake that records what is done to it, and can be made to misbehave.

    Attributes:
        calls: The name of each call. A `step` that starts an episode is a 'restart'.
        received: The actions that it did not ignore.
        sent: Its timesteps, if `watches` is set. Recording them is slow.
        edits: Functions that replace the value of a timestep's field, by field name.
        error: If this is set, `reset` and `step` raise it.
        _steps_left: The cases set it. At 1 the next step gives LAST, and at 0 FIRST.
    """

    def __init__(self, *specs: Any, watches: bool = False, **arguments: Any) -> None:
        super().__init__(*specs, episode_length=EPISODE_LENGTH, **arguments)
        self._watches = watches
        self.calls: list[str] = []
        self.received: list[_inspect.Parts] = []
        self.sent: list[_inspect.Parts] = []
        self.edits: dict[str, Edit] = {}
        self.error: Exception | None = None

    def _send(self, call: str, get: Callable[[], dm_env.TimeStep]) -> dm_env.TimeStep:
        if self.error:
            raise self.error
        self.calls.append(call)
        timestep = get()
        for field, edit in self.edits.items():
            if (value := getattr(timestep, field)) is not None:
                timestep = timestep._replace(**{field: edit(value)})
        if self._watches:
            self.sent.append(_inspect.parts(timestep))
        return timestep

    def reset(self) -> dm_env.TimeStep:
        return self._send('reset', super().reset)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._steps_left:
            return self._send('restart', super().reset)
        return self._send('step', lambda: self._take(action))

    def _take(self, action: Any) -> dm_env.TimeStep:
        self.received.append(_inspect.Parts(**{'inner action': action}))
        try:
            return super().step(action)
        except ValueError as error:
            raise ValueError(f'The inner action is not valid: {error}') from None

    def close(self) -> None:
        self.calls.append('close')


class Rig:
    """A wrapper around a spy.

    Attributes:
        tick: The counter from which the next action is generated.
        record: A snapshot of each timestep, with the inner actions of its step.
    """

    def __init__(self, inner: Spy, wrapper: Any, tick: int = 0) -> None:
        self.inner, self.wrapper, self.tick = inner, wrapper, tick
        self.record: Record = []

    def action(self) -> Any:
        """A valid action, unlike the last."""
        self.tick += 1
        return _values.action(self.wrapper.action_spec(), self.tick)

    def links(self, kind: type) -> list[Any]:
        """The layers of the chain that are of a class."""
        return [x for x in _chains.links(self.wrapper) if isinstance(x, kind)]

    @property
    def has_split(self) -> bool:
        """Whether the latest timestep was the LAST of a split."""
        return any(map(access.has_split, self.links(_chains.OurWrapper)))

    def reset(self) -> dm_env.TimeStep:
        """Resets the wrapper."""
        timestep: dm_env.TimeStep = self.wrapper.reset()
        self.record.append(_inspect.parts(timestep).snapshot)
        return timestep

    def step(self, action: Any = ...) -> dm_env.TimeStep:
        """Steps the wrapper, by default with a new action."""
        taken = len(self.inner.received)
        action = self.action() if action is ... else action
        timestep: dm_env.TimeStep = self.wrapper.step(action)
        row = _inspect.parts(timestep).snapshot
        for i, inner in enumerate(self.inner.received[taken:]):
            role = 'inner action' + '+' * i
            row.update({k._replace(role=role): x for k, x in inner.snapshot.items()})
        self.record.append(row)
        return timestep

    def play(self, steps: int = STEPS) -> Record:
        """Takes some steps, and returns their record."""
        for _ in range(steps):
            self.step()
        return self.record[-steps:]

    def play_to_last(self, discount: float = 1.0) -> None:
        """Ends the episode by truncation, or with a discount of 0 by termination."""
        spy = self.inner
        spy.edits['discount'] = lambda x: x if spy._steps_left else np.array(discount)
        ended = any(self.step().last() and not self.has_split for _ in range(STEPS))
        spy.edits.clear()
        expect(ended, 'step_type: the inner LAST timestep did not come through')

    def play_one_step_episode(self) -> None:
        self.reset()
        self.inner._steps_left = 1
        self.play_to_last()

    def play_to_split(self) -> None:
        splits = any(self.step().last() and self.has_split for _ in range(4 * STEPS))
        expect(splits, 'despite splits_episodes, no episode was split')

    def start_by_step(self, action: Any = ...) -> dm_env.TimeStep:
        timestep = self.step(action)
        expect(timestep.first(), 'with no episode under way, step gave no FIRST')
        return timestep

    def restart_unannounced(self) -> None:
        self.inner._steps_left = 0
        self.start_by_step()

    def fail(self, call: Move = step) -> None:
        """Makes a call during which the simulator raises."""
        self.inner.error = OSError('The simulator failed')
        with contextlib.suppress(OSError):
            call(self)
            raise AssertionError("the inner environment's error was swallowed")
        self.inner.error = None

    def fail_to_restart(self) -> None:
        self.play_to_last(0.0)
        self.fail()


# The ways for an episode to end, and to start.
Move = Callable[[Rig], Any]
WITH_LAST: dict[str, Move] = {
    'a termination': lambda rig: rig.play_to_last(0.0),
    'a truncation': Rig.play_to_last,
    'an episode of one step': Rig.play_one_step_episode,
    'a LAST and a failed step': Rig.fail_to_restart,
}
AT_MID: dict[str, Move] = {'a MID timestep': lambda rig: None}
WITH_NO_LAST: dict[str, Move] = {**AT_MID, 'a FIRST timestep': Rig.reset}
BY_STEP: dict[str, Move] = {
    'step(None)': lambda rig: rig.start_by_step(None),
    'step(action)': Rig.start_by_step,
}


def expect(holds: object, finding: str) -> None:
    if not holds:
        raise AssertionError(finding)


def assert_same(got: Record, wanted: Record, when: str) -> None:
    """Raises an AssertionError that names the first leaves that differ."""
    for index, pair in enumerate(zip(got, wanted)):
        labels = ', '.join(map(str, _inspect.differences(*pair)))
        expect(not labels, f'{labels} differs {when} (timestep {index})')


def assert_unchanged(watched: list[_inspect.Parts], finding: str) -> None:
    """Raises an AssertionError that names the leaves that have changed."""
    for places in (parts.changes() for parts in watched):
        expect(not places, f'{", ".join(map(str, places))} {finding}')
