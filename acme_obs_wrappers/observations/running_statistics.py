"""The running mean and variance of a nest of values. It knows no environment."""

from __future__ import annotations

import functools
import math
import os
import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import selection
from acme_obs_wrappers.observations import _statistics_file
from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments, as_row
from acme_obs_wrappers.transforms import Keys, Nest

__all__ = ['RunningStatistics']

_LIVE: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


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
        self._arguments: dict[str, Any] = {
            'keys': selection.patterns('keys', keys),
            'exclude': selection.patterns('exclude', exclude),
            'clip': float(clip) if clip and clip < math.inf else None,
        }
        self._columns = Columns(Nest(spec), **self._arguments)
        # An object adds samples only under its own id, which no other object has. So of
        # two records of one source, the larger contains all the samples of the smaller.
        self._sources: _statistics_file.Sources = {}
        # The total is kept too, so that a step takes no longer with more sources.
        zeros = as_row(np.zeros(self._columns.width))
        self._total = self._empty = Moments(0, zeros, zeros)
        self._become_new_source()
        _LIVE[id(self)] = self

    @property
    def count(self) -> int:
        """The number of distinct samples so far."""
        return self._total.size

    @property
    def mean(self) -> Any:
        """A copy of the means, nested like the spec, for the normalised leaves only."""
        return self._columns.to_nest(self._total.mean)

    @property
    def variance(self) -> Any:
        """A copy of the population variances, nested like `mean`."""
        return self._columns.to_nest(self._total.variance)

    def update(self, values: Any) -> None:
        """Adds one sample, or a batch whose leaves all have the same leading axes.

        Raises:
            ValueError: A key or a shape is wrong, or a value is not finite.
        """
        leaves = self._columns.by_leaf(values)
        with np.errstate(all='ignore'):
            moments = Moments.of(self._columns.read_batch(leaves))
        if moments.size:
            total = self._total
            self._add(moments, total, self._sum(total, moments))

    def normalize(self, values: Any) -> Any:
        """Returns one sample or a batch normalised, without adding it.

        Raises:
            ValueError: A key or a shape is wrong, a result is not finite, or the
                statistics have no samples.
        """
        columns, moments = self._columns, self._nonempty_total()
        leaves = columns.by_leaf(values)
        with np.errstate(all='ignore'):
            rows = np.concatenate(columns.read_batch(leaves), axis=-1, dtype=float)
            rows -= moments.mean
            rows /= moments.deviation()
            return columns.write(rows, leaves)

    def merge(self, other: RunningStatistics) -> RunningStatistics:
        """Adds the samples of `other` that are not yet counted, and returns `self`.

        Each sample counts once, however often and in whatever order you merge. For
        that, the statistics keep one record for each object that has added samples. A
        pickled, copied or forked object is a new one, and each record adds to the
        memory and the file size. So let each worker keep one object for the whole run,
        and merge, load or assign into that object.

        Raises:
            TypeError: `other` is not a `RunningStatistics`.
            ValueError: `other` has other leaves or shapes.
        """
        self._check_type('other', other)
        self._columns.check_same(other._columns.shapes, 'The other statistics')
        _, theirs = other._share()
        with self._lock:
            newer = {k: x for k, x in theirs.items() if x.size > self._record(k).size}
            if newer:
                sources = {**self._sources, **newer}
                # Ids are random, so sum in an order that only depends on the values.
                parts = sorted(sources.values(), key=Moments.to_bytes)
                self._sources, self._total = sources, self._sum(*parts)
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

    def _nonempty_total(self) -> Moments:
        if not (total := self._total).size:
            raise ValueError(
                'The statistics need a sample before they can normalise, and have '
                'none. Train or update first. A copy in another process does not '
                'follow the original, so load, merge or assign the trained statistics'
            )
        return total

    def _become_new_source(self) -> None:
        self._id, self._shared_size, self._lock = uuid.uuid4().hex, 0, threading.Lock()

    def _record(self, source: str) -> Moments:
        return self._sources.get(source, self._empty)

    def _sum(self, *parts: Moments) -> Moments:
        with np.errstate(all='ignore'):
            total = functools.reduce(Moments.merged, parts)
        self._columns.check_finite(total.variance)
        return total

    def _add(self, more: Moments, before: Moments, after: Moments) -> None:
        """Adds samples that take the total from `before` to `after`."""
        with self._lock:
            if self._total is not before:  # Others have added theirs meanwhile.
                after = self._sum(self._total, more)
            own = self._record(self._id)
            own = after if own.size == self._total.size else self._sum(own, more)
            self._sources[self._id], self._total = own, after

    def _share(self) -> tuple[Moments, _statistics_file.Sources]:
        """Returns the total and the sources, for another object or a file to keep."""
        with self._lock:
            self._shared_size = self._record(self._id).size
            return self._total, dict(self._sources)

    def _encode(self) -> dict[str, Any]:
        return _statistics_file.encode(*self._share(), self._columns)

    def _decode(self, arrays: dict[str, Any], origin: str) -> None:
        total, sources = _statistics_file.decode(arrays, self._columns, origin)
        with self._lock:
            self._sources, self._total = sources, total
            if self._record(self._id).size < self._shared_size:
                # Others may hold later samples under this id, which it must not reuse.
                self._id, self._shared_size = uuid.uuid4().hex, 0

    def __getstate__(self) -> dict[str, Any]:
        arguments = {'spec': self._columns.nest.spec, **self._arguments}
        return {'arguments': arguments, 'arrays': self._encode()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        RunningStatistics.__init__(self, **state['arguments'])
        self._decode(state['arrays'], 'this pickle')

    def __repr__(self) -> str:
        given = [f', {k}={x!r}' for k, x in self._arguments.items() if x is not None]
        return f'{type(self).__name__}(count={self.count}{"".join(given)})'


def _for_each(method: Callable[[RunningStatistics], object]) -> None:
    for reference in _LIVE.valuerefs():
        if statistics := reference():
            method(statistics)


if hasattr(os, 'register_at_fork'):  # A fork copies every object. Windows has none.
    os.register_at_fork(
        after_in_parent=lambda: _for_each(RunningStatistics._share),
        after_in_child=lambda: _for_each(RunningStatistics._become_new_source),
    )
