"""What the image wrappers share."""

from __future__ import annotations

import abc
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import axes, bounds
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform, stateless

# The extra and the package, where they are not named like the module.
_EXTRAS = {'av': ('video', 'av'), 'cv2': ('opencv', 'opencv-python-headless')}


class ImageWrapper(TransformWrapper):
    """Transforms the observations that `keys` names, or else the only observation."""

    @abc.abstractmethod
    def _transform_image(self, leaf: Leaf) -> Transform:
        """Returns the transform of one image."""

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Transforms each of the images."""
        nest, keys = inner['observation'], self._arguments['keys']
        if keys is None and len(nest.leaves) != 1:
            raise ValueError(f'Pass keys to say which of {nest.paths} are images')
        return {'observation': nest.map(self._transform_image, keys)}


def axes_of(
    leaf: Leaf, wanted: str, can_read: Callable[[axes.Names], bool]
) -> axes.Axes:
    """Returns a leaf's axes, or raises a ValueError if they would be misread."""
    known = axes.of(leaf)
    if not can_read(known.names):
        raise ValueError(
            f'expected {wanted}, got shape {leaf.shape} with the axes '
            f'({", ".join(known.names)}). {known.remedy(can_read)}'
        )
    return known


def height_and_width(leaf: Leaf) -> tuple[axes.Axes, int]:
    """Returns an image's axes and the index of its height, which the width follows."""
    known = axes_of(
        leaf,
        'an image of shape (H, W) or (..., H, W, C)',
        lambda names: ('height', 'width') in (names, names[-3:-1]),
    )
    check_shape(leaf, known)
    return known, known.names.index('height')


def check_shape(leaf: Leaf, known: axes.Axes) -> None:
    """Accepts an image of fixed size, unless its assumed axes look wrong."""
    if min(leaf.shape) < 1:
        raise ValueError(f'expected an image of a fixed size, got shape {leaf.shape}')
    check_assumption(known.assumed_from)


def check_assumption(shape: tuple[int, ...], *, any_channels: bool = False) -> None:
    """Raises a ValueError if two other axes make a likelier image, as in (3, 84, 84).

    This rule is only for axes that none of our wrappers arranged. With `any_channels`,
    the last axis is never suspected of being the width.
    """
    sides = list(map(min, shape, shape[1 : -1 if any_channels else None]))
    # An axis of up to 4 may be the channels.
    if sides and max(sides) > max(sides[max(len(shape) - 3, 0)], 4):
        raise ValueError(
            f'shape {shape} does not look like (..., H, W, C). Put this wrapper inside '
            'the one that stacks the images or moves their channels'
        )


def rearrange(
    leaf: Leaf, shape: Sequence[int], move: Callable[[Any], Any]
) -> Transform:
    """Moves or picks a leaf's elements, and their bounds with them."""
    limits = bounds.rearranged(leaf.bounds, leaf.shape, move)
    return stateless(leaf, leaf.spec_with(shape=shape, bounds=limits), move)


def check_pixels(dtype: np.dtype[Any]) -> None:
    """Accepts uint8 and floats."""
    if dtype != np.uint8 and dtype.char not in 'efd':
        raise ValueError(f'expected uint8 or floats, got {dtype}')


def loose_bounds(leaf: Leaf) -> tuple[int, int] | None:
    """The bounds that hold after arithmetic which may overshoot, or round outward."""
    return (0, 255) if leaf.bounds and leaf.dtype == np.uint8 else None


def import_extra(module: str, needed_by: str) -> Any:
    """Imports an optional module, or raises an error that says what to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        extra, package = _EXTRAS.get(module, (module, module))
        raise ImportError(
            f'{needed_by} needs the `{extra}` extra of acme_obs_wrappers: '
            f'pip install {package}'
        ) from error
