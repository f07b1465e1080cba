"""Shows what each layer of a chain is, and what it does to the specs."""

from __future__ import annotations

import enum
import inspect
import numbers
import os
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.base import EnvironmentWrapper
from acme_obs_wrappers.images.layout import ImageLayoutWrapper
from acme_obs_wrappers.tools import _layers, _outlines, _table

__all__ = ['describe']

Outline = Mapping[Place, _outlines.Part]
_CHANNELS = (1, 3, 4)


def describe(environment: Any) -> str:
    """Returns a table of a chain's layers, innermost first. It takes no step.

    The first row is the simulator, with all its specs. Each later row is a wrapper,
    with the specs that it changed. No line is longer than 120 characters.

    An argument that was left at its default is shown only if it is a number or a size.
    Someone else's wrapper shows the arguments that it keeps under their own names.

    Args:
        environment: Any dm_env or Gym environment, whoever wrote its wrappers. A layer
            that keeps its inner environment in a closure or a list is the first row.

    Raises:
        TypeError: It is not an environment.
    """
    layers = _layers.of(environment)
    outlines = [_outlines.outline(layer) for layer in layers]
    rows = [('Layer', 'Arguments', 'Specs that it changed')]
    for layer, before, after in zip(layers, [{}, *outlines], outlines):
        changes = '\n'.join(_changes(before, after))
        rows.append((_layers.name(layer), '\n'.join(_arguments(layer)), changes))
    return _table.lay_out(rows, _stacks_before_layout(layers, outlines))


def _changes(before: Outline, after: Outline) -> Iterator[str]:
    for place, new in after.items():
        old = before.get(place)
        if new.keys is None and not (old and new.is_like(old)):
            yield f'{place}: {new}'
        elif new.keys and old and old.keys and _is_reordered(old.keys, new.keys):
            yield f'{place}: in the order {new.keys}'
    # Of a container that is left, name the lost keys. One that is gone has a successor.
    for place, old in before.items():
        if old.keys and place in after and (kept := after[place].keys) is not None:
            lost = [key for key in old.keys if key not in kept]
            if lost:
                yield f'{place}: without {", ".join(map(repr, lost))}'


def _is_reordered(old: Sequence[Any], new: Sequence[Any]) -> bool:
    return [key for key in old if key in new] != [key for key in new if key in old]


def _arguments(layer: Any) -> Iterator[str]:
    parameters = inspect.signature(type(layer).__init__).parameters
    attributes = getattr(layer, '__dict__', {})
    given = (
        attributes.get('_arguments') if isinstance(layer, EnvironmentWrapper) else {}
    )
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


def _stacks_before_layout(
    layers: Sequence[Any], outlines: Sequence[Outline]
) -> Iterator[str]:
    """Finds a layout that is given (H, W, C, frames), and takes it for (N, H, W, C)."""
    for index, layer in enumerate(layers):
        if not (index and isinstance(layer, ImageLayoutWrapper)):
            continue
        for place, part in outlines[index].items():
            old, new = outlines[index - 1][place].shape or (), part.shape
            is_stack = (
                len(old) >= 4 and old[-2] in _CHANNELS and old[-3] > max(_CHANNELS)
            )
            if is_stack and new and new[-3:] == (old[-1], *old[-3:-1]):
                yield (
                    f'{_layers.name(layer)} takes the {old[-1]} frames of {place} for '
                    f'its channels, and makes {new} of {old}. Put it inside '
                    'FrameStackingWrapper, or flatten the stack.'
                )
