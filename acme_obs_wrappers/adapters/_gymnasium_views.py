"""Decides what `GymnasiumAdapter.render` shows, and its frame rate."""

from __future__ import annotations

from typing import Any

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers._dm_control import render_options, rendering
from acme_obs_wrappers.images import _gym_images

_DEFAULT_VIEW = {'height': 240, 'width': 320, 'camera_id': -1}  # `physics.render`'s.


def choose(environment: Any, gym: Any, mode: Any, options: Any) -> tuple[Any, Any]:
    """Returns the render mode, and the camera's view or None for a Gym task's own."""
    checks.choice('render_mode', mode, ['rgb_array', None])
    rest = {} if options is None else checks.mapping('render_kwargs', options)
    if gym is not None:
        its_mode = getattr(gym, 'render_mode', None)
        if not rest and mode in (None, its_mode):
            return its_mode, None
        if not hasattr(environment, 'physics'):
            raise ValueError(
                f'This Gym task was made with render_mode={its_mode!r}. Give the mode, '
                'and any size or camera, to gymnasium.make'
            )
    view = rendering.check_view(*(rest.pop(k, x) for k, x in _DEFAULT_VIEW.items()))
    view.update(render_options.check(rest))
    if mode:
        render_options.check_colour(view, "render_mode='rgb_array'")
        rendering.check_camera(environment, view)
    return mode, view


def metadata(environment: Any, gym: Any) -> dict[str, Any]:
    """A Gym task's metadata, and the rate at which a chain plays in real time."""
    repeats = _gym_images.repeats(environment)
    if gym is None:
        if (simulator := _chains.simulator(environment)) is None:
            return {}
        return {'render_fps': 1 / (simulator.control_timestep() * repeats)}
    # The adapter returns NumPy arrays, whichever library the task computes with.
    its = getattr(gym, 'metadata', None) or {}
    its = {k: x for k, x in its.items() if k not in ('jax', 'torch')}
    if repeats > 1 and (rate := its.get('render_fps')):
        frameskip = getattr(getattr(gym, 'spec', None), 'kwargs', {}).get('frameskip')
        if hasattr(gym, 'ale') and isinstance(frameskip, int):
            rate = _gym_images.ATARI_FRAME_RATE / frameskip
        its['render_fps'] = rate / repeats
    return its
