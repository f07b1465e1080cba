"""Plays any dm_env, and reports all that it gets wrong."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import containers, nests
from acme_obs_wrappers._arrays.leaf import Leaf, Place, as_array
from acme_obs_wrappers.testing import _inspect, _values

_FIRST, _LAST = dm_env.StepType.FIRST, dm_env.StepType.LAST
# So many timesteps are watched to the end of the run, besides each latest one...
_WATCHED = 100
# ...if together they take no more than this.
_BUDGET = 250 * 2**20

_COPY = 'Return a copy, or wrap the environment in CopyGuardWrapper.'
_REMEDIES = {
    'structure': 'Return the same containers and keys as the spec has.',
    'order': "Build it in the spec's order, or code that goes by position will err.",
    'value': 'Correct the spec or the value, so that they agree.',
    'nan': 'Find where the simulation diverges, or divides by zero.',
    'protocol': 'Return FIRST from reset() and the step() after LAST, and only then.',
    'first': 'Build FIRST timesteps with dm_env.restart(observation).',
    'shared': _COPY,
    'action': 'Copy an action before keeping or returning it.',
    'changed': _COPY,
    'raised': 'Accept each action that fits the spec, even after LAST.',
}


def check_environment(
    environment: dm_env.Environment, *, num_episodes: int = 2, max_steps: int = 1000
) -> None:
    """Plays a few episodes with valid actions, and checks every timestep.

    It checks:

    - Values against specs: shape, dtype, bounds, NaN under bounds, keys and key order.
    - The protocol: FIRST comes from `reset()` and from the step after LAST, and only
      then. It has no reward or discount.
    - That a timestep shares no memory with its action or with the timestep before.
    - That no timestep changes in the next step. The first 100 are checked again at the
      end, or as many of them as fit in 256 MiB.

    Args:
        environment: Any dm_env. It is reset and stepped, but not closed.
        num_episodes: How many episodes to play. One that follows LAST is started by
            `step`.
        max_steps: After how many steps to leave an episode that has not ended.

    Raises:
        AssertionError: Lists each fault once, with its leaf and its remedy.
    """
    checks.integer('num_episodes', num_episodes, minimum=1)
    checks.integer('max_steps', max_steps, minimum=1)
    run = Run(environment)
    has_ended = False
    for _ in range(num_episodes):
        has_ended = run.play_episode(has_ended, max_steps)
    for parts, snapshot in run.watched:
        run.check_unchanged(parts, snapshot)
    run.raise_faults()


class Run:
    """One pass over an environment, and the faults found so far."""

    def __init__(self, environment: dm_env.Environment) -> None:
        self._environment = environment
        self._layouts: dict[str, nests.Layout] = {}
        self._latest: tuple[_inspect.Parts, _inspect.Snapshot] | None = None
        self._count = 0
        self._budget = _BUDGET
        self.watched: list[tuple[_inspect.Parts, _inspect.Snapshot]] = []
        self.faults: dict[tuple[str, str], str] = {}

    def raise_faults(self) -> None:
        """Raises an AssertionError that lists the faults, if there are any."""
        if self.faults:
            lines = ''.join(f'\n- {fault}' for fault in self.faults.values())
            raise AssertionError(
                f'{len(self.faults)} fault(s) in {self._environment!r}:{lines}'
            )

    def _report(self, label: str, kind: str, finding: str) -> None:
        fault = f'{label} (timestep {self._count}): {finding}. {_REMEDIES[kind]}'
        self.faults.setdefault((label, kind), fault)

    def play_episode(self, after_last: bool, max_steps: int) -> bool:
        """Returns whether the episode reached LAST."""
        timestep = self._call('step() after LAST' if after_last else 'reset()', 0)
        for tick in range(max_steps):
            if timestep is None:
                return False
            timestep = self._call('step()', tick)
            if timestep is not None and timestep.step_type == _LAST:
                return True
        return False

    def _call(self, call: str, tick: int) -> Any:
        """Gets and checks one timestep. None means that the episode cannot go on."""
        self._count += 1
        environment, action = self._environment, None
        if call != 'reset()':
            action = _values.action(environment.action_spec(), tick)
        try:
            timestep = (
                environment.reset() if call == 'reset()' else environment.step(action)
            )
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
        self.check_values(timestep)
        for role in ('reward', 'discount') if step_type == _FIRST else ():
            if (value := getattr(timestep, role)) is not None:
                self._report(role, 'first', f'is {value!r} on FIRST, not None')
        self._check_memory(_inspect.parts(timestep), action)
        return timestep

    def check_values(self, timestep: dm_env.TimeStep) -> None:
        """Reports what does not fit the specs."""
        is_first = timestep.step_type == _FIRST
        for role in _inspect.ROLES:
            if is_first or role not in self._layouts:
                spec = getattr(self._environment, f'{role}_spec')()
                self._layouts[role] = nests.parse(spec, Place(role))
            value = getattr(timestep, role)
            if role == 'observation' or not is_first:
                self._check_nest(self._layouts[role], value)

    def _check_nest(self, layout: nests.Layout, value: Any) -> None:
        if isinstance(layout, nests.LeafLayout):
            self._check_leaf(layout.leaves[0], value)
            return
        label = str(layout.place)
        try:
            items = layout.split(value)
        except ValueError as error:
            self._report(label, 'structure', str(error).removeprefix(f'{label}: '))
            items = dict(containers.by_key(value)) if containers.is_named(value) else {}
        if not _is_like(value, layout):
            finding = f'is a {type(value).__name__}, not a {layout.kind.__name__}'
            self._report(label, 'structure', finding)
        got = wanted = [key for key in layout.children if key in items]
        if containers.is_named(value) and layout.is_named:
            got = [key for key in containers.by_key(value) if key in layout.children]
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

    def _check_memory(self, parts: _inspect.Parts, action: Any) -> None:
        for label in _inspect.sharing(parts, _inspect.parts_of(action, 'action')):
            self._report(label, 'action', "shares memory with the caller's action")
        if self._latest:
            self.check_unchanged(*self._latest)
            for label in _inspect.sharing(parts, self._latest[0]):
                self._report(label, 'shared', 'shares memory with the timestep before')
        self._latest = parts, _inspect.snapshot(parts)
        if len(self.watched) < _WATCHED:
            self._budget -= _inspect.held_bytes(parts)
            if self._budget >= 0:
                self.watched.append(self._latest)

    def check_unchanged(self, parts: _inspect.Parts, then: _inspect.Snapshot) -> None:
        """Reports what has changed in a timestep since its snapshot."""
        for label in _inspect.differences(then, _inspect.snapshot(parts)):
            self._report(label, 'changed', 'changed after it was returned')


def _is_like(value: Any, layout: nests.ContainerLayout) -> bool:
    """Whether Acme, which uses dm-tree, takes a value's container for its spec's."""
    if issubclass(layout.kind, Mapping):
        return isinstance(value, Mapping)
    if layout.is_named and containers.fields(value) is not None:
        return bool(type(value).__name__ == layout.kind.__name__) or isinstance(
            value, layout.kind
        )
    return isinstance(value, layout.kind)
