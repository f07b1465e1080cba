"""One of two compared environments, and what its simulator receives."""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.tools import _layers, _player

# With the controls, these decide MuJoCo's next step.
_STATE = ('qpos', 'qvel', 'act', 'qacc_warmstart', 'mocap_pos', 'mocap_quat')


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
            self.control = np.array(self.mujoco.data.ctrl, float)
        return fields

    def _watch(self, _: int, step: _layers.Step, action: Any) -> Any:
        self.num_steps += 1
        leaves = [np.ravel(x) for x in tree.flatten(action)]
        if leaves and all(casting.is_real(x.dtype) for x in leaves):
            self.control = np.concatenate(leaves, dtype=float)
        return step(action)

    def copy_state(self, source: Side) -> None:
        """Makes this side's MuJoCo continue from the state of the other side's."""
        target = self.mujoco
        for name in _STATE:
            getattr(target.data, name)[...] = getattr(source.mujoco.data, name)
        # dm_control ends a step with the first half of the next, which must be redone.
        if getattr(target, 'legacy_step', hasattr(target.data, 'ptr')):
            sys.modules['mujoco'].mj_step1(target.model.ptr, target.data.ptr)
