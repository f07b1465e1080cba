"""The running mean and variance of a nest of values. It knows no environment."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import selection
from acme_obs_wrappers.observations import _statistics_file
from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments
from acme_obs_wrappers.observations._sources import Tally
from acme_obs_wrappers.transforms import Keys, Nest

__all__ = ['RunningStatistics']


class RunningStatistics:
    """Learns the mean and variance of each element of a nest, in order to normalise it.

    A normalised value is `(value - mean) / sqrt(variance + 1e-8)`, in its spec's dtype.
    The statistics are in float64. They differ from Gymnasium's in three ways, mostly in
    the first steps of a run:

    - Only real samples count. Gymnasium starts from a made-up sample with mean 0 and
      variance 1, which inflates the variance of values that lie far from 0.
    - While all samples of an element are equal, the divisor is 1. Gymnasium's is near
      0, which magnifies the first reward, or a feature's first change.
    - NaN and infinities raise `ValueError`. They spoil Gymnasium's statistics for good.

    A call that raises changes nothing. Threads may share one object. A process has its
    own copy, which `merge` combines with the others.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from dm_env import specs
        >>> statistics = aow.RunningStatistics({'speed': specs.Array((), 'float32')})
        >>> statistics.update({'speed': [1, 5]})
        >>> statistics.normalize({'speed': [3, 7]})['speed'].tolist()
        [0.0, 2.0]
        >>> import copy
        >>> worker = copy.deepcopy(statistics)
        >>> worker.update({'speed': 9})
        >>> statistics.merge(worker).merge(worker).count
        3
    """

    def __init__(
        self,
        spec: Any,
        keys: Keys = None,
        *,
        exclude: Keys = None,
        clip: float | None = None,
    ) -> None:
        """Starts with no samples, and so with a mean and a variance of 0.

        Args:
            spec: Any nest of specs, such as an environment's `observation_spec()`.
            keys: Paths or globs of the leaves to normalise; all floats by default.
            exclude: Paths or globs of leaves to pass on unchanged.
            clip: If given, normalised values are kept within ±clip.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: No leaf is chosen, or `keys` names one that is not of floats.
        """
        if clip is not None and checks.number('clip', clip, finite=False) <= 0:
            raise ValueError(f'clip must be above 0, or None, got {clip}')
        self._clip = None if clip in (None, math.inf) else float(clip or 0)
        self._keys = selection.patterns('keys', keys)
        self._exclude = selection.patterns('exclude', exclude)
        self._columns = Columns(Nest(spec), self._keys, self._exclude)
        self._tally = Tally(self._columns)

    @property
    def count(self) -> int:
        """The number of distinct samples so far."""
        return self._tally.total.size

    @property
    def mean(self) -> Any:
        """A copy of the means, nested like the spec, for the normalised leaves only."""
        return self._columns.to_nest(self._tally.total.mean)

    @property
    def variance(self) -> Any:
        """A copy of the population variances, nested like `mean`."""
        return self._columns.to_nest(self._tally.total.variance)

    def update(self, values: Any) -> None:
        """Adds one sample, or a batch whose leaves all have the same leading axes.

        Raises:
            ValueError: A key or a shape is wrong, or a value is not finite.
        """
        columns = self._columns
        with np.errstate(all='ignore'):
            moments = Moments.of(columns.read_batch(columns.nest.flatten(values)))
        if moments.size:
            self._tally.add(moments)

    def normalize(self, values: Any) -> Any:
        """Returns one sample or a batch normalised, without adding it.

        Raises:
            ValueError: A key or a shape is wrong, a result is not finite, or the
                statistics have no samples.
        """
        columns, moments = self._columns, self._total(may_be_empty=False)
        leaves = columns.nest.flatten(values)
        with np.errstate(all='ignore'):
            rows = np.concatenate(columns.read_batch(leaves), axis=-1, dtype=float)
            rows -= moments.mean
            rows /= moments.deviation()
            return columns.write(rows, leaves, self._clip)

    def merge(self, other: RunningStatistics) -> RunningStatistics:
        """Adds the samples of `other` that are not yet counted, and returns `self`.

        Each sample counts once, however often and in whatever order you merge. For
        that, the statistics keep one record for each object that has added samples. A
        pickled, copied or forked object is a new one. So let each worker keep its
        object, and merge, load or assign into it: the records then stay few.

        Raises:
            TypeError: `other` is not a `RunningStatistics`.
            ValueError: `other` has other leaves or shapes.
        """
        self._check_type('other', other)
        self._columns.check_same(other._columns.shapes, 'The other statistics')
        self._tally.merge(other._tally.share()[1])
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes an `.npz` file at exactly this local path, and any missing folders.

        It writes a hidden `.tmp` file and then renames it, so the target is always
        complete, even if the process is killed. Every later release reads the file. It
        holds these plain arrays, and no pickle:

        - `version`: 2.
        - `count`: the number of samples, as an int64.
        - `clip`: the limit of normalised values, or inf for none.
        - `names`: the leaves' paths, sorted. A bare array's path is empty. Leaves that
          share a path, as those of a list do, have `[0]`, `[1]` and so on after it.
        - `mean_0`, `variance_0` and so on: the moments of each of `names`, in float64
          and in the leaf's shape.
        - `source_ids`, `source_counts`, `source_means` and `source_variances`: a row
          for each object that added samples. The leaves are flattened and side by side.

        Version 1 lacks the last four, and counts as one source. A pickle holds the
        constructor's arguments and the same arrays.

        Raises:
            ValueError: The path is a URL.
        """
        _statistics_file.write(checks.local_path('path', path), self._encode())

    def load(self, path: str | os.PathLike[str]) -> RunningStatistics:
        """Replaces the statistics with those of a file, and returns `self`.

        The order of keys, and the dtype of floats, may differ from the file's.

        Raises:
            ValueError: The file is damaged, or is for other leaves, shapes or `clip`.
        """
        path = checks.local_path('path', path)
        self._decode(_statistics_file.read(path), path)
        return self

    @staticmethod
    def _check_type(name: str, value: object) -> None:
        if not isinstance(value, RunningStatistics):
            raise TypeError(f'{name} must be a RunningStatistics, got {value!r}')

    def _total(self, may_be_empty: bool) -> Moments:
        total = self._tally.total
        if not (total.size or may_be_empty):
            raise ValueError(
                'The statistics need a sample before they can normalise, and have '
                'none. Train or update first. A copy in another process does not '
                'follow the original, so load, merge or assign the trained statistics'
            )
        return total

    def _encode(self) -> dict[str, Any]:
        return _statistics_file.encode(*self._tally.share(), self._columns, self._clip)

    def _decode(self, arrays: dict[str, Any], origin: str) -> None:
        stored = _statistics_file.decode(arrays, self._columns, self._clip, origin)
        self._tally.replace(*stored)

    def _arguments(self) -> dict[str, Any]:
        return {'keys': self._keys, 'exclude': self._exclude, 'clip': self._clip}

    def __getstate__(self) -> dict[str, Any]:
        arguments = {'spec': self._columns.nest.spec, **self._arguments()}
        return {'arguments': arguments, 'arrays': self._encode()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RunningStatistics.__init__(self, **state['arguments'])
        self._decode(state['arrays'], 'this pickle')

    def __repr__(self) -> str:
        given = [f', {k}={x!r}' for k, x in self._arguments().items() if x is not None]
        return f'{type(self).__name__}(count={self.count}{"".join(given)})'
