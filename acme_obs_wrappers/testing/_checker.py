"""Plays any dm_env, and reports all that it gets wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._core import checks, nests
from acme_obs_wrappers._core.leaf import Leaf, Place, as_array
from acme_obs_wrappers.testing import _inspect

_FIRST, _LAST = dm_env.StepType.FIRST, dm_env.StepType.LAST
# How many timesteps are watched to the end of the run, besides each latest one.
_WATCHED = 100

_COPY = 'Return a copy, or wrap the environment in CopyGuardWrapper.'
_REMEDIES = {
    'structure': 'Return the same containers and keys as the spec has.',
    'order': "Build it in the spec's order, or code that goes by position will err.",
    'value': 'Correct the spec or the value, so that they agree.',
    'nan': 'Find where the simulation diverges, or divides by zero.',
    'protocol': 'Return FIRST from reset() and the step() after LAST, and only then.',
    'first': 'Build FIRST timesteps with dm_env.restart(observation).',
    'shared': _COPY,
    'changed': _COPY,
    'raised': 'Accept each action that fits the spec, and any action after LAST.',
}


def check_environment(
    environment: dm_env.Environment, *, num_episodes: int = 2, max_steps: int = 1000
) -> None:
    """Plays a few episodes with valid actions, and checks every timestep.

    It checks values against specs, key order, the FIRST/MID/LAST protocol, that
    consecutive timesteps share no memory, and that earlier ones do not change.

    Args:
        environment: Any dm_env. It is reset and stepped, but not closed.
        num_episodes: How many episodes to play. One that follows LAST is started by
            `step(None)`.
        max_steps: After how many steps to leave an episode that has not ended.

    Raises:
        AssertionError: Lists each fault once, with its leaf and its remedy.
    """
    checks.integer('num_episodes', num_episodes, minimum=1)
    checks.integer('max_steps', max_steps, minimum=1)
    run = _Run(environment)
    has_ended = False
    for _ in range(num_episodes):
        has_ended = run.play_episode(has_ended, max_steps)
    for timestep, snapshot in run.watched:
        run.check_unchanged(timestep, snapshot)
    if run.faults:
        lines = ''.join(f'\n- {fault}' for fault in run.faults.values())
        raise AssertionError(f'{len(run.faults)} fault(s) in {environment!r}:{lines}')


class _Run:
    """One pass over an environment, and the faults found so far."""

    def __init__(self, environment: dm_env.Environment) -> None:
        self._environment = environment
        self._layouts: dict[str, nests.Layout] = {}
        self._latest: tuple[dm_env.TimeStep, _inspect.Snapshot] | None = None
        self._count = 0
        self.watched: list[tuple[dm_env.TimeStep, _inspect.Snapshot]] = []
        self.faults: dict[tuple[str, str], str] = {}

    def _report(self, label: str, kind: str, finding: str) -> None:
        fault = f'{label} (timestep {self._count}): {finding}. {_REMEDIES[kind]}'
        self.faults.setdefault((label, kind), fault)

    def play_episode(self, after_last: bool, max_steps: int) -> bool:
        """Returns whether the episode reached LAST."""
        if after_last:
            timestep = self._call('step() after LAST', self._environment.step, None)
        else:
            timestep = self._call('reset()', self._environment.reset)
        for tick in range(max_steps):
            if timestep is None:
                return False
            action = _inspect.action_for(self._environment, tick)
            timestep = self._call('step()', self._environment.step, action)
            if timestep is not None and timestep.step_type == _LAST:
                return True
        return False

    def _call(self, call: str, method: Any, *arguments: Any) -> dm_env.TimeStep | None:
        """Gets and checks one timestep. None means that the episode cannot go on."""
        self._count += 1
        try:
            timestep = method(*arguments)
        except Exception as error:  # A fault like any other, so that all are listed.
            self._report(call, 'raised', f'raised {error!r}')
            return None
        step_type: Any = getattr(timestep, 'step_type', None)
        if np.ndim(step_type) or step_type not in tuple(dm_env.StepType):
            self._report(
                call, 'protocol', f'gave no single step type: {timestep!r:.200}'
            )
            return None
        if (step_type == _FIRST) == (call == 'step()'):
            self._report(call, 'protocol', f'gave {dm_env.StepType(step_type).name}')
        self._check_values(timestep)
        self._check_memory(timestep)
        return timestep

    def _check_values(self, timestep: dm_env.TimeStep) -> None:
        is_first = timestep.step_type == _FIRST
        for role in _inspect.ROLES:
            if is_first or role not in self._layouts:
                spec = getattr(self._environment, f'{role}_spec')()
                self._layouts[role] = nests.parse(spec, Place(role))
            value = getattr(timestep, role)
            if role == 'observation' or not is_first:
                self._check_nest(self._layouts[role], value)
            elif value is not None:
                self._report(role, 'first', f'is {value!r} on FIRST, not None')

    def _check_nest(self, layout: nests.Layout, value: Any) -> None:
        if isinstance(layout, nests.Tip):
            self._check_leaf(layout.leaves[0], value)
            return
        label = str(layout.place)
        try:
            items = layout.split(value)
        except ValueError as error:
            self._report(label, 'structure', str(error).removeprefix(f'{label}: '))
            items = dict(value) if isinstance(value, Mapping) else {}
        # Acme takes one mapping for another, but not a tuple for a list.
        if not isinstance(
            value, Mapping if issubclass(layout.kind, Mapping) else layout.kind
        ):
            finding = f'is a {type(value).__name__}, not a {layout.kind.__name__}'
            self._report(label, 'structure', finding)
        wanted = [key for key in layout.children if key in items]
        got = (
            [key for key in value if key in wanted]
            if isinstance(value, Mapping)
            else wanted
        )
        if got != wanted:
            self._report(label, 'order', f'has key order {got}, not {wanted}')
        for key in wanted:
            self._check_nest(layout.children[key], items[key])

    def _check_leaf(self, leaf: Leaf, value: Any) -> None:
        try:
            array = as_array(leaf, value, dynamic=True)
            if array.dtype != leaf.dtype:
                raise ValueError(f'expected dtype {leaf.dtype}, got {array.dtype}')
            is_dynamic = array.shape != leaf.shape
            spec = leaf.spec.replace(shape=array.shape) if is_dynamic else leaf.spec
            spec.validate(value)
        except ValueError as error:
            finding = ' '.join(str(error).removeprefix(f'{leaf.label}: ').split())
            self._report(leaf.label, 'value', f'{finding:.200}')
            return
        # NaN is within no bounds, but `validate` lets it by.
        if hasattr(leaf.spec, 'minimum') and (array != array).any():
            self._report(leaf.label, 'nan', 'is NaN, which is outside its bounds')

    def _check_memory(self, timestep: dm_env.TimeStep) -> None:
        if self._latest:
            self.check_unchanged(*self._latest)
            earlier = _inspect.arrays(self._latest[0]).values()
            for label, array in _inspect.arrays(timestep).items():
                if any(np.shares_memory(array, other) for other in earlier):
                    self._report(
                        label, 'shared', 'shares memory with the timestep before'
                    )
        self._latest = timestep, _inspect.snapshot(timestep)
        if len(self.watched) < _WATCHED:
            self.watched.append(self._latest)

    def check_unchanged(
        self, timestep: dm_env.TimeStep, then: _inspect.Snapshot
    ) -> None:
        """Reports what has changed in a timestep since its snapshot."""
        for label in _inspect.differences(then, _inspect.snapshot(timestep)):
            self._report(label, 'changed', 'changed after it was returned')
