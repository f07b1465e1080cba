"""Turns Atari's screens grey and resizes them, working only on rows that change."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.images import grayscale, resize

_Size = tuple[int, int]


class _Band(NamedTuple):
    """Some rows of a screen, which a first pass can resize without the others."""

    rows: int
    new_rows: int
    new_width: int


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
        largest = shape[0] * max(shape[1], size[1])
        self._size, self._resize = size, _resizing(resize_method, not channels, largest)
        self._band = band = _band_for((*shape[:2], *channels), size, resize_method)
        self._results = np.zeros(
            (shape[0] // band.rows, band.new_rows, band.new_width, *channels), np.uint8
        )
        self._word = np.dtype(f'u{math.gcd(band.rows * shape[1], 8)}')
        self._previous: Array | None = None

    def __call__(self, screen: Array) -> Array:
        """Takes a C-contiguous screen, which the caller must not edit later.

        The result is valid only until the next call.
        """
        if not self._to_gray and screen.shape[:2] == self._size:
            return screen
        band, results = self._band, self._results
        words = np.frombuffer(screen, self._word).reshape(len(results), -1)
        # While this is None, an interrupt makes the next call redo every band.
        previous, self._previous = self._previous, None
        if previous is None:
            changed = np.arange(len(words))
        else:
            (changed,) = np.logical_or.reduce(words != previous, axis=1).nonzero()
        if count := len(changed):
            shape = count * band.rows, *screen.shape[1:]
            rows: Array = np.ndarray(shape, np.uint8, words.take(changed, axis=0))
            if self._to_gray:
                rows = self._to_gray(rows)
            rows = self._resize(rows, (count * band.new_rows, band.new_width))
            results[changed] = rows.reshape(count, *results.shape[1:])
        self._previous = words
        return self._resize(results.reshape(-1, *results.shape[2:]), self._size)


def _resizing(
    method: str, is_grey: bool, largest: int
) -> Callable[[Array, _Size], Array]:
    """Returns a function of an image, of at most `largest` pixels, and a size."""
    resize_to = functools.cache(functools.partial(resize.make_resize, method=method))
    code = resize.PILLOW_FILTERS.get(method) if is_grey else None
    memory = np.empty(largest, np.uint8)

    # Making a Pillow image takes as long as resizing a few dozen rows. A grey one can
    # share an array's memory, and so is made once for each shape.
    @functools.cache
    def canvas(height: int, width: int) -> tuple[Array, Image.Image]:
        pixels = memory[: height * width].reshape(height, width)
        return pixels, Image.frombuffer('L', (width, height), pixels, 'raw', 'L', 0, 1)

    def apply(image: Array, size: _Size) -> Array:
        if image.shape[:2] == size:
            return image
        if code is None:
            return resize_to(size)(image)
        pixels, shared = canvas(*image.shape)
        pixels[...] = image
        return np.ndarray(size, np.uint8, shared.resize(size[::-1], code).tobytes())

    return apply


def _band_for(shape: tuple[int, ...], size: _Size, method: str) -> _Band:
    """The band that lets the first pass do the most work, with identical results."""
    (height, width), (new_height, new_width) = shape[:2], size
    count = math.gcd(height, new_height)
    # Area averaging maps whole groups of rows, such as five to two. If a float cannot
    # hold that ratio exactly, the weights depend on where the band lies.
    is_exact = (2 / (new_height / height)).is_integer()
    if method == 'cv2_area' and is_exact and new_height < height and new_width < width:
        band = _Band(height // count, new_height // count, new_width)
    else:
        band = _Band(1, 1, new_width)  # Pillow often resizes the width first.
    is_tried = method in (*resize.PILLOW_FILTERS, 'cv2_area')
    if is_tried and _agrees(band, shape, size, method):
        return band
    return _Band(1, 1, width)


def _agrees(band: _Band, shape: tuple[int, ...], size: _Size, method: str) -> bool:
    """Tests a band on noise, as a library's order of passes varies by release."""
    if math.prod(size) < 1000:
        return False  # So few values might agree by chance.
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    first = resize.make_resize((band.new_rows, band.new_width), method)
    whole = resize.make_resize(size, method)
    bands = noise.reshape(-1, band.rows, *shape[1:])
    return np.array_equal(whole(np.concatenate([*map(first, bands)])), whole(noise))
