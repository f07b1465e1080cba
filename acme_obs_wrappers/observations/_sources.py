"""Keeps moments by their source, so that merging counts each sample once."""

from __future__ import annotations

import functools
import os
import threading
import uuid
import weakref
from collections.abc import Callable

import numpy as np

from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments

Sources = dict[str, Moments]
_LIVE: weakref.WeakValueDictionary[int, Tally] = weakref.WeakValueDictionary()


class Tally:
    """The moments of each source of samples, by the source's id. Threads may share it.

    A tally adds samples only under its own id, and no other tally has that id. So of
    two records of one source, the larger contains all the samples of the smaller.

    Attributes:
        total: The moments of all the sources. It is kept up to date, so that the time
            of a step does not depend on their number.
    """

    def __init__(self, columns: Columns) -> None:
        self._check_finite = columns.check_finite
        self.total = self._empty = Moments(0, *np.zeros((2, columns.width)))
        self._sources: Sources = {}
        self._detach()
        _LIVE[id(self)] = self

    def _detach(self) -> None:
        self._id, self._shared_size, self._lock = uuid.uuid4().hex, 0, threading.Lock()

    def add(
        self, more: Moments, before: Moments | None = None, after: Moments | None = None
    ) -> None:
        """Adds new samples. A caller that has `before.merged(more)` passes both."""
        with self._lock:
            if not (after and self.total is before):
                after = self._sum(self.total, more)
            own = self._sources.get(self._id, self._empty)
            if own.size == self.total.size:
                own = after
            else:
                with np.errstate(all='ignore'):
                    own = own.merged(more)
            self._sources[self._id], self.total = own, after

    def share(self) -> tuple[Moments, Sources]:
        """Returns the total and the sources, for another tally or a file to keep."""
        with self._lock:
            self._shared_size = self._sources.get(self._id, self._empty).size
            return self.total, dict(self._sources)

    def merge(self, theirs: Sources) -> None:
        """Keeps the larger record of each source."""
        with self._lock:
            ours, empty = self._sources, self._empty
            newer = {
                k: x for k, x in theirs.items() if x.size > ours.get(k, empty).size
            }
            if newer:
                sources = {**ours, **newer}
                # Ids are random, so sum in an order that only depends on the values.
                parts = sorted(sources.values(), key=Moments.to_bytes)
                self._sources, self.total = sources, self._sum(*parts)

    def replace(self, total: Moments, sources: Sources) -> None:
        """Takes what `share` returned, in place of the present contents."""
        with self._lock:
            if sources.get(self._id, self._empty).size < self._shared_size:
                # Others may hold later samples under this id, which it must not reuse.
                self._id, self._shared_size = uuid.uuid4().hex, 0
            self._sources, self.total = sources, total

    def _sum(self, *parts: Moments) -> Moments:
        with np.errstate(all='ignore'):
            total = functools.reduce(Moments.merged, parts)
        self._check_finite(total.variance)
        return total


def _for_each(method: Callable[[Tally], object]) -> None:
    for reference in _LIVE.valuerefs():
        if tally := reference():
            method(tally)


if hasattr(os, 'register_at_fork'):  # Windows has no fork.
    os.register_at_fork(
        after_in_parent=lambda: _for_each(Tally.share),
        after_in_child=lambda: _for_each(Tally._detach),
    )
