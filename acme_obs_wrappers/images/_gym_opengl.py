"""Keeps a Gym MuJoCo task's images right while other tasks use OpenGL.

Each such task has a *viewer*, with an OpenGL context and MuJoCo's buffers (`con`) in
that context. Gym and Gymnasium let tasks break each other's viewers in three ways:

- A viewer renders in whichever context is current, which may be another task's.
- A viewer that is garbage-collected deletes the buffers of the current context.
- Closing a viewer terminates GLFW, which destroys every GLFW context in the process.
"""

from __future__ import annotations

import importlib
import sys
import weakref
from collections.abc import Callable
from typing import Any

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import forks, opengl

# The buffers of each viewer that we have rendered with, and that viewer.
_VIEWERS: dict[Any, weakref.ref[Any]] = {}


def mujoco_tasks(task: Any) -> list[Any]:
    """The MuJoCo tasks among a task and those that it holds, as a maze holds an ant."""
    if not ('gymnasium.envs.mujoco' in sys.modules or 'gym.envs.mujoco' in sys.modules):
        return []
    held = _chains.reachable(task) if _renderer(task) is task else [task]
    # Not `hasattr`, which Gym's wrappers forward.
    return [x for x in held if '_viewers' in getattr(_renderer(x), '__dict__', ())]


def _renderer(task: Any) -> Any:
    """What holds the viewers. In Gym 0.26 that is the task itself."""
    return getattr(task, '__dict__', {}).get('mujoco_renderer', task)


def render(task: Any, draw: Callable[[], Any]) -> Any:
    """Calls `draw` with the task's own context current, and rebuilds a broken one."""
    opengl.check_process(getattr(task, 'physics', None))  # It may use dm_control.
    opengl.forget_current()
    if not (renderers := list(map(_renderer, mujoco_tasks(task)))):
        return draw()
    forks.note_rendering()
    for _ in range(2):  # The garbage collector may break the viewer as it renders.
        for renderer in renderers:
            for viewer in filter(_is_offscreen, renderer._viewers.values()):
                _activate(viewer)
        image = draw()
        viewers = [x.viewer for x in renderers if _is_offscreen(x.viewer)]
        if len(viewers) > 1:
            raise RuntimeError(
                f'{type(task).__name__} holds {len(viewers)} MuJoCo tasks that render, '
                "and they would spoil each other's images. Wrap each task separately"
            )
        is_right = all(map(_has_buffers, viewers))
        if viewers and viewers[0].con not in _VIEWERS:
            _adopt(viewers[0])
        if is_right:
            return image
    raise RuntimeError(
        f'{type(task).__name__}.render() lost its OpenGL context twice in a row. '
        'Render the task in a process of its own'
    )


def _is_offscreen(viewer: Any) -> bool:
    return _backend(viewer).startswith('mujoco.')


def _backend(viewer: Any) -> str:
    return type(getattr(viewer, 'opengl_context', None)).__module__


def _has_buffers(viewer: Any) -> bool:
    """Whether the current context still has the viewer's display lists."""
    sys.modules['mujoco'].mjr_getError()  # PyOpenGL would raise an earlier error.
    return bool(importlib.import_module('OpenGL.GL').glIsList(viewer.con.baseBuiltin))


def _activate(viewer: Any) -> None:
    """Makes a viewer's context current. If that is broken, the viewer gets another."""
    context, mujoco = viewer.opengl_context, sys.modules['mujoco']
    if viewer.con not in _VIEWERS and _backend(viewer) == 'mujoco.glfw':
        context._context = None  # Nobody watched the window, so it may be destroyed.
    if context._context:
        context.make_current()
    if not (context._context and _has_buffers(viewer)):
        context.free()
        viewer.opengl_context = type(context)(1, 1)  # MuJoCo has its own framebuffer.
        viewer.opengl_context.make_current()
        _free(viewer.con)
        viewer.con = mujoco.MjrContext(
            viewer.model, mujoco.mjtFontScale.mjFONTSCALE_150
        )
        _adopt(viewer)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, viewer.con)


def _adopt(viewer: Any) -> None:
    """Stops a viewer from breaking others, and frees the buffers of dead viewers."""
    context = viewer.opengl_context
    _VIEWERS[viewer.con] = weakref.ref(viewer)
    viewer.close = context.free  # The viewer's own `close` terminates GLFW.
    if _backend(viewer) == 'mujoco.glfw':
        # GLFW drops a window's callbacks as it destroys the window. Using the window
        # after that could crash the process, so the context then counts as freed.
        callback = lambda _: None  # noqa: E731
        weakref.finalize(callback, setattr, context, '_context', None)
        sys.modules['glfw'].set_window_close_callback(context._context, callback)
    if unused := [buffers for buffers, owner in list(_VIEWERS.items()) if not owner()]:
        scratch = type(context)(1, 1)
        scratch.make_current()
        for buffers in unused:
            _free(buffers)
        scratch.free()
        context.make_current()


def _free(buffers: Any) -> None:
    """Frees buffers by their numbers, so the current context must be an empty one."""
    buffers.free()
    _VIEWERS.pop(buffers, None)
