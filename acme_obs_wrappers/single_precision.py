"""Casts an environment to single precision."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from math import fabs, hypot, prod
from typing import Any, Literal

import dm_env
import numpy as np
import numpy.typing as npt
from dm_env import specs
from numpy import ndarray  # Looking it up on every leaf is measurable.

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds, casting, selection
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Function, as_array
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, Transform

__all__ = ['SinglePrecisionWrapper', 'SinglePrecisionWrapperFloat']

# Acme's rule, which actions and indices follow whatever the wrapper's own table says.
_NARROW = {'float64': 'float32', 'int64': 'int32'}
_TO_FLOAT = {'float64': 'float32', 'int64': 'float32', 'uint8': 'float32'}
_ON_OVERFLOW = ('raise', 'saturate')
_DOUBLE, _SINGLE = np.dtype(np.float64), np.dtype(np.float32)
_LARGEST_SINGLE = float(np.finfo(_SINGLE).max)
_SMALL = 256  # The fast path is faster for leaves of up to this many elements.


class _CastingWrapper(TransformWrapper):
    """Casts by `_TABLE`, as amended by the `dtypes` argument."""

    _TABLE: Mapping[str, str]

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Casts observations, rewards and discounts outward, and actions inward."""
        keys, exclude = self._arguments['keys'], self._arguments['exclude']
        return {
            'observation': inner['observation'].map(self._cast_output, keys, exclude),
            'action': inner['action'].map(_cast_action),
            'reward': inner['reward'].map(self._cast_output),
            'discount': inner['discount'].map(self._cast_output),
        }

    def _cast_output(self, leaf: Leaf) -> Transform | None:
        """Casts a leaf of an observation, a reward or a discount."""
        if not casting.is_real(leaf.dtype):
            return None
        table = {**self._TABLE, **(self._arguments['dtypes'] or {})}
        is_index = isinstance(leaf.spec, specs.DiscreteArray)
        dtype = _look_up(_NARROW if is_index else table, leaf)
        is_image = leaf.dtype == np.uint8 and leaf.place.role == 'observation'
        if self._arguments.get('scale_uint8') and is_image and not is_index:
            return _scale(leaf, dtype)
        saturate = self._arguments['on_overflow'] == 'saturate'
        return Transform(_cast_spec(leaf, dtype), _caster(leaf, dtype, saturate))


