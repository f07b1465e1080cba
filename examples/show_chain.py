"""Plays a real task through a chain of wrappers, and shows what they change."""

from __future__ import annotations

import ctypes.util
import functools
import os
import time
from typing import Any

# dm_control picks its renderer on import, and would otherwise look for a display.
os.environ.setdefault(
    'MUJOCO_GL', 'osmesa' if ctypes.util.find_library('OSMesa') else 'disable'
)
# Its render thread can fail at exit, or deadlock as a task is freed.
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')

import dm_env
import numpy as np
from absl import app, flags, logging
from dm_control import composer, manipulation, suite
from dm_control.manipulation.shared import registry

import acme_obs_wrappers as aow
import pixel_chains

_SUITE_TASKS = ['-'.join(task) for task in suite.ALL_TASKS]
_TASK = flags.DEFINE_enum(
    'task', 'walker-walk', [*_SUITE_TASKS, *manipulation.ALL], 'The task to play.'
)
_ENV = flags.DEFINE_string(
    'env', None, 'In place of --task, such as gym:Pendulum-v1 or atari:Pong.'
)
_NUM_FRAMES = flags.DEFINE_integer(
    'num_frames', 3, 'Frames to stack, without --pixels.', lower_bound=1
)
_FILL = flags.DEFINE_enum_class(
    'fill_behavior', aow.FillBehavior.ZEROS, aow.FillBehavior, 'What pads that stack.'
)
_PIXELS = flags.DEFINE_bool(
    'pixels', False, 'Observe pixels as DrQ-v2 does, and time its usual chain too.'
)
_QUALITY = flags.DEFINE_enum('quality', None, ['fast', 'plain'], 'Render more cheaply.')
_VIDEO = flags.DEFINE_string('video', None, 'A directory in which to save the episode.')
_HAS_OPENGL = os.environ['MUJOCO_GL'] not in ('disable', 'off')

flags.register_validator(
    'env',
    lambda name: name is None or name.startswith(('gym:', 'atari:')),
    'must be gym:ID or atari:GAME',
)


def load(name: str) -> dm_env.Environment:
    """Loads a suite task or a manipulation task."""
    if name == 'quadruped-escape' and not _HAS_OPENGL:
        raise app.UsageError(f'{name} uploads its terrain to OpenGL: set MUJOCO_GL')
    if name in _SUITE_TASKS:
        # The time limit is for the LQR tasks, which have none of their own.
        limit = {'time_limit': 30} if name.startswith('lqr') else {}
        return suite.load(*name.split('-'), task_kwargs={'random': 0, **limit})
    task = registry.get_constructor(name)()
    if not _HAS_OPENGL and (cameras := aow.disable_cameras(task)):
        print(f'No OpenGL, so {cameras} is off from the start (see MUJOCO_GL).\n')
    return composer.Environment(task, time_limit=10, random_state=0)


def camera_for(name: str) -> int | str:
    """The camera that DrQ-v2 uses."""
    if name not in _SUITE_TASKS:
        return 'front_close'
    return 2 if name.startswith('quadruped') else 0


def play(env: Any, spec: Any, most: float = float('inf')) -> tuple[list[Any], float]:
    """Plays an episode at random: its rewards, and steps/s."""
    random = np.random.default_rng(0)
    if spec.dtype.kind == 'f':
        draw, (low, high) = random.uniform, np.clip([spec.minimum, spec.maximum], -1, 1)
    else:
        draw, low, high = random.integers, spec.minimum, spec.maximum + 1
    timestep, rewards = env.reset(), []
    start = time.perf_counter()
    while not timestep.last() and len(rewards) < most:
        timestep = env.step(draw(low, high, spec.shape).astype(spec.dtype))
        rewards.append(timestep.reward)
    return rewards, len(rewards) / (time.perf_counter() - start)


