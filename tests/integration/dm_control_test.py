"""The core chain on real dm_control tasks, against an unwrapped twin."""

import copy
import os
import pickle
import subprocess
import sys

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import helpers
import reference
import simulators
from acme_obs_wrappers import testing
from simulators import assert_twins, composed, needs_rendering, suite_task

# isort: split
from dm_control import suite
from dm_control.composer.observation import observable
from dm_control.suite.wrappers import pixels

CAMERA = 'walker/egocentric_camera'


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


def with_pixels():
    size = {'height': 24, 'width': 32, 'camera_id': 0}
    return pixels.Wrapper(suite_task(), pixels_only=False, render_kwargs=size)


def with_every_observable():
    task = simulators.manipulation_task()
    observables = task.observables
    observables['jaco_arm/joints_pos'].configure(buffer_size=3, delay=25)
    observables['jaco_arm/joints_vel'].configure(
        buffer_size=4, update_interval=7, aggregator='mean'
    )
    element = task.root_entity.mjcf_model.find('camera', 'front_close')
    task.task_observables.update(
        front_close=observable.MJCFCamera(
            element, 8, 8, update_interval=20, buffer_size=2
        ),
        depth=observable.MJCFCamera(element, 8, 8, depth=True),
        labels=observable.MJCFCamera(element, 8, 8, segmentation=True),
        by_name=observable.MujocoCamera('front_close', 8, 8),
    )
    for item in task.task_observables.values():
        item.enabled = True
    return composed(task, steps=2)


class SuiteTest(parameterized.TestCase):
    @parameterized.parameters(*suite.ALL_TASKS)
    def test_every_task(self, domain, task):
        if task == 'escape' and not simulators.CAN_RENDER:
            self.skipTest(simulators.NO_RENDERER)
        assert_twins(
            chain(suite_task(domain, task)), naive_chain(suite_task(domain, task))
        )

    def test_quadruped_accepts_the_extreme_actions(self):
        inner = suite_task('quadruped', 'walk')
        env = aow.SinglePrecisionWrapper(inner)
        env.reset()
        for action in env.action_spec().minimum, env.action_spec().maximum:
            env.step(action)
            inner.action_spec().validate(inner.physics.data.ctrl)

    def test_copies_carry_on(self):
        env = chain(suite_task())
        env.reset()
        env.step(np.ones(6, np.float32))
        assert_twins(copy.deepcopy(env), pickle.loads(pickle.dumps(env)))
        assert_twins(copy.deepcopy(env), env)

    def test_check_environment_passes_a_real_chain(self):
        env = chain(suite_task())
        testing.check_environment(env)
        self.assertGreater(env.physics.time(), 0)

    @needs_rendering
    def test_pixels(self):
        self.assertLess(with_pixels().reset().observation['pixels'].strides[0], 0)
        assert_twins(chain(with_pixels()), naive_chain(with_pixels()))

    @needs_rendering
    def test_pixels_are_filtered_but_cannot_be_stopped(self):
        with self.assertWarnsRegex(UserWarning, 'cannot switch off'):
            env = aow.RemoveVisionWrapper(with_pixels(), stop_rendering=True)
        assert_twins(env, suite_task())


def rodent():
    return composed(simulators.rodent_task(), strip_singleton_obs_buffer_dim=True)


def manipulation(**options):
    return composed(simulators.manipulation_task(), **options)


