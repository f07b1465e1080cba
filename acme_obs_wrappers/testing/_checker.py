"""Plays any dm_env, and reports every fault in its timesteps."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.leaf import Leaf, Place, as_array
from acme_obs_wrappers.testing import _inspect, _values
from acme_obs_wrappers.testing._differences import form
from acme_obs_wrappers.tools._outlines import walk
from acme_obs_wrappers.transforms import Nest

_FIRST, _LAST = dm_env.StepType.FIRST, dm_env.StepType.LAST
# The first timesteps are checked again at the end, up to this count and these bytes.
_MAX_WATCHED, _MAX_BYTES = 100, 250 * 2**20

_COPY = 'Return a copy, or wrap the environment in CopyGuardWrapper.'
_REMEDIES = {
    'structure': 'Return the same containers and keys as the spec, in its order.',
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
    """Plays a few episodes with valid actions, to find faults in any dm_env.

    The checks are:

    - Values fit their specs: shape, dtype, bounds, keys and key order. A bounded value
      is not NaN.
    - FIRST comes from `reset()` and from the step after LAST, and at no other time. It
      has no reward or discount.
    - A timestep shares no memory with its action or with the previous timestep.
    - No timestep changes during the next step. The first 100 are checked again at the
      end, or as many of them as fit in 256 MiB.

    Args:
        environment: Any dm_env. It is reset and stepped, but not closed.
        num_episodes: How many episodes to play. After LAST, the next episode is started
            by `step`.
        max_steps: The number of steps after which an unfinished episode is abandoned.

    Raises:
        AssertionError: Lists each fault once, with its leaf and its remedy.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = testing.FakeEnvironment(specs.Array((2,), float), reuse_buffers=True)
        >>> testing.check_environment(env)
        Traceback (most recent call last):
        AssertionError: ...
        - observation (timestep 2): shares memory with the timestep before. ...
        >>> testing.check_environment(aow.CopyGuardWrapper(env))
    """
    checks.integer('num_episodes', num_episodes, minimum=1)
    checks.integer('max_steps', max_steps, minimum=1)
    run, step_type = _Run(environment), None
    for _ in range(num_episodes):
        step_type = run.check('step() after LAST' if step_type == _LAST else 'reset()')
        for _ in range(max_steps):
            if step_type in (None, _LAST):
                break
            step_type = run.check('step()')
    for parts in run.watched:
        run.check_unchanged(parts)
    run.raise_faults(f'{len(run.faults)} fault(s) in {environment!r}')


def assert_values_fit(
    environment: Any, played: Iterable[Any], when: str, allow_nan: bool = False
) -> None:
    """Raises an AssertionError unless some timesteps fit an environment's specs."""
    run = _Run(environment, allow_nan)
    for timestep in played:
        run.count += 1
        run.check_values(timestep)
    run.raise_faults(f'values do not fit their specs {when}')


class _Run:
    """One pass over an environment, and the faults found so far."""

    def __init__(self, environment: Any, allow_nan: bool = False) -> None:
        self._environment, self._allow_nan = environment, allow_nan
        self._specs: dict[str, dict[Place, Any]] = {}  # Containers and `Leaf`s.
        self._latest = _inspect.Parts()
        self.count = self._held_bytes = 0
        self.watched: list[_inspect.Parts] = []
        self.faults: dict[tuple[object, str], str] = {}

    def raise_faults(self, heading: str) -> None:
        """Raises an AssertionError that lists the faults, if there are any."""
        if self.faults:
            raise AssertionError('\n- '.join([f'{heading}:', *self.faults.values()]))

    def _report(self, where: Place | str, kind: str, finding: str) -> None:
        fault = f'{where} (timestep {self.count}): {finding}. {_REMEDIES[kind]}'
        self.faults.setdefault((where, kind), fault)

    def check(self, call: str) -> Any:
        """Checks one timestep, and returns its step type, or None if there is none."""
        self.count += 1
        env, is_reset = self._environment, call == 'reset()'
        action = None if is_reset else _values.action(env.action_spec(), self.count)
        try:
            timestep = env.reset() if is_reset else env.step(action)
        except Exception as error:  # Reported like any fault, so that all are listed.
            self._report(call, 'raised', f'raised {error!r}')
            return None
        step_type: Any = getattr(timestep, 'step_type', None)
        if np.ndim(step_type) or step_type not in tuple(dm_env.StepType):
            finding = f'gave no single step type: {timestep!r:.200}'
            self._report(call, 'protocol', finding)
            return None
        if (step_type == _FIRST) == (call == 'step()'):
            self._report(call, 'protocol', f'gave {dm_env.StepType(step_type).name}')
        self.check_values(timestep)
        for role in ('reward', 'discount') if step_type == _FIRST else ():
            if (value := getattr(timestep, role)) is not None:
                self._report(role, 'first', f'is {value!r} on FIRST, not None')
        self._check_memory(_inspect.parts(timestep), action)
        return step_type

    def check_values(self, timestep: dm_env.TimeStep) -> None:
        """Reports what does not fit the specs."""
        is_first = timestep.step_type == _FIRST
        for role in _inspect.ROLES:
            if is_first or role not in self._specs:
                nest = Nest(getattr(self._environment, f'{role}_spec')(), role)
                self._specs[role] = dict(walk(nest.unflatten(nest.leaves), Place(role)))
            if role == 'observation' or not is_first:
                for place, value in walk(getattr(timestep, role), Place(role)):
                    if isinstance(spec := self._specs[role].get(place), Leaf):
                        self._check_leaf(spec, value)
                    elif spec is not None and not form(value).has_form_of(form(spec)):
                        finding = f'is {form(value)}, not {form(spec)}'
                        self._report(place, 'structure', finding)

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
        # NaN is outside all bounds, but `validate` accepts it.
        if leaf.bounds and not self._allow_nan and (array != array).any():
            self._report(leaf.label, 'nan', 'is NaN, which is outside its bounds')

    def _check_memory(self, parts: _inspect.Parts, action: Any) -> None:
        for place in _inspect.sharing(parts, _inspect.Parts(action=action)):
            self._report(place, 'action', "shares memory with the caller's action")
        self.check_unchanged(self._latest)
        for place in _inspect.sharing(parts, self._latest):
            self._report(place, 'shared', 'shares memory with the timestep before')
        self._latest = parts
        if len(self.watched) < _MAX_WATCHED:
            self._held_bytes += _inspect.held_bytes(parts)
            if self._held_bytes <= _MAX_BYTES:
                self.watched.append(parts)

    def check_unchanged(self, parts: _inspect.Parts) -> None:
        """Reports what has changed in a timestep since it was returned."""
        for place in parts.changes():
            self._report(place, 'changed', 'changed after it was returned')
