"""Checks of constructor arguments. Each returns its argument as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np


def integer(name: str, value: object, minimum: int | None = None) -> int:
    """Accepts integers, and whole floats such as a config's 1e3, but not bools."""
    if isinstance(value, (float, np.floating)) and float(value).is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f'{name} must be an integer, got {value!r}')
    if minimum is not None and value < minimum:
        raise ValueError(f'{name} must be at least {minimum}, got {value}')
    return int(value)


def environment(value: Any) -> None:
    """Accepts anything that has specs, as not every dm_env subclasses dm_env's base."""
    if isinstance(value, type) or not hasattr(value, 'observation_spec'):
        raise TypeError(f'environment must be a dm_env, got {value!r}')


def key(name: str, value: object) -> str | None:
    """Accepts a string or None."""
    if not (value is None or isinstance(value, str)):
        raise TypeError(f'{name} must be a string or None, got {value!r}')
    return value


def choice(name: str, value: object, options: Sequence[str | None]) -> object:
    """Accepts one of some strings, or None if that is among them."""
    if (value is None or isinstance(value, str)) and value in options:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f'{name} must be {" or ".join(map(repr, options))}, got {value!r}')


def flag(name: str, value: object) -> bool:
    """Accepts bools alone, so that a misplaced argument cannot pass for True."""
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f'{name} must be True or False, got {value!r}')
    return bool(value)
