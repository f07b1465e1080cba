"""Moves the channels of images to where a network wants them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds, selection
from acme_obs_wrappers.transform_wrapper import ObservationWrapper
from acme_obs_wrappers.transforms import Keys, Nest, Transform

__all__ = ['ImageLayoutWrapper']


class ImageLayoutWrapper(ObservationWrapper):
    """Turns images of shape (..., H, W, C) into C-contiguous (..., C, H, W)."""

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
            keys=selection.patterns('keys', keys),
            channels_first=checks.flag('channels_first', channels_first),
            squeeze=checks.flag('squeeze', squeeze),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Rearranges the images that `keys` names."""
        leaves = inner['observation'].leaves
        if self._arguments['keys'] is None and len(leaves) != 1:
            raise ValueError(
                f'Pass keys to say which of {selection.paths(leaves)} are images'
            )
        return super().make_transforms(inner)

    def transform(
        self, spec: specs.Array
    ) -> tuple[specs.Array, Callable[[npt.NDArray[Any]], npt.NDArray[Any]]]:
        """Returns an image's new spec, and the function that rearranges it."""
        squeeze, shape = self._arguments['squeeze'], spec.shape
        if len(shape) < 3 + squeeze or (squeeze and shape[0] != 1):
            wanted = '(1, ..., H, W, C) to squeeze' if squeeze else '(..., H, W, C)'
            raise ValueError(f'expected shape {wanted}, got {shape}')
        order = list(range(len(shape) - squeeze))
        if self._arguments['channels_first']:
            order.insert(-2, order.pop())

        def move(image: npt.NDArray[Any]) -> npt.NDArray[Any]:
            return (image[0] if squeeze else image).transpose(order)

        new_shape = tuple(shape[squeeze + axis] for axis in order)
        limits = bounds.rearranged(bounds.of(spec), shape, move)
        return bounds.rewrite(spec, new_shape, spec.dtype, limits), move
