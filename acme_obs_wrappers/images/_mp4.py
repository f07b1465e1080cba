"""Streams images into an mp4 file."""

from __future__ import annotations

import contextlib
import fractions
import importlib
import os
import pathlib
import weakref
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.casting import Array

# A file is written in fragments, so that it plays however it was cut short. Finishing
# it adds the index of an ordinary mp4.
_FORMAT = {
    'movflags': 'hybrid_fragmented+frag_keyframe+empty_moov',
    'flush_packets': '1',
}
_CODEC = {'crf': '18', 'preset': 'veryfast', 'tune': 'zerolatency', 'g': '30'}
# With no tag, a player guesses how colours were encoded. FFmpeg encodes them by BT.601,
# which is also what a reader that ignores tags assumes. The pixels themselves are sRGB.
_COLOURS = {
    'colorspace': 'smpte170m',
    'color_range': 'tv',
    'color_primaries': 'bt709',
    'color_trc': 'iec61966-2-1',
}


def encoder() -> Any:
    """Imports PyAV."""
    try:
        return importlib.import_module('av')
    except ImportError as error:
        raise ImportError(
            'Recording video needs the `video` extra of acme_obs_wrappers: '
            'pip install av'
        ) from error


def _create(directory: pathlib.Path, stem: str) -> pathlib.Path:
    """Makes an empty file under a name that no other process has, or will."""
    directory.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        path = directory / f'{stem}_{number}.mp4'
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        number += 1


class _File:
    """Queues FFmpeg's writes until `save`, as FFmpeg can crash after one that fails."""

    def __init__(self, path: pathlib.Path) -> None:
        self.path = path
        self._process, self._position, self._size = os.getpid(), 0, 0
        self._queue: list[tuple[int, bytes]] = []

    def write(self, data: bytes) -> int:
        self._queue.append((self._position, bytes(data)))
        self._position += len(data)
        return len(data)

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        self._position = position  # FFmpeg's writers count from the start.
        return position

    def tell(self) -> int:
        return self._position

    @property
    def is_ours(self) -> bool:
        return self._process == os.getpid()

    def save(self) -> None:
        """Writes all that is queued, or else leaves the file as it was."""
        if not self.is_ours:
            raise OSError('the file belongs to the process that this was forked from')
        if not self._queue:
            return
        # Only appending can fill the disk, so it comes before any overwriting.
        writes = sorted(self._queue, key=lambda write: write[0] < self._size)
        try:
            with self.path.open('r+b') as file:
                for position, data in writes:
                    file.seek(position)
                    file.write(data)
                size = file.seek(0, os.SEEK_END)
        except OSError:
            os.truncate(self.path, self._size)  # Half a fragment would upset a player.
            raise
        self._queue, self._size = [], size

    def remove(self) -> None:
        with contextlib.suppress(OSError):
            self.path.unlink()


class Writer:
    """One file. It is finished by `close`, or else as this object is freed."""

    def __init__(
        self, directory: pathlib.Path, stem: str, shape: tuple[int, ...], rate: float
    ) -> None:
        self._av, self._file = encoder(), _File(_create(directory, stem))
        # Players want yuv420p, which halves the colour planes and so needs even sides.
        self._padding = (0, shape[0] % 2), (0, shape[1] % 2), (0, 0)
        try:
            self._container = self._av.open(self._file, 'w', 'mp4', options=_FORMAT)
            self._stream = self._container.add_stream(
                'libx264',
                fractions.Fraction(rate).limit_denominator(1001),
                options={**_CODEC, **_COLOURS},
                height=shape[0] + shape[0] % 2,
                width=shape[1] + shape[1] % 2,
                pix_fmt='yuv420p',
                thread_count=1,  # The other cores are for the agent.
            )
        except BaseException:
            self._file.remove()
            raise
        self._parts = self._stream, self._container, self._file
        self._finalizer = weakref.finalize(self, _finish_if_possible, *self._parts)

    def add(self, image: Array) -> None:
        """Encodes an (H, W, 3) uint8 image."""
        if self._padding != ((0, 0),) * 3:
            image = np.pad(image, self._padding, 'edge')
        frame = self._av.VideoFrame.from_ndarray(np.ascontiguousarray(image), 'rgb24')
        self._container.mux(self._stream.encode(frame))
        self._file.save()

    def close(self) -> pathlib.Path:
        """Finishes the file, and returns its path."""
        self._finalizer.detach()
        _finish(*self._parts)
        return self._file.path

    def discard(self) -> None:
        """Removes the file."""
        self._finalizer()  # PyAV can crash as it frees a container that is still open.
        if self._file.is_ours:
            self._file.remove()

    def salvage(self) -> pathlib.Path | None:
        """After an error, returns the file's path if it plays, and else removes it."""
        self._finalizer()
        path = self._file.path
        if self._file.is_ours:
            with contextlib.suppress(Exception), self._av.open(str(path)) as video:
                next(video.decode(video=0))
                return path
        self.discard()
        return None


def _finish(stream: Any, container: Any, file: _File) -> None:
    with container:
        container.mux(stream.encode())
    file.save()


def _finish_if_possible(stream: Any, container: Any, file: _File) -> None:
    with contextlib.suppress(Exception):  # What was saved before still plays.
        _finish(stream, container, file)
