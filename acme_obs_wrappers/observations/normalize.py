"""Normalises observations by their running mean and variance."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers.observations.normalizer import NormalizingWrapper
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['NormalizeObservationWrapper']


class NormalizeObservationWrapper(NormalizingWrapper):
    """Gives observations a mean of 0 and a variance of 1, which helps networks learn.

    Each observation is added to the `statistics`, and is then normalised by them. The
    statistics choose the leaves, and any clipping. They outlast episodes, and a step
    that fails here or further in leaves no trace in them. A reset raises `ValueError`
    if a normalised leaf has changed its shape.

    Unlike Gymnasium's `NormalizeObservation`, it takes any nest, and each float keeps
    its dtype. `RunningStatistics` lists the differences in the values.

    `observation_statistics` is another name for `statistics`, which also reaches this
    wrapper through a `NormalizeRewardWrapper` further out.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> task = testing.FakeEnvironment(specs.Array((), float))
        >>> env = aow.NormalizeObservationWrapper(task)
        >>> float(env.reset().observation)  # The first sample is its own mean.
        0.0
        >>> env.frozen = True
        >>> timestep = env.step([0.0, 0.0])
        >>> env.statistics.count
        1
    """

    observation_statistics = NormalizingWrapper.statistics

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
            statistics: The statistics to use, which are shared and not copied. By
                default, new statistics of all the float leaves.
            frozen: Whether to use the statistics without adding to them, as evaluation
                does. A step then raises `ValueError` while they have no samples.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The statistics are for other specs, or `frozen` is True and no
                statistics are given.
        """
        super().__init__(environment, statistics=statistics, frozen=frozen)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Normalises the leaves that the statistics follow."""
        normalizer = self._make_normalizer(inner['observation'])

        def standardize(row: Any) -> Any:
            moments = normalizer.moments(row)
            return (row - moments.mean) / moments.deviation()

        return {'observation': normalizer.transform(standardize)}
