"""Turns Atari's screens grey and resizes them, to the same bits as Acme."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from acme_obs_wrappers._arrays.casting import Array

# Grey is truncated, so for some colours the last bit of the sum decides. Hence these
# very weights, and a matrix product, which rounds as the installed BLAS does.
_LUMINANCE = np.array([0.299, 0.587, 1 - (0.299 + 0.587)])


class Resizer:
    """Resizes screen after screen, working only on the rows that have changed.

    Pillow resizes across, rounds to bytes, and then resizes down. So up to that last
    pass a row's result depends on that row alone, and most rows of a game stand still.
    """

    def __init__(
        self, shape: tuple[int, ...], size: tuple[int, ...], grey: bool
    ) -> None:
        (height, width, _), self._size, self._grey = shape, size, grey
        self._wide = _Canvas(height, width, grey)  # The changed rows, at its top.
        self._narrow = _Canvas(height, size[1], grey)  # All rows, resized across.
        self._word = np.dtype(f'u{math.gcd(3 * width, 8)}')  # Compared at a time.
        self._previous: Array | None = None

    def __call__(self, screen: Array) -> Array:
        """Resizes a C-contiguous RGB screen, which the caller must not edit later."""
        words = screen.reshape(len(screen), -1).view(self._word)
        # Cleared meanwhile, so that an interrupt leaves nothing half up to date.
        previous, self._previous = self._previous, None
        if previous is None:
            changed = np.arange(len(screen))
        else:
            (changed,) = np.logical_or.reduce(words != previous, axis=1).nonzero()
        if count := len(changed):
            rows = screen.take(changed, axis=0)
            if self._grey:
                rows = rows.reshape(-1, 3).dot(_LUMINANCE).reshape(count, -1)
            self._wide.pixels[:count] = rows
            self._narrow.pixels[changed] = self._wide.resize(
                count, count, self._size[1]
            )
        self._previous = words
        return self._narrow.resize(len(screen), *self._size)


class _Canvas:
    """An array of bytes whose top rows Pillow resizes.

    Making an image of an array takes as long as resizing a few dozen rows. A grey one
    shares the array's memory, and so is made only once.
    """

    def __init__(self, height: int, width: int, grey: bool) -> None:
        self._channels = () if grey else (3,)
        self.pixels = np.zeros((height, width, *self._channels), np.uint8)
        self._images: dict[int, Image.Image] = {}

    def resize(self, rows: int, height: int, width: int) -> Array:
        image = self._image(rows).resize((width, height), Image.Resampling.BILINEAR)
        return np.ndarray((height, width, *self._channels), np.uint8, image.tobytes())

    def _image(self, rows: int) -> Image.Image:
        if self._channels:
            return Image.fromarray(self.pixels[:rows])
        if rows not in self._images:
            size = self.pixels.shape[1], rows
            self._images[rows] = Image.frombuffer(
                'L', size, self.pixels, 'raw', 'L', 0, 1
            )
        return self._images[rows]
