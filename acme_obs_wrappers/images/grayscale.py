"""Converts RGB images to grayscale, bit-identically to other libraries."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt

from acme_obs_wrappers import checks
from acme_obs_wrappers.images import common
from acme_obs_wrappers.transforms import Keys, Leaf, Transform

__all__ = ['GrayscaleWrapper']

METHODS = ('acme', 'gymnasium', 'cv2')
_Image = npt.NDArray[Any]
# The result is truncated, so for some colours the last bit of the sum matters. That is
# why we use exactly these weights, and each library's own order of addition.
_ACME_WEIGHTS = np.array([0.299, 0.587, 1 - (0.299 + 0.587)])
_GYMNASIUM_WEIGHTS = np.array([0.2125, 0.7154, 0.0721])


class GrayscaleWrapper(common.ImageWrapper):
    """Converts RGB images of shape (..., H, W, 3) to grayscale, and keeps their dtype.

    Use it where colour does not matter, to save two thirds of the memory. Libraries
    weigh and round the colours differently, so `method` names the one to match exactly:

        'acme'       Acme's AtariWrapper
        'gymnasium'  GrayscaleObservation, from Gymnasium 1.0 on
        'cv2'        cv2.cvtColor, as in Stable-Baselines3 and Gymnasium 0.29

    Images are uint8 or floats; for 'cv2', uint8 or float32. Rounding can cross a bound,
    so the bounds of a uint8 image become 0 and 255, and a float image loses its bounds.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.Array((84, 84, 3), 'uint8'))
        >>> aow.GrayscaleWrapper(env).reset().observation.shape
        (84, 84, 1)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        method: str = 'acme',
        keep_dim: bool = True,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: The images, as for `ImageLayoutWrapper`.
            method: One of those above. 'cv2' needs the `opencv` extra.
            keep_dim: Whether to give (..., H, W, 1), and not (..., H, W).

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: `keys` is needed, or a leaf's last axis is not one frame's RGB.
            ImportError: The method needs OpenCV, which is not installed.
        """
        super().__init__(
            environment,
            keys=keys,
            method=checks.choice('method', method, METHODS),
            keep_dim=checks.flag('keep_dim', keep_dim),
        )

    def _transform_image(self, leaf: Leaf) -> Transform:
        method, keep_dim = self._arguments['method'], self._arguments['keep_dim']
        to_gray = make_grayscale(method)
        wanted = 'RGB images of shape (..., H, W, 3)'
        known = common.axes_of(leaf, wanted, lambda x: x[-1:] == ('channels',))
        common.check_shape(leaf, known)
        if leaf.shape[-1] != 3:
            raise ValueError(f'expected {wanted}, got {leaf.shape}')
        common.check_pixels(leaf.dtype)
        if method == 'cv2' and leaf.dtype not in (np.uint8, np.float32):
            raise ValueError(f"'cv2' takes uint8 or float32, got {leaf.dtype}")
        shape = (*leaf.shape[:-1], 1) if keep_dim else leaf.shape[:-1]
        spec = leaf.spec_with(shape=shape, bounds=common.loose_bounds(leaf))
        remedy = 'Give GrayscaleWrapper keep_dim=True, which keeps a channel axis'
        return known.then(known.names[: len(shape)], remedy).attach(
            Transform(spec, lambda x: to_gray(leaf.read(x)).reshape(shape))
        )


def make_grayscale(method: str) -> Callable[[_Image], _Image]:
    """Returns a function from (..., W, 3) to a fresh (..., W) of the same dtype."""
    if method != 'cv2':
        return {'acme': _as_acme, 'gymnasium': _as_gymnasium}[method]
    cv2 = common.import_extra('cv2', repr(method))

    def as_opencv(image: _Image) -> _Image:
        rows = image.reshape(-1, *image.shape[-2:])
        gray: _Image = cv2.cvtColor(rows, cv2.COLOR_RGB2GRAY)
        return gray.reshape(image.shape[:-1])

    return as_opencv


def _as_acme(image: _Image) -> _Image:
    # A matrix product, which rounds as the installed BLAS does.
    gray: _Image = image.reshape(-1, 3).dot(_ACME_WEIGHTS)
    return gray.astype(image.dtype).reshape(image.shape[:-1])


def _as_gymnasium(image: _Image) -> _Image:
    # A sum along an axis of three would take several times as long.
    gray: _Image = np.multiply(image[..., 0], _GYMNASIUM_WEIGHTS[0], dtype=np.float64)
    gray += np.multiply(image[..., 1], _GYMNASIUM_WEIGHTS[1], dtype=np.float64)
    gray += np.multiply(image[..., 2], _GYMNASIUM_WEIGHTS[2], dtype=np.float64)
    return gray.astype(image.dtype, order='C')
