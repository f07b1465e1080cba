"""A dm_env that plays a recorded episode, in the place of a simulator."""

from __future__ import annotations

import copy
import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
from dm_env import StepType

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers._dm_control import cameras
from acme_obs_wrappers.tools import _layers
from acme_obs_wrappers.transforms import Nest

LEAVE_IT_OUT = 'Leave it out of wrap, and record outside it'


class RefusalError(ValueError):
    """A layer cannot run on recorded data."""


def refusal(layer: Any, reason: str) -> RefusalError:
    """The error that names a layer, or `wrap` itself for None."""
    name = 'wrap' if layer is None else _layers.name(layer)
    return RefusalError(f'{name} cannot run on this recorded episode: {reason}')


class Tape:
    """Gives a copy of each row in turn, and None for what was not recorded.

    Attributes:
        position: The latest row that it gave, or -1.
        num_steps: The number of the last row.
        refusals: What wrappers have been refused, in case one caught the error.
    """

    def __init__(
        self, nests: Mapping[str, Nest], columns: Mapping[str, Sequence[Array]]
    ) -> None:
        self._nests, self._columns = nests, columns
        self.position, self.num_steps = -1, len(columns['observation'][0]) - 1
        self.refusals: list[str] = []

    def row(self, role: str, index: int) -> Any:
        """One row of a role."""
        if role not in self._columns:
            return None
        return self._nests[role].unflatten(
            copy_of(x[index]) for x in self._columns[role]
        )

    def reset(self) -> dm_env.TimeStep:
        self.position = 0
        return dm_env.TimeStep(StepType.FIRST, None, None, self.row('observation', 0))

    def step(self, action: Any) -> dm_env.TimeStep:
        index = self.position
        self.position += 1
        return dm_env.TimeStep(
            StepType.LAST if self.position == self.num_steps else StepType.MID,
            self.row('reward', index),
            self.row('discount', index),
            self.row('observation', index + 1),
        )


class _StandIn:
    """Refuses to be asked what only the real thing knows.

    An AttributeError would let a wrapper that probes carry on, and act otherwise than
    it does live.
    """

    def __init__(self, real: Any, refusals: list[str], **known: Any) -> None:
        self._real = [real]  # In a list, it is not taken for a layer of the chain.
        self._refusals = refusals
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        if name[0] != '_' and (name == 'physics' or hasattr(self._real[0], name)):
            reason = f'it asks the simulator for {name!r}. {LEAVE_IT_OUT}'
            self._refusals.append(str(refusal(_asker(name), reason)))
            raise RefusalError(self._refusals[-1])
        raise AttributeError(f'A recorded episode has no attribute {name!r}')


def _asker(name: str) -> Any:
    """The wrapper on the call stack that wants an attribute for itself."""
    frame: types.FrameType | None = inspect.currentframe()
    while frame := frame and frame.f_back:
        owner = frame.f_locals.get('self')
        is_forwarding = frame.f_code.co_name in ('__getattr__', name)
        if hasattr(type(owner), 'reset') and not is_forwarding:
            return owner
        if frame.f_globals['__name__'].endswith('.tools.replaying'):
            break
    return None


class Recording(_StandIn, dm_env.Environment):
    """A tape, with the specs of an environment and what else is constant in that."""

    def __init__(self, tape: Tape, nests: Mapping[str, Nest], like: Any) -> None:
        super().__init__(like, tape.refusals, _tape=tape, _nests=nests)
        if hasattr(like, 'control_timestep'):
            # A bare method would have `like` taken for a layer of the chain.
            self.control_timestep = functools.partial(like.control_timestep)
        task: Any = getattr(like, 'task', None)
        if cameras.observables(task):
            # `RemoveVisionWrapper` finds its cameras here, and may switch them off.
            self.task = _StandIn(
                task, tape.refusals, observables=_copies(task.observables)
            )

    def reset(self) -> Any:
        return self._tape.reset()

    def step(self, action: Any) -> Any:
        return self._tape.step(action)

    def observation_spec(self) -> Any:
        return self._nests['observation'].spec

    def action_spec(self) -> Any:
        return self._nests['action'].spec

    def reward_spec(self) -> Any:
        return self._nests['reward'].spec

    def discount_spec(self) -> Any:
        return self._nests['discount'].spec

    def __repr__(self) -> str:
        return '<a recorded episode>'


def _copies(observables: Any) -> Any:
    if isinstance(observables, Mapping):
        return {key: copy.copy(x) for key, x in observables.items()}
    return list(map(_copies, observables))  # Soccer has one dict for each player.
