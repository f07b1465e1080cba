"""Takes actions in [-1, 1], whatever the inner bounds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['CanonicalSpecWrapper']

_SMALL = 64  # Up to this size, Python checks an action's range faster than NumPy.


class CanonicalSpecWrapper(TransformWrapper):
    """Lets an agent send actions in [-1, 1], and scales them to the inner bounds.

    -1 and 1 give the inner bounds exactly, and no action between them gives a value
    outside those bounds. Integer, discrete and unbounded actions pass unchanged. So
    does an action whose bounds all mean "no limit", as MuJoCo's 1e10 does in the
    suite's `lqr`.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> torque = specs.BoundedArray((2,), float, minimum=0, maximum=10)
        >>> task = testing.FakeEnvironment(specs.Array((), float), torque)
        >>> inner = aow.ObservationActionRewardWrapper(task)  # Shows what arrives.
        >>> env = aow.CanonicalSpecWrapper(inner)
        >>> env.action_spec().minimum.tolist()
        [-1.0, -1.0]
        >>> _ = env.reset()
        >>> env.step([-1, 0.5]).observation.action.tolist()
        [0.0, 7.5]
    """

    def __init__(self, environment: dm_env.Environment, clip: bool = False) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            clip: Whether to clip actions to [-1, 1]. If False, an action outside that
                range is scaled to a value outside the inner bounds.

        Raises:
            TypeError: `clip` is not a bool.
            ValueError: An action has an infinite bound, or only some of its bounds
                mean "no limit".
        """
        super().__init__(environment, clip=checks.flag('clip', clip))

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Scales the actions."""
        clip = self._arguments['clip']
        return {'action': inner['action'].map(lambda leaf: _scale(leaf, clip))}


def _scale(leaf: Leaf, clip: bool) -> Transform | None:
    limits = leaf.bounds
    if not limits or leaf.dtype.kind != 'f':
        return None
    is_open = np.broadcast_arrays(*map(bounds.means_no_limit, limits))
    is_finite = all(np.isfinite(bound).all() for bound in limits)
    if is_finite and np.size(is_open) and np.all(is_open):
        return None
    if np.any(is_open) or not is_finite:
        raise ValueError(
            "expected finite bounds to scale to, and none that means 'no limit', got "
            f'{limits[0]} and {limits[1]}. Leave CanonicalSpecWrapper out'
        )
    one = np.ones(leaf.shape, leaf.dtype)
    low, high = one * limits[0], one * limits[1]
    half = high / 2 - low / 2
    middle = low.astype(np.result_type(low, float)) / 2 + high / 2
    could_overflow = np.any(np.maximum(-low, high) > np.finfo(leaf.dtype).max / 4)

    def stretch(action: Array) -> Any:
        if could_overflow:  # The dtype may not hold the width of the bounds.
            return low * ((1 - action) / 2) + high * ((1 + action) / 2)
        return (action + one) * half + low  # It rounds as Acme's formula does.

    # It is monotonic, so it needs no correction if both of its ends are exact already.
    is_exact = not could_overflow and np.array_equal(stretch(one), high)
    is_quick = is_exact and 0 < one.size <= _SMALL
    outer, inner = (-one, one), (low, high)

    def scale(action: Any) -> Any:
        action = leaf.read(action)
        if is_quick and max(map(abs, action.ravel().tolist())) <= 1:
            return casting.plain(np.asarray(stretch(action), leaf.dtype, 'C'))
        if clip:
            action = np.minimum(np.maximum(action, -one), one)
        with casting.refusing_overflow(leaf.label):
            result = bounds.with_exact_ends(stretch(action), action, outer, inner)
        return casting.plain(np.asarray(result, leaf.dtype, 'C'))

    def unscale(actions: Any) -> Any:
        """Takes one action, or an array with one in each row."""
        given = np.asarray(actions, middle.dtype)
        # With equal bounds, every action gives the same value.
        result = (given - middle) / np.where(half, half, 1)
        result = bounds.with_exact_ends(result, given, inner, outer)
        return casting.plain(casting.cast(result, leaf.dtype, leaf.label))

    spec = bounds.rewrite(leaf.spec, leaf.shape, leaf.dtype, outer)
    return Transform(spec, scale, inverse=unscale)
