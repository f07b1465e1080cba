"""Moves the channels of images to where a network wants them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt

from acme_obs_wrappers import checks
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, Transform, stateless

__all__ = ['ImageLayoutWrapper']


class ImageLayoutWrapper(TransformWrapper):
    """Turns images of shape (..., H, W, C) into C-contiguous (..., C, H, W).

    That is the layout of PyTorch's convolutions. Bounds move with their pixels.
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
            keys: Paths or globs of the images. It may be left out only where there is
                one leaf, since a shape does not tell an image from other data.
            channels_first: Whether to move the channels. If not, they stay last.
            squeeze: Whether to drop composer's leading buffer dimension of 1.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: `keys` is needed, or a leaf is not shaped like an image.
        """
        super().__init__(
            environment,
            keys=keys,
            channels_first=checks.flag('channels_first', channels_first),
            squeeze=checks.flag('squeeze', squeeze),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Rearranges the images that `keys` names."""
        channels_first = self._arguments['channels_first']
        squeeze = self._arguments['squeeze']

        def make(leaf: Leaf) -> Transform:
            shape = leaf.shape[1:] if squeeze else leaf.shape
            if len(shape) < 3 or (squeeze and leaf.shape[0] != 1):
                wanted = '(1, ..., H, W, C) to squeeze' if squeeze else '(..., H, W, C)'
                raise ValueError(f'expected shape {wanted}, got {leaf.shape}')
            order = list(range(len(shape)))
            if channels_first:
                order.insert(-2, order.pop())

            def move(image: npt.NDArray[Any]) -> npt.NDArray[Any]:
                return (image[0] if squeeze else image).transpose(order)

            return rearrange(leaf, [shape[axis] for axis in order], move)

        return map_images(inner, self._arguments['keys'], make)

    def order_effects(self) -> Collection[str]:
        """It looks for the channels on the last axis."""
        return ['moves channels'] if self._arguments['channels_first'] else []

    def order_conflicts(self) -> Mapping[str, str]:
        """Resizing, grey and cropping look for the channels on the last axis."""
        if self._arguments['channels_first']:
            return {'reads images': 'would hand it the channels as the height'}
        return {}


def map_images(
    inner: Mapping[str, Nest], keys: Keys, make: Callable[[Leaf], Transform]
) -> Mapping[str, Transform]:
    """Transforms the observations that `keys` names, or else the only one."""
    observations = inner['observation']
    if keys is None and len(observations.leaves) != 1:
        raise ValueError(f'Pass keys to say which of {observations.paths} are images')
    return {'observation': observations.map(make, keys)}


def rearrange(
    leaf: Leaf,
    shape: Sequence[int],
    move: Callable[[npt.NDArray[Any]], npt.NDArray[Any]],
) -> Transform:
    """Moves or picks a leaf's elements, and their bounds with them."""
    bounds = leaf.bounds and [
        move(np.broadcast_to(bound, leaf.shape)) if bound.ndim else bound
        for bound in leaf.bounds
    ]
    return stateless(leaf, leaf.spec_with(shape=shape, bounds=bounds), move)
