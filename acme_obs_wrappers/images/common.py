"""What resizing, grey and cropping share."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from acme_obs_wrappers.transforms import Leaf


def height_axis(shape: tuple[int, ...]) -> int:
    """Returns the axis of the height in (H, W) or (..., H, W, C). The width is next.

    Raises:
        ValueError: Two other axes make a better image, as in (3, 84, 84).
    """
    if len(shape) < 2 or min(shape) < 1:
        raise ValueError(f'expected a fixed (H, W) or (..., H, W, C), got {shape}')
    axis = max(len(shape) - 3, 0)
    shorter_sides = list(map(min, shape, shape[1:]))
    if max(shorter_sides) > max(shorter_sides[axis], 4):  # Up to 4 may be channels.
        raise ValueError(
            f'{shape} does not look like (..., H, W, C). Put this wrapper inside '
            'the one that stacks the images or moves their channels'
        )
    return axis


def check_pixels(dtype: np.dtype[Any]) -> None:
    """Accepts bytes and floats."""
    if dtype != np.uint8 and dtype.char not in 'efd':
        raise ValueError(f'expected uint8 or floats, got {dtype}')


def loose_bounds(leaf: Leaf) -> tuple[int, int] | None:
    """The bounds that hold after arithmetic which may overshoot, or round outward."""
    return (0, 255) if leaf.bounds and leaf.dtype == np.uint8 else None


def opencv(method: str) -> Any:
    """Imports OpenCV, for a method that needs it."""
    try:
        return importlib.import_module('cv2')
    except ImportError as error:
        raise ImportError(
            f'{method!r} needs the `opencv` extra of acme_obs_wrappers: '
            'pip install opencv-python-headless'
        ) from error
