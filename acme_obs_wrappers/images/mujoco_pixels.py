"""Observes a dm_control task through its cameras."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes
from acme_obs_wrappers._dm_control import cameras, opengl, render_options, rendering
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.images import _pixels
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest, Transform

__all__ = ['MujocoPixelWrapper']


class MujocoPixelWrapper(TransformWrapper):
    """Observes a dm_control task's camera, to train on its pixels.

    The images are bit-identical to those of `physics.render`. They have these shapes:

        camera_id    image                    depth_into
        0            (height, width, 3)       (height, width, 1)
        [0, 1]       (2, height, width, 3)    (2, height, width, 1)

    In a process that was forked from one that had rendered, rendering would hang. There
    `reset` and `step` raise a RuntimeError instead.

    Example:
        >>> from dm_control import suite
        >>> import acme_obs_wrappers as aow
        >>> env = aow.MujocoPixelWrapper(suite.load('walker', 'walk'), into='pixels')
        >>> env.observation_spec()['pixels'].shape
        (84, 84, 3)
    """

    not_pickled = ('_renderers',)
    _renderers: Sequence[rendering.Renderer] = ()

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        height: int = 84,
        width: int = 84,
        camera_id: int | str | Sequence[int | str] = 0,
        into: str | None = None,
        depth_into: str | None = None,
        render_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        """Wraps an environment, and renders nothing yet.

        Args:
            environment: A suite or composer environment, or a chain around one.
            height: The image's height.
            width: Its width.
            camera_id: A camera's index or name, or -1 for the free camera. A sequence
                of them gives their images on a new first axis, in that order.
            into: A key for the image, which then follows the other observations. By
                default the image is the whole observation.
            depth_into: A key for each pixel's depth, in metres as float32. It is read
                from the same rendering as the colours, so it costs little. With no
                `into`, the observation is a dict of `'pixels'` and this key.
            render_kwargs: More arguments for `physics.render`, such as `depth`,
                `segmentation` or `scene_option`. They are copied as they are now.

        Raises:
            TypeError: An argument has the wrong type, or there is no physics.
            ValueError: There is no such camera, the image is larger than the model's
                offscreen buffer, MuJoCo has no such option, or the observation has no
                place for a key.
        """
        checks.environment(environment)
        views = [rendering.check_view(height, width, x) for x in _each(camera_id)]
        if not views:
            raise ValueError('camera_id is empty. Give at least one camera')
        for view in views:
            rendering.check_camera(environment, view)
        ids = tuple(view['camera_id'] for view in views)
        if render_kwargs is not None:
            render_kwargs = render_options.check(render_kwargs)
        into = checks.key('into', into)
        super().__init__(
            environment,
            height=views[0]['height'],
            width=views[0]['width'],
            camera_id=ids if _is_several(camera_id) else ids[0],
            into=into,
            depth_into=_check_depth_into(depth_into, into, render_kwargs or {}),
            render_kwargs=render_kwargs,
        )
        cameras.open_opengl_on_time(environment)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Puts the images in place of the observation, or beside it."""
        view = {k: self._arguments[k] for k in render_options.VIEW}
        view.update(self._arguments['render_kwargs'] or {})
        into, depth_into = self._arguments['into'], self._arguments['depth_into']
        self._renderers = renderers = [
            rendering.Renderer(self._environment, {**view, 'camera_id': camera})
            for camera in _each(view['camera_id'])
        ]
        axis = (len(renderers),) if _is_several(view['camera_id']) else ()
        key = 'pixels' if into is None else into
        one = rendering.image_spec(view, key)
        images = {key: one.replace(shape=(*axis, *one.shape))}
        if depth_into is not None:
            shape = *axis, view['height'], view['width'], 1
            images[depth_into] = specs.Array(shape, np.float32, depth_into)

        is_bare = into is None and depth_into is None
        addresses = [()] if is_bare else [(name,) for name in images]
        is_unread = access.unread(self)
        environment: Any = self._environment
        # A user's callback, like a physics' own `render`, may count or draw at random.
        can_skip = not (view.get('scene_callback') or view.get('overlays'))

        def render() -> Sequence[Any]:
            if (
                is_unread(addresses)
                and can_skip
                and rendering.has_stock_render(environment.physics)
            ):
                return [np.zeros(x.shape, x.dtype) for x in images.values()]
            each = [
                [x.render()] if depth_into is None else x.render_with_depth()
                for x in renderers
            ]
            return list(map(np.stack, zip(*each))) if axis else each[0]

        made = _pixels.observe(inner['observation'], images, render, into is not None)
        for spec in images.values():
            rank = len(spec.shape) - len(axis)
            axes.rendered(rank, cameras=bool(axis)).attach(made, spec)
        return {'observation': made}

    # Composer uses OpenGL before we do: in a reset, and for cameras of its own.
    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        opengl.check_process(self.physics)
        return super().reset()

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step."""
        opengl.check_process(self.physics)
        return super().step(action)

    def close(self) -> None:
        """Closes the inner environment, and releases its OpenGL context."""
        for renderer in self._renderers:
            renderer.close()
        super().close()


def _is_several(camera_id: Any) -> bool:
    is_sequence = isinstance(camera_id, Sequence) or bool(np.ndim(camera_id))
    return is_sequence and not isinstance(camera_id, (str, bytes))


def _each(camera_id: Any) -> list[Any]:
    return list(camera_id) if _is_several(camera_id) else [camera_id]


def _check_depth_into(
    depth_into: object, into: str | None, options: Mapping[str, Any]
) -> str | None:
    if (key := checks.key('depth_into', depth_into)) is None:
        return None
    if key == ('pixels' if into is None else into):
        raise ValueError(f"depth_into={key!r} is the image's key. Choose another")
    render_options.check_colour(options, 'depth_into')
    return key
