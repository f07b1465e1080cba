"""What the wrappers that normalise observations and rewards have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments, Row
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, State, Transform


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
        is_first: Whether the timestep under way is a FIRST.
    """

    def __init__(self, nest: Nest, arguments: Mapping[str, Any]) -> None:
        """Takes the values' specs, and the wrapper's arguments, which may change."""
        super().__init__(nest)
        statistics, self._arguments = arguments['statistics'], arguments
        self._columns = Columns(nest, **statistics._arguments)
        self._columns.check_same(statistics._columns.shapes, 'The statistics')
        self.is_first = False
        self._pending: tuple[Moments, Moments, Moments] | None = None

    def transform(self, formula: Callable[[Row], Row], *states: State) -> Transform:
        """Applies a formula to the normalised leaves, laid side by side in one row."""
        columns = self._columns

        def apply(values: Any) -> Any:
            leaves = columns.by_leaf(values)
            with np.errstate(all='ignore'):
                return columns.write(formula(columns.read_row(leaves)), leaves)

        spec = columns.nest.unflatten(map(columns.spec_of, columns.nest.leaves))
        return Transform(spec, apply, [self, *states])

    def moments(self, sample: Row | None) -> Moments:
        """The moments to use, which include this step's sample unless frozen."""
        statistics: RunningStatistics = self._arguments['statistics']
        if self._arguments['frozen']:
            return statistics._nonempty_total()
        before = statistics._total
        if sample is None:
            return before
        after = before.merged(more := Moments(1, sample, 0))
        self._columns.check_finite(after.variance)
        self._pending = more, before, after
        return after

    def clear(self) -> None:
        """Notes that the timestep under way is a FIRST."""
        self._pending, self.is_first = None, True

    def commit(self) -> None:
        """Adds this step's sample, whatever other wrappers have added meanwhile."""
        pending, self._pending, self.is_first = self._pending, None, False
        if pending:
            self._arguments['statistics']._add(*pending)

    def undo(self) -> None:
        """Drops this step's sample."""
        self._pending = None
