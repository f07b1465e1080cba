"""Rendering with MuJoCo, against bare dm_control. Stock tasks are in tests/slow."""

import copy
import gc
import multiprocessing
import os
import pathlib
import pickle
import tempfile
import weakref
from unittest import mock

import numpy as np
import psutil
import pytest
from absl.testing import parameterized

import acme_obs_wrappers as aow
import catalog
import helpers
import scenes
import simulators
from acme_obs_wrappers import gymnasium_adapter, testing
from acme_obs_wrappers._dm_control import forks
from helpers import assert_same
from scenes import MODES, SIZE, WIRES, act, pendulum, psnr, shapes
from simulators import needs_rendering, suite_task

# isort: split
import mujoco
from dm_control import composer
from dm_control.mujoco import engine, wrapper


def raise_limits(env):
    env.physics.model.vis.global_.offwidth = 900
    env.physics.model.vis.global_.offheight = 200
    return env


def drop_last_geom(physics, scene):
    scene.ngeom -= 1


class Supersampled(engine.Physics):
    def render(self, height, width, camera_id):
        image = super().render(2 * height, 2 * width, camera_id)
        return image.reshape(height, 2, width, 2, 3).mean((1, 3)).astype(np.uint8)


class Unshadowed(engine.Physics):
    def render(self, *args, **kwargs):
        self.model.vis.quality.shadowsize = 0  # It counts only until OpenGL starts.
        return super().render(*args, **kwargs)


