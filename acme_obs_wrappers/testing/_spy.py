"""The fake inside the wrapper under test, and the record of a run through both."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import _chains
from acme_obs_wrappers.testing import _inspect, _values, fakes

EPISODE_LENGTH = 12
STEPS = 30  # Enough to cross the ends of two episodes.
Tamper = Callable[[dm_env.TimeStep], dm_env.TimeStep]
Watched = tuple[_inspect.Parts, _inspect.Snapshot]


def watch(parts: _inspect.Parts) -> Watched:
    """Some parts, and what they hold now."""
    return parts, _inspect.snapshot(parts)


class Spy(fakes.FakeEnvironment):
    """A fake that records what is done to it, and can be made to misbehave."""

    _remembers_values = True  # Making them was a third of the mixin's time.

    def __init__(self, *specs: Any, **arguments: Any) -> None:
        super().__init__(*specs, episode_length=EPISODE_LENGTH, **arguments)
        self.calls: list[str] = []
        self.sent: list[Watched] = []
        self.received: list[Watched] = []  # The actions that it did not ignore.
        self.tamper: Tamper | None = None
        self.error: Exception | None = None

    @property
    def steps_left(self) -> int:
        """At 1 the next step gives LAST, and at 0 FIRST."""
        return self._steps_left

    @steps_left.setter
    def steps_left(self, steps: int) -> None:
        self._steps_left = steps

    def change_observation_spec(self, spec: Any) -> None:
        self._specs['observation'] = spec

    def _send(self, call: str, get: Callable[[], dm_env.TimeStep]) -> dm_env.TimeStep:
        if self.error:
            raise self.error
        self.calls.append(call)
        timestep = self.tamper(get()) if self.tamper else get()
        if not np.ndim(timestep.step_type):
            self.sent.append(watch(_inspect.parts(timestep)))
        return timestep

    def reset(self) -> dm_env.TimeStep:
        return self._send('reset', super().reset)

    def step(self, action: Any) -> dm_env.TimeStep:
        if not self._steps_left:
            return self._send('restart', super().reset)
        return self._send('step', lambda: self._take(action))

    def _take(self, action: Any) -> dm_env.TimeStep:
        self.received.append(watch(_inspect.parts_of(action, 'inner action')))
        try:
            return super().step(action)
        except ValueError as error:
            raise ValueError(f'The inner action is not valid: {error}') from None

    def close(self) -> None:
        self.calls.append('close')


class Rig:
    """A wrapper around a spy. `record` has all that passes between caller and spy."""

    def __init__(self, inner: Spy, wrapper: Any, tick: int = 0) -> None:
        self.inner, self.wrapper = inner, wrapper
        self.tick = tick  # What the next action is made from.
        self.record: list[_inspect.Snapshot] = []

    def action(self) -> Any:
        """A valid action, unlike the last."""
        self.tick += 1
        return _values.action(self.wrapper.action_spec(), self.tick, remember=True)

    @property
    def has_split(self) -> bool:
        """Whether the latest timestep was the LAST of a split."""
        return any(
            link._engine_runner.episode.resume_from is not None
            for link in _chains.links(self.wrapper)
            if isinstance(link, _chains.OurWrapper)
        )

    def _note(self, timestep: dm_env.TimeStep, taken: int) -> dm_env.TimeStep:
        self.record.append(_inspect.snapshot(_inspect.parts(timestep)))
        for i, (_, action) in enumerate(self.inner.received[taken:]):
            self.record[-1].update({f'{k}{"+" * i}': x for k, x in action.items()})
        return timestep

    def reset(self) -> dm_env.TimeStep:
        """Resets the wrapper."""
        return self._note(self.wrapper.reset(), len(self.inner.received))

    def step(self, action: Any = ...) -> dm_env.TimeStep:
        """Steps the wrapper, by default with a new action."""
        taken = len(self.inner.received)
        action = self.action() if action is ... else action
        return self._note(self.wrapper.step(action), taken)

    def play(self, steps: int = STEPS) -> list[_inspect.Snapshot]:
        """Takes some steps, and returns their record."""
        for _ in range(steps):
            self.step()
        return self.record[-steps:]


def assert_same(
    got: list[_inspect.Snapshot], wanted: list[_inspect.Snapshot], when: str
) -> None:
    """Raises an AssertionError that names the leaves at which two records part."""
    for index, pair in enumerate(zip(got, wanted)):
        if labels := _inspect.differences(*pair):
            raise AssertionError(
                f'{", ".join(labels)} differs {when} (timestep {index})'
            )


def assert_unchanged(watched: list[Watched], finding: str) -> None:
    """Raises an AssertionError that names the leaves that have changed."""
    for parts, then in watched:
        if labels := _inspect.differences(then, _inspect.snapshot(parts)):
            raise AssertionError(f'{", ".join(labels)} {finding}')
