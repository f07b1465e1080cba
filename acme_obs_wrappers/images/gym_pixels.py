"""Observes a Gym task through its own renderer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers.images import _gym_images, _pixels
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['GymPixelWrapper']


class GymPixelWrapper(TransformWrapper):
    """Observes a Gym task's `render()`, once for each timestep that it sees.

    Outside an action repeat it renders once for each action, which is quickest.

    It never resets or steps the task of its own accord, so a seeded run stays as it
    was. Gym does not say how large a task's images are, so the wrapper finds that out
    as it is built:

    - An environment that has been reset renders one image.
    - Otherwise a MuJoCo task is asked for its height and width.
    - Any other task is made a second time, and that one is reset and renders.

    So reset the `GymWrapper` first if a second task would be costly or harmful, or if
    one of Gym's wrappers changes the size. An image of another size is refused.
    """

    renders_each_timestep = True

    def __init__(
        self, environment: dm_env.Environment, *, into: str | None = None
    ) -> None:
        """Wraps an environment.

        Args:
            environment: A `GymWrapper`, or a chain around one. Its task was made with
                `render_mode='rgb_array'`.
            into: A key for the image, which then follows the other observations. By
                default the image is the whole observation.

        Raises:
            TypeError: An argument has the wrong type, or there is no Gym task.
            ValueError: The task has no `render_mode` or another one, there is no place
                for `into`, or with no `into` another pixel wrapper's image would be
                thrown away.
        """
        checks.environment(environment)
        if _gym_images.task_of(environment) is None:
            raise TypeError(
                'environment must be a GymWrapper, or a chain around one. For '
                f'dm_control, use MujocoPixelWrapper. Got {environment!r}'
            )
        _gym_images.check_render_mode(environment)
        into = _pixels.check_into(environment, into)
        self._image_spec = _gym_images.image_spec(environment, into or 'pixels')
        super().__init__(environment, into=into)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Puts an image in place of the observation, or beside it."""
        environment, into = self._environment, self._arguments['into']
        image = Nest(self._image_spec, 'render()')

        def render() -> list[Any]:
            rendered = _gym_images.render(environment)
            try:
                return [image.fit(rendered)]
            except ValueError as error:
                raise ValueError(f'{error}. {_gym_images.RESET_FIRST}') from None

        images, keep = {into: image.spec}, into is not None
        nest = inner['observation']
        return {'observation': _pixels.observe(nest, images, render, keep)}
