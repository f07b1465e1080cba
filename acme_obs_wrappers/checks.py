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
from collections.abc import Iterable, Sequence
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
    """Returns an integer, or a whole float such as 1e3, as an int. A bool raises."""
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
    """Returns a real number as a float. A bool or NaN raises, and inf if `finite`."""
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
    """Returns an integer as an int, and None or inf, which mean no limit, as None."""
    if value is None or (isinstance(value, numbers.Real) and value == math.inf):
        return None
    return integer(name, value, minimum)


def size(name: str, value: Any) -> tuple[int, int]:
    """Returns an image's (height, width), and raises unless each is from 1 to 8,192."""
    if np.ndim(value) != 1:
        raise TypeError(f'{name} must be (height, width), got {value!r}')
    if len(value) != 2:
        raise ValueError(f'{name} must be (height, width), got {value!r}')
    height, width = (integer(name, x, 1, _MAX_SIDE) for x in value)
    return height, width


def environment(value: Any) -> None:
    """Raises `TypeError` unless a value has specs, whatever its base class."""
    if isinstance(value, type) or not hasattr(value, 'observation_spec'):
        raise TypeError(
            f'environment must be a dm_env, got {value!r}. Put a Gym task in GymWrapper'
        )


def key(name: str, value: object) -> str | None:
    """Returns a string or None, and raises `TypeError` for anything else."""
    if not (value is None or isinstance(value, str)):
        raise TypeError(f'{name} must be a string or None, got {value!r}')
    return value


def strings(name: str, value: Any) -> tuple[str, ...]:
    """Returns a string, or several of them, as a tuple."""
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    result = tuple(value) if is_many else (value,)
    if not all(isinstance(x, str) for x in result):
        raise TypeError(f'{name} must be a string or a sequence of them, got {value!r}')
    return tuple(map(str, result))


def local_path(name: str, value: object) -> str:
    """Returns a path as an absolute one, and raises `ValueError` for a URL."""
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
    """Returns a value that is among `options`, and raises for any other."""
    if (value is None or isinstance(value, str)) and value in options:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f'{name} must be {" or ".join(map(repr, options))}, got {value!r}')


def flag(name: str, value: object) -> bool:
    """Returns a bool. Any other value, such as a misplaced argument, raises."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f'{name} must be True or False, got {value!r}')
    return bool(value)


def mapping(name: str, value: Any) -> dict[Any, Any]:
    """Returns anything that has `items()`, such as a `ConfigDict`, as a dict."""
    if isinstance(value, type) or not callable(getattr(value, 'items', None)):
        raise TypeError(f'{name} must be a dict, got {value!r}')
    return dict(value.items())
