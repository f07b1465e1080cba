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

VIEW = ('height', 'width', 'camera_id')
_WRAPPER = 'dm_control.mujoco.wrapper'
_FLAGS = 'render_flag_overrides'


def check(given: object) -> dict[str, Any]:
    """Returns the options as they are now, whatever their owner later does to them."""
    options = checks.mapping('render_kwargs', given)
    for name, value in options.items():
        if name in VIEW:
            raise ValueError(f'Pass {name} as an argument, not in render_kwargs')
        checks.choice('a key of render_kwargs', name, list(_COPIERS))
        options[name] = None if value is None else _COPIERS[name](value)
    if wrapper := sys.modules.get(_WRAPPER):
        try:
            scene_option(options.get('scene_option') or {})
            with wrapper.MjvScene().override_flags(options.get(_FLAGS)):
                pass
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"scene_option takes values for MjvOption's fields, and {_FLAGS} names "
                f"such as 'shadow' with True or False. Got render_kwargs={given}"
            ) from error
    return options


def check_colour(options: Mapping[str, Any], needed_by: str) -> None:
    """Raises if the options ask for another kind of image."""
    for kind in 'depth', 'segmentation':
        if options.get(kind):
            raise ValueError(
                f'{needed_by} is for colour, and not {kind}. To observe {kind}, use a '
                'MujocoPixelWrapper of its own'
            )


def scene_option(fields: Mapping[str, Any]) -> Any:
    """Builds an `MjvOption` from some of its fields."""
    option = sys.modules[_WRAPPER].MjvOption()
    for name, value in fields.items():
        setattr(option, name, value)
    return option


def _fields(option: Any) -> dict[str, Any]:
    names = [x for x in dir(option) if not x.startswith('_') and x != 'ptr']
    return {name: getattr(option, name) for name in names}


def _scene_option(value: Any) -> dict[str, Any]:
    kind: Any = getattr(sys.modules.get('mujoco'), 'MjvOption', None)
    if kind and isinstance(value, kind):
        value = _fields(value)
    value = checks.mapping('scene_option, if not an MjvOption,', value)
    for name in value if kind else ():
        checks.choice('a field of scene_option', name, list(_fields(kind())))
    return {name: np.array(x).tolist() for name, x in value.items()}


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


_COPIERS: dict[str, Callable[[Any], Any]] = {
    'depth': bool,
    'segmentation': bool,
    'scene_option': _scene_option,
    _FLAGS: lambda value: checks.mapping(_FLAGS, value),
    'overlays': _overlays,
    'scene_callback': _callback,
}
