"""One array of a nest: where it is, and how to read a value by its spec."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
from dm_env import specs
from numpy import ndarray  # Looking it up on every leaf is measurable.

from acme_obs_wrappers._arrays import bounds as _bounds
from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.casting import Array

Function = Callable[[Any], Any]
_T = TypeVar('_T')


class Place(NamedTuple):
    """Where something is in a nest."""

    role: str  # 'observation', 'action', 'reward' or 'discount'.
    keys: tuple[Any, ...] = ()  # Dict keys, field names and positions, from the root.
    names: tuple[str, ...] = ()  # The keys that are not positions: the path.
    positions: tuple[int, ...] = ()  # The others.
    rank: tuple[Any, ...] = ()  # Sorts as dm-tree does, which leaves fields in order.

    def __str__(self) -> str:
        path = f' {"/".join(self.names)!r}' if self.names else ''
        return self.role + path + ''.join(f'[{i}]' for i in self.positions)


class Leaf:
    """One array's spec, with its place in a nest. Get leaves from `Nest.leaves`.

    A transform uses its leaf to check each value, and to derive the new spec. Only the
    methods, `bounds` and the attributes below are public.

    Attributes:
        spec: The inner spec.
        shape: Its shape.
        dtype: Its dtype.
        path: What `keys` matches, such as `walker/joints_pos`.
        label: What errors call it, such as `observation 'walker/joints_pos'[1]`.

    Example:
        >>> from acme_obs_wrappers import transforms
        >>> from dm_env import specs
        >>> nest = transforms.Nest({'arm': {'angles': specs.Array((2,), 'float32')}})
        >>> (leaf,) = nest.leaves
        >>> print(leaf.path, leaf.read([1, 2]).dtype, leaf.spec_with(shape=(4,)).shape)
        arm/angles float32 (4,)
    """

    __module__ = 'acme_obs_wrappers.transforms'
    axes: Any = None  # An `axes.Axes`, if one of our wrappers further in recorded any.

    def __init__(self, spec: specs.Array, place: Any) -> None:
        self.spec = spec
        self.shape: tuple[int, ...] = spec.shape
        self.dtype: np.dtype[Any] = spec.dtype
        self.place: Place = place
        self.path = '/'.join(place.names)
        self.label = str(place)

    @property
    def bounds(self) -> tuple[npt.NDArray[Any], npt.NDArray[Any]] | None:
        """The spec's minimum and maximum, which broadcast to its shape, or None."""
        return _bounds.of(self.spec)

    def spec_with(
        self,
        *,
        shape: Sequence[int] | None = None,
        dtype: npt.DTypeLike | None = None,
        bounds: Any = ...,
    ) -> specs.Array:
        """Returns a changed spec, with the same name and, where it fits, class.

        Args:
            shape: Another shape.
            dtype: Another dtype.
            bounds: Another (minimum, maximum), or None for none. For integers, an
                infinite bound stands for the end of the dtype.
        """
        shape = self.shape if shape is None else tuple(shape)
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        if bounds is ...:
            bounds = self.bounds
        elif bounds is not None:
            bounds = tuple(_bounds.stored(x, dtype) for x in bounds)
        return _bounds.rewrite(self.spec, shape, dtype, bounds)

    def read(self, value: Any, dynamic: bool = False) -> npt.NDArray[Any]:
        """Returns a value as an array of the spec's shape and dtype.

        Args:
            value: Anything array-like. An array that fits is returned uncopied.
            dynamic: Whether a 0 (or -1) in the spec's shape stands for any length.

        Raises:
            ValueError: The shape is wrong, or the dtype cannot hold the value.
        """
        if type(value) is not ndarray or value.shape != self.shape:
            value = as_array(self, value, dynamic)
        array: Array = value
        if array.dtype == self.dtype:
            return array
        return casting.cast(array, self.dtype, self.label)


def as_array(leaf: Leaf, value: Any, dynamic: bool) -> Array:
    """As `Leaf.read`, but in the dtype that the value has."""
    try:
        # Left to guess, NumPy would strip the trailing zeros from bytes.
        array = np.asarray(value, object if leaf.dtype.kind == 'O' else None)
    except (TypeError, ValueError) as error:
        raise ValueError(f'{leaf.label}: expected an array: {error}') from error
    if array.shape == leaf.shape:
        return array
    is_dynamic = array.ndim == len(leaf.shape) and all(
        wanted <= 0 or wanted == got for wanted, got in zip(leaf.shape, array.shape)
    )
    if is_dynamic and dynamic:
        return array
    advice = '. Exclude a leaf whose shape is dynamic' if is_dynamic else ''
    raise ValueError(
        f'{leaf.label}: expected shape {leaf.shape}, got {array.shape}{advice}'
    )


def number(leaf: Leaf, value: Any) -> float:
    """Reads a real scalar leaf as a Python float, whose arithmetic is far faster."""
    kind = np.float64 if type(value) is float else type(value)
    is_exact = kind is leaf.dtype.type and not leaf.shape
    return float(value if is_exact else leaf.read(value))


def size(leaf: Leaf) -> int:
    """The number of elements, for wrappers that need it to be fixed."""
    if any(length < 0 for length in leaf.shape):
        raise ValueError(f'{leaf.label}: its shape {leaf.shape} varies, so omit it')
    return math.prod(leaf.shape)


def check_real(leaf: Leaf, purpose: str) -> None:
    """Raises unless a leaf holds bools, integers or floats."""
    if not casting.is_real(leaf.dtype):
        raise ValueError(
            f'{leaf.label}: expected real numbers {purpose}, got dtype {leaf.dtype}. '
            'Exclude it'
        )


def unchanged(value: Any) -> Any:
    """The function for a leaf that a wrapper has no work on."""
    return value


def copy_of(value: _T) -> _T:
    """A copy that shares nothing, not even the items of an array of objects.

    An array comes back C-contiguous. A value that cannot be copied, such as one that
    holds a lock or a file, is returned as it is.
    """
    if isinstance(value, ndarray):
        value = value.copy()
        if not value.dtype.hasobject:
            return value
    try:
        return copy.deepcopy(value)
    except TypeError:
        return value


def copier(leaf: Leaf) -> Function:
    """Returns a function that checks a value, and copies it if it could change."""
    scalars: set[type] = set()
    if not leaf.shape and casting.is_real(dtype := leaf.dtype):
        scalars = {t for t in (dtype.type, bool, int, float) if np.dtype(t) == dtype}

    def copy_leaf(value: Any) -> Any:
        if type(value) in scalars:
            return value
        if value is None:  # An object array would accept None.
            raise ValueError(f'{leaf.label}: expected a value, got None')
        return copy_of(leaf.read(value, dynamic=True))

    return copy_leaf