class SinglePrecisionWrapperFloat(_CastingWrapper):
    """Casts float64, int64 and uint8 to float32, in specs and values alike.

    Use it to give a network float32 inputs, images included. It casts observations,
    rewards and discounts, and leaves other dtypes as they are. Indices stay integers: a
    `DiscreteArray`, and any integer action, goes from int64 to int32.

    Rounding is not an error, and NaN and infinities pass through. Finite bounds are
    clamped to the new dtype's range.

    The agent gives float actions as float32, and the inner environment receives them in
    its own dtype. Their bounds are rounded inward, so a valid action stays valid. Where
    no float32 lies within the bounds, as when both are 0.1, the nearest float32 is
    shown, and is converted to the inner minimum.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> image = specs.BoundedArray((2,), 'uint8', 255, 255)
        >>> env = testing.FakeEnvironment({'pixels': image})
        >>> env = aow.SinglePrecisionWrapperFloat(env, scale_uint8=True)
        >>> pixels = env.reset().observation['pixels']
        >>> print(pixels.tolist(), pixels.dtype)
        [1.0, 1.0] float32
    """

    _TABLE = _TO_FLOAT

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        keys: Keys = None,
        exclude: Keys = None,
        dtypes: Mapping[Any, npt.DTypeLike] | None = None,
        scale_uint8: bool = False,
        on_overflow: Literal['raise', 'saturate'] = 'raise',
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the observations to cast; all by default.
            exclude: Paths or globs of observations to leave as they are.
            dtypes: Overrides of the default casts, such as `{np.int64: np.int32}`. Map
                a dtype to itself to keep it. Floats cannot become integers.
            scale_uint8: Whether to divide uint8 observations and their bounds by 255.
                An unbounded spec gets the bounds [0, 1].
            on_overflow: Whether a finite value outside the new dtype's range raises
                a ValueError or is clamped.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: A key matches nothing, or another argument is not allowed.
        """
        super().__init__(
            environment,
            keys=selection.patterns('keys', keys),
            exclude=selection.patterns('exclude', exclude),
            dtypes=_check_dtypes(dtypes),
            scale_uint8=checks.flag('scale_uint8', scale_uint8),
            on_overflow=checks.choice('on_overflow', on_overflow, _ON_OVERFLOW),
        )


class SinglePrecisionWrapper(_CastingWrapper):
    """Casts float64 to float32 and int64 to int32, as Acme's class of this name does.

    Use it where an agent expects 32-bit values and scales its own images. Images stay
    uint8, which takes a quarter of the replay memory. Otherwise it behaves as
    `SinglePrecisionWrapperFloat` does.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> spec = {'joints': specs.Array((7,), float), 'eye': specs.Array((9,), 'u1')}
        >>> env = aow.SinglePrecisionWrapper(testing.FakeEnvironment(spec))
        >>> {key: x.dtype.name for key, x in env.reset().observation.items()}
        {'joints': 'float32', 'eye': 'uint8'}
        >>> env.action_spec().dtype.name
        'float32'
    """

    _TABLE = _NARROW

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        keys: Keys = None,
        exclude: Keys = None,
        dtypes: Mapping[Any, npt.DTypeLike] | None = None,
        on_overflow: Literal['raise', 'saturate'] = 'raise',
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the observations to cast; all by default.
            exclude: Paths or globs of observations to leave as they are.
            dtypes: Overrides of the default casts, such as `{np.uint8: np.float32}`.
                Map a dtype to itself to keep it. Floats cannot become integers.
            on_overflow: Whether a finite value outside the new dtype's range raises
                a ValueError or is clamped.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: A key matches nothing, or another argument is not allowed.
        """
        super().__init__(
            environment,
            keys=selection.patterns('keys', keys),
            exclude=selection.patterns('exclude', exclude),
            dtypes=_check_dtypes(dtypes),
            on_overflow=checks.choice('on_overflow', on_overflow, _ON_OVERFLOW),
        )


CASTS = SinglePrecisionWrapper, SinglePrecisionWrapperFloat


def _check_dtypes(dtypes: object) -> dict[str, str] | None:
    """Returns the overrides as a table of dtype names."""
    if dtypes is None:
        return None
    allowed_kinds, table = {'b': 'biuf', 'i': 'iuf', 'u': 'iuf', 'f': 'f'}, {}
    for pair in checks.mapping('dtypes', dtypes).items():
        old, new = map(_as_dtype, pair)
        if new.kind not in allowed_kinds.get(old.kind, ''):
            raise ValueError(
                f'dtypes cannot map {old} to {new}: bools may become any number, '
                'integers other integers or floats, and floats other floats'
            )
        table[old.name] = new.name
    return table


def _as_dtype(value: npt.DTypeLike | None) -> np.dtype[Any]:
    if value is not None:  # `np.dtype(None)` would quietly be float64.
        with contextlib.suppress(TypeError):
            return np.dtype(value)
    raise TypeError(f'dtypes must map NumPy dtypes to NumPy dtypes, got {value!r}')


def _look_up(table: Mapping[str, str], leaf: Leaf) -> np.dtype[Any]:
    return np.dtype(table.get(leaf.dtype.name, leaf.dtype))


