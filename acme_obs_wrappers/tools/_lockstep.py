"""Checks that every layer of a chain follows the rows of a recorded episode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]
from dm_env import StepType

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import bounds
from acme_obs_wrappers._arrays.leaf import unchanged
from acme_obs_wrappers._dm_control.asking import ROLES
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper
from acme_obs_wrappers.single_precision import CASTS
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.tools import _layers
from acme_obs_wrappers.tools._columns import Table
from acme_obs_wrappers.tools._recording import LEAVE_IT_OUT, Tape
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest

_MID = StepType.MID  # Looking it up for every layer and row is measurable.
# Their inverses work element by element, so one call inverts a whole column.
_ELEMENTWISE = CanonicalSpecWrapper, *CASTS


class Lockstep:
    """Steps a chain row by row, and raises for any layer that departs from the rows.

    The recorded actions are taken outward through the inverses, which gives the action
    that each layer should receive. The layer is handed exactly that action, so no
    rounding builds up on the way back in. At the end, the action that the layer outside
    really sent is compared with it.

    Attributes:
        layers: The tape and each wrapper, innermost first.
        actions: For each layer, the actions that it should receive. It is empty if no
            actions were recorded.
    """

    def __init__(self, tape: Tape, wrappers: Sequence[Any]) -> None:
        self.layers: list[Any] = [tape, *wrappers]
        self.actions: list[Table] = []
        self._tape = tape
        self._number = 0  # The number of the step under way, from 1.
        # By a layer's index: the actions that were sent to it, with their row numbers.
        self._sent: dict[int, tuple[Table, list[int]]] = {}
        self._inverses: dict[int, Any] = {}  # Those that are called at each step.
        self._outcome: Any = None  # The latest layer's last reward and discount.

    def reset(self) -> Any:
        """Returns the chain's FIRST timestep."""
        with _layers.intercepted(self.layers[:-1], self._run, 'reset'):
            timestep = self._run(-1, self.layers[-1].reset)
        if self._tape.was_rendered:
            raise self._tape.asked_for('physics')
        if self._tape.position:
            raise self._tape.cannot_run(None, 'it does not play the environment it got')
        if 'action' in self._tape.tables:
            self.actions = [self._tape.tables['action']]
            for index in range(1, len(self.layers)):
                self.actions.append(self._invert(index))
        return timestep

    def _invert(self, index: int) -> Table:
        """Returns the table of a layer's actions, which `step` may have to fill."""
        layer, inner, count = self.layers[index], self.actions[-1], self._tape.num_steps
        inverse, nest = _inverse(layer), Nest(layer.action_spec(), 'action')
        is_idle = _only_transforms(layer) and not access.pipeline(layer).action
        if index == 1 or not is_idle:  # What reaches the tape is always compared.
            self._sent[index - 1] = Table.empty(inner.nest, count), []
        if inverse is unchanged and inner.nest._layout.has_spec(nest.spec):
            return inner
        if type(layer) in _ELEMENTWISE and not self._inverses:
            actions = inverse(inner.nest.unflatten(inner.columns))
            return Table(nest, nest.flatten(actions))
        self._inverses[index] = inverse  # It may depend on the wrapper's state.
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
        return self.take(-1, self.layers[-1].step, action)

    def take(self, index: int, step: _layers.Step, action: Any) -> Any:
        """Takes one layer's step, and checks the call and its result.

        It must intercept each inner layer's `step`, from before `reset`.
        """
        tape, number, layer = self._tape, self._number, self.layers[index]
        if not number or tape.position == number:
            does = 'repeats steps' if number else 'drops steps'
            raise tape.cannot_run(tape.running, f'it {does}. {LEAVE_IT_OUT}')
        if index in self._sent:
            sent, rows = self._sent[index]
            sent.put(number - 1, action)
            rows.append(number - 1)
            # The tape, at index 0, ignores its action.
            action = self.actions[index].get(number - 1) if index else None
        timestep = self._run(index, step, action)
        if tape.position != number:
            reason = f'it takes no inner step at step {number}. {LEAVE_IT_OUT}'
            raise tape.cannot_run(layer, reason)
        if timestep.step_type != _MID and number < tape.num_steps:
            reason = f'it ends the episode at step {number} of {tape.num_steps}'
            raise tape.cannot_run(layer, f'{reason}. Cut the data there')
        if number > tape.last_row:
            self._check_outcome(layer, timestep)
        return timestep

    def _run(self, index: int, method: _layers.Step, *arguments: Any) -> Any:
        """Calls a layer's `reset` or `step`, and blames it for what fails meanwhile."""
        tape = self._tape
        caller, tape.running = tape.running, self.layers[index]
        try:
            return method(*arguments)
        except (TypeError, ValueError) as error:
            if tape.errors or not self._number:
                raise
            missing = ' or '.join(repr(x) for x in ROLES if x not in tape.tables)
            hint = missing and f', perhaps as there is no {missing}'
            reason = f'step {self._number} fails{hint}: {error}'
            raise tape.cannot_run(tape.running, reason) from error
        finally:
            tape.running = caller
            if tape.errors:
                raise tape.errors[0]

    def _check_outcome(self, layer: Any, timestep: Any) -> None:
        """The last reward must not come from an observation that was not recorded."""
        values = tree.flatten((timestep.reward, timestep.discount))
        inner, self._outcome = self._outcome, np.concatenate(values, None).astype('f4')
        # Our step wrappers ignore observations, and transforms get them after rewards.
        is_safe = _chains.is_ours(type(layer)) or _only_transforms(layer)
        if not (is_safe or np.array_equal(inner, self._outcome, equal_nan=True)):
            raise self._tape.cannot_run(
                layer,
                'it changes the last reward or discount, and may need the last '
                "observation. Add that, or drop the step with layout='dummy_last'",
            )

    def check_actions(self) -> None:
        """Raises if a layer sent other actions than it should have, beyond rounding."""
        dtypes = [x.dtype for table in self.actions for x in table.nest.leaves]
        dtypes.append(np.dtype(np.float32))  # The data may have been saved as float32.
        rtol = 4 * max(float(np.finfo(x).eps) for x in dtypes if x.kind == 'f')
        for index, (sent, rows) in reversed(self._sent.items()):
            columns = self.actions[index].columns
            for leaf, got, wanted in zip(sent.nest.leaves, sent.columns, columns):
                got, wanted = got[rows], wanted[rows]
                for at in map(tuple, np.argwhere(~_is_close(leaf, got, wanted, rtol))):
                    values = f'{got[at]!s:.60} for the recorded {wanted[at]!s:.60}'
                    finding = f'at step {rows[at[0]] + 1} it gave {values}'
                    raise self._no_inverse(index + 1, finding)

    def _no_inverse(self, index: int, finding: str) -> ValueError:
        reason = 'no action of the agent gives the recorded one'
        remedy = 'If the actions were recorded outside this wrapper, move it to `like`'
        if _inverse(self.layers[index]) is unchanged:
            reason = 'it changes actions, and has no inverse'
        return self._tape.cannot_run(
            self.layers[index], f'{reason} ({finding}). {remedy}'
        )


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
    transform = access.pipeline(layer).transforms.get('action') if is_ours else None
    return transform.inverse if transform and transform.inverse else unchanged
