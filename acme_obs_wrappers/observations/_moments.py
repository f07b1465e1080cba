"""The count, mean and variance of some vectors, and how two sets of them combine."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Vector = npt.NDArray[np.float64]
Row = Any  # A vector. A float may stand for one of length 1: see `as_row`.
_EPSILON = 1e-8
_BLOCK = 2**17  # So many float64 values stay in a processor's cache.


def as_row(vector: Vector) -> Row:
    """Makes one number a float, with which a whole walker step is a fifth faster."""
    return vector.item() if vector.shape == (1,) else vector


class Moments(NamedTuple):
    """Moments are never edited, so another thread never sees them half updated."""

    size: int
    mean: Row
    variance: Row

    @classmethod
    def of(cls, parts: Sequence[npt.NDArray[Any]]) -> Moments:
        """The moments of a batch, given as arrays that lie side by side: (..., n)."""
        size, width = math.prod(parts[0].shape[:-1]), sum(x.shape[-1] for x in parts)
        parts = [x.reshape(size, x.shape[-1]) for x in parts]
        total, step = cls(0, 0.0, 0.0), max(_BLOCK // (width or 1), 32)
        for i in range(0, size, step):
            rows = np.concatenate([x[i : i + step] for x in parts], 1, dtype=float)
            # Measured from the first row, equal rows have a variance of exactly 0.
            rows -= (first := rows[0].copy())
            mean = np.einsum('ij->j', rows) / len(rows)
            variance = _mean_square(rows) - mean * mean
            if (mean * mean > 100 * variance).any():  # The subtraction lost digits.
                variance = _mean_square(rows - mean)
            block = cls(len(rows), as_row(first + mean), as_row(variance))
            total = total.merged(block) if i else block
        return total

    def merged(self, other: Moments) -> Moments:
        """Adds a nonempty set. A mean that is not finite spoils the variance."""
        size = self.size + other.size
        ours, theirs = self.size / size, other.size / size
        gap = other.mean - self.mean
        shift = gap * theirs
        variance = gap * ours  # The rest is done in place, which matters for images.
        variance *= shift
        variance += self.variance * ours
        if other.size > 1:
            variance += other.variance * theirs
        shift += self.mean
        return Moments(size, shift, variance)

    def deviation(self) -> Any:
        """The standard deviation, or 1 where all samples have been equal."""
        if isinstance(self.variance, float):
            return math.sqrt(self.variance + _EPSILON) if self.variance else 1.0
        return np.where(self.variance, np.sqrt(self.variance + _EPSILON), 1.0)

    def to_bytes(self) -> bytes:
        """The contents, in the same form on every machine."""
        return np.hstack(self).astype('<f8').tobytes()


def _mean_square(rows: Vector) -> Any:
    return np.einsum('ij,ij->j', rows, rows) / len(rows)
