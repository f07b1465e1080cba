"""Observes a Gym task through its own renderer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes
from acme_obs_wrappers.images import _gym_images, _pixels
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['GymPixelWrapper']


class GymPixelWrapper(TransformWrapper):
    """Observes a Gym task's `render()`, to train on its pixels.

    The task chooses the size and the camera. A MuJoCo task's images stay right whatever
    other tasks are built, rendered or closed in the process.

    Gym does not say how large a task's images are, so the constructor finds that out:

    - A task that has been reset renders one image.
    - Otherwise a MuJoCo task is asked for its height and width. If one of Gym's
      wrappers changes that size, reset the `GymWrapper` before you wrap it.
    - Any other task is reset and renders one image, as in Gymnasium's own wrapper. The
      next reset still gets the seed of the `GymWrapper`.

    Example:
        >>> import gymnasium
        >>> import acme_obs_wrappers as aow
        >>> task = gymnasium.make('CartPole-v1', render_mode='rgb_array')
        >>> env = aow.GymPixelWrapper(aow.GymWrapper(task, seed=0))
        >>> env.reset().observation.shape
        (400, 600, 3)
    """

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
            ValueError: The task has another `render_mode`, or its default camera does
                not follow the body. Or the observation has no place for `into`.
        """
        checks.environment(environment)
        if _gym_images.task_of(environment) is None:
            raise TypeError(
                'environment must be a GymWrapper, or a chain around one. For '
                f'dm_control, use MujocoPixelWrapper. Got {environment!r}'
            )
        _gym_images.check_view(environment)
        into = checks.key('into', into)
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
                advice = 'Call reset() on the GymWrapper before you wrap it'
                raise ValueError(f'{error}. {advice}') from None

        spec, keep = image.spec, into is not None
        made = _pixels.observe(inner['observation'], {into: spec}, render, keep)
        return {'observation': axes.rendered(len(spec.shape)).attach(made, spec)}
