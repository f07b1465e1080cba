"""Renders a MuJoCo camera, with the bits of `physics.render` and less of its cost."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import checks
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._dm_control import opengl

_VIEW = ('height', 'width', 'camera_id')
_OPTIONS = (
    'depth',
    'segmentation',
    'scene_option',
    'render_flag_overrides',
    'overlays',
    'scene_callback',
)


def check_view(height: object, width: object, camera_id: object) -> dict[str, Any]:
    """Checks the arguments that choose a camera, and returns them by name."""
    if not isinstance(camera_id, str):
        camera_id = checks.integer('camera_id, if not a name,', camera_id)
    return {
        'height': checks.integer('height', height, minimum=1),
        'width': checks.integer('width', width, minimum=1),
        'camera_id': camera_id,
    }


def check_options(options: object) -> dict[str, Any]:
    """Checks the other arguments of `physics.render`, and makes them plain data."""
    if not isinstance(options, Mapping):
        raise TypeError(f'render_kwargs must be a dict, got {options!r}')
    for name in options:
        if name in _VIEW:
            raise ValueError(f'Pass {name} as an argument, not in render_kwargs')
        if name not in _OPTIONS:
            raise ValueError(f'render_kwargs takes {_OPTIONS}, got {name!r}')
    if options.get('depth') and options.get('segmentation'):
        raise ValueError('render_kwargs cannot have both depth and segmentation')
    result = dict(options)
    scene = result.get('scene_option')
    if scene is not None and not isinstance(scene, Mapping):  # It does not pickle.
        names = [x for x in dir(scene) if not x.startswith('_') and x != 'ptr']
        result['scene_option'] = {
            x: np.array(getattr(scene, x)).tolist() for x in names
        }
    return result


def image_spec(arguments: Mapping[str, Any], name: str) -> specs.Array:
    """The spec of what `physics.render(**arguments)` returns."""
    size = arguments['height'], arguments['width']
    if arguments.get('depth'):
        return specs.Array(size, np.float32, name)
    if arguments.get('segmentation'):
        return specs.Array((*size, 2), np.int32, name)
    return specs.Array((*size, 3), np.uint8, name)


def check_camera(environment: Any, view: Mapping[str, Any]) -> None:
    """Refuses a view that an environment cannot render. It needs no OpenGL."""
    if not hasattr(getattr(environment, 'physics', None), 'render'):
        raise TypeError(f'environment must have physics to render, got {environment!r}')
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


class Renderer:
    """Keeps one `mujoco.Camera`, where `physics.render` builds one for each frame."""

    def __init__(self, environment: Any, arguments: Mapping[str, Any]) -> None:
        self._environment = environment
        self._view = {name: arguments[name] for name in _VIEW}
        self._options = {k: x for k, x in arguments.items() if k not in _VIEW}
        self._model: Any = None
        self._camera: Any = None

    def render(self) -> Array:
        """Returns a fresh, C-contiguous image."""
        physics = self._environment.physics  # Composer makes another at each reset.
        if not _is_mujoco(physics):
            return np.array(physics.render(**self._view, **self._options), order='C')
        if physics.model is not self._model:
            self._set_up(physics)
        options = dict(self._options)
        if (flags := options.get('render_flag_overrides')) is not None:
            options['render_flag_overrides'] = dict(flags)  # dm_control adds to it.
        with opengl.drawing(physics, self._view['width'], self._view['height']):
            if self._can_keep_camera(physics):
                self._camera = self._camera or _engine().Camera(physics, **self._view)
                return np.array(self._camera.render(**options), order='C')
            return np.array(physics.render(**self._view, **options), order='C')

    def _set_up(self, physics: Any) -> None:
        check_camera(self._environment, self._view)
        if isinstance(fields := self._options.get('scene_option'), Mapping):
            scene = self._options['scene_option'] = _engine().wrapper.MjvOption()
            for name, value in fields.items():
                setattr(scene, name, value)
        self._model, self._camera = physics.model, None

    def _can_keep_camera(self, physics: Any) -> bool:
        # A callback may leave its mark on a scene, and the free camera is placed as it
        # is built. Those get a new one each time, as does a physics with its own way.
        return (
            'scene_callback' not in self._options
            and self._view['camera_id'] != -1
            and getattr(physics.render, '__func__', None) is _engine().Physics.render
        )
