"""Turns Atari's screens grey and resizes them, to the same bits as Acme."""

from __future__ import annotations

import math

import numpy as np
from PIL import Image

from acme_obs_wrappers._arrays.casting import Array

# Grey is truncated, so for some colours the last bit of the sum decides. Hence these
# very weights, and a matrix product, which rounds as the installed BLAS does.
_LUMINANCE = np.array([0.299, 0.587, 1 - (0.299 + 0.587)])
_BILINEAR = 2  # Its name depends on Pillow's release, and its number does not.


class Resizer:
    """Resizes screen after screen, working only on the rows that have changed.

    Most rows of a game stand still, and a row's grey depends on that row alone. So does
    Pillow's first pass, where that goes across. It rounds to bytes between its passes.
    """

    def __init__(
        self, shape: tuple[int, ...], size: tuple[int, ...], grey: bool
    ) -> None:
        (height, width, _), self._size, self._grey = shape, size, grey
        self._changed = _Canvas(height, width, grey)  # Those rows, at its top.
        self._row_width = size[1] if _goes_across_first(self._changed, *size) else width
        self._rows = _Canvas(height, self._row_width, grey)  # Each row's result.
        self._word = np.dtype(f'u{math.gcd(3 * width, 8)}')  # Compared at a time.
        self._previous: Array | None = None

    def __call__(self, screen: Array) -> Array:
        """Resizes a C-contiguous RGB screen, which the caller must not edit later."""
        words = screen.reshape(len(screen), -1).view(self._word)
        # Cleared meanwhile, so that an interrupt leaves nothing half up to date.
        previous, self._previous = self._previous, None
        if previous is None:
            indices = np.arange(len(screen))
        else:
            (indices,) = np.logical_or.reduce(words != previous, axis=1).nonzero()
        if count := len(indices):
            rows = screen.take(indices, axis=0)
            if self._grey:
                rows = rows.reshape(-1, 3).dot(_LUMINANCE).reshape(count, -1)
            self._changed.pixels[:count] = rows
            rows = self._changed.resize(count, count, self._row_width)
            self._rows.pixels[indices] = rows
        self._previous = words
        return self._rows.resize(len(screen), *self._size)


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
        image = self._image(rows).resize((width, height), _BILINEAR)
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


def _goes_across_first(canvas: _Canvas, height: int, width: int) -> bool:
    """Tries it on noise, as Pillow's order depends on its release and on the sizes."""
    if height * width < 1000:
        return False  # So few values might agree by chance.
    noise, rows = canvas.pixels, len(canvas.pixels)
    noise[...] = np.random.default_rng(0).integers(256, size=noise.shape)
    across = Image.fromarray(canvas.resize(rows, rows, width))
    in_turn = across.resize((width, height), _BILINEAR)
    return in_turn.tobytes() == canvas.resize(rows, height, width).tobytes()
