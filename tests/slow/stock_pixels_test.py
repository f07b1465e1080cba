"""Rendering on dm_control's stock tasks, against bare dm_control."""

import gc
import multiprocessing
import pickle

import numpy as np
import psutil
from absl.testing import parameterized

import acme_obs_wrappers as aow
import scenes
import simulators
from helpers import assert_same
from scenes import MODES, WIRES, act, arm, psnr, rodent
from simulators import composed, needs_rendering, suite_task

# isort: split
import mujoco
from dm_control import suite
from dm_control.mujoco import wrapper
from dm_control.suite.wrappers import action_scale, pixels


def look_after_a_step(stored):
    return act(pickle.loads(stored)).observation


@needs_rendering
class BitsTest(parameterized.TestCase):
    @parameterized.parameters(*dict(suite.ALL_TASKS).items())
    def test_every_suite_domain(self, domain, task):
        def make():
            env = suite_task(domain, task)
            # The least of shadow maps takes the same path, in a fraction of the time.
            env.physics.model.vis.quality.shadowsize = 256
            return env

        got = scenes.assert_renders_as_a_bare_twin(make, 2, **MODES)
        self.assertGreater(np.ptp(got['rgb']), 0)

    @parameterized.parameters(scenes.pendulum, scenes.shapes)
    def test_another_interleaving_on_small_scenes(self, make):
        scenes.assert_any_interleaving_is_right(make, 3, 16)

    def test_lines_at_the_edge_of_a_small_buffer(self):
        view = {'height': 50, 'width': 70, **WIRES}
        scenes.assert_renders_as_a_bare_twin(
            lambda: suite_task('cartpole', 'swingup'), 1, wires=view
        )

    def test_terrain_that_is_uploaded_at_each_reset(self):
        scenes.assert_renders_as_a_bare_twin(
            lambda: suite_task('quadruped', 'escape', steps=1), 3, rgb={'camera_id': 1}
        )

    @parameterized.parameters((arm, 'front_close'), (rodent, 'walker/egocentric'))
    def test_across_resets_that_recompile(self, make, camera):
        views = {key: {'camera_id': camera, **mode} for key, mode in MODES.items()}
        scenes.assert_renders_as_a_bare_twin(make, 4, **views)

    @parameterized.named_parameters(
        ('walker', suite_task, [1, 'side']),
        ('arm', arm, ['front_close', -1]),
        ('rodent', rodent, ['walker/egocentric', 0]),
    )
    def test_several_cameras_and_their_depth(self, make, cameras):
        scenes.assert_cameras_and_depth_are_a_bare_twins(make, cameras)

    @parameterized.parameters(
        (suite_task, 2), (arm, 2), (scenes.pendulum, 20), (scenes.shapes, 10)
    )
    def test_whoever_draws_and_whenever(self, make, runs):
        for seed in range(100, 100 + runs):
            scenes.assert_any_interleaving_is_right(make, seed, 12)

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
    @parameterized.parameters(lambda: suite_task('cartpole', 'balance'), scenes.shapes)
    def test_memory_is_flat_over_200_resets(self, make):
        env = aow.MujocoPixelWrapper(make())
        aow.lower_render_quality(env, 'plain')
        sizes = []
        for count in 20, 200:
            for _ in range(count):
                env.reset()
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
        self.assertLess(sizes[1] - sizes[0], 2**21)  # A scene or 100 images take more.

    def test_with_no_opengl_the_error_says_what_to_do(self):
        code = """if True:
            import acme_obs_wrappers as aow
            from dm_control import suite
            env = aow.MujocoPixelWrapper(suite.load('cartpole', 'balance'))
            print(env.observation_spec().shape)
            env.reset()
        """
        result = simulators.run_python('-c', code, renderer='disable')
        self.assertEqual(result.stdout, '(84, 84, 3)\n')
        self.assertRegex(result.stderr, 'MUJOCO_GL=osmesa.*install libosmesa6')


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
