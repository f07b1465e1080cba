"""Real tasks with short episodes, and a way to compare a chain with a twin."""

import contextlib
import os
import subprocess
import sys
import unittest
from unittest import mock

import numpy as np
import pytest

import acme_obs_wrappers as aow
import helpers
import reference

pytest.importorskip('dm_control', reason='pip install dm-control')

from dm_control import composer, mujoco, suite
from dm_control.manipulation import reach

CAN_RENDER = os.environ['MUJOCO_GL'] not in ('disable', 'off')
NO_RENDERER = 'Needs OpenGL: apt-get install libosmesa6, and set MUJOCO_GL=osmesa'
needs_rendering = unittest.skipUnless(CAN_RENDER, NO_RENDERER)


def needs_labmaze():
    pytest.importorskip('labmaze', reason='pip install labmaze (Python 3.12 or older)')


def suite_task(domain='walker', task='walk', steps=5, seed=7):
    env = suite.load(domain, task, task_kwargs={'random': seed})
    env._step_limit = steps  # The time limit is in seconds, and steps vary in length.
    return env


def composed(task, steps=3, **options):
    time_limit = (steps - 0.5) * task.control_timestep
    return composer.Environment(task, time_limit, random_state=7, **options)


def manipulation_task():
    return reach.reach_site_vision()


def rodent_task():
    needs_labmaze()
    from dm_control.locomotion import arenas, tasks, walkers

    rat = walkers.Rat(observable_options={'egocentric_camera': {'enabled': True}})
    return tasks.GoToTarget(
        rat, arenas.Floor(), physics_timestep=0.001, control_timestep=0.02
    )


def soccer(camera=False, steps=3):
    needs_labmaze()
    from dm_control.locomotion import soccer

    env = soccer.load(team_size=1, time_limit=0.025 * (steps - 0.5), random_state=7)
    # Shadows and antialiasing are most of the time it takes to render the pitch.
    env.task.root_entity.mjcf_model.visual.quality.set_attributes(
        shadowsize=0, offsamples=0
    )
    for player in env.task.observables:
        player['egocentric_camera'].enabled = camera
    env.reset()
    return env


def rodent():
    return composed(rodent_task(), strip_singleton_obs_buffer_dim=True)


def manipulation(**options):
    return composed(manipulation_task(), **options)


def chain(env):
    return aow.FrameStackingWrapper(
        aow.SinglePrecisionWrapperFloat(aow.CopyGuardWrapper(env)), 3
    )


def naive_chain(env, without=()):
    spec = env.observation_spec()
    kept = {path for path, _ in reference.leaves(spec)} - set(without)
    return reference.select(
        reference.stack(reference.cast(env, spec, reference.TO_FLOAT), 3), kept
    )


def random_action(env, random):
    def draw(spec):
        if not hasattr(spec, 'minimum'):
            return b'text'
        low, high = np.clip(spec.minimum, -1, 1), np.clip(spec.maximum, -1, 1)
        return np.asarray(random.uniform(low, high, spec.shape), spec.dtype)

    return reference.map_leaves(draw, env.action_spec())


def assert_twins(env, twin, episodes=2):
    """Steps both alike, with no `reset`, until `episodes` have ended and one begins."""
    random, starts = np.random.default_rng(0), 0
    for _ in range(1000):
        action = random_action(env, random)
        # The twin gets no help with dtypes from a wrapper.
        exact = reference.map_leaves(
            lambda x: x.astype(float) if getattr(x, 'dtype', None) == 'f4' else x,
            action,
        )
        timestep = env.step(action)
        helpers.assert_same(timestep, twin.step(exact))
        reference.map_leaves(
            lambda spec, x: spec.validate(x),
            env.observation_spec(),
            timestep.observation,
        )
        starts += timestep.first()
        if starts > episodes:
            return timestep
    raise AssertionError('The episodes did not end')


@contextlib.contextmanager
def counting_renders():
    """Yields a list that gains an item for each image rendered."""
    render, calls = mujoco.Camera.render, []

    def spy(*args, **kwargs):
        calls.append(1)
        return render(*args, **kwargs)

    with mock.patch.object(mujoco.Camera, 'render', spy):
        yield calls


def run_python(*arguments, renderer=os.environ['MUJOCO_GL'], cwd=None):
    """Runs a new process with no display, as dm_control picks its renderer once."""
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, 'MUJOCO_GL': renderer, 'DISPLAY': ''},
        cwd=cwd,
        capture_output=True,
        text=True,
        check=False,
    )