class ComposerTest(parameterized.TestCase):
    @parameterized.parameters(rodent, manipulation, with_every_observable)
    @needs_rendering
    def test_chain_with_cameras(self, make):
        assert_twins(chain(make()), naive_chain(make()), episodes=1)

    def test_soccer(self):
        timestep = assert_twins(
            chain(simulators.soccer()), naive_chain(simulators.soccer())
        )
        self.assertLen(timestep.observation, 2)

    def test_soccer_rewards_are_summed_for_each_player(self):
        def scoring():
            env = simulators.soccer()
            env.task.get_reward = lambda physics: list(
                np.float32([1, -1]) * np.float32(physics.time())
            )
            return env

        assert_twins(
            aow.ActionRepeatWrapper(scoring(), 2), reference.Repeat(scoring(), 2)
        )

    @parameterized.named_parameters(
        ('rodent', rodent, [CAMERA]),
        ('manipulation', manipulation, ['front_close']),
        (
            'never_recompiled',
            lambda: manipulation(recompile_mjcf_every_episode=False),
            ['front_close'],
        ),
        (
            'by_type',
            with_every_observable,
            ['front_close', 'depth', 'labels', 'by_name'],
        ),
        ('soccer', lambda: simulators.soccer(camera=True), ['egocentric_camera']),
    )
    @needs_rendering
    def test_stop_rendering_renders_nothing_and_changes_nothing(self, make, cameras):
        blind, twin = aow.RemoveVisionWrapper(make(), stop_rendering=True), make()
        random = np.random.default_rng(0)
        actions = [simulators.random_action(twin, random) for _ in range(5)]
        with simulators.counting_renders() as renders:
            got = [blind.reset(), *map(blind.step, actions)]
            self.assertEqual(len(renders), 0)
            kept = {p for p, _ in reference.leaves(twin.observation_spec())} - set(
                cameras
            )
            naive = reference.select(twin, kept)
            helpers.assert_same(got, [naive.reset(), *map(naive.step, actions)])
            self.assertGreaterEqual(len(renders), 6)
        self.assertTrue(any(timestep.first() for timestep in got[1:]))

    @needs_rendering
    def test_stop_rendering_mid_episode_still_filters(self):
        inner = manipulation()
        inner.reset()
        env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        self.assertIn('front_close', inner.observation_spec())
        self.assertNotIn('front_close', env.observation_spec())
        self.assertNotIn('front_close', env.step(np.zeros(9)).observation)

    def test_the_spec_follows_a_new_buffer_size(self):
        task = simulators.manipulation_task()
        aow.disable_cameras(task)
        env, key = chain(composed(task)), 'jaco_arm/joints_vel'
        self.assertEqual(env.observation_spec()[key].shape, (1, 6, 3))
        task.observables[key].buffer_size = 3
        self.assertEqual(env.reset().observation[key].shape, (3, 6, 3))
        self.assertEqual(env.observation_spec()[key].shape, (3, 6, 3))

    @parameterized.parameters(
        ('aow.disable_cameras(task)', "['front_close']\n"), ('0', None)
    )
    def test_disable_cameras_is_what_it_takes_to_run_without_opengl(self, call, output):
        code = f"""if True:
            import acme_obs_wrappers as aow
            from dm_control import composer
            from dm_control.manipulation import reach
            task = reach.reach_site_vision()
            print({call})
            env = composer.Environment(task)
            assert env.step(None).first() and env.step([0] * 9).mid()
        """
        result = subprocess.run(
            [sys.executable, '-c', code],
            env={**os.environ, 'MUJOCO_GL': 'disable'},
            capture_output=True,
            text=True,
            check=False,
        )
        if output:
            self.assertEqual(
                (result.returncode, result.stdout), (0, output), result.stderr
            )
        else:
            self.assertIn('No OpenGL rendering backend', result.stderr)

    def test_disable_cameras_reports_only_what_it_changed(self):
        task = simulators.manipulation_task()
        self.assertEqual(
            [aow.disable_cameras(task) for _ in 'ab'], [['front_close'], []]
        )

    def test_disable_cameras_refuses_cameras_that_come_back(self):
        class Task:
            @property
            def observables(self):
                camera = observable.MujocoCamera('eye')
                camera.enabled = True
                return {'eye': camera}

        self.assertRaisesRegex(ValueError, "'eye'.* anew", aow.disable_cameras, Task())
