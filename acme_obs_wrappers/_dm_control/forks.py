"""Raises an error in a forked process in which rendering would hang.

A fork copies only the thread that calls it. A renderer that the parent had started
then waits forever for its other threads.

    In the parent, before the fork                    In the child
    Nothing rendered with MuJoCo                      It renders
    Any code rendered on the CPU (OSMesa or EGL)      It raises
    The same with no threads: LP_NUM_THREADS=0 and    It renders
        DISABLE_RENDER_THREAD_OFFLOADING=1
    This package rendered on a GPU                    It raises

Two cases cannot be detected: other code rendered on a GPU, or this package is first
imported in the child.
"""

from __future__ import annotations

import contextlib
import os
import pathlib
import sys
from typing import Any

_owner: int | None = None  # The one process in which OpenGL still works.


def check(gl: Any = None) -> None:
    """Raises if OpenGL, or the given dm_control context, was started by a parent."""
    thread = gl and gl.thread
    if _owner not in (None, os.getpid()) or (thread and not thread.is_alive()):
        raise RuntimeError(
            'Cannot render in a process that was forked from one that had rendered. '
            "Start workers with 'spawn': multiprocessing.get_context('spawn')"
        )


def note_rendering() -> None:
    """Calls `check`, and records that this process is about to use OpenGL."""
    global _owner
    check()
    # `_before_fork` finds Mesa's threads, but cannot recognise a GPU driver's.
    settings = os.environ
    if settings.get('MUJOCO_GL') != 'osmesa' and settings.get('LP_NUM_THREADS') != '0':
        _owner = os.getpid()


def _before_fork() -> None:
    """Looks for a renderer's threads, whoever it was that rendered."""
    global _owner
    if _owner is None and (_has_spare_threads() or _has_mesa_threads()):
        _owner = os.getpid()


def _has_spare_threads() -> bool:
    """Whether dm_control keeps the thread of a freed context, for its next one."""
    module = sys.modules.get('dm_control._render.executor.render_executor')
    pool = getattr(module, '_THREAD_POOL_EXECUTOR_POOL', None)
    return bool(getattr(pool, '_deque', None))


def _has_mesa_threads() -> bool:
    for path in pathlib.Path('/proc/self/task').glob('*/comm'):
        with contextlib.suppress(OSError):  # The thread has just ended.
            if path.read_bytes().startswith(b'llvmpipe-'):
                return True
    return False


if sys.platform != 'win32':
    os.register_at_fork(before=_before_fork)
