"""Renders a MuJoCo camera, bit-identically to `physics.render` but faster."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._dm_control import forks, opengl, render_options
from acme_obs_wrappers._dm_control.render_options import VIEW


def check_view(height: object, width: object, camera_id: object) -> dict[str, Any]:
    """Checks the arguments that choose a camera, and returns them by name."""
    if not isinstance(camera_id, str):
        camera_id = checks.integer('camera_id, if not a name,', camera_id)
    return {
        'height': checks.integer('height', height, minimum=1),
        'width': checks.integer('width', width, minimum=1),
        'camera_id': camera_id,
    }


def image_spec(arguments: Mapping[str, Any], name: str) -> specs.Array:
    """The spec of what `physics.render(**arguments)` returns."""
    size = arguments['height'], arguments['width']
    if arguments.get('depth'):
        return specs.Array(size, np.float32, name)
    if arguments.get('segmentation'):
        return specs.Array((*size, 2), np.int32, name)
    return specs.Array((*size, 3), np.uint8, name)


def check_camera(environment: Any, view: Mapping[str, Any], advice: str = '') -> None:
    """Raises if an environment cannot render a view. It needs no OpenGL."""
    if not hasattr(getattr(environment, 'physics', None), 'render'):
        raise TypeError(
            f'environment must have physics to render.{advice} Got {environment!r}'
        )
    if not _is_mujoco(environment.physics):
        return
    model, camera_id = environment.physics.model, view['camera_id']
    names = [model.id2name(i, 'camera') for i in range(model.ncam)]
    if camera_id not in (*filter(None, names), *range(-1, model.ncam)):
        raise ValueError(
            f'camera_id={camera_id!r} is none of the cameras {dict(enumerate(names))}, '
            'nor -1 for the free one'
        )
    limit = model.vis.global_.offheight, model.vis.global_.offwidth
    if view['height'] > limit[0] or view['width'] > limit[1]:
        raise ValueError(
            f'height and width must fit the offscreen buffer of {limit}, got '
            f'{view["height"], view["width"]}. Raise offheight and offwidth in the '
            "model's <visual><global>"
        )


def _engine() -> Any:
    return sys.modules.get('dm_control.mujoco.engine')


def _is_mujoco(physics: Any) -> bool:
    return _engine() is not None and isinstance(physics, _engine().Physics)


def has_stock_render(physics: Any) -> bool:
    """Whether a physics is MuJoCo's, and has no `render` of its own."""
    render = getattr(physics.render, '__func__', None)
    return _is_mujoco(physics) and render is _engine().Physics.render


class _DepthReader:
    """Acts as an overlay, which dm_control calls once the scene is rendered."""

    def draw(self, context: Any, box: Any) -> None:
        self._fraction = np.empty((box.height, box.width), np.float32)
        sys.modules['mujoco'].mjr_readPixels(None, self._fraction, box, context)

    def metres(self, model: Any) -> Array:
        """Undoes OpenGL's projection, which goes from 0 at `near` to 1 at `far`."""
        planes, extent = model.vis.map, model.stat.extent
        near, far = planes.znear * extent, planes.zfar * extent
        depth: Array = near / (1 - self._fraction * (1 - near / far))
        return depth[::-1]  # OpenGL counts rows from the bottom.


class Renderer:
    """Renders one camera. Other code may render the same physics at any time and size.

    It saves time in three ways:

    - It keeps one scene, where `physics.render` builds one for each image. The free
      camera and a `scene_callback` still need a new scene each time.
    - With a kept scene and antialiasing, it shrinks the offscreen buffer to the image,
      until other code uses the physics' OpenGL context.
    - It keeps one OpenGL context across composer's resets, unless other code renders
      first, as a task's own camera does.

    The last two use private names of dm_control's. If a release drops one, the images
    are the same but slower. A physics with a `render` of its own is simply called.
    """

    def __init__(self, environment: Any, arguments: Mapping[str, Any]) -> None:
        self._environment = environment
        self._view = {name: arguments[name] for name in VIEW}
        # Empty options are the defaults, and dm_control would edit an empty dict.
        self._options = {k: x for k, x in arguments.items() if k not in VIEW and x}
        if 'scene_option' in self._options and _is_mujoco(environment.physics):
            fields = self._options['scene_option']
            self._options['scene_option'] = render_options.scene_option(fields)
        self.close()

    def close(self) -> None:
        """Releases all that is kept from one image to the next."""
        self._camera: Any = None
        self._contexts: Any = None  # Those that the camera was made for.
        self._opener = opengl.Opener()

    def render(self) -> Array:
        """Returns a fresh, C-contiguous image."""
        image = self._draw(self._environment.physics, self._options)
        return np.array(image, order='C')

    def render_with_depth(self) -> tuple[Array, Array]:
        """Returns an image, and its depth in metres as (height, width, 1)."""
        physics, options = self._environment.physics, self._options
        if has_stock_render(physics):
            reader = _DepthReader()
            overlays = reader, *options.get('overlays', ())
            image = self._draw(physics, {**options, 'overlays': overlays})
            image, depth = np.array(image, order='C'), reader.metres(physics.model)
        else:  # A custom `render` may ignore overlays, so it is called twice.
            scene = {k: x for k, x in options.items() if k.startswith('scene_')}
            image, depth = self.render(), self._draw(physics, {**scene, 'depth': True})
        return image, np.array(depth[..., np.newaxis], np.float32, order='C')

    def _draw(self, physics: Any, options: Mapping[str, Any]) -> Any:
        if _is_mujoco(physics):
            opengl.check_process(physics)
            forks.note_rendering()
            opengl.forget_current()  # A Gym task may have rendered meanwhile.
            # A custom `render` may change the model before it needs OpenGL.
            if has_stock_render(physics):
                # A callback may leave its mark on a scene, and the free camera is
                # placed as it is built. Those need a new camera each time.
                keep = 'scene_callback' not in options and self._view['camera_id'] != -1
                self._opener.open(physics, fit=keep)
                if keep:
                    return self._kept_camera(physics).render(**options)
            if contexts := opengl.existing(physics):
                opengl.grow(contexts, physics.model.vis.global_)
        return physics.render(**self._view, **options)

    def _kept_camera(self, physics: Any) -> Any:
        fitted = opengl.FittedPhysics(physics)
        contexts = fitted.contexts  # Another physics, model or quality brings others.
        if contexts is not self._contexts or not opengl.is_offscreen(contexts):
            check_camera(self._environment, self._view)
            size = self._view['width'], self._view['height']
            opengl.grow(fitted.contexts, physics.model.vis.global_, size)
            self._camera = _engine().Camera(fitted, **self._view)
            self._contexts = fitted.contexts
        return self._camera
