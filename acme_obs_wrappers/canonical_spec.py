"""Takes actions in [-1, 1], whatever the inner bounds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._core import bounds, casting, checks
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['CanonicalSpecWrapper']

_SMALL = 256  # Up to this length, Python looks through an action faster than NumPy.


class CanonicalSpecWrapper(TransformWrapper):
    """Shows each bounded float action as [-1, 1], and scales it to the inner bounds.

    -1 and 1 give those bounds exactly, and nothing between them goes beyond. Integer,
    discrete and unbounded actions pass as they are.
    """

    def __init__(self, environment: dm_env.Environment, clip: bool = False) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            clip: Whether to clip actions to [-1, 1]. If not, one outside that range is
                scaled like any other.

        Raises:
            TypeError: `clip` is not a bool.
            ValueError: An action has an infinite bound.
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
    one = np.ones(leaf.shape, leaf.dtype)
    minus_one, (low, high) = -one, (one * bound for bound in limits)
    half = high / 2 - low / 2  # The whole width could overflow.
    with np.errstate(over='ignore'):
        is_wide = not np.isfinite(half + half).all()

    def stretch(action: Any) -> Any:
        if is_wide:
            return low * ((one - action) / 2) + high * ((one + action) / 2)
        return (action + one) * half + low  # This rounds as Acme's does.

    def carefully(action: Any) -> Any:
        action = leaf.read(action)
        if clip:
            action = np.clip(action, minus_one, one)
        with casting.refusing_overflow(leaf.label):
            result = stretch(action)
        within = np.where(action == one, high, np.clip(result, low, high))
        result = np.where(np.abs(action) <= one, within, result)
        return casting.plain(np.asarray(result, leaf.dtype, 'C'))

    # Rounding keeps order, so only 1 and its neighbours can pass the maximum.
    has_short_cut = len(leaf.shape) == 1 and leaf.dtype.isnative and not is_wide
    is_off = stretch(one) != high if has_short_cut else []
    misses = [(int(i), high[i]) for i in np.flatnonzero(is_off)]

    def quickly(action: Any) -> Any:
        action = leaf.read(action)
        values = action.tolist()
        if not (min(values) >= -1 and max(values) <= 1):
            if not clip:
                return carefully(action)
            action = np.minimum(np.maximum(action, minus_one), one)
        result = stretch(action)
        for i, bound in misses:
            if values[i] >= 1 or result[i] > bound:
                result[i] = bound
        return result

    apply = quickly if has_short_cut and 0 < one.size <= _SMALL else carefully
    spec = bounds.rewrite(leaf.spec, leaf.shape, leaf.dtype, (minus_one, one))
    return Transform(spec, apply)
