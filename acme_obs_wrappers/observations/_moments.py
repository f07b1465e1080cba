"""The count, mean and variance of some vectors, and how two sets of them combine."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

Vector = npt.NDArray[np.float64]


class Moments(NamedTuple):
    """They are never edited, so a reader in another thread sees them whole."""

    size: int
    mean: Vector
    variance: Any  # For one sample, a plain 0.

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
        result: Vector = np.sqrt(self.variance + 1e-8)
        result[self.variance == 0] = 1
        return result
