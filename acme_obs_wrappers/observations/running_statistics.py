"""The running mean and variance of a nest of values. It knows no environment."""

from __future__ import annotations

import math
import os
import threading
from typing import Any

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.observations import _statistics_file
from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments
from acme_obs_wrappers.transforms import Keys, Nest

__all__ = ['RunningStatistics']


class RunningStatistics:
    """The exact mean and variance of each element of some leaves, in float64.

    A normalised value is `(value - mean) / deviation`, in its spec's dtype. The
    deviation is `sqrt(variance + 1e-8)`, or 1 while all samples have been equal.
    Before the first sample, the mean and the variance are 0.

    NaN and infinities are refused, and a call that raises changes nothing. Threads
    may share one object. Processes cannot: see `merge`, `save` and `load`.
    """

    def __init__(
        self,
        spec: Any,
        keys: Keys = None,
        *,
        exclude: Keys = None,
        clip: float | None = None,
    ) -> None:
        """Starts with no samples.

        Args:
            spec: Any nest of specs, such as an environment's `observation_spec()`.
            keys: Paths or globs of the leaves to follow; all floats by default.
            exclude: Paths or globs of leaves to pass on as they are.
            clip: If given, normalised values are kept within ±clip.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: No leaf is chosen, or `keys` names one that is not of floats.
        """
        if clip is not None and checks.number('clip', clip, finite=False) <= 0:
            raise ValueError(f'clip must be above 0, or None, got {clip}')
        self._clip = None if clip in (None, math.inf) else float(clip or 0)
        self._keys, self._exclude = _kept(keys), _kept(exclude)
        self._columns = Columns(Nest(spec), self._keys, self._exclude)
        self._moments = Moments(0, *np.zeros((2, self._columns.width)))
        self._lock = threading.Lock()

    @property
    def count(self) -> int:
        """The number of samples so far."""
        return self._moments.size

    @property
    def mean(self) -> Any:
        """A copy of the means, in a nest like the spec, less the leaves passed on."""
        return self._columns.to_nest(self._moments.mean)

    @property
    def variance(self) -> Any:
        """A copy of the variances, nested as `mean` is. They divide by `count`."""
        return self._columns.to_nest(self._moments.variance)

    def update(self, values: Any) -> None:
        """Adds one sample, or a batch whose leaves all have the same leading axes.

        Raises:
            ValueError: A key or a shape is wrong, or a value is not finite.
        """
        columns = self._columns
        with np.errstate(all='ignore'):
            rows = columns.read_batch(columns.nest.flatten(values))
            if count := math.prod(rows.shape[:-1]):
                self._add(Moments.of(rows.reshape(count, columns.width)))

    def normalize(self, values: Any) -> Any:
        """Returns one sample or a batch normalised. It does not add them.

        Raises:
            ValueError: A key or a shape is wrong, or a result is not finite.
        """
        columns, moments = self._columns, self._moments
        leaves = columns.nest.flatten(values)
        with np.errstate(all='ignore'):
            rows = columns.read_batch(leaves)
            rows -= moments.mean
            rows /= moments.deviation()
            return columns.write(rows, leaves, self._clip)

    def merge(self, other: RunningStatistics) -> RunningStatistics:
        """Adds all the samples of another, which stays as it is, and returns `self`.

        Raises:
            TypeError: `other` is no `RunningStatistics`.
            ValueError: It is this very object, or follows other leaves.
        """
        if not isinstance(other, RunningStatistics):
            raise TypeError(f'other must be a RunningStatistics, got {other!r}')
        if other is self:
            raise ValueError('Merging statistics into themselves counts samples twice')
        self._columns.check_same(other._columns.shapes, 'The other statistics')
        self._add(other._moments)
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.npz` file at exactly this path, whole or not at all.

        Its folder is made if need be.
        """
        _statistics_file.write(path, self._encode())

    def load(self, path: str | os.PathLike[str]) -> RunningStatistics:
        """Takes a file's statistics in place of these, and returns `self`.

        Raises:
            ValueError: The file is damaged, or is for other leaves, shapes or `clip`.
        """
        self._decode(_statistics_file.read(path), os.fspath(path))
        return self

    def _add(self, more: Moments) -> None:
        with self._lock, np.errstate(all='ignore'):
            moments = self._moments.merged(more)
            self._columns.check_finite(moments.variance)
            self._moments = moments

    def _encode(self) -> dict[str, Any]:
        return _statistics_file.encode(self._moments, self._columns, self._clip)

    def _decode(self, arrays: dict[str, Any], source: str) -> None:
        moments = _statistics_file.decode(arrays, self._columns, self._clip, source)
        with self._lock:
            self._moments = moments

    def _arguments(self) -> dict[str, Any]:
        return {'keys': self._keys, 'exclude': self._exclude, 'clip': self._clip}

    def __getstate__(self) -> dict[str, Any]:
        arguments = {'spec': self._columns.nest.spec, **self._arguments()}
        return {'arguments': arguments, 'arrays': self._encode()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RunningStatistics.__init__(self, **state['arguments'])
        self._decode(state['arrays'], 'This pickle')

    def __repr__(self) -> str:
        given = [f', {k}={x!r}' for k, x in self._arguments().items() if x is not None]
        return f'{type(self).__name__}(count={self.count}{"".join(given)})'


def _kept(keys: Any) -> Any:
    """Keys that can be read again, and that the caller cannot change."""
    is_many = hasattr(keys, '__iter__') and not isinstance(keys, str)
    return tuple(keys) if is_many else keys
