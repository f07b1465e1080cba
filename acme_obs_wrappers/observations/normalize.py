"""Normalises observations by their running mean and variance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.observations.normalizer import Normalizer
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['NormalizeObservationWrapper']


class NormalizingWrapper(TransformWrapper):
    """What the wrappers that normalise observations and rewards have in common."""

    not_pickled = ('_normalizer',)

    def __init__(
        self,
        environment: dm_env.Environment,
        statistics: RunningStatistics | None,
        frozen: bool,
        **arguments: Any,
    ) -> None:
        """Checks the arguments that both have."""
        if checks.flag('frozen', frozen) and statistics is None:
            raise ValueError('frozen=True needs statistics: pass those of training')
        if not (statistics is None or isinstance(statistics, RunningStatistics)):
            raise TypeError(f'statistics must be RunningStatistics, got {statistics!r}')
        super().__init__(
            environment, statistics=statistics, **arguments, frozen=bool(frozen)
        )

    @property
    def statistics(self) -> RunningStatistics:
        """The statistics in use. To change them, call their `load` or `merge`."""
        statistics: RunningStatistics = self._arguments['statistics']
        return statistics

    @property
    def frozen(self) -> bool:
        """Whether the wrapper leaves the statistics alone. It is fixed."""
        return bool(self._arguments['frozen'])

    def carry_on_from(self, earlier: Any) -> None:
        """Goes on with the earlier statistics."""
        self._normalizer.use(earlier.statistics)
        self._arguments['statistics'] = earlier.statistics

    def _make_normalizer(self, nest: Nest) -> Normalizer:
        if self._arguments['statistics'] is None:
            self._arguments['statistics'] = RunningStatistics(nest.spec)
        self._normalizer = Normalizer(nest, self.statistics, self.frozen)
        return self._normalizer


class NormalizeObservationWrapper(NormalizingWrapper):
    """Adds each observation to its `statistics`, and returns it normalised.

    The statistics choose the leaves, and any clipping. They outlast episodes, and a
    step that fails here or further in leaves no trace in them. If a leaf that they
    follow changes its shape between episodes, that reset is refused.
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        statistics: RunningStatistics | None = None,
        *,
        frozen: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            statistics: They are shared, not copied. By default, new ones of all floats.
            frozen: Whether to use them without adding to them, as evaluation does.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The statistics are for other specs, or `frozen` has none.
        """
        super().__init__(environment, statistics=statistics, frozen=frozen)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Normalises the leaves that the statistics follow."""
        state = self._make_normalizer(inner['observation'])
        return {'observation': Transform(state.spec, state.standardize, [state])}
