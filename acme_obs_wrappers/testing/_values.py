"""Generates values that fit a spec and differ from one tick to the next."""

from __future__ import annotations

from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import bounds, casting, nests
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Leaf, Place, size

# Multiples of this, modulo 1, never repeat and lie far from their neighbours.
_GOLDEN = 0.6180339887498949
_FLOAT_RANGE = 10.0
_INTEGER_RANGE = 127  # A prime that every integer dtype holds.


def make(layout: nests.Layout, tick: int) -> list[Array]:
    """Returns one fresh array for each leaf. The same tick gives the same arrays."""
    return [_make_leaf(leaf, tick + 13 * i) for i, leaf in enumerate(layout.leaves)]


def action(spec: Any, tick: int) -> Any:
    """A valid action, which varies with `tick`."""
    layout = nests.parse(spec, Place('action'))
    return layout.unflatten(map(casting.plain, make(layout, tick)))


def _make_leaf(leaf: Leaf, tick: int) -> Array:
    counts = tick + 7 * np.arange(size(leaf), dtype=np.int64)
    kind = leaf.dtype.kind
    flat: Any
    if kind in 'fc':
        flat = _floats(leaf, counts)
    elif kind in 'biu':
        flat = _integers(leaf, counts)
    elif kind in 'OSU':
        flat = _strings(leaf, counts)
    else:
        raise TypeError(f'{leaf.label}: cannot generate values of dtype {leaf.dtype}')
    return np.array(flat, leaf.dtype).reshape(leaf.shape).copy()


def _floats(leaf: Leaf, counts: Array) -> Array:
    default = (0, 1) if leaf.place.role == 'discount' else (-np.inf, np.inf)
    low, high = (np.asarray(x).astype(float) for x in bounds.of(leaf.spec) or default)
    # Within wide bounds, use a modest range that is as close to zero as possible.
    middle = np.minimum(np.maximum(0.0, low), high)
    reach = np.maximum(_FLOAT_RANGE, abs(middle) / 2)
    low, high = np.maximum(low, middle - reach), np.minimum(high, middle + reach)
    fractions = (counts * _GOLDEN % 1).reshape(leaf.shape)
    result: Array = np.minimum(low + (high - low) * fractions, high)
    return result


def _integers(leaf: Leaf, counts: Array) -> Array:
    # As Python integers, since the width of int64's range does not fit an int64.
    limits = bounds.of(leaf.spec) or casting.limits(leaf.dtype)
    low, high = (np.array(x, ndmin=1).astype(object) for x in limits)
    # Start at 1 where there is room, so that no frame looks like padding.
    start = np.maximum(low, np.minimum(1, high - _INTEGER_RANGE + 1))
    span = np.minimum(high - start + 1, _INTEGER_RANGE).astype(np.int64)
    offsets = counts.reshape(leaf.shape) % span
    result: Array = start.astype(leaf.dtype) + offsets.astype(leaf.dtype)
    return result


def _strings(leaf: Leaf, counts: Array) -> list[Any]:
    # Reversed, so that they still differ when a fixed width cuts them short.
    texts = [str(count)[::-1] for count in counts]
    if leaf.dtype.kind == 'U' or getattr(leaf.spec, 'string_type', bytes) is str:
        return texts
    return [text.encode() for text in texts]
