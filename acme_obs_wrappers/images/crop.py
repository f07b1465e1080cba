"""Cuts a box out of images."""

from __future__ import annotations

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.images import common
from acme_obs_wrappers.transforms import Keys, Leaf, Transform

__all__ = ['CropImageWrapper']


class CropImageWrapper(common.ImageWrapper):
    """Keeps one rectangle of each image, such as a game's screen without its score.

    Images are shaped as for `ResizeImageWrapper`, and may have any dtype.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.Array((210, 160, 3), 'uint8'))
        >>> env = aow.CropImageWrapper(env, top=34, left=0, height=160, width=160)
        >>> env.reset().observation.shape
        (160, 160, 3)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        top: int,
        left: int,
        height: int,
        width: int,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: The images, as for `ImageLayoutWrapper`.
            top: The box's first row, counted from 0.
            left: Its first column.
            height: Its number of rows.
            width: Its number of columns.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: `keys` is needed, a leaf's axes are not an image's, or the box
                extends beyond the image.
        """
        super().__init__(
            environment,
            keys=keys,
            top=checks.integer('top', top, minimum=0),
            left=checks.integer('left', left, minimum=0),
            height=checks.integer('height', height, minimum=1),
            width=checks.integer('width', width, minimum=1),
        )

    def _transform_image(self, leaf: Leaf) -> Transform:
        top, height = self._arguments['top'], self._arguments['height']
        left, width = self._arguments['left'], self._arguments['width']
        known, axis = common.height_and_width(leaf)
        shape = list(leaf.shape)
        bottom = checks.integer('top + height', top + height, maximum=shape[axis])
        right = checks.integer('left + width', left + width, maximum=shape[axis + 1])
        shape[axis : axis + 2] = height, width
        box = (*[slice(None)] * axis, slice(top, bottom), slice(left, right))
        return known.attach(common.rearrange(leaf, shape, lambda x: x[box]))
