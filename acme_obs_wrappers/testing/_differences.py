"""Says how two nests of values, or the bounds of two specs, differ."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.tools import _outlines
from acme_obs_wrappers.tools._outlines import Part
from acme_obs_wrappers.tools._player import Fields


class Comparer(NamedTuple):
    """A number may differ by `atol + rtol * abs(expected)`. NaN equals NaN."""

    rtol: float
    atol: float
    ignores_key_order: bool

    def fields(self, expected: Fields, actual: Fields) -> Iterator[tuple[Place, str]]:
        """Where each field that both sides have first differs, and how."""
        for name in (x for x in expected if x in actual):
            others = dict(_outlines.walk(actual[name], Place(name)))
            for at, wanted in _outlines.walk(expected[name], Place(name)):
                if how := self._nodes(wanted, others[at]):
                    yield at, how
                    break

    def bounds(self, wanted: Part, got: Part, place: Place) -> Iterator[str]:
        """How two specs of one form differ in their bounds."""
        if wanted.bounds and got.bounds:
            for end, *pair in zip(('minimum', 'maximum'), wanted.bounds, got.bounds):
                if how := self._arrays(*np.broadcast_arrays(*pair)):
                    yield f'The {end} of {place} differs {how}'
        elif wanted.bounds or got.bounds:
            yield f'The bounds of {place} differ (expected {wanted}, got {got})'

    def _nodes(self, expected: Any, actual: Any) -> str | None:
        """How two containers differ apart from their items, or how two leaves do."""
        wanted, got = form(expected), form(actual)
        if not wanted.has_form_of(got, self.ignores_key_order):
            return f'in form (expected {wanted}, got {got})'
        is_leaf = not containers.is_container(expected)
        return self._arrays(_array(expected), _array(actual)) if is_leaf else None

    def _arrays(self, expected: Array, actual: Array) -> str | None:
        """How two arrays of one shape and dtype differ, in their worst element."""
        if not expected.dtype.hasobject and np.array_equal(expected, actual):
            return None
        if casting.is_real(expected.dtype):
            found = _gaps(expected, actual)
            size = np.nan_to_num(np.abs(expected.astype(float)), posinf=0)
            found[found <= self.atol + self.rtol * size] = 0
            how = f'by {found.max():.3g}'
        else:
            same = list(map(np.array_equal, expected.flat, actual.flat))
            found, how = np.logical_not(same).reshape(actual.shape), 'in value'
        if not found.any():
            return None
        index = tuple(map(int, np.unravel_index(found.argmax(), found.shape)))
        values = f'expected {expected[index]!s:.60}, got {actual[index]!s:.60}'
        if not index:
            return f'{how} ({values})'
        count = f'{np.count_nonzero(found)} of {found.size} elements'
        return f'{how} at {list(index)} ({values}), in {count}'


def form(node: Any) -> Part:
    """A container's kind and keys, or a value's shape and dtype."""
    if containers.is_container(node):
        return _outlines.container(node)
    array = _array(node)
    return Part('None' if node is None else f'{array.shape} {array.dtype}')


def _array(value: Any) -> Array:
    return np.asarray(value, object if isinstance(value, (str, bytes)) else None)


def _gaps(expected: Array, actual: Array) -> Array:
    """How far apart each pair of real numbers is: 0 only if the two are the same."""
    # A float cannot hold every 64-bit integer, and NumPy's integers wrap.
    exact = float if expected.dtype.kind == 'f' or expected.itemsize < 8 else object
    with np.errstate(all='ignore'):
        same = (expected == actual) | ((expected != expected) & (actual != actual))
        found = np.asarray(abs(expected.astype(exact) - actual.astype(exact)), float)
    return np.where(same, 0.0, np.where(np.isnan(found), np.inf, found))
