"""Checks of a wrapper's arguments, for its `__init__`.

Each takes the argument's name and its value, and returns the value as plain data. A
value of the wrong type raises `TypeError`, and one out of range `ValueError`.

Example:
    >>> from acme_obs_wrappers import checks
    >>> checks.integer('num_frames', 4.0, minimum=1)
    4
    >>> checks.integer('num_frames', 0, minimum=1)
    Traceback (most recent call last):
    ValueError: num_frames must be at least 1, got 0
"""

from __future__ import annotations

import math
import numbers
import os
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

__all__ = [
    'choice',
    'environment',
    'flag',
    'integer',
    'key',
    'limit',
    'mapping',
    'number',
    'size',
]

_MAX_SIDE = 8192


def integer(
    name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf
) -> int:
    """Accepts integers, and whole floats such as a config's 1e3, but not bools."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f'{name} must be an integer, got {value!r}')
    _check_range(name, int(value), minimum, maximum)
    return int(value)


def number(
    name: str,
    value: object,
    minimum: float = -math.inf,
    maximum: float = math.inf,
    *,
    finite: bool = True,
) -> float:
    """Accepts real numbers, but not bools or NaN, or infinities if `finite` is True."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f'{name} must be a number, got {value!r}')
    result = float(value)
    if math.isnan(result) or (finite and math.isinf(result)):
        raise ValueError(f'{name} must be a {"finite " * finite}number, got {value}')
    _check_range(name, result, minimum, maximum)
    return result


def _check_range(name: str, value: float, minimum: float, maximum: float) -> None:
    if value < minimum:
        raise ValueError(f'{name} must be at least {minimum:,}, got {value}')
    if value > maximum:
        raise ValueError(f'{name} must be at most {maximum:,}, got {value}')


def limit(name: str, value: object, minimum: int = 1) -> int | None:
    """Accepts an integer, or None or inf for no limit. Both of those give None."""
    if value is None or (isinstance(value, numbers.Real) and value == math.inf):
        return None
    return integer(name, value, minimum)


def size(name: str, value: Any) -> tuple[int, int]:
    """Accepts an image's (height, width), each from 1 to 8,192."""
    if np.ndim(value) != 1:
        raise TypeError(f'{name} must be (height, width), got {value!r}')
    if len(value) != 2:
        raise ValueError(f'{name} must be (height, width), got {value!r}')
    height, width = (integer(name, x, 1, _MAX_SIDE) for x in value)
    return height, width


def environment(value: Any) -> None:
    """Accepts anything that has specs, as not every dm_env subclasses dm_env's base."""
    if isinstance(value, type) or not hasattr(value, 'observation_spec'):
        raise TypeError(f'environment must be a dm_env, got {value!r}')


def key(name: str, value: object) -> str | None:
    """Accepts a string or None."""
    if not (value is None or isinstance(value, str)):
        raise TypeError(f'{name} must be a string or None, got {value!r}')
    return value


def local_path(name: str, value: object) -> str:
    """Accepts a path but not a URL, and returns it as an absolute path."""
    if not isinstance(value, (str, os.PathLike)):
        raise TypeError(f'{name} must be a path, got {value!r}')
    path = os.fsdecode(value)
    # pathlib reduces two slashes to one. A single letter would be a Windows drive.
    if re.match(r'[A-Za-z][\w+.-]+:[/\\]', path):
        raise ValueError(
            f'{name} must be a local path, got the URL {path!r}. Use a local path, '
            'and upload or download the file yourself'
        )
    return os.path.abspath(os.path.expanduser(path))


def choice(name: str, value: object, options: Sequence[str | None]) -> Any:
    """Accepts one of some strings, or None if that is among them."""
    if (value is None or isinstance(value, str)) and value in options:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f'{name} must be {" or ".join(map(repr, options))}, got {value!r}')


def flag(name: str, value: object) -> bool:
    """Accepts only bools, so that a misplaced argument is not mistaken for True."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f'{name} must be True or False, got {value!r}')
    return bool(value)


def mapping(name: str, value: Any) -> dict[Any, Any]:
    """Accepts anything with `items()`, as a `ConfigDict` is not a `Mapping`."""
    if isinstance(value, type) or not callable(getattr(value, 'items', None)):
        raise TypeError(f'{name} must be a dict, got {value!r}')
    return dict(value.items())
