"""Looks into timesteps as they are, with no spec to go by."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._core import casting, containers, nests
from acme_obs_wrappers._core.casting import Array
from acme_obs_wrappers._core.leaf import Place
from acme_obs_wrappers.testing import _values

ROLES = ('observation', 'reward', 'discount')
Snapshot = dict[str, Any]


def _walk(value: Any, place: Place) -> Iterator[tuple[str, Any]]:
    yield str(place), value
    if containers.is_container(value):
        for key, child_place in containers.places(value, place).items():
            yield from _walk(containers.by_key(value)[key], child_place)


def parts(timestep: dm_env.TimeStep) -> dict[str, Any]:
    """Every container and leaf of a timestep, by label."""
    walks = (_walk(getattr(timestep, role), Place(role)) for role in ROLES)
    return {label: value for walk in walks for label, value in walk}


def arrays(timestep: dm_env.TimeStep) -> dict[str, Array]:
    """Every NumPy array of a timestep, by label."""
    return {k: x for k, x in parts(timestep).items() if isinstance(x, np.ndarray)}


def snapshot(timestep: dm_env.TimeStep) -> Snapshot:
    """What a timestep holds right now. Equal snapshots are the same bit for bit."""
    result: Snapshot = {'step_type': int(timestep.step_type)}
    for label, value in parts(timestep).items():
        if containers.is_container(value):
            result[label] = list(containers.by_key(value))
        else:
            array = np.asarray(value)
            result[label] = array.shape, array.dtype, _contents(array)
    return result


def _contents(array: Array) -> Any:
    if not array.dtype.hasobject:
        return array.tobytes()
    return [_frozen(item) for item in array.flat]


def _frozen(item: Any) -> Any:
    try:
        return pickle.dumps(item)  # Items may have no useful `==`, but bytes do.
    except (AttributeError, TypeError, pickle.PicklingError):
        return repr(item)


def differences(first: Snapshot, second: Snapshot) -> list[str]:
    """The labels at which two snapshots differ."""
    return [k for k in {**first, **second} if first.get(k) != second.get(k)]


def action_for(environment: dm_env.Environment, tick: int = 0) -> Any:
    """A valid action, which varies with `tick`."""
    layout = nests.parse(environment.action_spec(), Place('action'))
    return layout.unflatten(map(casting.plain, _values.make(layout, tick)))
