"""Tests of observing a Gym task's images, on a fake. Real tasks are in integration."""

import pickle
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from drawn_task import Drawn, picture
from helpers import FLOAT, Simulated, assert_same, assert_spec


def made(kind=Drawn):
    """A task as `gymnasium.make` gives it, which refuses to render before a reset."""
    spec = gymnasium.envs.registration.EnvSpec('Drawn-v0', kind)
    return gymnasium.make(spec, render_mode='rgb_array', disable_env_checker=True)


class Halved(gymnasium.Wrapper):
    def render(self):
        return self.env.render()[::2]


class GymPixelWrapperTest(parameterized.TestCase):
    @parameterized.parameters(Drawn, made)
    def test_a_seeded_run_stays_as_it_was(self, make):
        def task():
            task = make()
            task.unwrapped.random = mock.Mock(integers=int)  # No seed reaches this one.
            return aow.GymWrapper(task, seed=5)

        env = aow.GymPixelWrapper(task(), into='eye')
        self.assertEqual(env.unwrapped.calls, {'reset': 1, 'render': 1})
        wanted = catalog.play(task(), 12)
        for timestep in wanted:
            timestep.observation['eye'] = picture(timestep.observation['position'][0])
        assert_same([env.step(0) for _ in range(12)], wanted)
        self.assertEqual(env.unwrapped.calls, {'reset': 4, 'render': 13})

    def test_the_wrappers_in_between_do_not_see_the_extra_reset(self):
        inner = aow.CopyGuardWrapper(aow.GymWrapper(Drawn()))
        with mock.patch.object(aow.GymWrapper, 'reset', side_effect=AssertionError):
            env = aow.GymPixelWrapper(inner)
        self.assertIsNone(env.get_info())
        self.assertTrue(env.step(0).first())

    @parameterized.parameters([(16, 32, 3)], [(5, 4)])
    def test_renders_once_for_each_timestep_that_it_sees(self, shape):
        task = Drawn(shape=shape)
        env = aow.GymPixelWrapper(aow.ActionRepeatWrapper(aow.GymWrapper(task), 3))
        assert_spec(env.observation_spec(), specs.Array, shape, np.uint8)
        self.assertEqual(env.observation_spec().name, 'pixels')
        images = [env.reset().observation, env.step(0).observation]
        assert_same(images, [picture(task.position - x, shape) for x in (3, 0)])
        self.assertEqual(task.calls['render'], 3)  # One was to find the size.

    def test_a_copy_of_the_wrapper_resets_nothing(self):
        env = aow.GymPixelWrapper(aow.GymWrapper(made()))
        with mock.patch.object(Drawn, 'reset', side_effect=AssertionError):
            copy = pickle.loads(pickle.dumps(env))
            self.assertEqual(copy.observation_spec().shape, (16, 32, 3))

    def test_a_running_episode_goes_on(self):
        inner = aow.GymWrapper(task := Drawn())
        inner.reset()
        assert_same(
            aow.GymPixelWrapper(inner).step(0).observation, picture(task.position)
        )
        self.assertEqual(task.calls['reset'], 1)

    def test_a_task_that_was_reset_as_gyms_gets_no_extra_reset(self):
        (ordered := gymnasium.wrappers.OrderEnforcing(task := Drawn())).reset()
        aow.GymPixelWrapper(aow.GymWrapper(ordered))
        self.assertEqual(task.calls['reset'], 1)

    def test_a_wrapper_of_gyms_may_resize_the_images(self):
        env = aow.GymPixelWrapper(aow.GymWrapper(Halved(Drawn())))
        assert_same(env.reset().observation, picture(env.unwrapped.position)[::2])

    def test_an_image_of_another_size_raises(self):
        env = aow.GymPixelWrapper(aow.GymWrapper(task := Drawn()))
        task.screen = task.screen[::2]
        self.assertRaisesRegex(ValueError, r'got \(8, 32, 3\). Call reset', env.reset)

    @parameterized.parameters(
        (None, 'no render_mode'),
        ('human', "render_mode='human'"),
        ('rgb_array_list', "render_mode='rgb_array_list'"),
    )
    def test_the_render_mode_must_give_an_image(self, mode, message):
        advice = "Make it with render_mode='rgb_array'"
        with self.assertRaisesRegex(ValueError, f'Drawn .* {message}, .*{advice}'):
            aow.GymPixelWrapper(aow.GymWrapper(Drawn(mode)))

    def test_a_task_that_renders_nothing_is_refused(self):
        self.enter_context(mock.patch.object(Drawn, 'render', return_value=None))
        with self.assertRaisesRegex(ValueError, 'must return an image, got None'):
            aow.GymPixelWrapper(aow.GymWrapper(Drawn()))

    def test_needs_a_gym_task_in_a_gym_wrapper(self):
        with self.assertRaisesRegex(TypeError, 'use MujocoPixelWrapper'):
            aow.GymPixelWrapper(Simulated(FLOAT))
        self.assertRaisesRegex(TypeError, 'dm_env', aow.GymPixelWrapper, Drawn())

    @parameterized.parameters(None, 'eye')
    def test_a_second_one_with_no_into_replaces_the_first_image(self, into):
        env = aow.GymPixelWrapper(aow.GymWrapper(Drawn()), into=into)
        image = aow.GymPixelWrapper(aow.CopyGuardWrapper(env)).reset().observation
        assert_same(image, env.unwrapped.render())


class Shown:
    """Makes one of the mixin's fakes pass for a Gym task, whose image is its tick."""

    action_space = None

    def __init__(self, fake):
        self.fake = fake
        fake.unwrapped, fake.render, fake.get_info = self, self.render, dict
        fake.render_mode = 'rgb_array'

    def render(self):
        return picture(self.fake.tick, (2, 3, 3))


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    into = None

    def make_wrapper(self, environment):
        fake = environment
        while not isinstance(fake, testing.FakeEnvironment):
            fake = fake.environment
        Shown(fake)
        return aow.GymPixelWrapper(environment, into=self.into)


class ContractWithIntoTest(ContractTest):
    into = 'image'


if __name__ == '__main__':
    absltest.main()
