"""A Gym MuJoCo task's images are its own, whatever happens to other tasks.

`./run slow` runs this under OSMesa, and `./run glfw` under GLFW and EGL.
"""

import functools
import gc
import random
import tempfile
import weakref

import gymnasium
import numpy as np
import pytest
from absl.testing import parameterized

import acme_obs_wrappers as aow
import scenes
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import assert_same, decode
from simulators import needs_rendering

pytest.importorskip('gymnasium_robotics')
gym = pytest.importorskip('gym')

TASKS = {
    'hopper': (gymnasium, 'Hopper-v5', {'camera_name': 'track'}),
    'reacher': (gymnasium, 'Reacher-v5', {}),
    'point_maze': (gymnasium, 'PointMaze_UMaze-v3', {}),
    'ant_maze': (gymnasium, 'AntMaze_UMaze-v5', {'camera_name': 'track'}),
    'old_gym': (gym, 'Reacher-v4', {'disable_env_checker': True}),
}
STEPS = 8


def make(name, **arguments):
    library, task, defaults = TASKS[name]
    arguments = {'width': 48, 'height': 36, **defaults, **arguments}
    task = library.make(task, render_mode='rgb_array', **arguments)
    task.unwrapped.model.vis.quality.shadowsize = 64  # Shadows are most of the time.
    return task


def push(task):
    return np.full(task.action_space.shape, 0.9, np.float32)


@functools.cache
def alone(name):
    """The images of a bare task, while no other task does anything."""
    gc.collect()
    task = make(name)
    task.reset(seed=3)
    images = [task.render().copy()]
    for _ in range(STEPS):
        task.step(push(task))
        images.append(task.render().copy())
    task.close()
    del task
    gc.collect()
    assert len({x.tobytes() for x in images}) > STEPS // 2
    return images


def pixels(task):
    return aow.GymPixelWrapper(aow.GymWrapper(task, seed=3))


def images_of(env):
    """Yields a pixel chain's image at its reset, and then at each step."""
    yield env.reset().observation
    while True:
        yield env.step(push(env)).observation


def rendered(name):
    task = make(name)
    task.reset(seed=0)
    task.render()
    return task


def disturbances(name):
    """Does one more thing to other tasks at each `next`, and checks their images."""
    chain = pixels(make(name))
    yield assert_same(chain.reset().observation, alone(name)[0])
    yield chain.close()
    del chain
    yield gc.collect()
    bare = rendered(name)
    yield
    yield bare.close()
    del bare
    yield gc.collect()  # Its buffers are deleted in our context.
    yield assert_same(pixels(make(name)).reset().observation, alone(name)[0])
    yield scenes.pendulum().physics.render(8, 8)


class Collecting(gymnasium.Wrapper):
    """Drops the garbage that it is given as it renders."""

    garbage = ()

    def render(self):
        if self.garbage:
            self.garbage.pop()
            gc.collect()
        return self.env.render()


class Either(gymnasium.Env):
    """Plays the next of its tasks in each episode."""

    render_mode = 'rgb_array'

    def __init__(self, tasks):
        self.tasks = tasks
        self.observation_space = tasks[0].observation_space
        self.action_space = tasks[0].action_space

    def reset(self, **arguments):
        self.tasks.reverse()
        return self.tasks[0].reset(**arguments)

    def render(self):
        return self.tasks[0].render()


