"""What the two pixel wrappers share: how their images get into the observation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from acme_obs_wrappers.transforms import Nest, Transform


def observe(
    nest: Nest,
    images: Mapping[str, Any],
    render: Callable[[], Sequence[Any]],
    keep: bool,
) -> Transform:
    """Adds images to the observation, or puts them in its place.

    Args:
        nest: The inner observation.
        images: The spec of each image, by its key. One that stands alone has no key.
        render: Returns a fresh value for each.
        keep: Whether to keep the inner observation.
    """
    if keep:
        return nest.extend(images, lambda _: render())
    check_keys = nest.drop().apply
    result = Nest(dict(images) if len(images) > 1 else next(iter(images.values())))

    def replace(observation: Any) -> Any:
        check_keys(observation)
        return result.unflatten(render())

    return Transform(result.spec, replace)