@needs_rendering
class BitsTest(parameterized.TestCase):
    @parameterized.product(make=[pendulum, shapes], seed=[2])
    def test_whoever_draws_and_whenever(self, make, seed):
        scenes.assert_any_interleaving_is_right(make, seed, 16)

    def test_other_cameras_and_options(self):
        scene = wrapper.MjvOption()
        scene.flags[mujoco.mjtVisFlag.mjVIS_TRANSPARENT] = True
        got = scenes.assert_renders_as_a_bare_twin(
            pendulum,
            2,
            **MODES,
            free={'camera_id': -1},
            clear={'camera_id': 'side', 'scene_option': scene},
            wires=WIRES,
            lit={'render_flag_overrides': {mujoco.mjtRndFlag.mjRND_SHADOW: False}},
            text={'overlays': [engine.TextOverlay('A', 'B')]},
            dim={'scene_callback': lambda _, scene: scene.flags.fill(0)},
        )
        self.assertLen({x.tobytes() for x in got.values()}, len(got))

    @parameterized.product(make=[pendulum, shapes], quality=[None, 'plain'])
    def test_several_cameras_and_their_depth(self, make, quality):
        def lowered():
            env = make()
            if quality:
                aow.lower_render_quality(env, quality)
            return env

        scenes.assert_cameras_and_depth_are_a_bare_twins(lowered, [0, -1, 0])

    @parameterized.named_parameters(
        ('own_render', lambda: pendulum(Unshadowed), {}),
        ('overlays', pendulum, {'overlays': [engine.TextOverlay('A', 'B')]}),
        ('no_shadow', pendulum, {'render_flag_overrides': {'shadow': False}}),
        ('scene_callback', pendulum, {'scene_callback': drop_last_geom}),
        (
            'own_render_too',
            lambda: pendulum(Unshadowed),
            {'scene_callback': drop_last_geom},
        ),
    )
    def test_depth_with_options(self, make, options):
        scenes.assert_cameras_and_depth_are_a_bare_twins(make, ['side'], **options)

    @parameterized.parameters('shares_the_model', 'copies_it', 'reloads')
    def test_a_task_that_replaces_its_physics(self, how):
        inner = pendulum()
        env = aow.MujocoPixelWrapper(inner)
        first = env.reset().observation
        if how == 'reloads':
            inner.physics.reload_from_xml_string(scenes.XML.replace('.15', '.25'))
        elif how == 'shares_the_model':
            inner._physics = engine.Physics.from_model(inner.physics.model)
        else:
            inner._physics = inner.physics.copy()
        image = env.reset().observation
        assert_same(image, inner.physics.copy().render(84, 84, 0))
        self.assertTrue((image != first).any())

    @parameterized.parameters(Supersampled, Unshadowed)
    def test_a_physics_with_a_render_of_its_own(self, physics):
        scenes.assert_renders_as_a_bare_twin(lambda: pendulum(physics), 2, rgb={})

    def test_a_render_that_is_replaced_after_the_first_image(self):
        env = aow.MujocoPixelWrapper(pendulum(), **SIZE)
        env.reset()
        env.physics.__class__ = Supersampled
        assert_same(act(env).observation, env.physics.copy().render(36, 48, 0))

    def test_a_callback_that_draws_a_larger_image(self):
        inset = []
        options = {'scene_callback': lambda x, _: inset.append(x.render(120, 160, 0))}
        env = aow.MujocoPixelWrapper(pendulum(), **SIZE, render_kwargs=options)
        env.reset()
        assert_same(inset, [env.physics.copy().render(120, 160, 0)])

    @parameterized.product(opener=['ours', 'plain', 'bare'], camera_id=[0, -1])
    def test_after_the_buffers_limits_are_raised(self, opener, camera_id):
        env = pendulum()
        if opener == 'plain':
            aow.lower_render_quality(env, 'plain')
        if opener == 'bare':
            env.physics.render(8, 8)
        else:
            aow.MujocoPixelWrapper(env).reset()
        view = {'height': 200, 'width': 900, 'camera_id': camera_id}
        image = aow.MujocoPixelWrapper(raise_limits(env), **view).reset().observation
        # The reference comes last, as its memory could otherwise fill in for ours.
        assert_same(image, env.physics.copy().render(**view))

    def test_others_get_raised_limits_too_from_a_buffer_that_we_shrank(self):
        env = aow.MujocoPixelWrapper(pendulum())
        env.reset()
        image = raise_limits(env).physics.render(200, 900, 0)
        assert_same(image, env.physics.copy().render(200, 900, 0))

    def test_after_a_viewer_has_drawn_to_its_window(self):
        env = aow.MujocoPixelWrapper(pendulum())
        env.reset()
        contexts = env.physics.contexts
        with contexts.gl.make_current() as gl:
            window = mujoco.mjtFramebuffer.mjFB_WINDOW
            gl.call(mujoco.mjr_setBuffer, window, contexts.mujoco.ptr)
        assert_same(act(env).observation, env.physics.copy().render(84, 84, 0))

    def test_options_that_the_caller_edits_later(self):
        def options():
            return {
                'render_flag_overrides': {'shadow': False},
                'scene_option': wrapper.MjvOption(),
                'overlays': [engine.TextOverlay('A')],
            }

        edited, groups = options(), [1] * 6
        env = aow.MujocoPixelWrapper(pendulum(), into='a', render_kwargs=edited)
        by_name = {'scene_option': {'geomgroup': groups}}
        env = aow.MujocoPixelWrapper(env, into='b', render_kwargs=by_name)
        edited['render_flag_overrides']['wireframe'] = True
        edited['scene_option'].geomgroup[0] = groups[0] = 0
        edited['overlays'][0].title = 'B'
        edited['overlays'].append(engine.TextOverlay('C', position='bottom left'))
        for each in env, pickle.loads(pickle.dumps(env)):
            observation, physics = each.reset().observation, each.physics
            assert_same(observation['a'], physics.render(84, 84, 0, **options()))
            assert_same(observation['b'], physics.render(84, 84, 0))


