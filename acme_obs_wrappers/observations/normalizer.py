"""What the wrappers that normalise observations and rewards have in common."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments, Vector
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, State


class NormalizingWrapper(TransformWrapper):
    """The base of the two normalisers."""

    # Whether it was frozen, and its statistics, as `GymnasiumAdapter` received it.
    _as_made: tuple[bool, bytes] | None = None

    def __init__(
        self,
        environment: dm_env.Environment,
        statistics: RunningStatistics | None,
        frozen: bool,
        **arguments: Any,
    ) -> None:
        """Checks the arguments that both normalisers have."""
        if checks.flag('frozen', frozen) and statistics is None:
            raise ValueError('frozen=True needs statistics: pass those from training')
        if statistics is not None:
            RunningStatistics._check_type('statistics', statistics)
        super().__init__(
            environment, statistics=statistics, **arguments, frozen=bool(frozen)
        )

    @property
    def statistics(self) -> RunningStatistics:
        """The statistics in use.

        Assigning other statistics copies their values into this object, so every
        wrapper that shares it sees them. They must have the same leaves and `clip`.
        """
        statistics: RunningStatistics = self._arguments['statistics']
        return statistics

    @statistics.setter
    def statistics(self, value: RunningStatistics) -> None:
        RunningStatistics._check_type('statistics', value)
        if value is not self.statistics:
            self.statistics._decode(value._encode(), 'the assigned object')

    @property
    def frozen(self) -> bool:
        """Whether this wrapper uses the statistics without adding to them.

        Assigning it takes effect at the next step, here and in every normaliser further
        in. So `env.frozen = True` stops all the learning of a chain. Reading it tells
        only of this wrapper.
        """
        return bool(self._arguments['frozen'])

    @frozen.setter
    def frozen(self, value: bool) -> None:
        for link in _chains.links(self):
            if isinstance(link, NormalizingWrapper):
                link._arguments['frozen'] = checks.flag('frozen', value)

    def carry_on_from(self, earlier: Any) -> None:
        """Keeps whatever was learned, loaded or assigned since the earlier was made."""
        was_frozen, values = earlier._as_made or (earlier.frozen, None)
        if earlier.frozen != was_frozen:
            self._arguments['frozen'] = earlier.frozen
        is_unchanged = values == earlier.statistics._total.to_bytes()
        if not (self.frozen and earlier.frozen and is_unchanged):
            shapes = earlier.statistics._columns.shapes
            self.statistics._columns.check_same(shapes, 'The earlier statistics')
            self._arguments['statistics'] = earlier.statistics

    def _note_as_made(self) -> None:
        self._as_made = self.frozen, self.statistics._total.to_bytes()

    def _make_normalizer(self, nest: Nest) -> Normalizer:
        if self._arguments['statistics'] is None:
            self._arguments['statistics'] = RunningStatistics(nest.spec)
        return Normalizer(nest, self._arguments)


class Normalizer(State):
    """One wrapper's use of some statistics, which other wrappers may be using too.

    A step's sample counts toward that step's result at once. The sample joins the
    statistics only in `commit`, so a failed step has nothing to take back from them.

    Attributes:
        spec: The specs of normalised values.
    """

    def __init__(self, nest: Nest, arguments: Mapping[str, Any]) -> None:
        """Takes the values' specs, and the wrapper's arguments, which may change."""
        super().__init__(nest)
        statistics, self._arguments = arguments['statistics'], arguments
        self._columns = Columns(nest, **statistics._arguments)
        self._columns.check_same(statistics._columns.shapes, 'The statistics')
        self._is_first = False
        self._pending: tuple[Moments, Moments, Moments] | None = None
        self.spec = self._columns.spec()
        is_bare = isinstance(self.spec, specs.Array) and self.spec.dtype.isnative
        self._number = nest.leaves[0] if is_bare and not self.spec.shape else None

    def standardize(self, values: Any) -> Any:
        """Takes values as a sample, and returns them normalised."""
        leaves = self._columns.nest.flatten(values)
        row = self._columns.read_row(leaves)
        with np.errstate(all='ignore'):
            moments = self._with(row)
            result = row - moments.mean
            result /= moments.deviation()
            return self._columns.write(result, leaves)

    def rescale(self, values: Any, carried: Any, gamma: float) -> tuple[Any, Any]:
        """Takes `values + carried` as a sample, and divides by the standard deviation.

        Returns:
            The result, and what to carry next: the sample times `gamma`, in floats.
        """
        if fast := self._rescale_number(values, carried, gamma):
            return fast
        leaves = self._columns.nest.flatten(values)
        row = self._columns.read_row(leaves)
        with np.errstate(all='ignore'):
            if self._is_first:  # Its reward is a dummy, and is no sample.
                return self._columns.write(row / self._now().deviation(), leaves), 0.0
            sample = row + carried
            result = self._columns.write(row / self._with(sample).deviation(), leaves)
            return result, (sample * gamma).squeeze().tolist()

    def _rescale_number(
        self, reward: Any, carried: float, gamma: float
    ) -> tuple[Any, float] | None:
        """The same in Python's floats, which makes a whole walker step a fifth faster.

        It returns None for the general path to handle, such as a value out of range.
        """
        if self._is_first or not (leaf := self._number):
            return None
        value, frozen = float(leaf.read(reward)), self._arguments['frozen']
        before, sample = self._now(), Moments(1, value + carried, 0)
        moments = Moments(before.size, before.mean.item(), before.variance.item())
        if not frozen:
            moments = moments.merged(sample)
        size, mean, variance = moments
        result = value / moments.deviation()
        if not (math.isfinite(variance) and abs(result) <= self._columns.largest):
            return None
        if not frozen:
            after = Moments(size, np.array([mean]), np.array([variance]))
            self._pending = sample, before, after
        if clip := self._columns.clip:
            result = min(max(result, -clip), clip)
        return leaf.dtype.type(result), sample.mean * gamma

    def _now(self) -> Moments:
        statistics: RunningStatistics = self._arguments['statistics']
        frozen = self._arguments['frozen']
        return statistics._nonempty_total() if frozen else statistics._total

    def _with(self, row: Vector) -> Moments:
        before = self._now()
        if self._arguments['frozen']:
            return before
        after = before.merged(sample := Moments(1, row, 0))
        self._columns.check_finite(after.variance)
        self._pending = sample, before, after
        return after

    def clear(self) -> None:
        """Notes that the timestep under way is a FIRST."""
        self._pending, self._is_first = None, True

    def commit(self) -> None:
        """Adds this step's sample, whatever other wrappers have added meanwhile."""
        pending, self._pending, self._is_first = self._pending, None, False
        if pending:
            self._arguments['statistics']._add(*pending)

    def undo(self) -> None:
        """Drops this step's sample."""
        self._pending = None
