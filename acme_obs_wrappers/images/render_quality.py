"""Makes a task's cameras cheaper to render."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import dm_env

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers._dm_control import cameras, opengl

__all__ = ['lower_render_quality']

# The most that each field of the model's <visual><quality> may be.
_CEILINGS = {
    'fast': {'shadowsize': 512, 'numstacks': 8},
    'plain': {
        'shadowsize': 0,
        'offsamples': 0,
        'numslices': 8,
        'numstacks': 4,
        'numquads': 1,
    },
}
# A shadow map spans the model, so a wide arena needs more of one to look the same.
_TEXELS_PER_LENGTH = 64


def lower_render_quality(
    environment: dm_env.Environment, quality: Literal['fast', 'plain']
) -> None:
    """Makes every camera of a dm_control task faster, whoever renders it.

    The simulation is unchanged, but the images change, and so do depth and
    segmentation. Evaluate a policy at the quality that it was trained on.

    It takes effect at once on a suite task, and at the next reset on a composer task.
    It lasts through later episodes and copies, unless a suite task reloads its own
    model. Quality only goes down: to get it back, build the environment again.

    Args:
        environment: A suite or composer environment, or a chain around one.
        quality: 'fast' looks almost the same. Its shadow map shrinks to 512, or less
            far in a wide arena, and round shapes have half the rings of facets. 'plain'
            has no shadows, reflections or antialiasing, and coarse shapes.

    Raises:
        TypeError: There is no suite or composer environment in the chain, or `quality`
            is not a string.
        ValueError: `quality` is neither of those.
        RuntimeError: The task has rendered, and its OpenGL context cannot be rebuilt.

    Example:
        >>> from dm_control import suite
        >>> import acme_obs_wrappers as aow
        >>> env = suite.load('walker', 'walk')
        >>> aow.lower_render_quality(env, 'fast')
        >>> env.physics.model.vis.quality.shadowsize
        512
    """
    checks.environment(environment)
    checks.choice('quality', quality, list(_CEILINGS))
    simulator = _chains.simulator(environment)
    if simulator is None:
        raise TypeError(
            f'environment must wrap a suite or composer task, got {environment!r}'
        )
    if _chains.is_composer(simulator):  # It compiles a new model at each reset.
        cameras.at_each_reset(simulator, functools.partial(_lower, quality))
    else:
        _lower(quality, simulator.physics)


def _lower(quality: str, physics: Any) -> None:
    model, ceilings = physics.model, dict(_CEILINGS[quality])
    if quality == 'fast':
        wanted = _TEXELS_PER_LENGTH * model.stat.extent * model.vis.map.shadowclip
        size = 2 ** math.ceil(math.log2(max(wanted, 1)))
        ceilings['shadowsize'] = max(ceilings['shadowsize'], size)
    lowered = {k: x for k, x in ceilings.items() if getattr(model.vis.quality, k) > x}
    if lowered:
        opengl.close(physics)  # MuJoCo reads the quality as it builds a context.
    for name, ceiling in lowered.items():
        setattr(model.vis.quality, name, ceiling)
    if quality == 'plain':
        model.mat_reflectance[:] = 0
