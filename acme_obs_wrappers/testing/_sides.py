"""Watches the simulators of two compared environments, to explain a difference."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.leaf import Place, copy_of
from acme_obs_wrappers.testing import _differences
from acme_obs_wrappers.tools import _layers, _outlines, _player

# With the controls, these decide MuJoCo's next step.
_STATE = ('qpos', 'qvel', 'act', 'qacc_warmstart', 'mocap_pos', 'mocap_quat')
_ROUNDING = 1e-6  # A few float32 roundings, as a fraction of the largest control.


class Side(_player.Player):
    """One of the two environments.

    Attributes:
        control: The latest action as the simulator received it, or None if unknown.
        num_steps: The simulator's steps during the latest `step` or `reset`.
    """

    control: casting.Array | None = None
    num_steps = 0

    def reset(self, seed: int | None = None) -> _player.Fields:
        # A game counts its own frames, and patching it would disable the fast path.
        ale: Any = getattr(self.simulator, 'ale', None)
        is_game, self.num_steps = hasattr(ale, 'getEpisodeFrameNumber'), 0
        with _layers.intercepted([] if is_game else [self.simulator], self._watch):
            fields = super().reset(seed)
        if is_game:
            self.num_steps = ale.getEpisodeFrameNumber()
        self.simulator = _layers.of(self.environment)[0]  # A reset may replace it.
        return fields

    @property
    def mujoco(self) -> Any:
        """The owner of MuJoCo's `data`: dm_control's physics, a Gym task, or None."""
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
            nodes = sorted(_outlines.walk(action, Place('')), key=lambda x: str(x[0]))
            leaves = [np.ravel(x) for _, x in nodes if not containers.is_container(x)]
            if leaves and all(casting.is_real(x.dtype) for x in leaves):
                self.control = np.concatenate(leaves)
            return step(action)

        return _layers.reading_no_observation(note)

    def copy_state(self, source: Side) -> None:
        """Makes this side's MuJoCo continue from the state of the other side's."""
        target = self.mujoco
        for name in _STATE:
            getattr(target.data, name)[...] = getattr(source.mujoco.data, name)
        # dm_control ends a step with the first half of the next, which must be redone.
        if getattr(target, 'legacy_step', hasattr(target.data, 'ptr')):
            sys.modules['mujoco'].mj_step1(target.model.ptr, target.data.ptr)


class Diagnosis:
    """How the two simulators have been driven differently so far."""

    def __init__(self, expected: Side, actual: Side, resync: bool) -> None:
        self._sides, self._resync = (expected, actual), resync
        self._noops = self._first_gap = ''
        self._has_controls, self._gap, self._largest = False, 0.0, 1.0

    def _are_alike(self) -> bool:
        first, second = self._sides
        are_mujoco = first.mujoco is not None and second.mujoco is not None
        return are_mujoco or type(first.simulator) is type(second.simulator)

    def note_reset(self, episode: int) -> None:
        """Notes whether the simulators took different numbers of steps in a reset."""
        first, second = (side.num_steps for side in self._sides)
        if first != second and self._are_alike() and not self._noops:
            self._noops = (
                f'The simulators had taken {first} and {second} steps when episode '
                f'{episode} began, as happens when no-op starts draw different '
                'numbers. That alone can explain the difference. To compare the rest, '
                'build both chains with noop_max=0.'
            )

    def note_step(self, when: str, tolerance: _differences.Tolerance) -> str | None:
        """Notes the controls, and returns how they differ if beyond the tolerance."""
        expected, actual = (side.control for side in self._sides)
        if expected is None or actual is None or not self._are_alike():
            return None
        self._has_controls = True
        if expected.shape != actual.shape:
            self._first_gap, self._gap = when, np.inf
            return f'in size (expected {expected.size}, got {actual.size})'
        if gap := float(_differences.gaps(expected, actual).max(initial=0)):
            self._first_gap, self._gap = self._first_gap or when, max(self._gap, gap)
            self._largest = max(self._largest, float(np.abs(expected).max()))
        return _differences.of_arrays(expected, actual, tolerance)

    def explain(self, episode: int, step: int) -> str:
        """Says where to look for the cause of a difference."""
        return self._noops or (self._at_step() if step else self._at_reset(episode))

    def _at_step(self) -> str:
        if not self._has_controls:
            return "The simulators' controls could not be compared."
        first, second = (side.num_steps for side in self._sides)
        if first and second and first != second:
            return f'The simulators took {first} and {second} steps for this one.'
        if not self._gap:
            return 'The simulators got the same controls.'
        found = (
            f'The simulators got different controls, first {self._first_gap}, and by '
            f'at most {self._gap:.3g}.'
        )
        if self._gap > _ROUNDING * self._largest:
            return f'{found} That is more than rounding.'
        advice = 'To allow for it, pass rtol and atol, and on MuJoCo resync=True.'
        if self._resync:
            advice = 'With resync=True, the rounding error had only this step to grow.'
        return f'{found} That is the size of rounding.\n{advice}'

    def _at_reset(self, episode: int) -> str:
        suspects = 'the order of keys and the padding of stacks'
        if episode > 1:
            suspects = 'what a wrapper keeps from one episode to the next'
        first, second = (side.mujoco for side in self._sides)
        if first is None or second is None:
            return f'Look at the seeds, and at {suspects}.'
        if np.array_equal(first.data.qpos, second.data.qpos):
            return f'The simulators start in the same pose. Look at {suspects}.'
        return 'The simulators start in different poses. Do both have the same seed?'
