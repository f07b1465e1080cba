"""Trains Acme's D4PG on a dm_control task, through a chain of our wrappers.

It needs the training stack, which `./run train` sets up. By default all runs in this
process. With --launchpad the replay, the learner and each actor get their own.
"""

from __future__ import annotations

import contextlib
import functools
import os
import pathlib
import sys
import time
from collections.abc import Callable

os.environ.setdefault('MUJOCO_GL', 'disable')  # Nothing here renders.
os.environ.setdefault('TF_CPP_MIN_LOG_LEVEL', '2')

import acme
import dm_env
import launchpad as lp
import psutil
import tensorflow as tf
from absl import app, flags
from acme.agents.tf import d4pg
from acme.utils import counting, loggers
from dm_control import suite
from matplotlib import figure

import acme_obs_wrappers as aow

_TASK = flags.DEFINE_string('task', 'cartpole-balance', 'A suite task: domain-task.')
_NUM_FRAMES = flags.DEFINE_integer('num_frames', 3, 'Frames to stack.', lower_bound=1)
_FILL = flags.DEFINE_enum_class(
    'fill_behavior', aow.FillBehavior.FIRST, aow.FillBehavior, 'What pads the stack.'
)
_REPEATS = flags.DEFINE_integer('num_repeats', 2, 'Steps per action.', lower_bound=1)
_STEPS = flags.DEFINE_integer('num_steps', 30_000, 'Actions to take.', lower_bound=1)
_LAUNCHPAD = flags.DEFINE_bool('launchpad', False, 'Run as a Launchpad program.')
_ACTORS = flags.DEFINE_integer('num_actors', 2, 'Launchpad actors.', lower_bound=1)
_SEED = flags.DEFINE_integer('seed', 0, 'Seeds task and networks, in one process.')
_CURVE = flags.DEFINE_string('curve', None, 'Where to save a plot of the returns.')

flags.register_validator(
    'task',
    lambda task: tuple(task.split('-', 1)) in suite.ALL_TASKS,
    'must be a suite task, such as walker-walk',
)
flags.register_multi_flags_validator(
    ['launchpad', 'curve'],
    lambda values: not all(values.values()),
    '--curve needs one process. Under Launchpad, Acme writes its logs to ~/acme',
)

# Smaller than Acme's defaults, to learn in minutes on a CPU.
make_networks = functools.partial(
    d4pg.make_default_networks,
    policy_layer_sizes=(64, 64),
    critic_layer_sizes=(128, 128),
    vmin=0.0,
    vmax=200.0,
)


def make_environment(
    evaluation: bool = False,
    *,
    task: str,
    num_repeats: int,
    num_frames: int,
    fill_behavior: aow.FillBehavior,
    seed: int | None = None,
) -> dm_env.Environment:
    """Builds the chain. It reads no flags: an actor's process does not parse ours."""
    del evaluation  # The evaluator sees what the actors see.
    env = suite.load(*task.split('-', 1), task_kwargs={'random': seed})
    env = aow.ActionRepeatWrapper(env, num_repeats)
    env = aow.CanonicalSpecWrapper(env, clip=True)
    env = aow.FlattenObservationWrapper(env)
    env = aow.SinglePrecisionWrapperFloat(env)
    return aow.FrameStackingWrapper(env, num_frames, True, fill_behavior)


def train_here(env: dm_env.Environment) -> list[tuple[int, float]]:
    """Trains in this process, and returns (steps so far, return) for each episode."""
    spec = acme.make_environment_spec(env)
    networks, counter = make_networks(spec.actions), counting.Counter()
    agent = d4pg.D4PG(
        spec,
        networks['policy'],
        networks['critic'],
        networks['observation'],
        samples_per_insert=128.0,
        counter=counting.Counter(counter, 'learner', time_delta=0.0),
        logger=loggers.NoOpLogger(),
        checkpoint=False,
    )
    loop = acme.EnvironmentLoop(env, agent, logger=loggers.NoOpLogger())
    curve, steps, start = [], 0, time.monotonic()
    while steps < _STEPS.value:
        result = loop.run_episode()
        steps, score = result['steps'], float(result['episode_return'])
        curve.append((steps, score))
        print(
            f'Actor Steps = {steps} | Return = {score:.0f} | '
            f'Learner Steps = {counter.get_counts().get("learner_steps", 0)} | '
            f'Seconds = {time.monotonic() - start:.0f}',
            flush=True,
        )
    return curve


def train_with_launchpad(factory: Callable[[bool], dm_env.Environment]) -> None:
    """Trains in separate processes, each of which gets a pickle of the factory."""
    agent = d4pg.DistributedD4PG(
        factory,
        make_networks,
        num_actors=_ACTORS.value,
        samples_per_insert=128.0,
        max_actor_steps=_STEPS.value,
    )
    workers = lp.launch(
        agent.build(), launch_type='local_mp', terminal='current_terminal'
    )
    workers.wait_for_stop()
    # The learner is apt to block on a node that has stopped. End it before Launchpad's
    # grace period does, since that kills this process too, as if the run had failed.
    time.sleep(max(flags.FLAGS.lp_termination_notice_secs, 0) * 0.65)
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.cmdline()[:1] == [sys.executable]:  # Spare what prints its log.
                process.kill()
    workers.wait()


def save_curve(curve: list[tuple[int, float]], path: str) -> None:
    """Plots the return of each training episode."""
    plot = figure.Figure(figsize=(7, 3.2), layout='constrained')
    axes = plot.subplots()
    axes.plot(*zip(*curve), marker='.')
    axes.set(xlabel='Actions taken', ylabel='Episode return', ylim=(0, 1000))
    axes.set_title(f'D4PG on {_TASK.value}, with exploration noise')
    axes.grid(alpha=0.3)
    pathlib.Path(path).parent.mkdir(parents=True, exist_ok=True)
    plot.savefig(path, dpi=110)


def main(argv: list[str]) -> None:
    """Trains as the flags say."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    factory = functools.partial(
        make_environment,
        task=_TASK.value,
        num_repeats=_REPEATS.value,
        num_frames=_NUM_FRAMES.value,
        fill_behavior=_FILL.value,
    )
    if _LAUNCHPAD.value:
        train_with_launchpad(factory)
        return
    tf.random.set_seed(_SEED.value)
    curve = train_here(factory(seed=_SEED.value))
    if _CURVE.value:
        save_curve(curve, _CURVE.value)


if __name__ == '__main__':
    app.run(main)