def _caster(leaf: Leaf, dtype: np.dtype[Any], saturate: bool) -> Function:
    """Returns a function that checks one leaf's value and casts it to `dtype`."""
    shape = leaf.shape

    def cast(value: Any) -> Any:
        if value is None:
            return None
        array = as_array(leaf, value, dynamic=True)
        if array.dtype == dtype:
            return array
        return casting.cast(array, dtype, leaf.label, saturate)

    # Searching a small array for overflow costs five times as much as casting it, which
    # is over a tenth of a suite step. Anything unusual, NaN too, falls back to `cast`.
    def cast_small_double(value: Any) -> Any:
        if type(value) is ndarray:
            fits = value.shape == shape and value.dtype == _DOUBLE
            # No element is larger than the norm.
            if fits and hypot(*value.ravel().tolist()) < _LARGEST_SINGLE:
                return value.astype(dtype, 'C')
        elif isinstance(value, float) and not shape and fabs(value) < _LARGEST_SINGLE:
            return np.array(value, dtype)
        return cast(value)

    is_usual = (leaf.dtype, dtype) == (_DOUBLE, _SINGLE) and prod(shape) <= _SMALL
    return cast_small_double if is_usual else cast


def _cast_spec(leaf: Leaf, dtype: np.dtype[Any]) -> specs.Array:
    spec, limits = leaf.spec, leaf.bounds
    if dtype == leaf.dtype:
        return spec
    if limits:
        low, high = (casting.cast(x, dtype, leaf.label, saturate=True) for x in limits)
        if isinstance(spec, specs.DiscreteArray) and high != spec.maximum:
            return specs.DiscreteArray(int(high) + 1, dtype, spec.name)
        limits = low, high
    return bounds.rewrite(spec, leaf.shape, dtype, limits)


def _scale(leaf: Leaf, dtype: np.dtype[Any]) -> Transform:
    if dtype.kind != 'f':
        raise ValueError(
            f'scale_uint8 needs dtypes to map uint8 to a float, not {dtype}'
        )

    def scale(array: Array) -> Array:
        result = array.astype(dtype, 'C')
        result /= dtype.type(255)
        return result

    low, high = leaf.bounds or (np.array(0), np.array(255))
    spec = bounds.rewrite(leaf.spec, leaf.shape, dtype, (scale(low), scale(high)))
    return Transform(spec, lambda value: scale(leaf.read(value, dynamic=True)))


def _cast_action(leaf: Leaf) -> Transform | None:
    """Shows a narrower action spec, and casts actions back to the inner dtype."""
    if not casting.is_real(leaf.dtype):
        return None
    spec = _cast_spec(leaf, _look_up(_NARROW, leaf))
    if (inner := leaf.bounds) and leaf.dtype.char == 'd':
        spec = bounds.rewrite(spec, leaf.shape, _SINGLE, _round_inward(*inner))
    outer, stand_ins = bounds.of(spec), None
    if inner and outer:
        # Where no narrow value is within the bounds, the one that is shown is outside.
        shown = outer[0].astype(leaf.dtype)
        is_outside = (shown < inner[0]) | (shown > inner[1])
        if is_outside.any() and leaf.dtype.kind != 'f':
            raise ValueError(
                f'no {spec.dtype} value is within {leaf.spec}, so do not cast it'
            )
        if is_outside.any():
            stand_ins = np.where(is_outside, shown, np.nan)

    def widen(action: Any) -> Any:
        if action is None:
            return None
        result = leaf.read(action, dynamic=True)
        if inner and stand_ins is not None:
            result = np.where(result == stand_ins, inner[0], result).astype(leaf.dtype)
        return casting.plain(result)  # Unlike a 0-d array, it can serve as a dict key.

    def narrow(actions: Any) -> Any:
        """Casts an inner action, or one in each row. A valid action stays valid."""
        given = np.asarray(actions)
        result = casting.cast(given, spec.dtype, leaf.label)
        if inner and outer:
            result = bounds.with_exact_ends(result, given, inner, outer)
        return casting.plain(result)

    return Transform(spec, widen, inverse=narrow)


def _round_inward(minimum: Array, maximum: Array) -> tuple[Array, Array]:
    """Float32 bounds within these. Where there are none, the nearest to `minimum`."""
    low = casting.round_toward(minimum, _SINGLE, np.inf)
    high = casting.round_toward(maximum, _SINGLE, -np.inf)
    if not np.any(is_empty := low > high):
        return low, high
    nearest = casting.cast(minimum, _SINGLE, 'bound', saturate=True)
    return np.where(is_empty, nearest, low), np.where(is_empty, nearest, high)
