"""Opens and closes a physics' OpenGL context, and keeps its offscreen buffer small."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

# Lines that cross an image's edge are drawn otherwise if the buffer ends there too.
_MARGIN = 16


@contextlib.contextmanager
def drawing(physics: Any, width: int, height: int) -> Iterator[None]:
    """A context in which to render an image of that size."""
    if not physics._contexts:
        _open(physics)
    context = physics.contexts.mujoco
    if not isinstance(context, _Fitted):  # Its opener may have kept a pointer into it.
        yield
        return
    context.make_room(width, height)
    context.is_ours = True
    try:
        yield
    finally:
        context.is_ours = False


def _open(physics: Any) -> None:
    try:
        contexts = physics.contexts
    except Exception as error:  # Each of the backends has errors of its own.
        raise RuntimeError(
            'Cannot render, as OpenGL did not start. With no display, install OSMesa '
            '(apt-get install libosmesa6) and set MUJOCO_GL=osmesa, or with a GPU '
            f'MUJOCO_GL=egl, before dm_control is imported. It said: {error}'
        ) from error
    physics._contexts = contexts._replace(mujoco=_Fitted(contexts))


def close(physics: Any) -> None:
    """Frees the context, so that the next render builds it from the model."""
    with physics._contexts_lock:
        if physics._contexts:
            physics._free_rendering_contexts()


class _Fitted:
    """Stands in for an `MjrContext`, whose buffer is hardly larger than our images.

    A software renderer pays for the whole buffer, 640x480 by default, on every frame.
    Anyone else who uses the context has to ask for `ptr`, and gets the whole back.
    """

    def __init__(self, contexts: Any) -> None:
        self._gl, self._context = contexts.gl, contexts.mujoco
        self._whole = self._context.ptr.offWidth, self._context.ptr.offHeight
        self._size: tuple[int, ...] = 0, 0
        self.is_ours = False
        self.free = self._context.free

    @property
    def ptr(self) -> Any:
        if not self.is_ours:
            self.make_room(*self._whole)
        return self._context.ptr

    def make_room(self, width: int, height: int) -> None:
        wanted = zip((width + _MARGIN, height + _MARGIN), self._size, self._whole)
        size = tuple(min(max(new, old), most) for new, old, most in wanted)
        if size != self._size:
            mujoco, pointer = sys.modules['mujoco'], self._context.ptr
            with self._gl.make_current() as gl:
                gl.call(mujoco.mjr_resizeOffscreen, *size, pointer)
            self._size = size
