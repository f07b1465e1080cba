"""Keeps rewards within a range."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.rewards import scale
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['ClipRewardWrapper']


class ClipRewardWrapper(TransformWrapper):
    """Clips each reward to a range, so that rare large rewards do not upset learning.

    The reward spec gets the same bounds. Floats keep their dtype, and integers become
    float64. NaN stays NaN.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = aow.ClipRewardWrapper(testing.FakeEnvironment({}), -0.5, 0.5)
        >>> timestep = env.reset()
        >>> float(env.step([0.0, 0.0]).reward), float(env.reward_spec().maximum)
        (0.5, 0.5)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        minimum: float = -1.0,
        maximum: float = 1.0,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            minimum: The lowest reward to give, or -inf for no limit.
            maximum: The highest reward to give, or inf for no limit.

        Raises:
            TypeError: A limit is not a number.
            ValueError: `minimum` is above `maximum`, or no finite number lies between.
        """
        minimum = checks.number('minimum', minimum, finite=False)
        maximum = checks.number('maximum', maximum, finite=False)
        if minimum > maximum or minimum == math.inf or maximum == -math.inf:
            raise ValueError(
                'minimum must be at most maximum, with a finite number in that range, '
                f'got minimum={minimum} and maximum={maximum}'
            )
        super().__init__(environment, minimum=minimum, maximum=maximum)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Clips each leaf of the reward."""
        minimum, maximum = self._arguments['minimum'], self._arguments['maximum']

        def clip(reward: Any) -> Any:
            if isinstance(reward, float):
                return min(max(reward, minimum), maximum)
            return np.clip(reward, minimum, maximum)

        def make(leaf: Leaf) -> Transform:
            return scale.map_reward(leaf, clip, leaf.bounds or (-np.inf, np.inf))

        return {'reward': inner['reward'].map(make)}
