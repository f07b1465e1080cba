"""What wrappers that remember frames share: padding, and a limit on memory."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import numpy as np

from acme_obs_wrappers import _specs
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Leaf

MAX_BYTES = 2**30
# Counted for a frame however small, so that an absurd length fails without a spec.
_MIN_FRAME_BYTES = 8


class FillBehavior(enum.Enum):
    """What stands in for the frames from before an episode began.

    Attributes:
        ZEROS: Zeros, or empty strings.
        FIRST: Copies of the episode's first frame.
    """

    ZEROS = 'zeros'
    FIRST = 'first'


# Pickles must name the class by its public home.
FillBehavior.__module__ = 'acme_obs_wrappers'


def check_fill(value: object) -> FillBehavior:
    """Accepts the enum alone."""
    if not isinstance(value, FillBehavior):
        raise TypeError(
            'fill_behavior must be FillBehavior.ZEROS or FillBehavior.FIRST, '
            f'got {value!r}'
        )
    return value


def padding(first_frame: Array, fill: FillBehavior) -> Array:
    """The frame to pad with. It may be `first_frame` itself."""
    if fill is FillBehavior.FIRST:
        return first_frame
    blank = np.zeros(first_frame.shape, first_frame.dtype)
    if blank.dtype.kind == 'O':
        # A plain object spec does not say whether it holds str or bytes.
        for index, item in np.ndenumerate(first_frame):
            if isinstance(item, (str, bytes)):
                blank[index] = item[:0]
    return blank


def padded_bounds(leaf: Leaf, fill: FillBehavior) -> _specs.Bounds:
    """Bounds that hold both a leaf's frames and their padding."""
    bounds = _specs.bounds(leaf.spec)
    return _specs.with_zero(bounds) if fill is FillBehavior.ZEROS else bounds


def frame_bytes(leaves: Sequence[Leaf]) -> int:
    """The size of one frame of all the leaves, each of which must have a fixed one."""
    for leaf in leaves:
        if not leaf.dtype.itemsize:
            raise ValueError(
                f'{leaf.label}: expected a dtype of fixed width, got {leaf.dtype}. '
                'Describe it with a StringArray, or exclude it'
            )
    return sum(leaf.size * leaf.dtype.itemsize for leaf in leaves)


def check_size(cause: str, num_frames: int, bytes_per_frame: int = 0) -> None:
    """Refuses a history past the limit. `cause` names the arguments behind it."""
    needed = num_frames * max(bytes_per_frame, _MIN_FRAME_BYTES)
    if needed > MAX_BYTES:
        raise ValueError(
            f'{cause} needs {needed:,} bytes of history ({num_frames:,} frames), '
            f'over the limit of {MAX_BYTES / 2**30:g} GiB per wrapper'
        )
