"""Tells whether this thread draws on NumPy's global generator, and seeds such draws.

Seeding that generator for good would make the rest of the program, such as a replay
buffer, repeat its draws after each seeded reset. So a seeded state is lent to it. Other
threads would draw on that state too, so the loan waits until this thread looks up a
function such as `np.random.uniform`. Most tasks never do.
"""

# ruff: noqa: NPY002
from __future__ import annotations

import contextlib
import pickle
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

_LOCK = threading.RLock()
_DRAWS = frozenset(
    name
    for name, value in vars(np.random).items()
    if isinstance(getattr(value, '__self__', None), np.random.RandomState)
) - {'get_state', 'set_state'} | {'ranf', 'sample', 'seed'}


def new_stream(seed: int) -> dict[str, Any]:
    """A seeded state for `drawing_from`. It is plain data, to be pickled."""
    # Hashed, so as not to repeat the draws of a task with the same seed.
    words = np.random.SeedSequence(seed).generate_state(4)
    kind = np.random.get_state(legacy=False)['bit_generator']
    if kind == 'MT19937':
        return dict(np.random.RandomState(words).get_state(legacy=False))
    bits = getattr(np.random, kind)(words)  # The user has called `set_bit_generator`.
    return dict(np.random.RandomState(bits).get_state(legacy=False))


class Use:
    """What a block did with the global generator. Read it once the block has ended.

    Attributes:
        is_ours: Whether this thread looked up a function that draws, and one was drawn.
        is_unclaimed: Whether one was drawn before any thread had looked up a function,
            as after `from numpy.random import uniform`.
    """

    is_ours = is_unclaimed = False


@contextlib.contextmanager
def watching(on_first_use: Callable[[], None] = lambda: None) -> Iterator[Use]:
    """Finds out who draws within a block, and says when this thread is about to."""
    use, me = Use(), threading.get_ident()
    users: set[int] = set()
    before: list[bytes] = []

    def has_moved() -> bool:
        return before not in ([], [_fingerprint()])

    def note() -> None:
        if (user := threading.get_ident()) == me and me not in users:
            use.is_unclaimed = has_moved() and not users
            on_first_use()
        users.add(user)

    with _LOCK, _on_lookup(note):
        before.append(_fingerprint())
        yield use
        if has_moved():
            use.is_ours = me in users
            use.is_unclaimed |= not users


@contextlib.contextmanager
def drawing_from(stream: dict[str, Any], at_once: bool) -> Iterator[Use]:
    """Makes this thread's draws advance a stream, and not the global generator.

    Args:
        stream: What `new_stream` returned. It is updated.
        at_once: Whether to lend it from the start, for draws that give no notice.
    """
    outside: dict[str, Any] = {}

    def lend() -> None:
        if not outside:
            outside.update(np.random.get_state(legacy=False))
            np.random.set_state(stream)

    with _LOCK:
        try:
            if at_once:
                lend()
            with watching(lend) as use:
                yield use
        finally:
            if outside:
                stream.update(np.random.get_state(legacy=False))
                np.random.set_state(outside)


@contextlib.contextmanager
def _on_lookup(note: Callable[[], None]) -> Iterator[None]:
    """Calls a function whenever any thread looks up one that draws."""
    usual: Any = type(np.random)

    class Watched(types.ModuleType):
        def __getattribute__(self, name: str) -> Any:
            if name in _DRAWS:
                note()
            return usual.__getattribute__(self, name)

    try:
        np.random.__class__ = Watched
        yield
    finally:
        np.random.__class__ = usual


def _fingerprint() -> bytes:
    return pickle.dumps(np.random.get_state(legacy=False))
