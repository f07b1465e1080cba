"""The fake inside the wrapper under test, and the record of a run through both."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.testing import _inspect, _values, fakes

EPISODE_LENGTH = 12
STEPS = 30  # Enough to cross the ends of two episodes.
Tamper = Callable[[dm_env.TimeStep], dm_env.TimeStep]
Record = list[_inspect.Snapshot]


class Spy(fakes.FakeEnvironment):
    """A fake that records what is done to it, and can be made to misbehave."""

    _remembers_values = True  # Generating values would be a third of the mixin's time.

    def __init__(self, *specs: Any, **arguments: Any) -> None:
        super().__init__(*specs, episode_length=EPISODE_LENGTH, **arguments)
        self.calls: list[str] = []
        self.sent: list[_inspect.Parts] = []
        self.received: list[_inspect.Parts] = []  # The actions that it did not ignore.
        self.tamper: Tamper | None = None
        self.error: Exception | None = None

    @property
    def steps_left(self) -> int:
        """At 1 the next step gives LAST, and at 0 FIRST."""
        return self._steps_left

    def end_after(self, steps: int) -> None:
        self._steps_left = steps

    def change_observation_spec(self, spec: Any) -> None:
        self._specs['observation'] = spec

    def _send(self, call: str, get: Callable[[], dm_env.TimeStep]) -> dm_env.TimeStep:
        if self.error:
            raise self.error
        self.calls.append(call)
        timestep = self.tamper(get()) if self.tamper else get()
        if not np.ndim(timestep.step_type):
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
    """A wrapper around a spy. `record` holds each timestep and its inner actions."""

    def __init__(self, inner: Spy, wrapper: Any, tick: int = 0) -> None:
        self.inner, self.wrapper = inner, wrapper
        self.tick = tick  # What the next action is made from.
        self.record: Record = []

    def action(self) -> Any:
        """A valid action, unlike the last."""
        self.tick += 1
        return _values.action(self.wrapper.action_spec(), self.tick, remember=True)

    @property
    def has_split(self) -> bool:
        """Whether the latest timestep was the LAST of a split."""
        links = _chains.links(self.wrapper)
        return any(
            access.has_split(x) for x in links if isinstance(x, _chains.OurWrapper)
        )

    def _note(self, timestep: dm_env.TimeStep, taken: int) -> dm_env.TimeStep:
        row = _inspect.parts(timestep).snapshot
        for i, action in enumerate(self.inner.received[taken:]):
            row.update({f'{k}{"+" * i}': x for k, x in action.snapshot.items()})
        self.record.append(row)
        return timestep

    def reset(self) -> dm_env.TimeStep:
        """Resets the wrapper."""
        return self._note(self.wrapper.reset(), len(self.inner.received))

    def step(self, action: Any = ...) -> dm_env.TimeStep:
        """Steps the wrapper, by default with a new action."""
        taken = len(self.inner.received)
        action = self.action() if action is ... else action
        return self._note(self.wrapper.step(action), taken)

    def play(self, steps: int = STEPS) -> Record:
        """Takes some steps, and returns their record."""
        for _ in range(steps):
            self.step()
        return self.record[-steps:]


def expect(holds: object, finding: str) -> None:
    if not holds:
        raise AssertionError(finding)


def assert_same(got: Record, wanted: Record, when: str) -> None:
    """Raises an AssertionError that names the first leaves that differ."""
    for index, pair in enumerate(zip(got, wanted)):
        labels = _inspect.differences(*pair)
        expect(not labels, f'{", ".join(labels)} differs {when} (timestep {index})')


def outputs(record: Record) -> Record:
    """A record without the inner actions."""
    return [{k: x[k] for k in x if not k.startswith('inner ')} for x in record]


def assert_unchanged(watched: list[_inspect.Parts], finding: str) -> None:
    """Raises an AssertionError that names the leaves that have changed."""
    for labels in (parts.changes() for parts in watched):
        expect(not labels, f'{", ".join(labels)} {finding}')
