"""Inspects the contents and memory of timesteps and actions, without their specs."""

from __future__ import annotations

import pickle
import zlib
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import containers, timesteps
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.tools._outlines import walk

ROLES = ('observation', 'reward', 'discount')
Snapshot = dict[Place, Any]
# The address of an array's first byte, and of the one after its last. NumPy 2 moved it.
_span = getattr(np.lib, 'array_utils', np).byte_bounds


class Parts:
    """Every container and leaf of some nests, which are passed by role.

    Attributes:
        values: The containers and leaves themselves, by place.
        arrays: Those that are NumPy arrays.
        snapshot: Their keys and checksums when this object was made.
    """

    def __init__(self, /, **nests: Any) -> None:
        nodes = (x for role, nest in nests.items() for x in walk(nest, Place(role)))
        self.values = dict(nodes)
        self.arrays = {
            k: x for k, x in self.values.items() if isinstance(x, np.ndarray)
        }
        self.snapshot = self._summarize()

    def _summarize(self) -> Snapshot:
        return {place: _summary(value) for place, value in self.values.items()}

    def overwrite(self) -> None:
        """Fills each writable array with zeros."""
        for array in self.arrays.values():
            if array.flags.writeable:
                array[...] = 0

    def changes(self) -> list[Place]:
        """The places of the parts that have changed since the snapshot."""
        return differences(self.snapshot, self._summarize())


def parts(timestep: Any) -> Parts:
    """The parts of a timestep, with any extra fields."""
    fields = {role: getattr(timestep, role) for role in ('step_type', *ROLES)}
    return Parts(**fields, **timesteps.extras(timestep))


def _summary(value: Any) -> Any:
    if containers.is_container(value):
        return list(containers.by_key(value))
    array = np.asarray(value)
    return array.shape, array.dtype, zlib.crc32(_objects(array) or array.tobytes())


def _objects(array: Array) -> bytes:
    """The objects that an array points to, if any."""
    return b''.join(map(_frozen, array.flat)) if array.dtype.hasobject else b''


def _frozen(item: Any) -> bytes:
    try:
        return pickle.dumps(item)  # Items may have no useful `==`, but bytes do.
    except (AttributeError, TypeError, pickle.PicklingError):
        return repr(item).encode()


def differences(first: Snapshot, second: Snapshot) -> list[Place]:
    """The places at which two snapshots differ."""
    return [k for k in {**first, **second} if first.get(k) != second.get(k)]


def held_bytes(found: Parts) -> int:
    """How much memory some parts keep alive. A view keeps its whole base alive."""
    leaves = (x for x in found.values.values() if not containers.is_container(x))
    arrays = map(np.asarray, leaves)
    owners = [x.base if isinstance(x.base, np.ndarray) else x for x in arrays]
    return sum({id(x): x.nbytes + len(_objects(x)) for x in owners}.values())


def sharing(found: Parts, others: Parts) -> list[Place]:
    """The places of the arrays that share memory with any of `others`."""
    theirs = list(others.arrays.values())
    starts, ends = np.reshape([_span(x) for x in theirs], (-1, 2)).T

    def shares(array: Array) -> bool:
        # Comparing addresses first avoids one call for every pair of arrays.
        start, end = _span(array)
        near = np.flatnonzero((starts < end) & (start < ends))
        return any(np.shares_memory(array, theirs[i]) for i in near)

    return [place for place, array in found.arrays.items() if shares(array)]
