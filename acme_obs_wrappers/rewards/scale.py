"""Multiplies rewards by a constant."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['ScaleRewardWrapper']


class ScaleRewardWrapper(TransformWrapper):
    """Multiplies each reward by a constant, to bring it to the scale an agent expects.

    The bounds of the reward spec are multiplied too. Floats keep their dtype, and
    integers become float64. A reward that overflows its dtype raises `ValueError`.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> plain = testing.FakeEnvironment({})
        >>> scaled = aow.ScaleRewardWrapper(testing.FakeEnvironment({}), 0.5)
        >>> timesteps = plain.reset(), scaled.reset()
        >>> float(scaled.step([0.0, 0.0]).reward / plain.step([0.0, 0.0]).reward)
        0.5
    """

    def __init__(self, environment: dm_env.Environment, scale: float) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            scale: Any finite number.

        Raises:
            TypeError: `scale` is not a number.
            ValueError: `scale` is not finite.
        """
        super().__init__(environment, scale=checks.number('scale', scale))

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Scales each leaf of the reward."""
        scale = self._arguments['scale']

        def make(leaf: Leaf) -> Transform:
            ends: Any = leaf.bounds
            if ends and scale <= 0:  # An infinite bound times 0 would be NaN.
                ends = ends[::-1] if scale else (0, 0)
            return map_reward(leaf, lambda reward: reward * scale, ends)

        return {'reward': inner['reward'].map(make)}


def float_dtype(leaf: Leaf) -> np.dtype[Any]:
    """A float's own dtype, or float64 for another number."""
    if leaf.dtype.kind not in 'biuf':
        raise ValueError(f'expected numbers, got {leaf.dtype}')
    return leaf.dtype if leaf.dtype.kind == 'f' else np.dtype(float)


def map_reward(leaf: Leaf, function: Callable[[Any], Any], ends: Any) -> Transform:
    """Applies a function in float64, and gives the result in `float_dtype`.

    Args:
        leaf: A leaf of the reward.
        function: Takes a Python float or an array.
        ends: The rewards that give the lowest and the highest result, or None.
    """
    dtype = float_dtype(leaf)
    with np.errstate(over='ignore'):
        bounds = ends and [function(np.asarray(x, float)).astype(dtype) for x in ends]

    def apply(value: Any) -> Any:
        reward = leaf.read(value)
        with np.errstate(all='ignore'):
            result = np.array(function(reward.astype(float)), dtype, order='C')
        if np.isinf(result).any() and np.isfinite(reward).all():
            raise ValueError(f'{leaf.label}: the result for {reward} overflows {dtype}')
        return result[()] if dtype.isnative else result

    def apply_to_scalar(value: Any) -> Any:
        # The usual reward, for which Python's floats are far faster than arrays.
        if type(value) in scalars and abs(result := function(float(value))) < largest:
            return dtype.type(result)
        return apply(value)

    scalars = (float, np.float64) if leaf.dtype == float else (leaf.dtype.type,)
    largest, is_scalar = float(np.finfo(dtype).max), dtype.isnative and not leaf.shape
    spec = leaf.spec_with(dtype=dtype, bounds=bounds)
    return Transform(spec, apply_to_scalar if is_scalar else apply)
