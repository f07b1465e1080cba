"""Shows what each layer of a chain is, and what it does to the specs."""

from __future__ import annotations

import enum
import inspect
import numbers
import os
import reprlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from acme_obs_wrappers.base import EnvironmentWrapper
from acme_obs_wrappers.tools import _layers, _outlines, _table

__all__ = ['describe']


def describe(environment: Any) -> str:
    """Returns a table of a chain's layers, to find the wrapper that changed a spec.

    The first row is the simulator, with all its specs. Each later row is a wrapper,
    with its arguments and the specs that it changed. The environment is neither reset
    nor stepped. No line is longer than 120 characters.

    An argument that was left at its default is shown only if it is a number or a size.
    For a third-party wrapper, the table shows each constructor argument that the
    wrapper stores in an attribute of the same name, with or without an underscore.

    Args:
        environment: Any dm_env or Gym environment, whoever wrote its wrappers. If a
            wrapper keeps its inner environment in a closure or a list, the table
            starts at that wrapper.

    Raises:
        TypeError: `environment` is not an environment.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = testing.FakeEnvironment(specs.Array((3,), float))
        >>> print(aow.describe(aow.FrameStackingWrapper(env, 2)))
        Layer                 Arguments          Specs that it changed
        ------------------------------------------------------------------------
        FakeEnvironment       episode_length=10  observation: (3,) float64
                                                 action: (2,) float64 in [-1, 1]
                                                 reward: () float64
                                                 discount: () float64 in [0, 1]
        FrameStackingWrapper  num_frames=2       observation: (3, 2) float64
                              axis=-1
    """
    layers = _layers.of(environment)
    outlines = [_outlines.outline(layer) for layer in layers]
    rows = [('Layer', 'Arguments', 'Specs that it changed')]
    for layer, before, after in zip(layers, [{}, *outlines], outlines):
        changes = '\n'.join(_changes(before, after))
        rows.append((_layers.name(layer), '\n'.join(_arguments(layer)), changes))
    return _table.lay_out(rows)


def _changes(before: _outlines.Outline, after: _outlines.Outline) -> Iterator[str]:
    for place, new in after.items():
        old = before.get(place)
        if new.keys is None:
            if not (old and new.is_like(old)):
                yield f'{place}: {new}'
        elif old and old.keys:
            kept = [key for key in old.keys if key in new.keys]
            lost = [key for key in old.keys if key not in new.keys]
            if kept != [key for key in new.keys if key in old.keys]:
                yield f'{place}: in the order {list(new.keys)}'
            if lost:
                yield f'{place}: without {", ".join(map(repr, lost))}'


def _arguments(layer: Any) -> Iterator[str]:
    parameters = inspect.signature(type(layer).__init__).parameters
    attributes = getattr(layer, '__dict__', {})
    is_ours = isinstance(layer, EnvironmentWrapper)
    given = attributes.get('_arguments') if is_ours else None
    if not given:
        given = {
            name: attributes[kept_as]
            for name in parameters
            for kept_as in (f'_{name}', name)
            if kept_as in attributes
        }
    for name, value in given.items():
        default = parameters[name].default if name in parameters else None
        is_number = isinstance(value, (int, float, tuple)) and type(value) is not bool
        is_inner = hasattr(type(value), 'step')  # An environment, or its physics.
        if value is None or is_inner:
            continue
        if is_number or _shown(value) != _shown(default):
            yield f'{name}={_shown(value)}'


def _shown(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, (np.ndarray, np.generic)):
        return reprlib.repr(value.tolist())
    if isinstance(value, (str, os.PathLike)):
        return reprlib.repr(os.fspath(value))
    if isinstance(value, (numbers.Number, list, tuple, set, dict)):
        return reprlib.repr(value)
    return str(getattr(value, '__name__', None) or type(value).__name__)
