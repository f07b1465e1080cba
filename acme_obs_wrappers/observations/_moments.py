"""The count, mean and variance of some vectors, and how two sets of them combine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Vector = npt.NDArray[np.float64]
_EPSILON = 1e-8


class Moments(NamedTuple):
    """Nothing edits them, so a reader in another thread sees them whole."""

    size: int
    mean: Any  # A vector, or a number that stands for each element.
    variance: Any

    @classmethod
    def of(cls, rows: Vector) -> Moments:
        """The moments of one or more rows."""
        # Measured from the first row, equal rows have a variance of exactly 0.
        offsets = rows - rows[0]
        return cls(len(rows), rows[0] + offsets.mean(axis=0), offsets.var(axis=0))

    def merged(self, other: Moments) -> Moments:
        """The moments of both sets. A mean that is not finite spoils the variance."""
        if not other.size:
            return self
        size = self.size + other.size
        ours, theirs = self.size / size, other.size / size
        gap = other.mean - self.mean
        shift = gap * theirs
        gap *= ours
        gap *= shift
        variance = self.variance * ours
        variance += gap
        if other.size > 1:
            variance += other.variance * theirs
        shift += self.mean
        return Moments(size, shift, variance)

    def deviation(self) -> Vector:
        """What to divide by. It is 1 where all samples have been equal."""
        result: Vector = np.sqrt(self.variance + _EPSILON)
        result[self.variance == 0] = 1
        return result


def deviation_of(variance: float) -> float:
    """As `Moments.deviation`, for one number."""
    return math.sqrt(variance + _EPSILON) if variance else 1.0