@needs_rendering
@pytest.mark.filterwarnings('ignore')  # Gym and GLFW have many.
class GymContextsTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(gc.collect)

    @parameterized.parameters(
        ('hopper', 'hopper'),
        ('point_maze', 'point_maze'),
        ('ant_maze', 'reacher'),
        ('old_gym', 'point_maze'),
    )
    def test_the_pixel_wrapper(self, name, other):
        wanted, _ = alone(name), alone(other)
        with pixels(make(name)) as env:
            images = images_of(env)
            got = [next(images), *(next(images) for _ in disturbances(other))]
        assert_same(got, wanted)

    def test_the_adapter(self):
        wanted, _ = alone('point_maze'), alone('hopper')
        with GymnasiumAdapter(aow.GymWrapper(make('point_maze'))) as env:
            env.reset(seed=3)
            got = [env.render()]
            for _ in disturbances('hopper'):
                env.step(push(env))
                got.append(env.render())
        assert_same(got, wanted)

    def test_the_recorder(self):
        wanted, _ = alone('point_maze'), alone('reacher')
        folder = self.enter_context(tempfile.TemporaryDirectory())
        inner = aow.GymWrapper(make('point_maze'), seed=3)
        with aow.VideoRecorderWrapper(inner, folder) as env:
            env.reset()
            for _ in disturbances('reacher'):
                env.step(push(env))
        frames, rate = decode(env.latest_filename)
        self.assertEqual(rate, 100)
        self.assertLess(np.abs(np.array(frames, int) - wanted).mean((1, 2, 3)).max(), 9)

    def test_chains_that_are_built_closed_and_dropped_in_any_order(self):
        names = 'hopper', 'point_maze', 'reacher'
        wanted, chains, choose = list(map(alone, names)), {}, random.Random(0)
        for _ in range(40):
            index, event = choose.randrange(3), choose.randrange(8)
            if index not in chains:
                env = pixels(make(names[index]))
                chains[index] = env, zip(wanted[index], images_of(env))
                del env
            if event == 0:
                chains.pop(index)[0].close()
            elif event == 1:
                del chains[index]
            elif event == 2:
                rendered('reacher').close()
            elif pair := next(chains[index][1], None):
                assert_same(*pair)

    def test_a_task_that_rendered_before_it_was_wrapped(self):
        wanted, task = alone('hopper'), rendered('hopper')
        rendered('reacher').close()
        with pixels(task) as env:
            assert_same(env.reset().observation, wanted[0])

    def test_a_chain_that_is_used_after_close(self):
        wanted, env = alone('hopper'), pixels(make('hopper'))
        for _ in range(2):
            assert_same(env.reset().observation, wanted[0])
            env.close()
            aow.reseed(env, 3)

    def test_garbage_that_is_collected_during_a_render(self):
        wanted, task = alone('hopper'), Collecting(make('hopper'))
        with pixels(task) as env:
            images = images_of(env)
            next(images)
            task.garbage = [rendered('reacher')]
            assert_same(next(images), wanted[1])
            task.garbage = [rendered('reacher'), rendered('reacher')]
            self.assertRaisesRegex(RuntimeError, 'twice in a row', next, images)

    def test_a_task_that_holds_two_that_render_raises(self):
        wanted, env = alone('hopper'), pixels(Either([make('hopper') for _ in 'ab']))
        assert_same(env.reset().observation, wanted[0])
        self.assertRaisesRegex(RuntimeError, 'Either holds 2 MuJoCo tasks', env.reset)

    def test_dm_controls_images_stay_right_too(self):
        pixels(make('reacher')).reset()  # Earlier tests may have terminated GLFW.
        wanted = scenes.pendulum()
        wanted.reset()
        wanted = wanted.physics.render(36, 48, 0)
        env = aow.MujocoPixelWrapper(scenes.pendulum(), **scenes.SIZE)
        assert_same(env.reset().observation, wanted)
        with pixels(make('reacher')) as other:
            other.reset()
        assert_same(env.physics.render(36, 48, 0), wanted)
        del other
        gc.collect()
        assert_same(env.physics.render(36, 48, 0), wanted)
        self.bare = rendered('reacher')
        aow.reseed(env, 7)
        assert_same(env.reset().observation, wanted)
        del self.bare, env

    def test_the_buffers_of_a_task_that_is_gone_are_freed(self):
        first, second = (pixels(make('reacher')) for _ in 'ab')
        first.reset()
        buffers = weakref.ref(first.unwrapped.mujoco_renderer.viewer.con)
        del first
        gc.collect()
        with second:
            second.reset()
        self.assertIsNone(buffers())

    @parameterized.parameters(
        'HalfCheetah-v5', 'Hopper-v4', 'Swimmer-v5', 'AntMaze_UMaze-v5'
    )
    def test_a_default_camera_that_loses_the_body_raises(self, name):
        env = aow.GymWrapper(gymnasium.make(name, render_mode='rgb_array'))
        folder = self.enter_context(tempfile.TemporaryDirectory())
        with self.assertRaisesRegex(ValueError, "camera_name='track'"):
            aow.GymPixelWrapper(env)
        with self.assertRaisesRegex(ValueError, "camera_name='track'"):
            aow.VideoRecorderWrapper(env, folder)

    def test_old_gyms_black_images_raise(self):
        (task := make('old_gym', camera_id=-1)).reset()
        self.assertFalse(task.render().any())
        task.viewer.opengl_context.free()  # Gym would free it after GLFW's end.
        self.assertRaisesRegex(ValueError, 'with camera_name instead', pixels, task)

    @parameterized.parameters(
        ({'camera_name': 'track'}, True), ({'camera_id': -1}, False)
    )
    def test_a_chosen_camera_is_used(self, camera, follows):
        options = {'render_mode': 'rgb_array', 'width': 48, 'height': 36, **camera}
        with pixels(gymnasium.make('HalfCheetah-v5', **options)) as env:
            env.reset()
            task, action = env.unwrapped, push(env)
            task.set_state(task.data.qpos + 9 * np.eye(9)[0], task.data.qvel)
            red, _, blue = env.step(action).observation.astype(int).T
        self.assertEqual((red - blue > 20).any(), follows)  # Only the body is brown.
