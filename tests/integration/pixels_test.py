"""Rendering on real tasks, against `physics.render`."""

import copy
import gc
import multiprocessing
import os
import pathlib
import pickle
import subprocess
import sys
import tempfile
import weakref

import numpy as np
import psutil
from absl.testing import parameterized

import acme_obs_wrappers as aow
import catalog
import helpers
import simulators
from acme_obs_wrappers import testing
from helpers import assert_same
from simulators import composed, needs_rendering, suite_task

# isort: split
import mujoco
from dm_control import composer, suite
from dm_control.mujoco import wrapper
from dm_control.suite.wrappers import action_scale, pixels

SIZE = {'height': 36, 'width': 48}
MODES = {'rgb': {}, 'depth': {'depth': True}, 'labels': {'segmentation': True}}


def blind(task):
    aow.disable_cameras(task)
    return composed(task, steps=1)


def arm():
    return blind(simulators.manipulation_task())


def rodent():
    return blind(simulators.rodent_task())


def act(env, value=0.3):
    return env.step(np.full(env.action_spec().shape, value, env.action_spec().dtype))


def psnr(image, wanted):
    return 10 * np.log10(255**2 / np.mean((image - wanted.astype(float)) ** 2))


def look_after_a_step(stored):
    return act(pickle.loads(stored)).observation


@needs_rendering
class BitsTest(parameterized.TestCase):
    def assert_renders_as_physics_does(self, env, steps, **views):
        """Adds each view to a chain, and holds it to `physics.render`."""
        for key, view in views.items():
            options = {k: x for k, x in view.items() if k != 'camera_id'}
            env = aow.MujocoPixelWrapper(
                env,
                **SIZE,
                camera_id=view.get('camera_id', 0),
                into=key,
                render_kwargs=options,
            )
        for step in range(steps):
            observation = (act(env) if step else env.reset()).observation
            for key, view in views.items():
                wanted = env.physics.render(
                    **{**SIZE, 'camera_id': 0, **copy.copy(view)}
                )
                assert_same(
                    env.observation_spec()[key].validate(observation[key]), wanted, key
                )
                self.assertTrue(observation[key].flags.c_contiguous)
        return observation

    @parameterized.parameters(*dict(suite.ALL_TASKS).items())
    def test_every_suite_domain(self, domain, task):
        env = suite_task(domain, task)
        # The least of shadow maps takes the same path, in a fraction of the time.
        env.physics.model.vis.quality.shadowsize = 256
        got = self.assert_renders_as_physics_does(env, 2, **MODES)
        self.assertGreater(np.ptp(got['rgb']), 0)

    def test_terrain_that_is_uploaded_at_each_reset(self):
        env = suite_task('quadruped', 'escape', steps=1)
        self.assert_renders_as_physics_does(env, 3, rgb={'camera_id': 1})

    @parameterized.parameters((arm, 'front_close'), (rodent, 'walker/egocentric'))
    def test_across_resets_that_recompile(self, make, camera):
        views = {key: {'camera_id': camera, **mode} for key, mode in MODES.items()}
        self.assert_renders_as_physics_does(make(), 4, **views)

    def test_other_cameras_and_options(self):
        scene = wrapper.MjvOption()
        scene.flags[mujoco.mjtVisFlag.mjVIS_JOINT] = True
        got = self.assert_renders_as_physics_does(
            suite_task(),
            2,
            side={},
            back={'camera_id': 'back'},
            free={'camera_id': -1},
            joints={'scene_option': scene},
            wires={'render_flag_overrides': {'wireframe': True}},
            dim={'scene_callback': lambda _, scene: scene.flags.fill(0)},
        )
        images = [x.tobytes() for x in got.values() if np.ndim(x) == 3]
        self.assertLen(set(images), 6)

    def test_lines_at_the_edge_of_a_small_buffer(self):
        options = {'render_flag_overrides': {'wireframe': True}}
        env, twin = (suite_task('cartpole', 'swingup') for _ in range(2))
        env = aow.MujocoPixelWrapper(env, height=50, width=70, render_kwargs=options)
        twin.reset()
        assert_same(env.reset().observation, twin.physics.render(50, 70, 0, **options))

    def test_a_small_buffer_grows_for_larger_images_whoever_renders(self):
        twin, env = (
            suite_task(),
            aow.MujocoPixelWrapper(suite_task(), into='small', **SIZE),
        )
        env = aow.MujocoPixelWrapper(env, into='large', height=120, width=30)
        for observation in (x.observation for x in catalog.play(env, 1)):
            twin.reset()
            assert_same(observation['small'], twin.physics.render(camera_id=0, **SIZE))
            assert_same(observation['large'], twin.physics.render(120, 30, 0))
        assert_same(env.physics.render(480, 640), twin.physics.render(480, 640))
        act(twin)
        assert_same(
            act(env).observation['small'], twin.physics.render(camera_id=0, **SIZE)
        )

    def test_after_a_pickle_and_in_a_spawned_process(self):
        scene = wrapper.MjvOption()
        scene.frame = mujoco.mjtFrame.mjFRAME_BODY
        env = aow.MujocoPixelWrapper(
            suite_task(), render_kwargs={'scene_option': scene}
        )
        env.reset()
        stored = pickle.dumps(env)
        act(env)
        wanted = env.physics.render(84, 84, 0, scene_option=scene)
        assert_same(look_after_a_step(stored), wanted)
        with multiprocessing.get_context('spawn').Pool(1) as pool:
            assert_same(pool.apply(look_after_a_step, [stored]), wanted)


