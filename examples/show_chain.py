"""Plays a real task through a chain of wrappers, and shows what they change."""

from __future__ import annotations

import ctypes.util
import functools
import os

# dm_control picks its renderer on import, and would otherwise look for a display.
os.environ.setdefault(
    'MUJOCO_GL', 'osmesa' if ctypes.util.find_library('OSMesa') else 'disable'
)

import dm_env
import numpy as np
from absl import app, flags, logging
from dm_control import composer, manipulation, suite
from dm_control.manipulation.shared import registry

import acme_obs_wrappers as aow

_SUITE_TASKS = ['-'.join(task) for task in suite.ALL_TASKS]
_TASK = flags.DEFINE_enum(
    'task', 'walker-walk', [*_SUITE_TASKS, *manipulation.ALL], 'The task to play.'
)
_NUM_FRAMES = flags.DEFINE_integer('num_frames', 3, 'Frames to stack.', lower_bound=1)
_FILL = flags.DEFINE_enum_class(
    'fill_behavior', aow.FillBehavior.ZEROS, aow.FillBehavior, 'What pads the stack.'
)


def load(name: str) -> dm_env.Environment:
    """Loads a suite task or a manipulation task."""
    has_opengl = os.environ['MUJOCO_GL'] not in ('disable', 'off')
    if name == 'quadruped-escape' and not has_opengl:
        raise app.UsageError(f'{name} uploads its terrain to OpenGL: set MUJOCO_GL')
    if name in _SUITE_TASKS:
        # The time limit is for the LQR tasks, which have none of their own.
        limit = {'time_limit': 30} if name.startswith('lqr') else {}
        return suite.load(*name.split('-'), task_kwargs={'random': 0, **limit})
    task = registry.get_constructor(name)()
    if not has_opengl and (cameras := aow.disable_cameras(task)):
        print(f'No OpenGL, so {cameras} is off from the start (see MUJOCO_GL).\n')
    return composer.Environment(task, time_limit=10, random_state=0)


def describe(observation: dict[str, np.ndarray]) -> dict[str, str]:
    """The shape and dtype of each array."""
    return {key: f'{x.shape} {x.dtype}' for key, x in observation.items()}


def main(argv: list[str]) -> None:
    """Plays one episode with random actions."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    logging.set_verbosity(logging.ERROR)
    env = load(_TASK.value)
    before = describe(env.reset().observation)
    wrappers = [
        functools.partial(
            aow.RemoveVisionWrapper, stop_rendering=True, missing_ok=True
        ),
        aow.CopyGuardWrapper,
        aow.SinglePrecisionWrapperFloat,
        functools.partial(
            aow.FrameStackingWrapper,
            num_frames=_NUM_FRAMES.value,
            fill_behavior=_FILL.value,
        ),
    ]
    with aow.wrap_all(env, wrappers) as env:
        random, spec = np.random.default_rng(0), env.action_spec()
        low, high = np.clip([spec.minimum, spec.maximum], -1, 1)
        timestep, rewards = env.reset(), []
        while not timestep.last():
            timestep = env.step(random.uniform(low, high).astype(spec.dtype))
            rewards.append(timestep.reward)
    after = describe(timestep.observation)

    print(f'{_TASK.value}: remove vision, copy, cast, stack {_NUM_FRAMES.value}\n')
    rows = [('observation', 'before', 'after')]
    rows += [(key, text, after.get(key, 'removed')) for key, text in before.items()]
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        print('   '.join(map(str.ljust, row, widths)).rstrip())
    print(f'\nPlayed {len(rewards)} steps, for a return of {sum(rewards):.1f}.')


if __name__ == '__main__':
    app.run(main)