def lowered(env: dm_env.Environment) -> dm_env.Environment:
    """Applies --quality to a chain."""
    if _QUALITY.value:
        aow.lower_render_quality(env, _QUALITY.value)
    return env


def recorded(env: dm_env.Environment) -> dm_env.Environment:
    """Applies --video to a chain."""
    if not _VIDEO.value:
        return env
    return aow.VideoRecorderWrapper(
        env, _VIDEO.value, camera_id=camera_for(_TASK.value)
    )


def show_state(name: str) -> None:
    """Prints what the core chain makes of each observation."""
    env = load(name)
    wrappers = [
        functools.partial(aow.RemoveVisionWrapper, missing_ok=True),
        aow.CopyGuardWrapper,
        aow.SinglePrecisionWrapperFloat,
        functools.partial(
            aow.FrameStackingWrapper,
            num_frames=_NUM_FRAMES.value,
            fill_behavior=_FILL.value,
        ),
    ]
    with recorded(lowered(aow.wrap_all(env, wrappers))) as env:
        print(f'{name}\n\n{aow.describe(env)}')
        rewards, _ = play(env, env.action_spec())
    print(f'\nPlayed {len(rewards)} steps, for a return of {sum(rewards):.1f}.')


def show_pixels(name: str) -> None:
    """Prints the speed of our pixel chain, and of the usual one."""
    camera = camera_for(name)
    with lowered(pixel_chains.ours(load(name), camera)) as env:
        spec, usual = env.action_spec(), pixel_chains.Usual(load(name), camera)
        print(f'{name}\n\n{aow.describe(env)}\n')
        (_, ours), (_, theirs) = (play(x, spec, 30) for x in (env, usual))
        print(f"{theirs:7.1f} steps/s on dm_control's wrappers")
        print(f'{ours:7.1f} steps/s on ours, at {_QUALITY.value or "full"} quality')
        if _VIDEO.value:
            play(recorded(env), spec)


def show_gym(kind: str, name: str) -> None:
    """Prints what a chain like Acme's baselines' makes of a Gym task or a game."""
    # Imported here, so that the rest of the demo runs without these extras.
    import gymnasium

    try:
        if kind == 'atari':
            game = gymnasium.make(f'ale_py:ALE/{name}-v5', frameskip=1)
            env = aow.GymAtariAdapter(game, seed=0)
        else:
            env = aow.GymWrapper(gymnasium.make(name), seed=0)
    except gymnasium.error.Error as error:
        raise app.UsageError(f'--env: {error}') from None
    if kind == 'atari':
        env = aow.SinglePrecisionWrapper(aow.AtariWrapper(env, to_float=True))
    else:
        env = aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(env, clip=True))
        env = aow.FrameStackingWrapper(env, _NUM_FRAMES.value, False, _FILL.value)
    with env:
        print(f'{name}\n\n{aow.describe(env)}')
        rewards, speed = play(env, env.action_spec(), most=27_000)
    print(
        f'\nPlayed {len(rewards)} steps at {speed:.0f} steps/s, '
        f'for a return of {sum(rewards):.1f}.'
    )


def main(argv: list[str]) -> None:
    """Plays a task with random actions."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    if _ENV.value:
        if any(x.value != x.default for x in (_TASK, _PIXELS, _QUALITY, _VIDEO)):
            raise app.UsageError(
                '--env takes no --task, --pixels, --quality or --video'
            )
        show_gym(*_ENV.value.split(':', 1))
        return
    if (_PIXELS.value or _VIDEO.value) and not _HAS_OPENGL:
        raise app.UsageError(
            'Rendering needs OpenGL: apt-get install libosmesa6; set MUJOCO_GL=osmesa'
        )
    logging.set_verbosity(logging.ERROR)
    (show_pixels if _PIXELS.value else show_state)(_TASK.value)
    if _VIDEO.value:
        print(f'Saved a video in {_VIDEO.value}')


if __name__ == '__main__':
    app.run(main)
