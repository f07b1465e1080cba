"""Plays two environments side by side, and finds where they first differ."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place, copy_of
from acme_obs_wrappers.testing import _differences
from acme_obs_wrappers.tools import _layers, _outlines, _player

# With the controls, these decide MuJoCo's next step.
_STATE = ('qpos', 'qvel', 'act', 'qacc_warmstart', 'mocap_pos', 'mocap_quat')
_ROUNDING = 1e-6  # A few steps of float32, as a share of the largest control.


def assert_same(
    expected: Any,
    actual: Any,
    *,
    num_episodes: int = 2,
    max_steps: int = 1000,
    seed: int = 0,
    rtol: float = 0,
    atol: float = 0,
    resync: bool = False,
) -> None:
    """Plays two environments with the same random actions, and compares them.

    It compares their specs: keys and their order, shapes, dtypes and bounds. At each
    step it compares every field of the timestep, or all that Gymnasium returns but
    `info`. Where the two simulators are of one kind, it also compares their controls:
    the actions as they arrive there.

    Args:
        expected: A dm_env or a Gymnasium environment. It is not closed.
        actual: One with the same interface, around a simulator of its own. Build two
            dm_envs with the same seed, as their `reset` takes none.
        num_episodes: How many episodes to play. Each is started by `reset`.
        max_steps: After how many steps to leave an episode that has not ended.
        seed: Seeds the actions, and Gymnasium's first reset.
        rtol: A number may be off by `atol + rtol * abs(expected)`.
        atol: See `rtol`.
        resync: Whether to copy MuJoCo's state from `expected` to `actual` after each
            step, so that a rounding error does not grow from step to step.

    Raises:
        AssertionError: Names the first difference, with its episode, step, leaf and
            size. Episodes count from 1, and the reset is step 0.
        TypeError: An argument has the wrong type, or the interfaces differ.
        ValueError: An argument is out of range, the two share a simulator, or `resync`
            finds no MuJoCo.
    """
    num_episodes = checks.integer('num_episodes', num_episodes, minimum=1)
    max_steps = checks.integer('max_steps', max_steps, minimum=1)
    tolerance = _differences.Tolerance(
        checks.number('rtol', rtol, minimum=0), checks.number('atol', atol, minimum=0)
    )
    seed = checks.integer('seed', seed, minimum=0)
    pair = _Pair(expected, actual, tolerance, checks.flag('resync', resync))
    random = np.random.default_rng(seed)
    for episode in range(num_episodes):
        pair.reset(None if episode else seed)
        draw = pair.sides[0].drawer(random)
        for _ in range(max_steps):
            if pair.step(draw()):
                break
    if pair.bounds_finding:
        raise AssertionError(f'{pair.bounds_finding}. All values were the same.')


class _Side(_player.Player):
    """One of the two environments, and what reaches its simulator."""

    def __init__(self, environment: Any, argument: str) -> None:
        self.simulator = _layers.of(environment, argument)[0]
        super().__init__(environment)
        self.control: Array | None = None

    def reset(self, seed: int | None = None) -> _player.Fields:
        fields = super().reset(seed)
        self.simulator = _layers.of(self.environment)[0]  # A reset may bring another.
        return fields

    @property
    def mujoco(self) -> Any:
        """What holds MuJoCo's `data`: dm_control's physics, a Gym task, or None."""
        holder = getattr(self.simulator, 'physics', self.simulator)
        return holder if hasattr(getattr(holder, 'data', None), 'qpos') else None

    def step(self, action: Any) -> _player.Fields:
        self.control = None
        with _layers.intercepted([self.simulator], self._watch):
            fields = self.fields(self.environment.step(copy_of(action)))
        if self.mujoco is not None:
            self.control = np.array(self.mujoco.data.ctrl)
        return fields

    def _watch(self, _: int, step: _layers.Step) -> _layers.Step:
        def note(action: Any) -> Any:
            nodes = sorted(_outlines.walk(action, 'action'), key=lambda x: str(x[0]))
            leaves = [np.ravel(x) for _, x in nodes if not containers.is_container(x)]
            if leaves and all(casting.is_real(x.dtype) for x in leaves):
                self.control = np.concatenate(leaves)
            return step(action)

        return note


class _Pair:
    """The two environments, and how far they have come.

    Attributes:
        bounds_finding: A difference in bounds that does not stop play. It is reported
            with the outcome, as chains that differ there on purpose are common.
    """

    def __init__(
        self,
        expected: Any,
        actual: Any,
        tolerance: _differences.Tolerance,
        resync: bool,
    ) -> None:
        self.sides = first, second = (
            _Side(expected, 'expected'),
            _Side(actual, 'actual'),
        )
        if first.is_gym != second.is_gym:
            raise TypeError(
                'One environment is a dm_env and the other a Gym environment. Put '
                'GymWrapper or GymnasiumAdapter around one of them'
            )
        if first.simulator is second.simulator:
            raise ValueError(
                'expected and actual share a simulator. Build one for each'
            )
        if resync and (first.mujoco is None or second.mujoco is None):
            raise ValueError('resync needs a MuJoCo simulator in both environments')
        self._tolerance, self._resync = tolerance, resync
        self._episode = self._step = 0
        self._controls = _Controls()
        self.bounds_finding = ''

    def reset(self, seed: int | None) -> None:
        self._episode, self._step = self._episode + 1, 0
        fields = [side.reset(seed) for side in self.sides]
        expected, actual = (_outlines.outline(x.environment) for x in self.sides)
        for finding in _differences.of_forms(expected, actual):
            self._fail(f'{finding} in episode {self._episode}.')
        for place, finding in _differences.of_bounds(expected, actual, self._tolerance):
            finding = f'{finding} in episode {self._episode}'
            if place.role == 'action':  # No action is sure to suit both.
                self._fail(f'{finding}.')
            self.bounds_finding = self.bounds_finding or finding
        self._compare(*fields)

    def step(self, action: Any) -> bool:
        """Returns whether the episode has ended."""
        self._step += 1
        fields = [side.step(action) for side in self.sides]
        finding = self._controls.compare(self.sides, self._when, self._tolerance)
        self._compare(*fields)
        if finding:
            self._fail(f'The control differs {self._when}, {finding}.', explain=True)
        if self._resync:
            _copy_state(*(side.mujoco for side in self.sides))
        return self.sides[0].has_ended(fields[0])

    @property
    def _when(self) -> str:
        return f'in episode {self._episode} at step {self._step}'

    def _compare(self, expected: _player.Fields, actual: _player.Fields) -> None:
        when, is_gym = self._when, self.sides[0].is_gym
        if set(expected) != set(actual):
            both = f'expected {list(expected)}, got {list(actual)}'
            self._fail(f'The fields of the timestep differ {when} ({both}).')
        for name, wanted in expected.items():
            got = actual[name]
            if name in ('step_type', 'terminated', 'truncated'):
                if got != wanted:
                    wanted, got = (getattr(x, 'name', x) for x in (wanted, got))
                    both = f'expected {name} {wanted}, got {got}'
                    self._fail(f'The ending differs {when} ({both}).', explain=True)
                continue
            # Code that uses Gym takes the order of keys from the space.
            for place, finding in _differences.of_values(
                wanted, got, Place(name), self._tolerance, ordered=not is_gym
            ):
                self._fail(f'The {place} differs {when}, {finding}.', explain=True)

    def _fail(self, finding: str, explain: bool = False) -> None:
        lines = [f'{self.bounds_finding}.'] if self.bounds_finding else []
        lines.append(finding)
        if explain and self._step:
            lines.append(self._controls.verdict(self._resync))
        elif explain:
            lines.append('No action has been taken in it. Do both have the same seed?')
        raise AssertionError('\n'.join(lines))


class _Controls:
    """How the controls of the two simulators have differed so far."""

    def __init__(self) -> None:
        self._are_known = False
        self._first, self._gap, self._largest = '', 0.0, 1.0

    def compare(
        self, sides: Sequence[_Side], when: str, tolerance: _differences.Tolerance
    ) -> str | None:
        """Notes a step's controls. Returns how they differ, if beyond the tolerance."""
        expected, actual = (side.control for side in sides)
        kinds = {'MuJoCo' if x.mujoco is not None else type(x.simulator) for x in sides}
        if expected is None or actual is None or len(kinds) > 1:
            return None
        self._are_known = True
        if expected.shape != actual.shape:
            self._first, self._gap = when, np.inf
            return f'in size (expected {expected.size}, got {actual.size})'
        if gap := float(_differences.gaps(expected, actual).max(initial=0)):
            self._first, self._gap = self._first or when, max(self._gap, gap)
            self._largest = max(self._largest, float(np.abs(expected).max()))
        return _differences.of_arrays(expected, actual, tolerance)

    def verdict(self, resync: bool) -> str:
        if not self._are_known:
            return "The simulators' controls could not be compared."
        if not self._gap:
            return 'The simulators got the same controls.'
        found = (
            f'The simulators got different controls, first {self._first}, and by at '
            f'most {self._gap:.3g}.'
        )
        if self._gap > _ROUNDING * self._largest:
            return f'{found} That is more than rounding.'
        advice = 'To allow for it, pass rtol and atol, and on MuJoCo resync=True.'
        if resync:
            advice = 'It has had only this step to grow.'
        return f'{found} That is the size of rounding.\n{advice}'


def _copy_state(source: Any, target: Any) -> None:
    for name in _STATE:
        getattr(target.data, name)[...] = getattr(source.data, name)
    # dm_control ends a step with the first half of the next, which must be done again.
    if getattr(target, 'legacy_step', hasattr(target.data, 'ptr')):
        sys.modules['mujoco'].mj_step1(target.model.ptr, target.data.ptr)
