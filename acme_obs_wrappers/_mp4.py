"""Streams images into an mp4 file."""

from __future__ import annotations

import fractions
import importlib
import pathlib
import weakref
from typing import IO, Any

import numpy as np

from acme_obs_wrappers._arrays.casting import Array

# In fragments, a file plays however it was cut short, and no index piles up in memory.
_FORMAT = {'movflags': 'frag_keyframe+empty_moov', 'flush_packets': '1'}
_CODEC = {'crf': '18', 'preset': 'veryfast', 'tune': 'zerolatency', 'g': '30'}


def encoder() -> Any:
    """Imports PyAV."""
    try:
        return importlib.import_module('av')
    except ImportError as error:
        raise ImportError(
            'Recording video needs the `video` extra of acme_obs_wrappers: '
            'pip install av'
        ) from error


def _create(directory: pathlib.Path, stem: str) -> IO[bytes]:
    """Opens a file under a name that no other process has, or will."""
    directory.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        try:
            return open(directory / f'{stem}_{number}.mp4', 'xb', buffering=0)
        except FileExistsError:
            number += 1


class Writer:
    """One file. It is finished by `close`, or else as this object is freed."""

    def __init__(
        self, directory: pathlib.Path, stem: str, shape: tuple[int, ...], rate: float
    ) -> None:
        self._av, file = encoder(), _create(directory, stem)
        self._container = self._av.open(file, 'w', 'mp4', options=_FORMAT)
        exact = fractions.Fraction(rate).limit_denominator(1001)
        self._stream = self._container.add_stream('libx264', exact, options=_CODEC)
        # Players want yuv420p, which halves the colour planes and so needs even sides.
        self._padding = (0, shape[0] % 2), (0, shape[1] % 2), (0, 0)
        self._stream.height, self._stream.width = (x + x % 2 for x in shape[:2])
        self._stream.pix_fmt = 'yuv420p'
        self._stream.thread_count = 1  # An actor has other work for its cores.
        self.close = weakref.finalize(
            self, _finish, self._stream, self._container, file
        )

    def add(self, image: Array) -> None:
        """Encodes an (H, W, 3) uint8 image."""
        image = np.ascontiguousarray(np.pad(image, self._padding, 'edge'))
        frame = self._av.VideoFrame.from_ndarray(image, 'rgb24')
        self._container.mux(self._stream.encode(frame))


def _finish(stream: Any, container: Any, file: IO[bytes]) -> None:
    with file, container:
        container.mux(stream.encode())
