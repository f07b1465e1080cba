"""One of two compared environments, and what its simulator receives."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.adapters._atari_emulator import frame_counter
from acme_obs_wrappers.tools import _layers, _player

_STEPS = 'number of steps'
# With the controls, these decide MuJoCo's next step.
_STATE = ('qpos', 'qvel', 'act', 'qacc_warmstart', 'mocap_pos', 'mocap_quat')


class Side(_player.Player):
    """One of the two environments.

    Attributes:
        facts: What is known of the simulator's latest `reset` or `step`: its 'number of
            steps', the 'control' that it received, and its 'starting pose'.
    """

    facts: _player.Fields

    def reset(self, seed: int | None = None) -> _player.Fields:
        # A game counts its own frames, and patching it would disable the fast path.
        is_game, self.facts = hasattr(self.simulator, 'ale'), {}
        with _layers.intercepted([] if is_game else [self.simulator], self._watch):
            fields = super().reset(seed)
        self.facts = {_STEPS: self.facts.get(_STEPS) or frame_counter(self.simulator)()}
        self.simulator = _layers.of(self.environment)[0]  # A reset may replace it.
        if self.mujoco is not None:
            self.facts['starting pose'] = np.array(self.mujoco.data.qpos)
        return fields

    @property
    def mujoco(self) -> Any:
        """The owner of MuJoCo's `data`: dm_control's physics, a Gym task, or None."""
        holder = getattr(self.simulator, 'physics', self.simulator)
        return holder if hasattr(getattr(holder, 'data', None), 'qpos') else None

    def step(self, action: Any) -> _player.Fields:
        self.facts = {}
        with _layers.intercepted([self.simulator], self._watch):
            fields = self.fields(self.environment.step(copy_of(action)))
        if self.mujoco is not None:
            self.facts['control'] = np.array(self.mujoco.data.ctrl, float)
        return fields

    def _watch(self, _: int, step: _layers.Step, action: Any) -> Any:
        self.facts[_STEPS] = self.facts.get(_STEPS, 0) + 1
        leaves = [np.ravel(x) for x in tree.flatten(action)]
        if leaves and all(casting.is_real(x.dtype) for x in leaves):
            self.facts['control'] = np.concatenate(leaves, dtype=float)
        return step(action)

    def copy_state(self, source: Side) -> None:
        """Makes this side's MuJoCo continue from the state of the other side's."""
        target = self.mujoco
        for name in _STATE:
            getattr(target.data, name)[...] = getattr(source.mujoco.data, name)
        # dm_control ends a step with the first half of the next, which must be redone.
        if getattr(target, 'legacy_step', hasattr(target.data, 'ptr')):
            sys.modules['mujoco'].mj_step1(target.model.ptr, target.data.ptr)
