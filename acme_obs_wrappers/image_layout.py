"""Moves the channels of images to where a network wants them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _checks, _observation_wrapper, _selection, _specs
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Leaf

__all__ = ['ImageLayoutWrapper']


class ImageLayoutWrapper(_observation_wrapper.ObservationWrapper):
    """Turns images of shape (..., H, W, C) into C-contiguous (..., C, H, W)."""

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: _selection.Keys = None,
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
            channels_first=_checks.flag('channels_first', channels_first),
            squeeze=_checks.flag('squeeze', squeeze),
        )

    def _select(self, leaves: Sequence[Leaf]) -> list[Leaf]:
        if self._arguments['keys'] is None and len(leaves) != 1:
            raise ValueError(
                f'Pass keys to say which of {_selection.paths(leaves)} are images'
            )
        return super()._select(leaves)

    def transform(
        self, spec: specs.Array
    ) -> tuple[specs.Array, Callable[[Array], Array]]:
        """Returns an image's new spec, and the function that rearranges it."""
        squeeze, shape = self._arguments['squeeze'], spec.shape
        channel_axis = -3 if self._arguments['channels_first'] else -1
        if len(shape) < 3 + squeeze or (squeeze and shape[0] != 1):
            wanted = '(1, ..., H, W, C) to squeeze' if squeeze else '(..., H, W, C)'
            raise ValueError(f'expected shape {wanted}, got {shape}')

        def move(image: Array) -> Array:
            return np.moveaxis(image[0] if squeeze else image, -1, channel_axis)

        *lengths, channels = shape[squeeze:]
        lengths.insert(len(lengths) + 1 + channel_axis, channels)
        bounds = _specs.rearranged(_specs.bounds(spec), shape, move)
        return _specs.rewrite(spec, tuple(lengths), spec.dtype, bounds), move
