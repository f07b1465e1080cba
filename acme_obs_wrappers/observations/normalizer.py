"""Joins a wrapper's steps to running statistics. It is their one privileged user."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments, Vector, deviation_of
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.transforms import Leaf, Nest, State


class Normalizer(State):
    """One wrapper's use of some statistics, which others may be using too.

    A step's sample counts toward its own result at once. It joins the statistics only
    in `commit`, so there is never anything to take back from them.

    Attributes:
        spec: The specs of normalised values.
    """

    def __init__(self, nest: Nest, statistics: RunningStatistics, frozen: bool) -> None:
        """Takes the specs of the values that the wrapper is to normalise."""
        super().__init__(nest)
        self._columns = Columns(nest, statistics._keys, statistics._exclude)
        self._frozen, self._clip = frozen, statistics._clip
        self._pending: tuple[Moments, Moments, Moments] | None = None
        self.spec = self._columns.spec(self._clip)
        is_bare = isinstance(self.spec, specs.Array) and self.spec.dtype.isnative
        self._number = nest.leaves[0] if is_bare and not self.spec.shape else None
        self.use(statistics)

    def use(self, statistics: RunningStatistics) -> None:
        """Turns to some statistics, unless they are for other specs."""
        self._columns.check_same(statistics._columns.shapes, 'The statistics')
        self._statistics = statistics

    def standardize(self, values: Any) -> Any:
        """Takes values for a sample, and returns them normalised."""
        columns = self._columns
        row = columns.read_row(leaves := columns.nest.flatten(values))
        with np.errstate(all='ignore'):
            moments = self._with(row)
            result = row - moments.mean
            result /= moments.deviation()
            return columns.write(result, leaves, self._clip)

    def rescale(self, values: Any, carried: Any, gamma: float) -> tuple[Any, Any]:
        """Takes `values + carried` for a sample, and divides values by the deviation.

        Returns:
            The result, and what to carry next: the sample times `gamma`, in floats.
        """
        if self._number and (
            quick := self._rescale_number(self._number, values, carried, gamma)
        ):
            return quick
        columns = self._columns
        row = columns.read_row(leaves := columns.nest.flatten(values))
        with np.errstate(all='ignore'):
            sample = row + carried
            row /= self._with(sample).deviation()
            result = columns.write(row, leaves, self._clip)
            return result, (sample * gamma).squeeze().tolist()

    def _rescale_number(
        self, leaf: Leaf, number: Any, carried: float, gamma: float
    ) -> tuple[Any, float] | None:
        """The same in Python's floats, which are far quicker. None for any trouble."""
        value = float(leaf.read(number))
        before, sample = self._statistics._moments, Moments(1, value + carried, 0)
        moments = Moments(before.size, before.mean.item(), before.variance.item())
        size, mean, variance = moments if self._frozen else moments.merged(sample)
        result = value / deviation_of(variance)
        if not (math.isfinite(variance) and abs(result) <= self._columns.largest):
            return None
        if not self._frozen:
            after = Moments(size, np.array([mean]), np.array([variance]))
            self._pending = before, sample, after
        if self._clip:
            result = min(max(result, -self._clip), self._clip)
        return leaf.dtype.type(result), sample.mean * gamma

    def _with(self, row: Vector) -> Moments:
        before = self._statistics._moments
        if self._frozen:
            return before
        after = before.merged(sample := Moments(1, row, 0))
        self._columns.check_finite(after.variance)
        self._pending = before, sample, after
        return after

    def commit(self) -> None:
        """Adds this step's sample, whatever others have added meanwhile."""
        pending, self._pending = self._pending, None
        if pending:
            (before, sample, after), statistics = pending, self._statistics
            with statistics._lock:
                is_alone = statistics._moments is before
                if is_alone:
                    statistics._moments = after
            if not is_alone:
                statistics._add(sample)

    def undo(self) -> None:
        """Drops this step's sample."""
        self._pending = None