@needs_rendering
class MujocoPixelWrapperTest(parameterized.TestCase):
    def test_renders_nothing_at_construction_and_once_a_step(self):
        with simulators.counting_renders() as renders:
            env = aow.MujocoPixelWrapper(aow.ActionRepeatWrapper(suite_task(), 2))
            self.assertEqual((len(renders), env.physics._contexts), (0, None))
            testing.check_environment(env, num_episodes=1)
        self.assertLen(renders, 4)

    def test_bad_views_fail_at_construction(self):
        env = suite_task()
        for camera in 2, -2, 'sied':
            with self.assertRaisesRegex(ValueError, "{0: 'side', 1: 'back'}"):
                aow.MujocoPixelWrapper(env, camera_id=camera)
        with self.assertRaisesRegex(ValueError, r'offscreen buffer of \(480, 640\)'):
            aow.MujocoPixelWrapper(env, height=481)

    def test_is_freed_without_the_cycle_collector(self):
        gc.disable()
        self.addCleanup(gc.enable)
        env = aow.MujocoPixelWrapper(suite_task())
        env.reset()
        watchers = [weakref.ref(x) for x in (env, env.physics, env.physics.contexts.gl)]
        del env
        self.assertEqual([watcher() for watcher in watchers], [None] * 3)

    def test_memory_is_flat_over_200_resets(self):
        env = aow.MujocoPixelWrapper(suite_task('cartpole', 'balance'))
        aow.lower_render_quality(env, 'plain')
        sizes = []
        for count in 20, 200:
            for _ in range(count):
                env.reset()
            sizes.append(psutil.Process().memory_info().rss)
        self.assertLess(sizes[1] - sizes[0], 2**21)  # A scene or 100 images take more.

    def test_nothing_is_kept_of_a_model_that_composer_has_replaced(self):
        env = aow.MujocoPixelWrapper(arm(), camera_id='front_close')
        aow.lower_render_quality(env, 'plain')
        env.reset()
        watchers = [
            weakref.ref(x) for x in (env.physics.model, env.physics.contexts.gl)
        ]
        env.reset()
        gc.collect()
        self.assertEqual([watcher() for watcher in watchers], [None] * 2)

    def test_with_no_opengl_the_error_says_what_to_do(self):
        code = """if True:
            import acme_obs_wrappers as aow
            from dm_control import suite
            env = aow.MujocoPixelWrapper(suite.load('cartpole', 'balance'))
            print(env.observation_spec().shape)
            env.reset()
        """
        result = subprocess.run(
            [sys.executable, '-c', code],
            env={**os.environ, 'MUJOCO_GL': 'disable'},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(result.stdout, '(84, 84, 3)\n')
        self.assertRegex(result.stderr, 'install libosmesa6.*MUJOCO_GL=osmesa')


def through_dm_controls(env):
    view = {'height': 84, 'width': 84, 'camera_id': 0}
    return pixels.Wrapper(action_scale.Wrapper(env, -1, 1), False, view, 'image')


def through_ours(env):
    return aow.MujocoPixelWrapper(aow.ActionRepeatWrapper(env), into='image')


@needs_rendering
class QualityTest(parameterized.TestCase):
    @parameterized.named_parameters(
        ('ours', lambda: through_ours(suite_task(steps=1)), 'image'),
        ('dm_controls', lambda: through_dm_controls(suite_task(steps=1)), 'image'),
        (
            'composers',
            lambda: composed(simulators.manipulation_task(), 1),
            'front_close',
        ),
    )
    def test_images_get_cheaper_and_physics_stays_the_same(self, make, key):
        runs = {}
        for quality in None, 'fast', 'plain':
            env = make()
            env.reset()  # It has rendered already.
            if quality:
                aow.lower_render_quality(aow.EnvironmentWrapper(env), quality)
            timesteps = [env.reset(), act(env), act(env)]
            self.assertTrue(timesteps[-1].first())
            images = np.array([x.observation.pop(key) for x in timesteps])
            context = env.physics.contexts.mujoco.ptr
            runs[quality] = images, timesteps, (context.shadowSize, context.offSamples)
        for quality, least, most, built in (
            ('fast', 40, 60, (512, 4)),
            ('plain', 20, 30, (0, 0)),
        ):
            images, timesteps, context = runs[quality]
            assert_same(timesteps, runs[None][1])
            self.assertEqual(context, built)
            for pair in zip(images, runs[None][0]):
                self.assertBetween(psnr(*pair), least, most)

    def test_copies_keep_it(self):
        env = aow.MujocoPixelWrapper(suite_task())
        aow.lower_render_quality(env, 'plain')
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        assert_same([x.reset() for x in twins], [env.reset()] * 2)

    def test_a_task_that_is_never_recompiled_keeps_it(self):
        task = simulators.manipulation_task()
        aow.disable_cameras(task)
        env = composer.Environment(task, recompile_mjcf_every_episode=False)
        env.reset()
        aow.lower_render_quality(env, 'plain')
        env.reset()
        self.assertEqual(env.physics.model.vis.quality.shadowsize, 0)
        self.assertFalse(env.physics.model.mat_reflectance.any())

    def test_a_wide_arena_keeps_more_of_its_shadow_map_and_none_gains(self):
        for extent, wanted in (12, 1024), (500, 2048):
            env = suite_task()
            env.physics.model.stat.extent = extent
            aow.lower_render_quality(env, 'fast')
            self.assertEqual(env.physics.model.vis.quality.shadowsize, wanted)


@needs_rendering
class VideoTest(parameterized.TestCase):
    @parameterized.parameters(None, '*')
    def test_shows_the_task_in_real_time(self, key):
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        env = aow.ActionRepeatWrapper(suite_task(steps=16), 4)
        env = aow.MujocoPixelWrapper(env, height=96, width=128)
        with aow.VideoRecorderWrapper(
            env, folder, key=key, height=96, width=128
        ) as env:
            seen = [x.observation for x in catalog.play(env, 5)]
        (path,) = folder.iterdir()
        frames, rate = helpers.decode(path)
        self.assertEqual(rate, 10)  # Four steps of 25 ms.
        scores = np.array([[psnr(frame, image) for image in seen] for frame in frames])
        self.assertEqual(scores.argmax(axis=1).tolist(), [0, 1, 2, 3, 4])
        self.assertGreater(scores.diagonal().min(), 30)
        self.assertEqual(
            [x for x in psutil.Process().children() if 'ffmpeg' in x.name()], []
        )
