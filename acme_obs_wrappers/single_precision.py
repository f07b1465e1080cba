"""Casts an environment to single precision."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import dm_env
import numpy as np
import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers import (
    _actions,
    _casting,
    _checks,
    _nest,
    _planned,
    _quick_cast,
    _selection,
    _specs,
)
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Function, Leaf

__all__ = ['SinglePrecisionWrapper', 'SinglePrecisionWrapperFloat']

# Acme's rule, which actions and indices follow whatever the wrapper's own table says.
_NARROW = {'float64': 'float32', 'int64': 'int32'}
_TO_FLOAT = {'float64': 'float32', 'int64': 'float32', 'uint8': 'float32'}


class _CastingWrapper(_planned.PlannedWrapper):
    """Casts by `_TABLE`, as amended by the `dtypes` argument."""

    _ROLES = ('observation', 'action', 'reward', 'discount')
    _TABLE: Mapping[str, str]

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        return _planned.Plan((), **{r: self._plan_part(x) for r, x in layouts.items()})

    def _plan_part(self, layout: _nest.Layout) -> _planned.Part:
        role = layout.place.role
        leaves = self._select(layout.leaves) if role == 'observation' else layout.leaves
        plan_leaf = _plan_action if role == 'action' else self._plan_output
        changes = {x: plan_leaf(x) for x in leaves if _casting.is_real(x.dtype)}
        part = _planned.Part.by_leaf(layout, changes)
        if role == 'observation':
            part.convert = _quick_cast.nest_caster(layout, changes)
        return part

    def _plan_output(self, leaf: Leaf) -> tuple[specs.Array, Function]:
        is_index = isinstance(leaf.spec, specs.DiscreteArray)
        table = {**self._TABLE, **(self._arguments['dtypes'] or {})}
        dtype = _look_up(_NARROW if is_index else table, leaf)
        is_image = leaf.dtype == np.uint8 and leaf.place.role == 'observation'
        if self._arguments.get('scale_uint8') and is_image and not is_index:
            return _plan_scaling(leaf, dtype)
        saturate = self._arguments['on_overflow'] == 'saturate'
        return _cast_spec(leaf, dtype), _quick_cast.leaf_caster(leaf, dtype, saturate)

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, handing the action over in the inner environment's dtype."""
        try:
            if action is not None:
                action = self._plan.parts['action'].convert(action)
        except ValueError:
            if self._in_episode:
                raise
            # Between episodes the action is ignored. But if the environment was reset
            # before it was wrapped, only its answer shows that one was under way.
            first = self._environment.step(action)
            if not first.first():
                raise
            return self._convert(first)
        return self._convert(self._environment.step(action))


