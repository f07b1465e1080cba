"""What our wrappers know about each axis of an observation.

A wrapper that renders a leaf, or moves, adds or joins its axes, attaches an `Axes` to
its transform. The engine carries that outward as `Leaf.axes`, for image wrappers to
check before they read the leaf.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from acme_obs_wrappers._arrays.leaf import Leaf

# One name for each axis, such as ('height', 'width', 'channels x frames').
Names = tuple[str, ...]
_Transform = TypeVar('_Transform')


class Axes(NamedTuple):
    """The history of one leaf's axes.

    Attributes:
        stages: The axes' names after each change, oldest first, each with the remedy
            for a wrapper that cannot read them. Empty if the axes are unknown.
        assumed_from: The shape of the leaf when its axes were first assumed to be an
            image's. Empty if one of our wrappers rendered the image.
        is_rendered: Whether the leaf comes from an image that our wrappers rendered.
    """

    stages: tuple[tuple[Names, str], ...] = ()
    assumed_from: tuple[int, ...] = ()
    is_rendered: bool = False

    @property
    def names(self) -> Names:
        """The name of each axis, as the leaf is now."""
        return self.stages[-1][0]

    def then(self, names: Sequence[str], remedy: str) -> Axes:
        """Returns the history with one more change."""
        return self._replace(stages=(*self.stages, (tuple(names), remedy)))

    def stacked(self, axis: int, remedy: str, *, joined: bool = False) -> Axes:
        """Returns the history once frames lie on a new axis, or along an old one."""
        names = list(self.names)
        if joined:
            names[axis] += ' x frames'
        else:
            names.insert(axis, 'frames')
        return self.then(names, remedy)

    def remedy(self, can_read: Callable[[Names], bool]) -> str:
        """Returns the remedy of the change since which the axes cannot be read."""
        start = len(self.stages) - 1
        while start and not can_read(self.stages[start - 1][0]):
            start -= 1
        return self.stages[start][1]

    def attach(self, transform: _Transform, spec: Any = None) -> _Transform:
        """Gives these axes to a transform's leaf, or to the one with this very spec."""
        made: Any = transform
        made._axes = {**made._axes, id(made.spec if spec is None else spec): self}
        return transform


def _usual_names(rank: int) -> Names:
    if rank < 3:
        return ('height', 'width') if rank == 2 else ('values',) * rank
    return (*['batch'] * (rank - 3), 'height', 'width', 'channels')


def of(leaf: Leaf) -> Axes:
    """Returns a leaf's axes. Unknown axes are assumed to be in the usual order."""
    known: Axes = leaf.axes or Axes()
    if known.stages:
        return known
    remedy = 'Leave this wrapper out, or use keys to name only suitable images'
    assumed = known._replace(assumed_from=leaf.shape)
    return assumed.then(_usual_names(len(leaf.shape)), remedy)


def rendered(rank: int, *, cameras: bool = False) -> Axes:
    """Returns the axes of one camera's image, or of several on a new first axis."""
    names = ('cameras',) * cameras + _usual_names(rank)
    remedy = 'Render depth with depth_into, which gives it a channel axis'
    return Axes(is_rendered=True).then(names, remedy)


def carry(
    sources: Sequence[Leaf], leaves: Sequence[Leaf], attached: Mapping[int, Axes]
) -> None:
    """Sets the axes of each of `leaves`, which a wrapper made from `sources`.

    A leaf has the axes that were attached to its spec. Otherwise it inherits them from
    the source with the very same spec, which may have moved, or else from the source in
    the same place. A change of shape that nobody described makes the axes unknown.
    """
    by_spec = {id(x.spec): x for x in sources}
    by_place = {x.place.keys: x for x in sources}
    for leaf in leaves:
        source = by_place.get(leaf.place.keys)
        if not source or source.spec is not leaf.spec:
            source = by_spec.get(id(leaf.spec), source)
        if id(leaf.spec) in attached:
            leaf.axes = attached[id(leaf.spec)]
        elif source and source.axes:
            unknown = Axes(is_rendered=source.axes.is_rendered)
            leaf.axes = source.axes if source.shape == leaf.shape else unknown