@needs_rendering
class MujocoPixelWrapperTest(parameterized.TestCase):
    def test_renders_nothing_at_construction_and_once_a_step(self):
        with simulators.counting_renders() as renders:
            env = aow.MujocoPixelWrapper(aow.ActionRepeatWrapper(pendulum(), 4))
            self.assertEqual((len(renders), env.physics._contexts), (0, None))
            testing.check_environment(env, num_episodes=1)
        self.assertLen(renders, 4)

    @parameterized.named_parameters(
        ('our_camera', {}, None, (64, 52)),
        ('antialiased', {}, 'fast', (64, 52)),
        ('not_antialiased', {}, 'plain', (160, 120)),
        ('free_camera', {'camera_id': -1}, None, (160, 120)),
        (
            'callback',
            {'render_kwargs': {'scene_callback': mock.Mock()}},
            None,
            (160, 120),
        ),
    )
    def test_where_the_buffer_is_fitted(self, arguments, quality, wanted):
        env = aow.MujocoPixelWrapper(pendulum(), **SIZE, **arguments)
        if quality:
            aow.lower_render_quality(env, quality)
        with mock.patch.object(mujoco, 'mjr_render', wraps=mujoco.mjr_render) as spy:
            catalog.play(env, 2)
        context = spy.call_args[0][2]
        self.assertEqual((context.offWidth, context.offHeight), wanted)

    def test_bad_views_fail_at_construction(self):
        env = suite_task()
        for camera in 2, -2, 'sied', [0, 2]:
            with self.assertRaisesRegex(ValueError, "{0: 'side', 1: 'back'}"):
                aow.MujocoPixelWrapper(env, camera_id=camera)
        with self.assertRaisesRegex(ValueError, r'offscreen buffer of \(480, 640\)'):
            aow.MujocoPixelWrapper(env, height=481)

    @parameterized.parameters(
        ('scene_option', {'geomgruop': [0] * 6}, "be .*'geomgroup'.*got 'geomgruop'"),
        ('scene_option', {'geomgroup': [0, 1]}, r"values for MjvOption's.*\[0, 1\]"),
        ('scene_option', {'frame': 'body'}, "values for MjvOption's.*'body'"),
        ('render_flag_overrides', {'shadows': False}, "such as 'shadow'.*'shadows'"),
        ('render_flag_overrides', {99: False}, "such as 'shadow'.*99"),
        ('render_flag_overrides', {'shadow': 'no'}, "True or False.*'no'"),
    )
    def test_names_that_mujoco_lacks_fail_at_construction(self, name, value, message):
        with self.assertRaisesRegex(ValueError, f'{name}.*{message}'):
            aow.MujocoPixelWrapper(pendulum(), render_kwargs={name: value})

    @parameterized.parameters(
        ({'depth': True, 'segmentation': True}, 'both'),
        ({'depth': True, **WIRES}, 'render_flag_overrides.*depth'),
        ({'segmentation': True, 'overlays': [engine.TextOverlay()]}, 'Overlays'),
    )
    def test_options_that_do_not_go_together_fail_at_reset(self, options, message):
        env = aow.MujocoPixelWrapper(pendulum(), render_kwargs=options)
        self.assertRaisesRegex(ValueError, f'(?i){message}', env.reset)

    def test_segmentation_with_no_flags_renders_more_than_once(self):
        options = {'segmentation': True, 'render_flag_overrides': {}}
        env = aow.MujocoPixelWrapper(pendulum(), render_kwargs=options)
        env.reset()
        image = act(env).observation
        assert_same(image, env.physics.render(84, 84, 0, segmentation=True))

    @parameterized.parameters(pendulum, shapes)
    def test_is_freed_without_the_cycle_collector(self, make):
        gc.disable()
        self.addCleanup(gc.enable)
        env = aow.MujocoPixelWrapper(make())
        env.reset()
        watchers = [weakref.ref(x) for x in (env, env.physics.contexts.gl)]
        if make is pendulum:
            watchers.append(weakref.ref(env.physics))
        else:
            env.physics.free()  # Composer has cycles of its own.
        del env
        self.assertEqual({watcher() for watcher in watchers}, {None})

    def test_of_a_replaced_physics_only_opengl_is_kept_and_only_until_close(self):
        env = aow.MujocoPixelWrapper(shapes())
        env.reset()
        model, gl = map(weakref.ref, (env.physics.model, env.physics.contexts.gl))
        env.reset()
        gc.collect()
        self.assertIsNone(model())
        self.assertIs(env.physics.contexts.gl, gl())
        env.physics.free()  # As all but old releases of composer do at `close`.
        env.close()
        self.assertIsNone(gl())

    def test_the_adapter_keeps_opengl_only_until_close(self):
        options = {'render_mode': 'rgb_array', 'render_kwargs': SIZE}
        env = gymnasium_adapter.GymnasiumAdapter(shapes(), **options)
        env.reset(), env.render()
        gl = weakref.ref(env.environment.physics.contexts.gl)
        env.environment.physics.free()
        env.close()
        self.assertIsNone(gl())

    def test_with_no_opengl_the_error_says_what_to_set(self):
        advice = 'MUJOCO_GL=glfw.*MUJOCO_GL=osmesa.*libosmesa6.*MUJOCO_GL=egl'
        env = aow.MujocoPixelWrapper(pendulum())
        with (
            mock.patch('dm_control._render.Renderer', side_effect=OSError('No screen')),
            self.assertRaisesRegex(RuntimeError, f'{advice}.*No screen'),
        ):
            env.reset()

    def test_options_may_be_a_config_dict(self):
        config_dict = pytest.importorskip('ml_collections').config_dict
        options = {'scene_option': {'frame': 1}, **WIRES}
        wanted = aow.MujocoPixelWrapper(pendulum(), render_kwargs=options).reset()
        for kind in config_dict.ConfigDict, config_dict.FrozenConfigDict:
            env = aow.MujocoPixelWrapper(pendulum(), render_kwargs=kind(options))
            assert_same(env.reset(), wanted)

    def test_depth_takes_no_second_drawing(self):
        env = aow.MujocoPixelWrapper(pendulum(), camera_id=[0, -1], depth_into='depth')
        with mock.patch.object(mujoco, 'mjr_render', wraps=mujoco.mjr_render) as spy:
            catalog.play(env, 3)
        self.assertEqual(spy.call_count, 6)

    @parameterized.parameters('step', 'reset', 'build', 'lower')
    def test_a_forked_child_is_refused(self, call):
        def child():
            with self.assertRaisesRegex(RuntimeError, "forked.*'spawn'"):
                calls[call]()
            os._exit(0)

        env, other = aow.MujocoPixelWrapper(shapes()), pendulum()
        env.reset(), other.physics.render(8, 8)
        calls = {
            'step': lambda: act(env),
            'reset': env.reset,
            'build': lambda: aow.MujocoPixelWrapper(pendulum()).reset(),
            'lower': lambda: aow.lower_render_quality(other, 'plain'),
        }
        # Where Mesa has one core, it starts no threads, and forks are not refused.
        self.enter_context(mock.patch.object(forks, '_owner', os.getpid()))
        process = multiprocessing.get_context('fork').Process(target=child)
        process.start()
        self.addCleanup(process.kill)
        process.join(30)
        self.assertEqual(process.exitcode, 0)


