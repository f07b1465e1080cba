"""Timesteps of any class: namedtuples or dataclasses, perhaps with extra fields."""

from __future__ import annotations

import copy
import dataclasses
import functools
from typing import Any, cast

import numpy as np
from dm_env import StepType, TimeStep

FIELDS = TimeStep._fields
# Takes a tuple of the four, in half the time of the constructor.
make = functools.partial(tuple.__new__, TimeStep)


def plain(timestep: Any, wrapper: object) -> TimeStep:
    """Returns the four fields as a `TimeStep` with a `StepType`. A batch raises."""
    if type(timestep) is TimeStep and type(timestep.step_type) is StepType:
        return timestep
    can_replace = hasattr(timestep, '_replace') or dataclasses.is_dataclass(timestep)
    if not (can_replace and all(hasattr(timestep, name) for name in FIELDS)):
        raise ValueError(
            f'expected a timestep: a namedtuple or dataclass with the fields {FIELDS}; '
            f'got a {type(timestep).__name__}'
        )
    step_type, *rest = (getattr(timestep, name) for name in FIELDS)
    if np.ndim(step_type):
        raise ValueError(
            f'{type(wrapper).__name__} does not take batched timesteps, but step_type '
            f'has shape {np.shape(step_type)}. Wrap each environment of the batch'
        )
    return TimeStep(StepType(np.asarray(step_type).item()), *rest)


def like(
    original: Any, step_type: StepType, reward: Any, discount: Any, observation: Any
) -> TimeStep:
    """Undoes `plain`: the result has the original's class and extra fields."""
    if original.step_type == step_type:
        step_type = original.step_type  # It may be an int or an array.
    values = step_type, reward, discount, observation
    return replace(original, **dict(zip(FIELDS, values)))


def extras(timestep: Any) -> dict[str, Any]:
    """The fields beyond those four."""
    if dataclasses.is_dataclass(timestep):
        names = [field.name for field in dataclasses.fields(timestep)]
    else:
        names = getattr(timestep, '_fields', [])
    return {name: getattr(timestep, name) for name in names if name not in FIELDS}


def replace(timestep: Any, **changes: Any) -> TimeStep:
    """A timestep of the same class, with the same extra fields."""
    if hasattr(timestep, '_replace'):
        return cast(TimeStep, timestep._replace(**changes))
    # `dataclasses.replace` would reset the fields that have `init=False`.
    result: TimeStep = copy.copy(timestep)
    for name, value in changes.items():
        object.__setattr__(result, name, value)
    return result
