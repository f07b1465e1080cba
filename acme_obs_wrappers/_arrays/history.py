"""What wrappers that remember frames share: padding, and a limit on memory."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import numpy as np

from acme_obs_wrappers._arrays import bounds
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Leaf, size

MAX_BYTES = 2**30
# Every frame counts at least this much, so that an absurd length raises with any spec.
_MIN_FRAME_BYTES = 8


class FillBehavior(enum.Enum):
    """What a frame stack or a buffer is padded with at the start of an episode.

    Attributes:
        ZEROS: Zeros, or empty strings.
        FIRST: Copies of the episode's first frame.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.BoundedArray((), int, 7, 7))
        >>> for fill in aow.FillBehavior:
        ...     stack = aow.FrameStackingWrapper(env, 3, fill_behavior=fill)
        ...     print(fill.name, stack.reset().observation.tolist())
        ZEROS [0, 0, 7]
        FIRST [7, 7, 7]
    """

    ZEROS = 'zeros'
    FIRST = 'first'


# Pickles must name the class by its public home.
FillBehavior.__module__ = 'acme_obs_wrappers'


def check_fill(value: object) -> FillBehavior:
    """Accepts the enum, or its name or value as a flag or a config file gives it."""
    try:
        return FillBehavior(value.lower() if isinstance(value, str) else value)
    except ValueError:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(
            f"fill_behavior must be a FillBehavior, 'zeros' or 'first', got {value!r}"
        ) from None


def padding(first_frame: Array, fill: FillBehavior) -> Array:
    """What to pad with: `first_frame` itself, or a blank that broadcasts to it."""
    if fill is FillBehavior.FIRST:
        return first_frame
    if first_frame.dtype.kind != 'O':
        return np.zeros((), first_frame.dtype)
    # A plain object spec does not say whether it holds str or bytes.
    blank = np.zeros(first_frame.shape, object)
    for index, item in np.ndenumerate(first_frame):
        if isinstance(item, (str, bytes)):
            blank[index] = item[:0]
    return blank


def padded_bounds(leaf: Leaf, fill: FillBehavior) -> bounds.Bounds:
    """Bounds that hold both a leaf's frames and their padding."""
    limits = bounds.of(leaf.spec)
    return bounds.with_zero(limits) if fill is FillBehavior.ZEROS else limits


def frame_bytes(leaves: Sequence[Leaf]) -> int:
    """The size of one frame of all the leaves, each of which must have a fixed one."""
    for leaf in leaves:
        if not leaf.dtype.itemsize:
            raise ValueError(
                f'{leaf.label}: expected a dtype of fixed width, got {leaf.dtype}. '
                'Describe it with a StringArray, or exclude it'
            )
    return sum(size(leaf) * leaf.dtype.itemsize for leaf in leaves)


def check_size(
    cause: str, num_frames: int, bytes_per_frame: int = 0, overhead: int = 0
) -> None:
    """Raises a ValueError for too large a history. `cause` names the arguments."""
    needed = num_frames * max(bytes_per_frame, _MIN_FRAME_BYTES) + overhead
    if needed > MAX_BYTES:
        raise ValueError(
            f'{cause} needs {needed:,} bytes of history ({num_frames:,} frames), '
            f'over the limit of {MAX_BYTES / 2**30:g} GiB per wrapper. Keep fewer '
            'frames, or fewer or smaller observations'
        )
