"""Moves the channels of images to where a network wants them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dm_env
import numpy.typing as npt

from acme_obs_wrappers import checks
from acme_obs_wrappers.images import common
from acme_obs_wrappers.transforms import Keys, Leaf, Transform

__all__ = ['ImageLayoutWrapper']


class ImageLayoutWrapper(common.ImageWrapper):
    """Turns images of shape (..., H, W, C) into C-contiguous (..., C, H, W).

    Use it for PyTorch, whose convolutions take the channels first. Per-pixel bounds
    move with their pixels. Put it outside the wrappers that resize, crop or convert to
    grayscale, and inside a `FrameStackingWrapper`.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.Array((84, 84, 3), 'uint8'))
        >>> env = aow.ImageLayoutWrapper(env)
        >>> env = aow.FrameStackingWrapper(env, 3, axis=0, concatenate=True)
        >>> env.reset().observation.shape
        (9, 84, 84)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        channels_first: bool = True,
        squeeze: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the images. It may be left out only if the
                observation is one array, since a shape does not identify an image.
            channels_first: Whether to move the channels. If not, they stay last.
            squeeze: Whether to drop composer's leading buffer dimension of 1.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: `keys` is needed, a leaf is not shaped like an image, or a
                wrapper further in has moved its axes or added one among them.
        """
        super().__init__(
            environment,
            keys=keys,
            channels_first=checks.flag('channels_first', channels_first),
            squeeze=checks.flag('squeeze', squeeze),
        )
        # This is checked only at construction, so that every stored chain still opens.
        for leaf in self.inner_specs['observation'].select(self._arguments['keys']):
            if channels_first and not leaf.axes:
                common.check_assumption(leaf.shape, any_channels=True)

    def _transform_image(self, leaf: Leaf) -> Transform:
        channels_first = self._arguments['channels_first']
        squeeze = self._arguments['squeeze']
        known = common.axes_of(
            leaf,
            'an image of shape (..., H, W, C)',
            _has_channels_last if channels_first else lambda x: len(x) >= 3,
        )
        if squeeze and (leaf.shape[0] != 1 or len(leaf.shape) < 4):
            raise ValueError(
                f'squeeze=True needs shape (1, ..., H, W, C), got {leaf.shape}. '
                'Leave it out, or put this wrapper inside any that stacks frames'
            )
        order = list(range(len(leaf.shape) - squeeze))
        if channels_first:
            order.insert(-2, order.pop())

        def move(image: npt.NDArray[Any]) -> npt.NDArray[Any]:
            return (image[0] if squeeze else image).transpose(order)

        shape = [leaf.shape[axis + squeeze] for axis in order]
        names = [known.names[axis + squeeze] for axis in order]
        known = known.then(names, 'Put this wrapper inside ImageLayoutWrapper')
        return known.attach(common.rearrange(leaf, shape, move))


def _has_channels_last(names: Sequence[str]) -> bool:
    """Frames that are joined along a side do no harm, as no pixels are mixed."""
    return len(names) >= 3 and 'height' in names[-3] and 'width' in names[-2]
