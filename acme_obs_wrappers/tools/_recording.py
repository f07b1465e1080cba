"""A dm_env that plays a recorded episode in place of a simulator."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
import tree  # type: ignore[import-untyped]
from dm_env import StepType

from acme_obs_wrappers._dm_control import cameras
from acme_obs_wrappers.tools import _layers
from acme_obs_wrappers.tools._columns import Table
from acme_obs_wrappers.tools._layouts import Layout
from acme_obs_wrappers.transforms import Nest

LEAVE_IT_OUT = 'Leave that wrapper out of wrap, and record outside it'


class Tape:
    """Returns a copy of each row in turn, and None for a role that was not recorded.

    Where the last observation was not recorded, the one before it is repeated. The tape
    lies behind `Recording`, so that wrappers cannot take its attributes for the
    simulator's, and its steps can be watched even if a wrapper has bound `env.step`.

    Attributes:
        position: The number of steps that it has taken, or -1 before a reset.
        running: The layer whose own code is running, or None for `wrap` itself.
        was_rendered: Whether `wrap` itself has been given a made-up image.
        errors: What `cannot_run` has returned. A wrapper may have caught the error.
    """

    def __init__(self, tables: Mapping[str, Table], layout: Layout) -> None:
        self.tables, self.position = tables, -1
        self.num_steps, self.last_row = layout.num_steps, layout.num_observations - 1
        self.running: Any = None
        self.was_rendered = False
        self.errors: list[ValueError] = []

    def cannot_run(self, layer: Any, reason: str) -> ValueError:
        """Keeps and returns an error that names a layer, or `wrap` itself for None."""
        name = 'wrap' if layer is None else _layers.name(layer)
        error = ValueError(f'{name} cannot run on this recorded episode: {reason}')
        self.errors.append(error)
        return error

    def asked_for(self, name: str) -> ValueError:
        reason = f'it asks the simulator for {name!r}. {LEAVE_IT_OUT}'
        return self.cannot_run(self.running, reason)

    def reset(self) -> dm_env.TimeStep:
        self.position = 0
        return dm_env.TimeStep(StepType.FIRST, None, None, self._observation())

    def step(self, action: Any) -> dm_env.TimeStep:
        tables, row = self.tables, self.position
        self.position += 1
        return dm_env.TimeStep(
            StepType.LAST if self.position == self.num_steps else StepType.MID,
            tables['reward'].get(row) if 'reward' in tables else None,
            tables['discount'].get(row) if 'discount' in tables else None,
            self._observation(),
        )

    def _observation(self) -> Any:
        return self.tables['observation'].get(min(self.position, self.last_row))


class _StandIn:
    """Raises when it is asked for an attribute that only the real object has.

    An AttributeError would let a wrapper that probes for the attribute continue, and
    behave differently than it does live.
    """

    def __init__(self, real: Any, tape: Tape, **known: Any) -> None:
        self._real = [real]  # In a list, it is not taken for a layer of the chain.
        self._tape = tape
        vars(self).update(known)

    def __getattr__(self, name: str) -> Any:
        if name[0] != '_' and hasattr(self._real[0], name):
            raise self._tape.asked_for(name)
        raise AttributeError(f'A recorded episode has no attribute {name!r}')


class Recording(_StandIn, dm_env.Environment):
    """A tape, with the specs and the other constants of an environment."""

    def __init__(self, tape: Tape, nests: Mapping[str, Nest], like: Any) -> None:
        super().__init__(like, tape, _recorded_specs=nests)

        def render(*_: Any, **__: Any) -> Any:
            """Lets a camera be built, so that the error can name it as it runs."""
            if tape.running:
                raise tape.asked_for('physics')
            tape.was_rendered = True
            return np.zeros((1, 1, 3), np.uint8)

        self.physics = _StandIn(getattr(like, 'physics', None), tape, render=render)
        if hasattr(like, 'control_timestep'):
            # A bare method would make `like` count as a layer of the chain.
            self.control_timestep = functools.partial(like.control_timestep)
        if (task := getattr(like, 'task', None)) is not None:
            # `RemoveVisionWrapper` finds its cameras here, and may switch them off.
            found = task.observables if cameras.observables(task) else {}
            copies = tree.map_structure(copy.copy, found)
            self.task = _StandIn(task, tape, observables=copies)

    def reset(self) -> Any:
        return self._tape.reset()

    def step(self, action: Any) -> Any:
        return self._tape.step(action)

    def observation_spec(self) -> Any:
        return self._recorded_specs['observation'].spec

    def action_spec(self) -> Any:
        return self._recorded_specs['action'].spec

    def reward_spec(self) -> Any:
        return self._recorded_specs['reward'].spec

    def discount_spec(self) -> Any:
        return self._recorded_specs['discount'].spec

    def __repr__(self) -> str:
        return '<a recorded episode, which has no simulator>'
