"""Checks that every layer of a chain follows the rows of a recorded episode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]
from dm_env import StepType

from acme_obs_wrappers._arrays import bounds
from acme_obs_wrappers._arrays.leaf import unchanged
from acme_obs_wrappers._dm_control.asking import ROLES
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.tools import _layers, _recording
from acme_obs_wrappers.tools._columns import Table
from acme_obs_wrappers.tools._recording import LEAVE_IT_OUT, cannot_run
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest

_MID = StepType.MID
# Their inverses work element by element, so one call inverts a whole column.
_ELEMENTWISE = CanonicalSpecWrapper, SinglePrecisionWrapper, SinglePrecisionWrapperFloat


class Lockstep:
    """Steps a chain row by row, and raises for any layer that departs from the rows.

    The recorded actions are taken outward through the inverses, which gives the action
    that each layer should receive. The layer is handed exactly that action, so a layer
    inside a scaler sees the recorded bits. At the end, what the layer outside really
    sent is compared with it.

    Attributes:
        layers: The tape and each wrapper, innermost first.
        actions: For each layer, the actions that it should receive. It is empty if no
            actions were recorded.
    """

    def __init__(self, tape: _recording.Tape, wrappers: Sequence[Any]) -> None:
        self.layers: list[Any] = [tape, *wrappers]
        self.actions: list[Table] = []
        self._tape = tape
        self._number = 0  # The number of the step under way, from 1.
        # By each layer's index: the steps that it has taken, the actions that were sent
        # to it, and any inverse that must be called at each step.
        self._steps: list[list[int]] = [[] for _ in self.layers]
        self._sent: dict[int, Table] = {}
        self._inverses: dict[int, Any] = {}
        self._missing = ' or '.join(repr(x) for x in ROLES if x not in tape.tables)
        self._asker: Any = None  # The layer that first asked the simulator.
        self._outcome: Any = None  # The latest layer's last reward and discount.

    def reset(self) -> Any:
        """Returns the chain's FIRST timestep."""
        with _layers.intercepted(self.layers[:-1], self._watch_reset, 'reset'):
            timestep = self._watch_reset(-1, self.layers[-1].reset)()
        if self._tape.position:
            raise cannot_run(None, 'its result does not play the environment it got')
        if 'action' in self._tape.tables:
            self.actions = [self._tape.tables['action']]
            for index in range(1, len(self.layers)):
                self.actions.append(self._invert(index))
        return timestep

    def _invert(self, index: int) -> Table:
        """Returns the table of a layer's actions, which `step` may have to fill."""
        layer, inner, count = self.layers[index], self.actions[-1], self._tape.num_steps
        inverse, nest = _inverse(layer), Nest(layer.action_spec(), 'action')
        is_idle = _only_transforms(layer) and 'action' not in access.transforms(layer)
        if index == 1 or not is_idle:  # What reaches the tape is always compared.
            self._sent[index - 1] = Table.empty(inner.nest, count)
        if inverse is unchanged and inner.nest._layout.has_spec(nest.spec):
            return inner
        if type(layer) in _ELEMENTWISE and not self._inverses:
            actions = inverse(inner.nest.unflatten(inner.columns))
            return Table(nest, nest.flatten(actions))
        self._inverses[index] = inverse
        return Table.empty(nest, count)

    def step(self) -> Any:
        """Returns the chain's timestep for the next row."""
        row, self._number = self._number, self._number + 1
        for index, inverse in self._inverses.items():
            try:
                self.actions[index].put(row, inverse(self.actions[index - 1].get(row)))
            except ValueError as error:
                raise self._no_inverse(index, str(error)) from error
        action = self.actions[-1].get(row) if self.actions else None
        return self.take(len(self.layers) - 1, self.layers[-1].step, action)

    def _watch_reset(self, index: int, reset: _layers.Step) -> _layers.Step:
        def watched() -> Any:
            self._check_asked(index + 1)
            try:
                return reset()
            finally:
                self._check_asked(index)

        return watched

    def _check_asked(self, index: int) -> None:
        """Blames the layer whose own code ran last, the first time that it fails."""
        if self._tape.asked:
            self._asker = self._asker or self.layers[index]
            raise _recording.asks(self._asker, self._tape.asked[0]) from None

    def take(self, index: int, step: _layers.Step, action: Any) -> Any:
        """Takes one layer's step, and checks the call and its result."""
        tape, number, taken = self._tape, self._number, self._steps[index]
        if tape.asked or not number or (taken and taken[-1] == number):
            self._check_asked(index + 1)
            does = 'repeats steps' if number else 'drops steps'
            raise cannot_run(self.layers[index + 1], f'it {does}. {LEAVE_IT_OUT}')
        taken.append(number)
        if index in self._sent:
            try:
                self._sent[index].put(number - 1, action)
            except ValueError as error:
                raise self._no_inverse(index + 1, str(error)) from error
            action = self.actions[index].get(number - 1)
        try:
            timestep = step(action)
        except (TypeError, ValueError) as error:
            self._check_asked(index)
            if not self._missing or isinstance(error, _recording.CannotRunError):
                raise
            reason = f'step {number} fails, perhaps as there is no {self._missing}'
            raise cannot_run(self.layers[index], f'{reason}: {error}') from error
        if tape.asked or tape.position != number:
            self._check_asked(index)
            reason = f'it takes no inner step at step {number}. {LEAVE_IT_OUT}'
            raise cannot_run(self.layers[index], reason)
        if timestep.step_type != _MID and number < tape.num_steps:
            reason = f'it ends it at step {number} of {tape.num_steps}'
            raise cannot_run(self.layers[index], f'{reason}. Cut the data there')
        if number > tape.last_row:
            self._check_outcome(index, timestep)
        return timestep

    def _check_outcome(self, index: int, timestep: Any) -> None:
        """The last reward must not come from an observation that was not recorded."""
        layer, inner = self.layers[index], self._outcome
        values = tree.flatten((timestep.reward, timestep.discount))
        self._outcome = np.hstack([np.ravel(x) for x in values]).astype(np.float32)
        # Our step wrappers ignore observations, and transforms get them after rewards.
        is_ours = type(layer).__module__.startswith('acme_obs_wrappers.')
        if is_ours or _only_transforms(layer):
            return
        if not np.array_equal(inner, self._outcome, equal_nan=True):
            raise cannot_run(
                layer,
                'it changes the last reward or discount, and may need the last '
                "observation. Add that, or drop the step with layout='dummy_last'",
            )

    def check_actions(self) -> None:
        """Raises if a layer sent other actions than it should have, beyond rounding."""
        dtypes = [x.dtype for table in self.actions for x in table.nest.leaves]
        dtypes.append(np.dtype(np.float32))  # The data may have been saved as float32.
        rtol = 4 * max(float(np.finfo(x).eps) for x in dtypes if x.kind == 'f')
        for index, sent in reversed(self._sent.items()):
            steps, columns = self._steps[index], self.actions[index].columns
            rows = np.array(steps, int) - 1
            for leaf, got, wanted in zip(sent.nest.leaves, sent.columns, columns):
                got, wanted = got[rows], wanted[rows]
                for i, *_ in np.argwhere(~_is_close(leaf, got, wanted, rtol)):
                    values = f'{got[i]!s:.60} for {wanted[i]!s:.60}'
                    finding = f'at step {steps[i]} it gave {values}'
                    raise self._no_inverse(index + 1, finding)

    def _no_inverse(self, index: int, finding: str) -> ValueError:
        reason = 'no action of the agent gives the recorded one'
        if _inverse(self.layers[index]) is unchanged:
            reason = 'it changes actions, and has no inverse'
        return cannot_run(self.layers[index], f'{reason} ({finding})')


def _is_close(leaf: Leaf, got: Any, wanted: Any, rtol: float) -> Any:
    """Compares elements. Scaling rounds in proportion to the size of the bounds."""
    if leaf.dtype.kind != 'f':
        return got == wanted
    ends = np.abs(np.hstack([np.ravel(x) for x in leaf.bounds or [1.0]]))
    size = np.where(bounds.means_no_limit(ends), 1, ends).max(initial=0)
    return np.isclose(got, wanted, rtol, rtol * size, equal_nan=True)


def _only_transforms(layer: Any) -> bool:
    """Whether a layer does nothing to a step but run its transforms."""
    is_plain = getattr(type(layer), 'step', None) is TransformWrapper.step
    return is_plain and not isinstance(layer, StepWrapper)


def _inverse(layer: Any) -> Any:
    """Returns a layer's inverse. With none, it must pass actions on unchanged."""
    is_ours = isinstance(layer, TransformWrapper)
    transform = access.transforms(layer).get('action') if is_ours else None
    return transform.inverse if transform and transform.inverse else unchanged
