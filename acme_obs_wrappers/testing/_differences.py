"""Says how two nests of values, or two outlines of specs, differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.tools import _outlines
from acme_obs_wrappers.tools._outlines import Outline


class Tolerance(NamedTuple):
    """A number may differ by `atol + rtol * abs(expected)`. NaN equals NaN."""

    rtol: float = 0.0
    atol: float = 0.0


def gaps(expected: Array, actual: Array) -> Array:
    """How far apart each pair of real numbers is: 0 only if the two are the same."""
    # A float cannot hold every 64-bit integer, and NumPy's integers wrap.
    exact = float if expected.dtype.kind == 'f' or expected.itemsize < 8 else object
    with np.errstate(all='ignore'):
        same = (expected == actual) | ((expected != expected) & (actual != actual))
        found = np.asarray(abs(expected.astype(exact) - actual.astype(exact)), float)
    return np.where(same, 0.0, np.where(np.isnan(found), np.inf, found))


def of_arrays(expected: Array, actual: Array, tolerance: Tolerance) -> str | None:
    """How two arrays of one shape and dtype differ, in their worst element."""
    if not expected.dtype.hasobject and np.array_equal(expected, actual):
        return None
    if casting.is_real(expected.dtype):
        found = gaps(expected, actual)
        size = np.nan_to_num(np.abs(expected.astype(float)), posinf=0)
        found[found <= tolerance.atol + tolerance.rtol * size] = 0
        by = f'by {found.max():.3g} '
    else:
        pairs = zip(expected.flat, actual.flat)
        found = np.array([not np.array_equal(*x) for x in pairs]).reshape(actual.shape)
        by = ''
    if not found.any():
        return None
    index = tuple(map(int, np.unravel_index(found.argmax(), found.shape)))
    values = f'expected {expected[index]!s:.60}, got {actual[index]!s:.60}'
    if not index:
        return f'{by}({values})'
    count = f'{np.count_nonzero(found)} of {found.size} elements'
    return f'{by}at {list(index)} ({values}), in {count}'


def of_values(
    expected: Any, actual: Any, name: str, tolerance: Tolerance, ordered: bool
) -> tuple[Place, str] | None:
    """Where two nests first differ, and how. `ordered` says if key order counts."""
    others = dict(_outlines.walk(actual, Place(name)))
    for at, wanted in _outlines.walk(expected, Place(name)):
        forms = [_form(x, ordered) for x in (wanted, others[at])]
        if forms[0] != forms[1]:
            return at, f'in form (expected {forms[0]}, got {forms[1]})'
        if containers.is_container(wanted):
            continue
        if how := of_arrays(_array(wanted), _array(others[at]), tolerance):
            return at, how
    return None


def _array(value: Any) -> Array:
    return np.asarray(value, object if isinstance(value, (str, bytes)) else None)


def _form(value: Any, ordered: bool) -> str:
    if isinstance(value, Mapping) and not ordered:
        value = dict.fromkeys(sorted(value, key=repr))
    if containers.is_container(value):
        return _outlines.container(value).form
    return 'None' if value is None else f'{_array(value).shape} {_array(value).dtype}'


def of_forms(expected: Outline, actual: Outline) -> Iterator[str]:
    """How two outlines differ in keys, order, shapes and dtypes."""
    for place in {**expected, **actual}:
        forms = [x[place].form if place in x else 'none' for x in (expected, actual)]
        if forms[0] != forms[1]:
            yield f'The spec of {place} differs (expected {forms[0]}, got {forms[1]})'


def of_bounds(
    expected: Outline, actual: Outline, tolerance: Tolerance
) -> Iterator[tuple[Place, str]]:
    """How two outlines of one form differ in their bounds."""
    for place, wanted in expected.items():
        got = actual[place]
        if wanted.bounds and got.bounds:
            for end, *pair in zip(('minimum', 'maximum'), wanted.bounds, got.bounds):
                first, second = np.broadcast_arrays(*pair)
                if finding := of_arrays(first, second, tolerance):
                    yield place, f'The {end} of {place} differs {finding}'
        elif wanted.bounds or got.bounds:
            yield place, f'The bounds of {place} differ (expected {wanted}, got {got})'


def actions_fit(narrow: Outline, wide: Outline) -> bool:
    """Whether every action of one outline is within the bounds of another."""
    for place in (x for x in narrow if x.role == 'action'):
        (low, high), (lowest, highest) = (
            x[place].bounds or (-np.inf, np.inf) for x in (narrow, wide)
        )
        if np.any(low < lowest) or np.any(high > highest):
            return False
    return True
