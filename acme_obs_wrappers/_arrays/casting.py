"""Changes an array's dtype, losing nothing but the last digits of a float."""

from __future__ import annotations

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def is_real(dtype: np.dtype[Any]) -> bool:
    """Whether a dtype is a bool, an integer or a float."""
    return dtype.kind in 'biuf'


def plain(array: Array) -> Any:
    """A 0-d array as a NumPy scalar, unless that would change its byte order."""
    return array if array.ndim or not array.dtype.isnative else array[()]


def refusing_overflow(label: str) -> np.errstate:
    """A context in which float overflow raises an error that names the leaf."""

    def refuse(*_: Any) -> None:
        raise ValueError(f'{label}: the result overflows its dtype')

    return np.errstate(call=refuse, over='call')


def limits(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and highest finite values of a real dtype."""
    if dtype.kind == 'b':
        return False, True
    info = np.finfo(dtype) if dtype.kind == 'f' else np.iinfo(dtype)
    return dtype.type(info.min), dtype.type(info.max)


def cast(
    array: Array, dtype: np.dtype[Any], label: str, saturate: bool = False
) -> Array:
    """Returns a fresh C-contiguous copy of `array` in another dtype.

    Args:
        array: The values. NaN and infinities pass from float to float.
        dtype: The dtype wanted.
        label: What to call the array in an error.
        saturate: Whether to clamp numbers outside the range of `dtype`.

    Raises:
        ValueError: A value is out of range, or is not of a kind that `dtype` holds.
    """
    if not (is_real(array.dtype) and is_real(dtype)):
        return _cast_exactly(array, dtype, label)
    if np.can_cast(array.dtype, dtype):
        return array.astype(dtype, order='C')
    # Overflow is found from the values, as NumPy reports it only from 1.24 on.
    with np.errstate(all='ignore'):
        result = array.astype(dtype, order='C')
    if dtype.kind == 'f':
        lost = np.isinf(result)
        if lost.any():
            lost &= np.isfinite(array)
    else:
        lost = result != array
    if not lost.any():
        return result
    culprits = array[lost]
    if array.dtype.kind == 'f' and dtype.kind != 'f':
        raise ValueError(f'{label}: expected {dtype} values, got {culprits[0]}')
    lowest, highest = limits(dtype)
    if not saturate:
        raise ValueError(
            f'{label}: {culprits[0]} overflows {dtype}, '
            f'whose range is [{lowest}, {highest}]. Use a wider dtype'
        )
    result[lost] = np.where(culprits > 0, highest, lowest)
    return result


def round_toward(array: Array, dtype: np.dtype[Any], direction: float) -> Array:
    """Casts float64 to another float, rounding toward +inf or -inf."""
    nearest = cast(array, dtype, 'bound', saturate=True)
    exact = nearest.astype(float)
    falls_short = exact < array if direction > 0 else exact > array
    with np.errstate(all='ignore'):
        further = np.nextafter(nearest, dtype.type(direction))
    return np.where(falls_short, further, nearest)


def _cast_exactly(array: Array, dtype: np.dtype[Any], label: str) -> Array:
    """Casts strings, objects and the like, where every value survives."""
    if dtype.kind in ('O', array.dtype.kind):
        with np.errstate(all='ignore'):
            result = array.astype(dtype, order='C')
        if dtype.kind == 'O' or np.array_equal(result, array):
            return result
        if dtype.kind == 'c' and (np.isfinite(result) == np.isfinite(array)).all():
            return result  # The values were only rounded.
    raise ValueError(f'{label}: expected dtype {dtype}, got {array.dtype}: {array!r}')
