"""Looks into timesteps and actions as they are, with no spec to go by."""

from __future__ import annotations

import bisect
import itertools
import pickle
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import containers, timesteps
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place

ROLES = ('observation', 'reward', 'discount')
Parts = dict[str, Any]  # Every container and leaf, by label.
Snapshot = dict[str, Any]


def _is_container(value: Any) -> bool:
    return type(value) is not np.ndarray and containers.is_container(value)


def _walk(value: Any, place: Place) -> Iterator[tuple[str, Any]]:
    yield str(place), value
    if _is_container(value):
        items = containers.by_key(value)
        for key, child_place in containers.places(value, place).items():
            yield from _walk(items[key], child_place)


def parts_of(value: Any, role: str) -> Parts:
    """The parts of one nest."""
    return dict(_walk(value, Place(role)))


def parts(timestep: Any) -> Parts:
    """The parts of a timestep, with any extra fields."""
    fields = {role: getattr(timestep, role) for role in ('step_type', *ROLES)}
    fields.update(timesteps.extras(timestep))
    return {k: x for role, nest in fields.items() for k, x in _walk(nest, Place(role))}


def arrays(found: Parts) -> dict[str, Array]:
    """The NumPy arrays among some parts."""
    return {k: x for k, x in found.items() if isinstance(x, np.ndarray)}


def snapshot(found: Parts) -> Snapshot:
    """What some parts hold right now, as checksums, which take no room."""
    result: Snapshot = {}
    for label, value in found.items():
        if _is_container(value):
            result[label] = list(containers.by_key(value))
        else:
            array = np.asarray(value)
            result[label] = array.shape, array.dtype, zlib.crc32(_contents(array))
    return result


def _contents(array: Array) -> Any:
    if array.dtype.hasobject:
        return b''.join(map(_frozen, array.flat))
    return (
        np.ascontiguousarray(array).reshape(-1).view(np.uint8) if array.nbytes else b''
    )


def _frozen(item: Any) -> bytes:
    try:
        return pickle.dumps(item)  # Items may have no useful `==`, but bytes do.
    except (AttributeError, TypeError, pickle.PicklingError):
        return repr(item).encode()


def differences(first: Snapshot, second: Snapshot) -> list[str]:
    """The labels at which two snapshots differ."""
    return [k for k in {**first, **second} if first.get(k) != second.get(k)]


def held_bytes(found: Parts) -> int:
    """How much memory some parts keep alive. A view keeps all that it looks into."""
    sizes = {}
    for value in found.values():
        if not _is_container(value):
            while isinstance(getattr(value, 'base', None), np.ndarray):
                value = value.base
            array = np.asarray(value)
            is_opaque = array.dtype.hasobject
            sizes[id(value)] = len(_contents(array)) if is_opaque else array.nbytes
    return sum(sizes.values())


def _span(array: Array) -> tuple[int, int]:
    """The address of an array's first byte, and of the one after its last."""
    start = array.__array_interface__['data'][0]
    reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides)]
    low, high = sum(min(x, 0) for x in reaches), sum(max(x, 0) for x in reaches)
    return start + low, start + high + array.itemsize


def sharing(found: Parts, others: Mapping[str, Any]) -> list[str]:
    """The labels of the arrays that share memory with any of `others`."""
    theirs = {k: x for k, x in arrays(dict(others)).items() if x.size}
    # By address, so that each array is held only against those that it overlaps.
    ordered = sorted(((*_span(x), x) for x in theirs.values()), key=lambda x: x[0])
    starts = [start for start, _, _ in ordered]
    furthest = list(itertools.accumulate((end for _, end, _ in ordered), max))

    def shares(label: str, array: Array) -> bool:
        start, end = _span(array)
        near = range(
            bisect.bisect_right(furthest, start), bisect.bisect_left(starts, end)
        )
        if near and label in theirs and np.shares_memory(array, theirs[label]):
            return True
        return any(np.shares_memory(array, ordered[i][2]) for i in near)

    return [k for k, x in arrays(found).items() if x.size and shares(k, x)]
