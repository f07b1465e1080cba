"""Holds every layer of a chain to the rows of a recorded episode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from dm_env import StepType

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.leaf import copy_of, unchanged
from acme_obs_wrappers.tools import _layers, _recording
from acme_obs_wrappers.tools._recording import LEAVE_IT_OUT, refusal
from acme_obs_wrappers.transforms import Leaf, Nest


class Lockstep:
    """Steps a chain row by row, and refuses any layer that departs from the rows.

    For each row, the recorded action is first taken outward through the inverses. Each
    layer must then get about that action from the one outside it, and is handed exactly
    that action. So a layer inside a scaler sees the recorded bits.
    """

    def __init__(
        self, tape: _recording.Tape, wrappers: Sequence[Any], missing: Sequence[str]
    ) -> None:
        """Takes the wrappers innermost first, and the roles that were not recorded."""
        self.layers: list[Any] = [tape, *wrappers]
        self._tape, self._missing = tape, missing
        self._row, self._latest_rows = 0, [0] * len(self.layers)
        self._actions: list[Any] = [None] * len(self.layers)
        self._nests: list[Nest] = []
        self._inverses: list[Callable[[Any], Any] | None] = []
        self._slack: dict[Leaf, tuple[float, float]] = {}

    def reset(self, actions: Nest) -> Any:
        """Returns the chain's FIRST, given the spec of the recorded actions."""
        timestep = self.layers[-1].reset()
        if self._tape.position:
            raise refusal(None, 'its result does not play the environment that it got')
        if 'action' not in self._missing:
            self._nests, self._inverses = [actions], [None]
            for wrapper in self.layers[1:]:
                if not actions._layout.has_spec(spec := wrapper.action_spec()):
                    actions = Nest(spec, 'action')
                self._nests.append(actions)
                self._inverses.append(_inverse(wrapper))
            self._slack = _slack(self._nests)
        return timestep

    def step(self) -> tuple[Any, Any]:
        """Returns the agent's action for the next row, and the chain's timestep."""
        action = self._tape.row('action', self._row)
        self._row += 1
        for index, nest in enumerate(self._nests):
            if index and (self._inverses[index] or nest is not self._nests[index - 1]):
                action = self._outward(index, action)
            self._actions[index] = action
        return action, self._take(-1, self.layers[-1].step, copy_of(action))

    def _outward(self, index: int, action: Any) -> Any:
        nest, inverse = self._nests[index], self._inverses[index]
        try:
            return nest.fit(inverse(copy_of(action)) if inverse else action)
        except ValueError as error:
            raise self._no_inverse(index, str(error)) from error

    def watch(self, index: int, step: _layers.Step) -> _layers.Step:
        """What stands in for a layer's `step`."""
        return lambda action: self._take(index, step, self._admit(index, action))

    def _take(self, index: int, step: _layers.Step, action: Any) -> Any:
        """Takes one layer's step. The outermost layer has the index -1."""
        row, layer = self._row, self.layers[index]
        try:
            timestep = step(action)
        except (TypeError, ValueError) as error:
            if not self._missing or isinstance(error, _recording.RefusalError):
                raise
            lacks = ' or '.join(map(repr, self._missing))
            reason = f'it fails at step {row}, perhaps as there is no {lacks}: {error}'
            raise refusal(layer, reason) from error
        if self._tape.refusals:
            raise _recording.RefusalError(self._tape.refusals[0])
        if self._tape.position != row:
            raise refusal(
                layer, f'it takes no inner step at step {row}. {LEAVE_IT_OUT}'
            )
        if timestep.step_type != StepType.MID and row < self._tape.num_steps:
            where = f'step {row} of {self._tape.num_steps}'
            raise refusal(layer, f'it ends it at {where}. Cut the data there')
        return timestep

    def _admit(self, index: int, action: Any) -> Any:
        """Checks a call from the layer outside. Returns the action to go on with."""
        if self._latest_rows[index] == self._row:
            does = 'repeats steps' if self._row else 'drops steps'
            raise refusal(self.layers[index + 1], f'it {does}. {LEAVE_IT_OUT}')
        self._latest_rows[index] = self._row
        if not self._nests:
            return action
        nest, wanted = self._nests[index], self._actions[index]
        try:
            values = nest.flatten(action)
        except ValueError as error:
            raise self._no_inverse(index + 1, str(error)) from error
        for leaf, got, value in zip(nest.leaves, values, nest.flatten(wanted)):
            if not _is_close(np.asarray(got), np.asarray(value), self._slack.get(leaf)):
                finding = f'at step {self._row} it gave {got!s:.60} for {value!s:.60}'
                raise self._no_inverse(index + 1, finding)
        return copy_of(wanted)

    def _no_inverse(self, index: int, finding: str) -> ValueError:
        if self._inverses[index]:
            reason = 'no action of the agent gives the recorded one'
        else:
            reason = 'it changes actions, and has no inverse'
        return refusal(self.layers[index], f'{reason} ({finding})')


def _inverse(layer: Any) -> Callable[[Any], Any] | None:
    if not isinstance(layer, _chains.OurWrapper):
        return None
    inverse = layer._engine_runner.pipeline(layer).action_inverse
    return None if inverse is unchanged else inverse


def _slack(nests: Sequence[Nest]) -> dict[Leaf, tuple[float, float]]:
    """For each float leaf, the relative and absolute error that rounding can cause."""
    leaves = [x for nest in nests for x in nest.leaves if x.dtype.kind == 'f']
    # The data may have been saved as float32.
    dtypes: list[Any] = [np.float32, *(x.dtype for x in leaves)]
    share = 4 * max(float(np.finfo(x).eps) for x in dtypes)

    def reach(leaf: Leaf) -> float:
        ends = np.abs(np.concatenate([np.ravel(x) for x in leaf.bounds or [1.0]]))
        return float(np.where(bounds.means_no_limit(ends), 1, ends).max(initial=0))

    return {leaf: (share, share * reach(leaf)) for leaf in leaves}


def _is_close(
    got: casting.Array, wanted: casting.Array, slack: tuple[float, float] | None
) -> bool:
    if got.size != wanted.size:
        return False
    if got.dtype == wanted.dtype and got.tobytes() == wanted.tobytes():
        return True
    got = got.reshape(wanted.shape)
    if slack is None or not casting.is_real(got.dtype):
        return bool(np.array_equal(got, wanted))
    return bool((np.abs(got - wanted) <= slack[0] * np.abs(wanted) + slack[1]).all())
