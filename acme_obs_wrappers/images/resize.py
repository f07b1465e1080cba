"""Resizes images, with results that are bit-identical to Pillow's or OpenCV's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt
from PIL import Image

from acme_obs_wrappers import checks
from acme_obs_wrappers.images import common
from acme_obs_wrappers.transforms import Keys, Leaf, Transform

__all__ = ['ResizeImageWrapper']

# The names of Pillow's filters depend on its release, and their numbers do not.
PILLOW_FILTERS = {'nearest': 0, 'box': 4, 'bilinear': 2, 'bicubic': 3, 'lanczos': 1}
_OPENCV_FILTERS = {
    'cv2_area': 'INTER_AREA',
    'cv2_linear': 'INTER_LINEAR',
    'cv2_cubic': 'INTER_CUBIC',
}
METHODS = (*PILLOW_FILTERS, *_OPENCV_FILTERS)
_Image = npt.NDArray[Any]


class ResizeImageWrapper(common.ImageWrapper):
    """Resizes uint8 or float images to a network's input size, and keeps their dtype.

    An image is (H, W) or (..., H, W, C), and keeps its other axes. No channel is
    treated as alpha. The constructor raises `ValueError` if one of our wrappers further
    in has moved the height and width, or joined frames along them. If another library
    arranged the axes, only the shape is known. It then raises for a shape that looks
    like another layout, such as (3, 84, 84) or (84, 84, 3, 4).

    The result is bit-identical to that of the library which `method` names:

        Pillow  'nearest', 'box', 'bilinear' (as in Acme), 'bicubic', 'lanczos'
        OpenCV  'cv2_area' (as in Gymnasium), 'cv2_linear', 'cv2_cubic'

    Pillow works on floats in float32. OpenCV gets up to four channels together, and
    more than four one by one.

    'nearest', 'box' and 'bilinear' keep the bounds. The other methods can overshoot, so
    the bounds of a uint8 image become 0 and 255, and a float image loses its bounds.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.Array((210, 160, 3), 'uint8'))
        >>> aow.ResizeImageWrapper(env, (84, 84)).reset().observation.shape
        (84, 84, 3)
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        size: Sequence[int],
        keys: Keys = None,
        *,
        method: str = 'bilinear',
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            size: The new (height, width), each at most 8,192.
            keys: The images, as for `ImageLayoutWrapper`.
            method: One of those above. OpenCV's need the `opencv` extra.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: `keys` is needed, or a leaf's axes or dtype are not an image's.
            ImportError: The method needs OpenCV, which is not installed.
        """
        super().__init__(
            environment,
            size=checks.size('size', size),
            keys=keys,
            method=checks.choice('method', method, METHODS),
        )

    def _transform_image(self, leaf: Leaf) -> Transform:
        size, method = self._arguments['size'], self._arguments['method']
        resize = functools.partial(make_resize(method), size=size)
        known, axis = common.height_and_width(leaf)
        common.check_pixels(leaf.dtype)
        shape = (*leaf.shape[:axis], *size, *leaf.shape[axis + 2 :])
        spec = leaf.spec_with(shape=shape, bounds=_bounds(leaf, axis, method))
        if leaf.dtype == np.uint8:
            return known.attach(Transform(spec, lambda x: resize(leaf.read(x))))
        return known.attach(Transform(spec, _for_floats(leaf, resize, method)))


def make_resize(method: str) -> Callable[..., _Image]:
    """Returns a function from (H, W) or (..., H, W, C) and a size to a fresh array.

    It takes bytes and float32, and for OpenCV's methods float64 too.
    """
    cv2: Any = method in _OPENCV_FILTERS and common.import_extra('cv2', repr(method))
    code = getattr(cv2, _OPENCV_FILTERS[method]) if cv2 else PILLOW_FILTERS[method]

    def resize(image: _Image, size: tuple[int, int]) -> _Image:
        if image.ndim > 3:
            return np.stack([resize(x, size) for x in image])
        channels = image.shape[2:]
        if cv2 and channels <= (4,):
            result: _Image = cv2.resize(image, size[::-1], interpolation=code)
            return result.reshape(size + channels)  # It drops a lone channel.
        if channels and not (channels == (3,) and image.dtype == np.uint8):
            return np.dstack([resize(image[..., i], size) for i in range(*channels)])
        return np.array(Image.fromarray(image).resize(size[::-1], code))

    return resize


def _for_floats(
    leaf: Leaf, resize: Callable[[_Image], _Image], method: str
) -> Callable[[Any], _Image]:
    """Resizes in a dtype that the library takes, and raises on overflow."""
    is_double = leaf.dtype.itemsize == 8 and method in _OPENCV_FILTERS
    dtype = np.float64 if is_double else np.float32

    def apply(value: Any) -> _Image:
        image = leaf.read(value)
        with np.errstate(over='ignore'):
            result = resize(np.asarray(image, dtype)).astype(leaf.dtype, copy=False)
        if not np.isfinite(result).all() and np.isfinite(image).all():
            raise ValueError(f'{leaf.label}: its values are too large to resize')
        return result

    return apply


def _bounds(leaf: Leaf, axis: int, method: str) -> Any:
    """The bounds of a resized leaf, whose height is on `axis`."""
    if not leaf.bounds or method not in ('nearest', 'box', 'bilinear'):
        return common.loose_bounds(leaf)
    bounds = []
    for bound, outermost in zip(leaf.bounds, (np.min, np.max)):
        if bound.ndim:  # Any pixel may contribute to any other.
            pixels = np.broadcast_to(bound, leaf.shape)
            bound = outermost(pixels, (axis, axis + 1), keepdims=True)
        with np.errstate(over='ignore'):
            bounds.append(bound.astype(np.float32))  # Rounded as the values are.
    return bounds
