"""Looks into the simulators of two environments that are being compared."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.testing import _differences
from acme_obs_wrappers.tools import _layers, _outlines, _player

# With the controls, these decide MuJoCo's next step.
_STATE = ('qpos', 'qvel', 'act', 'qacc_warmstart', 'mocap_pos', 'mocap_quat')
_ROUNDING = 1e-6  # A few steps of float32, as a share of the largest control.


class Side(_player.Player):
    """One of the two environments, and what reaches its simulator."""

    def __init__(self, environment: Any, argument: str) -> None:
        self.simulator = _layers.of(environment, argument)[0]
        super().__init__(environment)
        self.control: Array | None = None
        self.num_steps = 0  # The simulator's steps in the latest `step` or `reset`.

    def reset(self, seed: int | None = None) -> _player.Fields:
        self.num_steps, ale = 0, getattr(self.simulator, 'ale', None)
        if hasattr(ale, 'getEpisodeFrameNumber'):
            # Intercepting this reset would take `AtariWrapper` off its fast path.
            fields = super().reset(seed)
            self.num_steps = self.simulator.ale.getEpisodeFrameNumber()
        else:
            with _layers.intercepted([self.simulator], self._watch):
                fields = super().reset(seed)
        self.simulator = _layers.of(self.environment)[0]  # A reset may bring another.
        return fields

    @property
    def mujoco(self) -> Any:
        """What holds MuJoCo's `data`: dm_control's physics, a Gym task, or None."""
        holder = getattr(self.simulator, 'physics', self.simulator)
        return holder if hasattr(getattr(holder, 'data', None), 'qpos') else None

    def step(self, action: Any) -> _player.Fields:
        self.control, self.num_steps = None, 0
        with _layers.intercepted([self.simulator], self._watch):
            fields = self.fields(self.environment.step(copy_of(action)))
        if self.mujoco is not None:
            self.control = np.array(self.mujoco.data.ctrl)
        return fields

    def _watch(self, _: int, step: _layers.Step) -> _layers.Step:
        def note(action: Any) -> Any:
            self.num_steps += 1
            nodes = sorted(_outlines.walk(action, 'action'), key=lambda x: str(x[0]))
            leaves = [np.ravel(x) for _, x in nodes if not containers.is_container(x)]
            if leaves and all(casting.is_real(x.dtype) for x in leaves):
                self.control = np.concatenate(leaves)
            return step(action)

        return note


class Controls:
    """How the controls of the two simulators have differed so far."""

    def __init__(self) -> None:
        self._are_known, self._counts = False, [0, 0]
        self._first, self._gap, self._largest = '', 0.0, 1.0

    def compare(
        self, sides: Sequence[Side], when: str, tolerance: _differences.Tolerance
    ) -> str | None:
        """Notes a step's controls. Returns how they differ, if beyond the tolerance."""
        expected, actual = (side.control for side in sides)
        kinds = {'MuJoCo' if x.mujoco is not None else type(x.simulator) for x in sides}
        if expected is None or actual is None or len(kinds) > 1:
            return None
        self._are_known, self._counts = True, [side.num_steps for side in sides]
        if expected.shape != actual.shape:
            self._first, self._gap = when, np.inf
            return f'in size (expected {expected.size}, got {actual.size})'
        if gap := float(_differences.gaps(expected, actual).max(initial=0)):
            self._first, self._gap = self._first or when, max(self._gap, gap)
            self._largest = max(self._largest, float(np.abs(expected).max()))
        return _differences.of_arrays(expected, actual, tolerance)

    def verdict(self, resync: bool) -> str:
        """Says whether the controls explain a difference."""
        if not self._are_known:
            return "The simulators' controls could not be compared."
        if all(self._counts) and len(set(self._counts)) > 1:
            counts = ' and '.join(map(str, self._counts))
            return f'The simulators took {counts} steps for this one.'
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


def noop_verdict(sides: Sequence[Side], episode: int) -> str:
    """Says whether the simulators took different numbers of steps during a reset."""
    first, second = sides
    is_alike = type(first.simulator) is type(second.simulator)
    if not is_alike or first.num_steps == second.num_steps:
        return ''
    return (
        f'The simulators had taken {first.num_steps} and {second.num_steps} steps when '
        f'episode {episode} began, as happens when no-op starts draw different '
        'numbers. That alone can explain the difference. To compare the rest, build '
        'both chains with noop_max=0.'
    )


def start_verdict(sides: Sequence[Side], is_first_episode: bool) -> str:
    """Says where to look when two episodes begin differently."""
    suspects = 'the order of keys and the padding of stacks'
    if not is_first_episode:
        suspects = 'what a wrapper keeps from one episode to the next'
    first, second = (side.mujoco for side in sides)
    if first is None or second is None:
        return f'Look at the seeds, and at {suspects}.'
    if np.array_equal(first.data.qpos, second.data.qpos):
        return f'The simulators start in the same pose. Look at {suspects}.'
    return 'The simulators start in different poses. Do both have the same seed?'


def copy_state(source: Any, target: Any) -> None:
    """Makes one MuJoCo go on from where another is."""
    for name in _STATE:
        getattr(target.data, name)[...] = getattr(source.data, name)
    # dm_control ends a step with the first half of the next, which must be done again.
    if getattr(target, 'legacy_step', hasattr(target.data, 'ptr')):
        sys.modules['mujoco'].mj_step1(target.model.ptr, target.data.ptr)
