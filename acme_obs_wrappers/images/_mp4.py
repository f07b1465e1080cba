"""Streams images into an mp4 file."""

from __future__ import annotations

import contextlib
import fractions
import os
import pathlib
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.images import common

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
    return common.import_extra('av', 'Recording video')


def attempt(function: Callable[..., object], *arguments: Any) -> str | None:
    """Calls a function, and returns any error as text, as none may stop the run."""
    try:
        function(*arguments)
    except Exception as error:
        return f'{type(error).__name__}: {error}'
    return None


def _create(stem: pathlib.Path) -> pathlib.Path:
    """Makes an empty file under a name that no other process has, or will."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        path = pathlib.Path(f'{stem}_{number}.mp4')
        with contextlib.suppress(FileExistsError):
            path.touch(exist_ok=False)
            return path
        number += 1


class _Queue:
    """Holds FFmpeg's writes until `save`, as FFmpeg can crash after one that fails."""

    def __init__(self) -> None:
        self.process, self._position, self._size = os.getpid(), 0, 0
        self._writes: list[tuple[int, bytes]] = []

    def write(self, data: bytes) -> int:
        self._writes.append((self._position, bytes(data)))
        self._position += len(data)
        return len(data)

    def seek(self, position: int, whence: int = os.SEEK_SET) -> int:
        self._position = position  # FFmpeg's writers count from the start.
        return position

    def tell(self) -> int:
        return self._position

    def save(self, path: pathlib.Path) -> None:
        """Writes all that is queued, or else leaves the file as it was."""
        if self.process != os.getpid():
            raise OSError('the file belongs to the process that this was forked from')
        if not self._writes:
            return
        # Only appending can fill the disk, so it comes before any overwriting.
        self._writes.sort(key=lambda write: write[0] < self._size)
        try:
            with path.open('r+b') as file:
                for position, data in self._writes:
                    file.seek(position)
                    file.write(data)
                size = file.seek(0, os.SEEK_END)
        except OSError:
            os.truncate(path, self._size)  # Half a fragment would upset a player.
            raise
        self._writes, self._size = [], size


class Video:
    """One episode's video. It is finished by `close`, or else as this object is freed.

    The file is made at the second image, because the first step shows the frame rate.
    """

    def __init__(
        self,
        stem: pathlib.Path,
        source: Callable[[Any], Array],
        rate: Callable[[], float],
    ) -> None:
        self._stem, self._source, self._rate = stem, source, rate
        self._first: Any = None
        self._path: pathlib.Path | None = None

    def add(self, observation: Any) -> None:
        """Encodes the image that the source gives for an observation."""
        image = self._source(observation)
        # Players want yuv420p, which halves the colour planes and so needs even sides.
        padding = (0, image.shape[0] % 2), (0, image.shape[1] % 2), (0, 0)
        if any(map(any, padding)):
            image = np.pad(image, padding, 'edge')
        frame = encoder().VideoFrame.from_ndarray(image.copy(), 'rgb24')
        if self._first is None:
            self._first = frame
            return
        if self._path is None:
            self._path = self._open()
            self._container.mux(self._stream.encode(self._first))
        self._container.mux(self._stream.encode(frame))
        self._queue.save(self._path)

    def _open(self) -> pathlib.Path:
        self._queue = _Queue()
        self._container = encoder().open(self._queue, 'w', 'mp4', options=_FORMAT)
        self._stream = self._container.add_stream(
            'libx264',
            fractions.Fraction(float(self._rate())).limit_denominator(1001),
            options={**_CODEC, **_COLOURS},
            height=self._first.height,
            width=self._first.width,
            pix_fmt='yuv420p',
            thread_count=1,  # The other cores are for the agent.
        )
        path = _create(self._stem)
        # PyAV can crash as it frees a container that was written to and is still open.
        parts = self._stream, self._container, self._queue, path
        self._finish = weakref.finalize(self, attempt, _finish, *parts)
        return path

    def close(self, error: str | None, keep: bool) -> tuple[str | None, str | None]:
        """Finishes the file, and removes it if it is unwanted or does not play.

        Args:
            error: What has already gone wrong, if anything.
            keep: Whether the file is wanted.

        Returns:
            The file's path if it is kept, and the first error if there was one.
        """
        if self._path is None:
            return None, error
        final_error = self._finish()
        error = error or final_error
        if self._queue.process == os.getpid():
            if keep and not (error and attempt(_play, self._path)):
                return str(self._path), error
            attempt(self._path.unlink)
        return None, error


def _finish(stream: Any, container: Any, queue: _Queue, path: pathlib.Path) -> None:
    with container:
        container.mux(stream.encode())
    queue.save(path)


def _play(path: pathlib.Path) -> None:
    with encoder().open(str(path)) as video:
        next(video.decode(video=0))