@needs_rendering
class QualityTest(parameterized.TestCase):
    def test_copies_keep_it(self):
        env = aow.MujocoPixelWrapper(pendulum())
        aow.lower_render_quality(env, 'plain')
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        assert_same([x.reset() for x in twins], [env.reset()] * 2)

    @parameterized.parameters(('fast', (512, 4)), ('plain', (0, 0)))
    def test_reaches_a_physics_that_has_rendered(self, quality, built):
        env = aow.MujocoPixelWrapper(pendulum())
        env.reset()
        aow.lower_render_quality(env, quality)
        assert_same(act(env).observation, env.physics.copy().render(84, 84, 0))
        context = env.physics.contexts.mujoco.ptr
        self.assertEqual((context.shadowSize, context.offSamples), built)

    def test_a_task_that_is_never_recompiled_keeps_it(self):
        task = scenes.Shapes()
        task.material.reflectance = 0.5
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

    def test_a_camera_that_cannot_render_costs_only_the_video(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        env = aow.VideoRecorderWrapper(pendulum(), folder, **SIZE)
        with (
            mock.patch('dm_control._render.Renderer', side_effect=OSError),
            self.assertWarnsRegex(UserWarning, 'OpenGL did not start'),
        ):
            assert_same(env.reset(), pendulum().reset())

    def test_forked_children_leave_the_file_to_their_parent(self):
        code = """if True:
            import os, sys
            import acme_obs_wrappers as aow, helpers
            env = helpers.Simulated(helpers.FLOAT, episode_length=11)
            env = aow.VideoRecorderWrapper(env, sys.argv[1], height=16, width=32)
            play = lambda: [env.step([0., 0.]) for _ in range(3)]
            for last_act in sys.exit, env.close, play:
                play()
                if not os.fork():
                    last_act()
                    sys.exit()
                assert os.wait()[1] == 0
            play()
        """
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        result = simulators.run_python('-c', code, folder, cwd=helpers.ROOT / 'tests')
        self.assertEqual(result.returncode, 0, result.stderr)
        frames, _ = helpers.decode(*folder.iterdir())
        fakes = [helpers.Simulated(helpers.FLOAT, seed=x) for x in range(1, 13)]
        wanted = [fake.physics.render(16, 32, 0) for fake in fakes]
        self.assertLess(np.abs(np.array(frames, int) - wanted).mean((1, 2, 3)).max(), 3)
