"""One array of a nest: where it is, and how to read a value by its spec."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from dm_env import specs

from acme_obs_wrappers import _casting, _specs
from acme_obs_wrappers._casting import Array

Function = Callable[[Any], Any]


class Place(NamedTuple):
    """Where something is in a nest."""

    role: str  # 'observation', 'action', 'reward' or 'discount'.
    route: tuple[Any, ...] = ()  # Dict keys and tuple positions, from the root.
    names: tuple[str, ...] = ()  # Dict keys and namedtuple fields: the path.
    positions: tuple[int, ...] = ()  # List positions, which paths leave out.

    def __str__(self) -> str:
        path = f' {"/".join(self.names)!r}' if self.names else ''
        return self.role + path + ''.join(f'[{i}]' for i in self.positions)


class Leaf:
    """An `Array` spec in its place. `_nest.Branch` has the same walking methods."""

    def __init__(self, spec: specs.Array, place: Place) -> None:
        self.spec = spec
        self.place = place
        self.path = '/'.join(place.names)
        self.label = str(place)
        self.shape: tuple[int, ...] = spec.shape
        self.dtype: np.dtype[Any] = spec.dtype
        self._essence = _essence(spec)
        # Left to guess, NumPy would strip the trailing zeros from bytes.
        self._hint = object if self.dtype.kind == 'O' else None

    @property
    def leaves(self) -> list[Leaf]:
        return [self]

    @property
    def size(self) -> int:
        """The number of elements, for wrappers that need it to be fixed."""
        if any(length < 0 for length in self.shape):
            raise ValueError(f'{self.label}: expected a fixed shape, got {self.shape}')
        return math.prod(self.shape)

    def as_array(self, value: Any, dynamic: bool = False) -> Array:
        """Returns `value` as an array of the spec's shape, in the dtype it has.

        Args:
            value: Anything array-like. An array is returned uncopied.
            dynamic: Whether a 0 (or -1) in the spec's shape stands for any length.
        """
        try:
            array = np.asarray(value, self._hint)
        except (TypeError, ValueError) as error:
            raise ValueError(f'{self.label}: expected an array: {error}') from error
        if array.shape == self.shape:
            return array
        is_dynamic = array.ndim == len(self.shape) and all(
            wanted <= 0 or wanted == got for wanted, got in zip(self.shape, array.shape)
        )
        if is_dynamic and dynamic:
            return array
        advice = '. Exclude a leaf whose shape is dynamic' if is_dynamic else ''
        raise ValueError(
            f'{self.label}: expected shape {self.shape}, got {array.shape}{advice}'
        )

    def read(self, value: Any, dynamic: bool = False) -> Array:
        """As `as_array`, but in the spec's dtype too."""
        array = self.as_array(value, dynamic)
        if array.dtype == self.dtype:
            return array
        return _casting.cast(array, self.dtype, self.label)

    def has_spec(self, spec: Any) -> bool:
        return spec is self.spec or (
            type(spec) is type(self.spec) and _essence(spec) == self._essence
        )

    def flatten(self, value: Any) -> list[Any]:
        return [value]

    def unflatten(self, values: Iterable[Any]) -> Any:
        return next(iter(values))

    def mapper(
        self, functions: Mapping[Leaf, Function], dropped: Collection[Leaf] = ()
    ) -> Function:
        return functions.get(self, unchanged)


def _essence(spec: specs.Array) -> list[Any]:
    """What to compare. The `==` of specs is slow, and skips name and string type."""
    bounds = [(x.shape, x.tobytes()) for x in _specs.bounds(spec) or ()]
    return [
        spec.shape,
        spec.dtype,
        spec.name,
        getattr(spec, 'string_type', None),
        bounds,
    ]


def unchanged(value: Any) -> Any:
    """The function for a leaf that a wrapper has no work on."""
    return value


def fresh(array: Array) -> Array:
    """A C-contiguous copy that shares nothing, not even the items of object arrays."""
    result = array.copy()
    return copy.deepcopy(result) if array.dtype.hasobject else result