class SinglePrecisionWrapperFloat(_CastingWrapper):
    """Casts float64, int64 and uint8 to float32, in specs and values alike.

    That goes for observations, rewards and discounts. Indices stay integers: a
    `DiscreteArray`, and any integer action, goes from int64 to int32. Float actions
    are asked for as float32, and reach the inner environment in its own dtype.
    """

    _TABLE = _TO_FLOAT

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        keys: _selection.Keys = None,
        exclude: _selection.Keys = None,
        dtypes: Mapping[Any, npt.DTypeLike] | None = None,
        scale_uint8: bool = False,
        on_overflow: Literal['raise', 'saturate'] = 'raise',
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the observations to cast; all by default.
            exclude: Paths or globs of observations to leave as they are.
            dtypes: Overrides of the table, such as `{np.int64: np.int32}`. Map a
                dtype to itself to keep it.
            scale_uint8: Whether to divide uint8 observations by 255.
            on_overflow: Whether a finite value outside the new dtype's range raises
                a ValueError or is clamped.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: A key matches nothing, or another argument is not allowed.
        """
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            dtypes=_check_dtypes(dtypes),
            scale_uint8=_checks.flag('scale_uint8', scale_uint8),
            on_overflow=_check_on_overflow(on_overflow),
        )


class SinglePrecisionWrapper(_CastingWrapper):
    """Casts float64 to float32 and int64 to int32, as Acme's class of this name does.

    Images stay uint8, which takes a quarter of the replay memory. In all else this is
    `SinglePrecisionWrapperFloat`.
    """

    _TABLE = _NARROW

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        keys: _selection.Keys = None,
        exclude: _selection.Keys = None,
        dtypes: Mapping[Any, npt.DTypeLike] | None = None,
        on_overflow: Literal['raise', 'saturate'] = 'raise',
    ) -> None:
        """Takes the arguments of `SinglePrecisionWrapperFloat`, but `scale_uint8`."""
        super().__init__(
            environment,
            keys=keys,
            exclude=exclude,
            dtypes=_check_dtypes(dtypes),
            on_overflow=_check_on_overflow(on_overflow),
        )


def _check_on_overflow(value: object) -> object:
    if value not in ('raise', 'saturate'):
        raise ValueError(f"on_overflow must be 'raise' or 'saturate', got {value!r}")
    return value


def _check_dtypes(dtypes: object) -> dict[str, str] | None:
    """Returns the overrides as a table of dtype names."""
    if dtypes is None:
        return None
    complaint = f'dtypes must map NumPy dtypes to NumPy dtypes, got {dtypes!r}'
    # `np.dtype(None)` would quietly be float64.
    if not isinstance(dtypes, Mapping) or any(
        old is None or new is None for old, new in dtypes.items()
    ):
        raise TypeError(complaint)
    try:
        pairs = [(np.dtype(old), np.dtype(new)) for old, new in dtypes.items()]
    except TypeError as error:
        raise TypeError(complaint) from error
    allowed_kinds = {'b': 'biuf', 'i': 'iuf', 'u': 'iuf', 'f': 'f'}
    for old, new in pairs:
        if new.kind not in allowed_kinds.get(old.kind, ''):
            raise ValueError(
                f'dtypes cannot map {old} to {new}: bools may become any number, '
                'integers other integers or floats, and floats other floats'
            )
    return {old.name: new.name for old, new in pairs}


def _look_up(table: Mapping[str, str], leaf: Leaf) -> np.dtype[Any]:
    return np.dtype(table.get(leaf.dtype.name, leaf.dtype))


def _cast_spec(leaf: Leaf, dtype: np.dtype[Any]) -> specs.Array:
    spec = leaf.spec
    if dtype == leaf.dtype:
        return spec
    bounds = _specs.bounds(spec)
    if bounds:
        low, high = (_casting.cast(x, dtype, leaf.label, saturate=True) for x in bounds)
        if isinstance(spec, specs.DiscreteArray) and high != spec.maximum:
            return specs.DiscreteArray(int(high) + 1, dtype, spec.name)
        bounds = low, high
    return _specs.rewrite(spec, leaf.shape, dtype, bounds)


def _plan_scaling(leaf: Leaf, dtype: np.dtype[Any]) -> tuple[specs.Array, Function]:
    if dtype.kind != 'f':
        raise ValueError(f'scale_uint8 needs uint8 to become a float, not {dtype}')

    def scale(array: Array) -> Array:
        result = array.astype(dtype, 'C')
        result /= dtype.type(255)
        return result

    low, high = _specs.bounds(leaf.spec) or (np.array(0), np.array(255))
    spec = _specs.rewrite(leaf.spec, leaf.shape, dtype, (scale(low), scale(high)))
    return spec, lambda value: scale(leaf.read(value, dynamic=True))


def _plan_action(leaf: Leaf) -> tuple[specs.Array, Function]:
    """Returns the action spec to show, and the cast back to the inner dtype."""
    spec = _cast_spec(leaf, _look_up(_NARROW, leaf))
    cast_back = _quick_cast.leaf_caster(leaf, leaf.dtype)
    if leaf.dtype == np.float64 and isinstance(spec, specs.BoundedArray):
        spec, cast_back = _actions.round_inward(leaf.spec, spec, cast_back)
    elif isinstance(spec, specs.BoundedArray) and (
        np.any(spec.minimum < leaf.spec.minimum)
        or np.any(spec.maximum > leaf.spec.maximum)
    ):
        raise ValueError(f'{leaf.label}: no {spec.dtype} value is within {leaf.spec}')
    if leaf.shape:
        return spec, cast_back
    # Unlike a 0-d array, a NumPy scalar can serve as a dict key.
    return spec, lambda action: None if action is None else cast_back(action)[()]
