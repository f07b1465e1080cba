"""Checks the options of `physics.render`, and copies them into data that pickles.

dm_control itself raises for options that do not go together, at the first image.
If nobody has imported dm_control, no physics is MuJoCo's, and its names do not apply.
"""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers import checks

_WRAPPER = 'dm_control.mujoco.wrapper'


def check(options: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the options as they are now, whatever their owner later does to them."""
    _check_names('render_kwargs', options, _CHECKS)
    return {k: x if x is None else _CHECKS[k](x) for k, x in options.items()}


def scene_option(fields: Mapping[str, Any]) -> Any:
    """Builds an `MjvOption` from some of its fields."""
    option = sys.modules[_WRAPPER].MjvOption()
    _check_names('scene_option', fields, _fields(option))
    for name, value in fields.items():
        try:
            setattr(option, name, value)
        except (TypeError, ValueError) as error:
            raise ValueError(
                f'scene_option: {name} must be like {getattr(option, name)!r}, got '
                f'{value!r}'
            ) from error
    return option


def _check_names(owner: str, given: Iterable[Any], known: Iterable[Any]) -> None:
    for name in given:
        if name not in known:
            raise ValueError(f'{owner} takes {tuple(known)}, got {name!r}')


def _fields(option: Any) -> dict[str, Any]:
    names = [x for x in dir(option) if not x.startswith('_') and x != 'ptr']
    return {name: getattr(option, name) for name in names}


def _scene_option(value: Any) -> dict[str, Any]:
    if 'mujoco' in sys.modules and isinstance(value, sys.modules['mujoco'].MjvOption):
        value = _fields(value)
    value = checks.mapping('scene_option, if not an MjvOption,', value)
    fields = {name: np.array(x).tolist() for name, x in value.items()}
    if _WRAPPER in sys.modules:
        scene_option(fields)
    return fields


def _flags(given: Any) -> dict[Any, Any]:
    value = checks.mapping('render_flag_overrides', given)
    if _WRAPPER in sys.modules:
        try:
            with sys.modules[_WRAPPER].MjvScene().override_flags(value):
                pass  # dm_control has accepted them.
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                'render_flag_overrides takes members of mjtRndFlag, or names such as '
                f"'shadow', each with True or False; got {value!r}"
            ) from error
    return copy.deepcopy(value)


def _overlays(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Iterable):
        overlays = tuple(value)
        if all(hasattr(x, 'draw') for x in overlays):
            return tuple(map(copy.copy, overlays))
    raise TypeError(f'overlays must be a list of TextOverlay, got {value!r}')


def _callback(value: Any) -> Any:
    if not callable(value):
        raise TypeError(f'scene_callback must be a function, got {value!r}')
    return value


_CHECKS: dict[str, Callable[[Any], Any]] = {
    'depth': bool,
    'segmentation': bool,
    'scene_option': _scene_option,
    'render_flag_overrides': _flags,
    'overlays': _overlays,
    'scene_callback': _callback,
}
