"""Turns Atari's screens grey and resizes them, working only on rows that change."""

from __future__ import annotations

import math

import numpy as np

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.images import grayscale, resize

_Size = tuple[int, int]


class Resizer:
    """Gives results that are bit-identical to those of the image wrappers.

    Most of a game's screen stays the same from step to step. So the screen is cut into
    bands of rows, and a first pass processes only the bands that have changed. A second
    pass finishes resizing the whole image.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        size: _Size,
        resize_method: str,
        grayscale_method: str | None,
    ) -> None:
        """`shape` is the screen's. A `grayscale_method` of None keeps the colours."""
        channels = () if grayscale_method else shape[2:]
        self._to_gray = grayscale_method and grayscale.make_grayscale(grayscale_method)
        self._size, self._resize = size, resize.make_resize(resize_method)
        bands = _bands((*shape[:2], *channels), size, resize_method)
        self._results = np.zeros((*bands, *channels), np.uint8)  # The first pass's.
        self._word = np.dtype(f'u{math.gcd(math.prod(shape) // bands[0], 8)}')
        self._previous: Array | None = None

    def __call__(self, screen: Array) -> Array:
        """Takes a C-contiguous screen, which the caller must not edit later.

        The result is valid only until the next call.
        """
        if not self._to_gray and screen.shape[:2] == self._size:
            return screen
        results = self._results
        words = np.frombuffer(screen, self._word).reshape(len(results), -1)
        # While this is None, an interrupt makes the next call redo every band.
        previous, self._previous = self._previous, None
        if previous is None:
            changed = np.arange(len(words))
        else:
            (changed,) = np.logical_or.reduce(words != previous, axis=1).nonzero()
        if count := len(changed):
            rows = words.take(changed, 0).view(np.uint8).reshape(-1, *screen.shape[1:])
            if self._to_gray:
                rows = self._to_gray(rows)
            rows = self._resized(rows, (count * results.shape[1], results.shape[2]))
            results[changed] = rows.reshape(count, *results.shape[1:])
        self._previous = words
        return self._resized(results.reshape(-1, *results.shape[2:]), self._size)

    def _resized(self, image: Array, size: _Size) -> Array:
        return image if image.shape[:2] == size else self._resize(image, size)


def _bands(shape: tuple[int, ...], size: _Size, method: str) -> tuple[int, int, int]:
    """How many bands to cut, and the height and width that a first pass gives each."""
    (height, width), (new_height, new_width) = shape[:2], size
    # Area averaging maps whole groups of rows, such as five to two. If a float cannot
    # hold that ratio exactly, the weights depend on where the band lies.
    is_exact = (2 / (new_height / height)).is_integer()
    if method == 'cv2_area' and is_exact and new_height < height and new_width < width:
        count = math.gcd(height, new_height)
        band = new_height // count, new_width
    else:
        count, band = height, (1, new_width)  # Pillow often resizes the width first.
    # A library's order of passes varies by release, so the bands are tried on noise.
    # In a tiny image they might agree by chance.
    if method in (*resize.PILLOW_FILTERS, 'cv2_area') and math.prod(size) >= 1000:
        noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
        resized = resize.make_resize(method)
        first_pass = np.concatenate([resized(x, band) for x in np.split(noise, count)])
        if np.array_equal(resized(first_pass, size), resized(noise, size)):
            return count, *band
    return height, 1, width
