"""Images and videos of real Gym tasks, against the bare task."""

import gc
import tempfile

import gymnasium
import numpy as np
import pytest
from absl.testing import parameterized

import acme_obs_wrappers as aow
import scenes
from acme_obs_wrappers.images import _gym_images
from helpers import assert_same, decode
from simulators import needs_rendering

# Each task's id, the module that it needs, and its arguments.
TASKS = {
    'cartpole': ('CartPole-v1', 'pygame', {}),
    'pendulum': ('Pendulum-v1', 'pygame', {}),
    'blackjack': ('Blackjack-v1', 'pygame', {}),
    'minigrid': ('minigrid:MiniGrid-Dynamic-Obstacles-5x5-v0', 'minigrid', {}),
    'atari': ('ale_py:ALE/Breakout-v5', 'ale_py', {}),
    'hopper': ('Hopper-v4', 'imageio', {'width': 48, 'height': 36, 'camera_id': 0}),
    'reacher': ('Reacher-v4', 'imageio', {'width': 48, 'height': 36}),
}


def make(name, **arguments):
    task, module, defaults = TASKS[name]
    pytest.importorskip(module)
    arguments = {'render_mode': 'rgb_array', 'max_episode_steps': 3, **arguments}
    task = gymnasium.make(task, **defaults, **arguments)
    if hasattr(task.unwrapped, 'model'):  # Shadows are most of the time.
        task.unwrapped.model.vis.quality.shadowsize = 0
    return task


def bare_run(name, steps):
    """Some actions, and the images and rewards that they give with no wrapper."""
    with make(name) as task:
        task.action_space.seed(0)
        actions = [task.action_space.sample() for _ in range(steps)]
        task.reset(seed=3)
        run, is_over = [(task.render().copy(), None)], False
        for action in actions:
            if is_over:
                _, reward, is_over = task.reset(), None, False
            else:
                _, reward, terminated, truncated, _ = task.step(action)
                is_over = terminated or truncated
            run.append((task.render().copy(), reward))
    if hasattr(task.unwrapped, 'mujoco_renderer'):
        del task
        gc.collect()  # Later, it would take another task's buffers with it.
    return actions, run


@needs_rendering
@pytest.mark.filterwarnings('ignore:.*is out of date')
class GymPixelsTest(parameterized.TestCase):
    @parameterized.parameters(*TASKS)
    def test_a_seeded_run_shows_the_bare_tasks_images(self, name):
        actions, wanted = bare_run(name, 5)
        with aow.GymPixelWrapper(aow.GymWrapper(make(name), seed=3)) as env:
            timesteps = [env.reset(), *map(env.step, actions)]
        self.assertGreater(sum(x.first() for x in timesteps), 1)
        self.assertGreater(len({image.tobytes() for image, _ in wanted}), 1)
        for timestep, (image, reward) in zip(timesteps, wanted):
            assert_same(env.observation_spec().validate(timestep.observation), image)
            self.assertEqual(timestep.reward, reward)
            self.assertTrue(timestep.observation.flags.c_contiguous)

    @parameterized.parameters('cartpole', 'minigrid', 'atari', 'hopper')
    def test_a_task_with_no_render_mode_is_refused(self, name):
        env = aow.GymWrapper(make(name, render_mode=None))
        self.assertRaisesRegex(ValueError, 'no render_mode', aow.GymPixelWrapper, env)

    def test_mujoco_does_not_render_at_construction(self):
        env = aow.GymPixelWrapper(aow.GymWrapper(make('hopper')))
        self.assertIsNone(env.unwrapped.mujoco_renderer.viewer)
        self.assertEqual(env.observation_spec().shape, (36, 48, 3))

    def test_another_mujoco_task_does_not_spoil_the_images(self):
        def pixels(name):
            return aow.GymPixelWrapper(aow.GymWrapper(make(name), seed=3))

        actions, wanted = bare_run('hopper', 5)
        with pixels('hopper') as env:
            images, others = [env.reset().observation], [pixels('reacher')]
            events = [
                lambda: others[0].reset(),
                lambda: (others[0].reset(), others[0].close()),
                lambda: (others.clear(), gc.collect()),
                lambda: pixels('reacher').reset(),
                lambda: pixels('reacher').reset(),
            ]
            for event, action in zip(events, actions):
                event()
                images.append(env.step(action).observation)
        assert_same(images, [image for image, _ in wanted])

    def test_a_mujoco_task_does_not_spoil_dm_controls_images(self):
        physics = scenes.pendulum().physics
        wanted = physics.render(36, 48, 0)
        with aow.GymPixelWrapper(aow.GymWrapper(make('reacher'))) as env:
            first = env.reset().observation
            assert_same(physics.render(36, 48, 0), wanted)
            assert_same(_gym_images.render(env), first)

    @parameterized.parameters('blackjack', 'cartpole')  # Blackjack needs fonts.
    def test_closing_a_task_quits_pygame_but_spoils_no_image(self, name):
        actions, wanted = bare_run(name, 1)
        with aow.GymPixelWrapper(aow.GymWrapper(make(name), seed=3)) as env:
            env.reset()
            aow.GymPixelWrapper(aow.GymWrapper(make('pendulum'))).close()
            try:
                assert_same(env.step(actions[0]).observation, wanted[1][0])
            except RuntimeError as error:
                self.assertEqual(
                    (name, str(error)), ('blackjack', 'font not initialized')
                )


class Twice(gymnasium.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


def atari_chain(task):
    return aow.AtariWrapper(aow.NoopStartsWrapper(aow.GymAtariAdapter(task), seed=0))


def repeated(task):
    return aow.ActionRepeatWrapper(aow.GymWrapper(task, seed=0), 2)


@needs_rendering
@pytest.mark.filterwarnings('ignore:.*is out of date')
class GymVideoTest(parameterized.TestCase):
    @parameterized.parameters(
        ('cartpole', {}, repeated, 25),
        ('hopper', {}, repeated, 62.5),  # A step is 8 ms.
        ('hopper', {}, lambda x: repeated(Twice(x)), 31.25),
        ('minigrid', {}, aow.GymWrapper, 10),
        ('atari', {}, repeated, 7.5),  # The game skips 4 frames, of 60 a second.
        ('atari', {'frameskip': 1}, aow.GymWrapper, 60),
        ('atari', {'frameskip': 1}, atari_chain, 15),
    )
    def test_shows_the_task_in_real_time(self, name, arguments, wrap, rate):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        task = make(name, max_episode_steps=None, **arguments)
        with aow.VideoRecorderWrapper(wrap(task), folder) as env:
            action, images = env.action_spec().generate_value(), []
            for _ in range(3):
                env.step(action)
                images.append(task.render().copy())
        frames, got_rate = decode(env.latest_filename)
        self.assertEqual((np.shape(frames), got_rate), (np.shape(images), rate))
        self.assertLess(np.abs(np.array(frames, int) - images).mean(), 5)
