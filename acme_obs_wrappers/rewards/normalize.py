"""Divides rewards by the standard deviation of their discounted return."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.observations.normalizer import NormalizingWrapper
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.rewards import scale
from acme_obs_wrappers.transforms import Leaf, Nest, State, Transform

__all__ = ['NormalizeRewardWrapper']


class NormalizeRewardWrapper(NormalizingWrapper):
    """Brings rewards to a steady scale, as PPO's usual setup does.

    It divides each reward by the running standard deviation of the discounted return.
    At each step the return becomes `gamma * return + reward`, and is added to the
    `statistics`. No mean is subtracted, so rewards keep their signs.

    The return starts from 0 in each episode. In Gymnasium's `NormalizeReward` it runs
    on after a truncation, and at a termination it is that step's reward alone.

    Floats keep their dtype, and integers become float64. The statistics' `clip` applies
    to the divided reward. A step that fails here or further in leaves no trace.

    `reward_statistics` is another name for `statistics`, which also reaches this
    wrapper through a `NormalizeObservationWrapper` further out.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = aow.NormalizeRewardWrapper(testing.FakeEnvironment({}), gamma=0.9)
        >>> timestep = env.reset()
        >>> rewards = [env.step([0.0, 0.0]).reward for _ in range(3)]
        >>> env.reward_statistics.count
        3
    """

    reward_statistics = NormalizingWrapper.statistics

    def __init__(
        self,
        environment: dm_env.Environment,
        statistics: RunningStatistics | None = None,
        *,
        gamma: float = 0.99,
        frozen: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            statistics: The statistics of the return, made for the reward's spec in
                floats. They are shared and not copied. By default, new statistics.
            gamma: The agent's discount, from 0 to 1.
            frozen: Whether to use the statistics without adding to them. A step then
                raises `ValueError` while they have no samples.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: The statistics are for other specs, or `frozen` is True and no
                statistics are given.
        """
        gamma = checks.number('gamma', gamma, 0, 1)
        super().__init__(environment, statistics=statistics, gamma=gamma, frozen=frozen)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Follows the return, and divides the reward."""
        gamma, rewards = self._arguments['gamma'], inner['reward']
        normalizer = self._make_normalizer(Nest(rewards.map(_as_float).spec, 'reward'))
        discounted = State(rewards, 0.0)  # The return so far, times gamma.

        def divide(reward: Any) -> Any:
            sample = None
            if not normalizer.is_first:  # The reward of a FIRST is a dummy.
                sample = reward + discounted.value
                discounted.value = sample * gamma
            return reward / normalizer.moments(sample).deviation()

        return {'reward': normalizer.transform(divide, discounted)}


def _as_float(leaf: Leaf) -> Transform:
    return Transform(leaf.spec_with(dtype=scale.float_dtype(leaf)))
