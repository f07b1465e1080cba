"""Takes actions in [-1, 1], whatever the inner bounds."""

from __future__ import annotations

from collections.abc import Mapping
from math import hypot
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['CanonicalSpecWrapper']

_SMALL = 256  # Up to this length, Python looks through an action faster than NumPy.


class CanonicalSpecWrapper(TransformWrapper):
    """Shows each bounded float action as [-1, 1], and scales it to the inner bounds.

    -1 and 1 give those bounds exactly, and nothing between them goes beyond. Integer,
    discrete and unbounded actions pass as they are. So does one whose bounds all mean
    "no limit", as MuJoCo's 1e10 does in the suite's `lqr`.
    """

    def __init__(self, environment: dm_env.Environment, clip: bool = False) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            clip: Whether to clip actions to [-1, 1]. If not, one outside that range is
                scaled like any other.

        Raises:
            TypeError: `clip` is not a bool.
            ValueError: An action has an infinite bound, or lacks some of its limits.
        """
        super().__init__(environment, clip=checks.flag('clip', clip))

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Scales the actions."""
        clip = self._arguments['clip']
        return {'action': inner['action'].map(lambda leaf: _scale(leaf, clip))}


def _scale(leaf: Leaf, clip: bool) -> Transform | None:
    limits = bounds.of(leaf.spec)
    if not limits or leaf.dtype.kind != 'f':
        return None
    if not all(np.isfinite(bound).all() for bound in limits):
        raise ValueError(f'expected finite bounds to scale to, got {leaf.spec}')
    is_open = np.broadcast_arrays(*map(bounds.means_no_limit, limits))
    if np.size(is_open) and np.all(is_open):
        return None
    if np.any(is_open):
        raise ValueError(
            f"some of the bounds {limits[0]} and {limits[1]} mean 'no limit', and "
            'scaling to those makes actions huge. Leave CanonicalSpecWrapper out'
        )
    scaler = _Scaler(leaf, *limits, clip)
    spec = bounds.rewrite(leaf.spec, leaf.shape, leaf.dtype, (-scaler.one, scaler.one))
    scale = scaler.scale_vector if scaler.has_short_cut else scaler.scale_any
    return Transform(spec, scale, inverse=scaler.unscale)


class _Scaler:
    """Works out `(action + 1) * half_width + low`, which rounds as Acme's does."""

    def __init__(self, leaf: Leaf, low: Array, high: Array, clip: bool) -> None:
        self._leaf, self._clip = leaf, clip
        self.one = np.ones(leaf.shape, leaf.dtype)
        self._low, self._high = self.one * low, self.one * high
        self._half = self._high / 2 - self._low / 2
        # An action smaller than this cannot overflow.
        reach = max(float(np.abs(x).max(initial=1)) for x in (low, high))
        self._safe = float(np.finfo(leaf.dtype).max) / reach / 2 - 2
        is_small = len(leaf.shape) == 1 and 0 < leaf.shape[0] <= _SMALL
        self.has_short_cut = is_small and leaf.dtype.isnative and self._safe > 1
        # Rounding keeps order, so only where 1 misses the maximum can any pass it.
        is_off = self._stretch(self.one) != self._high if self.has_short_cut else []
        self._misses = [(int(i), float(self._high[i])) for i in np.flatnonzero(is_off)]

    def _stretch(self, action: Array) -> Any:
        if self._safe < 0:  # The width itself could overflow.
            return self._low * ((1 - action) / 2) + self._high * ((1 + action) / 2)
        return (action + self.one) * self._half + self._low

    def unscale(self, action: Any) -> Any:
        """The action that is scaled to this one, up to rounding."""
        action = self._leaf.read(action)
        low, high, half = self._low, self._high, self._half
        middle = low.astype(np.result_type(low, float)) / 2 + high / 2
        # Equal bounds take any action to the same value.
        result = (action - middle) / np.where(half, half, 1)
        within = np.minimum(np.maximum(result, -1), 1)
        within = np.where(action == high, 1, np.where(action == low, -1, within))
        result = np.where((low <= action) & (action <= high), within, result)
        return casting.plain(self._leaf.read(result))

    def scale_any(self, action: Any) -> Any:
        action = self._leaf.read(action)
        if self._clip:
            action = np.clip(action, -self.one, self.one)
        with casting.refusing_overflow(self._leaf.label):
            result = self._stretch(action)
        within = np.where(
            action == 1, self._high, np.clip(result, self._low, self._high)
        )
        result = np.where(np.abs(action) <= 1, within, result)
        return casting.plain(np.asarray(result, self._leaf.dtype, 'C'))

    def scale_vector(self, action: Any) -> Any:
        leaf = self._leaf
        fits = type(action) is np.ndarray and action.shape == leaf.shape
        if not (fits and action.dtype is leaf.dtype):
            action = leaf.read(action)
        values = action.tolist()
        if not self._clip:
            if not hypot(*values) < self._safe:
                return self.scale_any(action)
        elif not (min(values) >= -1 and max(values) <= 1):
            action = np.minimum(np.maximum(action, -self.one), self.one)
            values = action.tolist()
        result = action + self.one
        result *= self._half
        result += self._low
        for i, high in self._misses:
            if values[i] == 1 or (values[i] < 1 and result.item(i) > high):
                result[i] = high
        return result
