"""Observes a dm_control task through a camera."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._dm_control import opengl, rendering
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['MujocoPixelWrapper']


class MujocoPixelWrapper(TransformWrapper):
    """Renders one image for each timestep that it sees: the bits of `physics.render`.

    Put it outside an action repeat, which would throw most of its images away.
    """

    not_pickled = ('_renderer',)
    _renderer: rendering.Renderer | None = None

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        height: int = 84,
        width: int = 84,
        camera_id: int | str = 0,
        into: str | None = None,
        render_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        """Wraps an environment, and renders nothing yet.

        Args:
            environment: A suite or composer environment, or a chain around one.
            height: The image's height.
            width: Its width.
            camera_id: A camera's index or name, or -1 for the free camera.
            into: A key for the image, which then follows the other observations. By
                default the image is the whole observation.
            render_kwargs: More arguments for `physics.render`, such as `depth`,
                `segmentation` or `scene_option`, as they are now.

        Raises:
            TypeError: An argument has the wrong type, or there is no physics.
            ValueError: There is no such camera, the image is larger than the model's
                offscreen buffer, MuJoCo has no such option, or there is no place for
                `into`.
        """
        checks.environment(environment)
        view = rendering.check_view(height, width, camera_id)
        rendering.check_camera(environment, view)
        if render_kwargs is not None:
            render_kwargs = rendering.check_options(render_kwargs)
        into = checks.key('into', into)
        super().__init__(environment, **view, into=into, render_kwargs=render_kwargs)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Puts an image in place of the observation, or beside it."""
        view = {k: self._arguments[k] for k in rendering.VIEW}
        view.update(self._arguments['render_kwargs'] or {})
        into, nest = self._arguments['into'], inner['observation']
        spec = rendering.image_spec(view, into or 'pixels')
        self._renderer = rendering.Renderer(self._environment, view)
        render = self._renderer.render
        if into is not None:
            return {'observation': nest.extend({into: spec}, lambda _: [render()])}
        check_keys = nest.drop().apply

        def replace(observation: Any) -> Any:
            check_keys(observation)
            return render()

        return {'observation': Transform(spec, replace)}

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        opengl.warn_if_forked()  # Composer uses OpenGL in a reset before we render.
        return super().reset()

    def close(self) -> None:
        """Closes the inner environment, and lets go of its OpenGL context."""
        if self._renderer:
            self._renderer.close()
        super().close()
