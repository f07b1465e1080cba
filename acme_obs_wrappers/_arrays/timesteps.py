"""Timesteps of any class, and a count of the episode boundaries seen in them."""

from __future__ import annotations

import contextvars
import copy
import dataclasses
from typing import Any, cast

import dm_env
import numpy as np

FIELDS = dm_env.TimeStep._fields

# When an inner `step` raises, its timestep is lost, and with it perhaps a FIRST. The
# wrappers that did see one count it here, for those further out, whatever lies between
# them. Each thread has a count of its own.
_BOUNDARIES = contextvars.ContextVar('boundaries', default=0)
boundaries_seen = _BOUNDARIES.get


def count_boundary() -> None:
    """Notes that an episode has begun or ended."""
    _BOUNDARIES.set(boundaries_seen() + 1)


def unpack(timestep: Any) -> list[Any]:
    """The four fields of a namedtuple or dataclass that stands for a `TimeStep`."""
    can_replace = hasattr(timestep, '_replace') or dataclasses.is_dataclass(timestep)
    if not (can_replace and all(hasattr(timestep, name) for name in FIELDS)):
        raise ValueError(
            f'expected a timestep: a namedtuple or dataclass with the fields {FIELDS}; '
            f'got a {type(timestep).__name__}'
        )
    return [getattr(timestep, name) for name in FIELDS]


def extras(timestep: Any) -> dict[str, Any]:
    """The fields beyond those four."""
    if dataclasses.is_dataclass(timestep):
        names = [field.name for field in dataclasses.fields(timestep)]
    else:
        names = getattr(timestep, '_fields', [])
    return {name: getattr(timestep, name) for name in names if name not in FIELDS}


def replace(timestep: Any, **changes: Any) -> dm_env.TimeStep:
    """A timestep of the same class, with the same extra fields."""
    if hasattr(timestep, '_replace'):
        return cast(dm_env.TimeStep, timestep._replace(**changes))
    # `dataclasses.replace` would reset the fields that have `init=False`.
    result: dm_env.TimeStep = copy.copy(timestep)
    for name, value in changes.items():
        object.__setattr__(result, name, value)
    return result


def single(step_type: Any, wrapper: object) -> dm_env.StepType:
    """Reads a step type that may be an int or an array, and refuses a batch."""
    if np.ndim(step_type):
        raise ValueError(
            f'{type(wrapper).__name__} does not take batched timesteps, but step_type '
            f'has shape {np.shape(step_type)}. Wrap each environment of the batch'
        )
    return dm_env.StepType(np.asarray(step_type).item())


def note_lost(timestep: Any) -> None:
    """Counts the boundary, if any, in a timestep that an error will not let through."""
    step_type: Any = getattr(timestep, 'step_type', None)
    ends = dm_env.StepType.FIRST, dm_env.StepType.LAST
    if not np.ndim(step_type) and step_type in ends:
        count_boundary()
