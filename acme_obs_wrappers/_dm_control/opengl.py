"""Opens and closes a physics' OpenGL contexts, and sizes its offscreen buffer.

A physics renders with a pair of `contexts`: `gl`, which is OpenGL's, and `mujoco`,
which holds the model's meshes and textures, and the buffer that is rendered into.
"""

from __future__ import annotations

import contextlib
import sys
import threading
from typing import Any

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import forks

_ENGINE = 'dm_control.mujoco.engine'
# Lines that cross an image's edge get other pixels if the buffer ends there too.
_MARGIN = 16


def check_process(physics: Any) -> None:
    """Raises if a physics cannot render because this process was forked."""
    if _chains.is_instance(physics, _ENGINE, 'Physics'):
        contexts = existing(physics)
        forks.check(contexts and contexts.gl)


def forget_current() -> None:
    """Makes dm_control activate its context again, as another may be current."""
    base: Any = sys.modules.get('dm_control._render.base')
    with contextlib.suppress(AttributeError):
        context = base._CURRENT_CONTEXT_FOR_THREAD.pop(threading.current_thread(), None)
        base._CURRENT_THREAD_FOR_CONTEXT.pop(context, None)


def is_offscreen(contexts: Any) -> bool:
    """A viewer leaves contexts drawing to its window. A new camera turns them back."""
    offscreen = sys.modules['mujoco'].mjtFramebuffer.mjFB_OFFSCREEN.value
    return bool(contexts.mujoco.ptr.currentBuffer == offscreen)


def existing(physics: Any) -> Any:
    """The contexts under any name, or None. Asking for `contexts` would open them."""
    kind = sys.modules[_ENGINE].Contexts
    return next((x for x in vars(physics).values() if type(x) is kind), None)


def _can_manage(physics: Any) -> bool:
    """Whether this dm_control still has the private names of a physics' contexts."""
    names = '_contexts', '_contexts_lock', '_free_rendering_contexts'
    return all(hasattr(physics, name) for name in names)


def close(physics: Any) -> None:
    """Frees any contexts, so that the next render builds them from the model."""
    if not existing(physics):
        return
    check_process(physics)
    if not _can_manage(physics):
        raise RuntimeError(
            'With this dm_control, the quality cannot change once a physics has '
            'rendered. Lower it before the first image'
        )
    with physics._contexts_lock:
        physics._free_rendering_contexts()


def grow(contexts: Any, limits: Any, size: tuple[int, int] | None = None) -> None:
    """Gives the buffer room for an image, or else all that the model allows.

    dm_control sizes it once, and renders past its end if the model later allows more.

    Args:
        contexts: The pair of contexts.
        limits: The model's `vis.global_`.
        size: The image's width and height.
    """
    wanted = limits.offwidth, limits.offheight
    if size:
        wanted = min(size[0] + _MARGIN, wanted[0]), min(size[1] + _MARGIN, wanted[1])
    pointer = contexts.mujoco.ptr
    if pointer.offWidth < wanted[0] or pointer.offHeight < wanted[1]:
        _resize(contexts, *map(max, wanted, (pointer.offWidth, pointer.offHeight)))


def _resize(contexts: Any, width: int, height: int) -> None:
    resize = sys.modules['mujoco'].mjr_resizeOffscreen
    with contexts.gl.make_current() as gl:
        gl.call(resize, width, height, contexts.mujoco.ptr)


class Opener:
    """Opens the contexts of one physics after another, on the same `gl`.

    Composer makes a new physics at each reset. A new `gl` would compile its shaders
    again, which on a CPU takes longer than all the rest of the reset.
    """

    def __init__(self) -> None:
        self._last: Any = None

    def open(self, physics: Any, fit: bool) -> None:
        """Opens the contexts if nobody has, and with `fit` shrinks their buffer."""
        if not _can_manage(physics):
            _start(physics)
        elif not physics._contexts:  # Whoever opened them may hold a pointer.
            physics._contexts = self._last = self._next(physics)
            # With no antialiasing, a small buffer is slower.
            if fit and self._last.mujoco.ptr.offSamples:
                _resize(self._last, 1, 1)  # It grows to fit each camera that renders.
                guard = _WholeBuffer(self._last, physics.model.vis.global_)
                physics._contexts = self._last._replace(mujoco=guard)

    def _next(self, physics: Any) -> Any:
        if self._last and self._last.mujoco.ptr is None:  # Its physics has freed it.
            forks.check(self._last.gl)
            wrapper = sys.modules['dm_control.mujoco.wrapper']
            context = wrapper.MjrContext(physics.model, self._last.gl)
            return self._last._replace(mujoco=context)
        contexts = _start(physics)
        contexts.gl.increment_refcount()  # It now lasts until nothing refers to it.
        return contexts


def _start(physics: Any) -> Any:
    try:
        return physics.contexts
    except Exception as error:  # Each of the backends has errors of its own.
        raise RuntimeError(
            'OpenGL did not start. Before dm_control is imported, set MUJOCO_GL=glfw '
            'on a desktop. With no display, set MUJOCO_GL=osmesa (on Debian, apt-get '
            f'install libosmesa6), or MUJOCO_GL=egl for a GPU. The error was: {error}'
        ) from error


class _WholeBuffer:
    """Stands in for a `mujoco` context whose buffer we have shrunk to our images.

    With antialiasing, a software renderer processes the whole buffer, 640x480 by
    default, on every frame. Other code that renders must ask for `ptr`, which restores
    the full size permanently.
    """

    def __init__(self, contexts: Any, limits: Any) -> None:
        self.unguarded, self._limits = contexts, limits
        self.free = contexts.mujoco.free

    @property
    def ptr(self) -> Any:
        if self.unguarded.mujoco.ptr is not None:
            grow(self.unguarded, self._limits)
        return self.unguarded.mujoco.ptr


class FittedPhysics:
    """A physics as our own camera sees it: rendering leaves a shrunken buffer small."""

    def __init__(self, physics: Any) -> None:
        self._physics, self.contexts = physics, physics.contexts
        if isinstance(self.contexts.mujoco, _WholeBuffer):
            self.contexts = self.contexts.mujoco.unguarded

    def __getattr__(self, name: str) -> Any:
        return getattr(self._physics, name)
