"""The core chain on real dm_control tasks, against an unwrapped twin."""

import copy
import functools
import pickle
import warnings
from unittest import mock

import dm_env
import numpy as np
from absl.testing import parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
import simulators
from acme_obs_wrappers import testing
from helpers import Forwarding
from simulators import (
    assert_twins,
    chain,
    composed,
    manipulation,
    naive_chain,
    needs_rendering,
    suite_task,
)

# isort: split
from dm_control.composer.observation import observable
from dm_control.rl import control
from dm_control.suite import cartpole
from dm_control.suite.wrappers import action_scale, pixels


def with_pixels():
    size = {'height': 24, 'width': 32, 'camera_id': 0}
    env = suite_task()
    env.physics.model.vis.quality.shadowsize = 256  # The usual one is slow to draw.
    return pixels.Wrapper(env, pixels_only=False, render_kwargs=size)


class SuiteTest(parameterized.TestCase):
    def test_the_walker(self):
        assert_twins(chain(suite_task()), naive_chain(suite_task()))

    def test_quadruped_accepts_the_extreme_actions(self):
        inner = suite_task('quadruped', 'walk')
        env = aow.SinglePrecisionWrapper(inner)
        env.reset()
        for action in env.action_spec().minimum, env.action_spec().maximum:
            env.step(action)
            inner.action_spec().validate(inner.physics.data.ctrl)

    def test_lqrs_actions_have_no_limits_and_are_not_scaled(self):
        env = aow.CanonicalSpecWrapper(suite_task('lqr', 'lqr_2_1'), clip=True)
        env.reset()
        for control_signal in 0.1, 3.0:
            env.step([control_signal])
            self.assertEqual(env.physics.data.ctrl.tolist(), [control_signal])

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


class Noisy(cartpole.Balance):
    """Draws on the task's generator for each observation, and counts them."""

    observations, length = 0, 1

    def get_observation(self, physics):
        self.observations += 1
        return {
            **super().get_observation(physics),
            'noise': self.random.randn(self.length),
        }


class Clock(control.Task):
    """On the barest base, which has no `random`."""

    def initialize_episode(self, physics):
        pass

    def before_step(self, action, physics):
        pass

    def action_spec(self, physics):
        return specs.Array((1,), float)

    def get_observation(self, physics):
        return {'time': np.float64(physics.time())}

    def get_reward(self, physics):
        return 0.0


@functools.cache
def cartpole_physics():
    return suite_task('cartpole', 'balance').physics


def noisy():
    task = Noisy(swing_up=True, sparse=False, random=7)
    env = control.Environment(cartpole_physics().copy(), task)
    env._step_limit = 2
    return env


class Opaque(dm_env.Environment):
    """Someone else's wrapper, which has its own name for what is inside."""

    def __init__(self, environment):
        self.inside = environment
        self.physics, self.task = environment.physics, environment.task
        for name in self.NAMES:
            setattr(self, name, getattr(environment, name))

    NAMES = 'reset', 'step', 'observation_spec', 'action_spec'
    reset = step = observation_spec = action_spec = None


BETWEEN = {
    'nothing': lambda env: env,
    'ours': aow.CopyGuardWrapper,
    'acmes': aow.EnvironmentWrapper,
    'anyones': Opaque,
    'forwarding': lambda env: Forwarding(Forwarding(env)),
    'dm_controls': lambda env: action_scale.Wrapper(env, -1.0, 1.0),
}


class AskingTest(parameterized.TestCase):
    @parameterized.product(
        between=list(BETWEEN),
        wrap=[
            aow.FrameStackingWrapper,
            aow.SinglePrecisionWrapper,
            aow.CanonicalSpecWrapper,
            aow.StepLimitWrapper,
        ],
    )
    def test_a_noisy_task_keeps_to_its_seeded_trajectory(self, between, wrap):
        env, bare = wrap(BETWEEN[between](noisy())), noisy()
        for call in [lambda x: x.reset()] * 3 + [lambda x: catalog.play(x, 4)]:
            env.observation_spec()
            call(env), call(bare)
            helpers.assert_same(env.physics.get_state(), bare.physics.get_state())
        self.assertEqual(env.task.observations, bare.task.observations + 1)

    def test_so_do_its_copies(self):
        env = chain(aow.EnvironmentWrapper(noisy()))
        env.reset()
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        helpers.assert_same(
            [catalog.play(x, 5) for x in twins], [catalog.play(env, 5)] * 2
        )
        self.assertEqual({x.task.observations for x in twins}, {env.task.observations})

    def test_a_task_needs_no_generator(self):
        inner = control.Environment(cartpole_physics().copy(), Clock())
        env = aow.FrameStackingWrapper(inner, 2)
        env.reset()
        helpers.assert_same(env.step([0]).observation['time'], np.array([0, 0.01]))

    @parameterized.parameters(('nothing', 1), ('ours', 1), ('acmes', 2))
    def test_the_first_observation_shows_a_change(self, between, times_asked):
        env, bare = aow.FrameStackingWrapper(BETWEEN[between](noisy()), 2), noisy()
        for length in 1, 3, 3:
            env.task.length = bare.task.length = length
            helpers.assert_same(
                env.reset().observation['noise'][:, 1],
                bare.reset().observation['noise'],
            )
            self.assertEqual(
                env.observation_spec()['noise'], specs.Array((length, 2), float)
            )
        self.assertEqual(env.task.observations, 3 + times_asked)

    def test_a_task_with_a_spec_of_its_own_is_asked_at_each_reset(self):
        class Declared(Noisy):
            def observation_spec(self, physics):
                noise = specs.BoundedArray((1,), float, -self.limit, self.limit)
                return {
                    'position': specs.Array((3,), float),
                    'velocity': specs.Array((2,), float),
                    'noise': noise,
                }

        inner = noisy()
        inner._task = Declared(swing_up=True, sparse=False)
        inner.task.limit = 8
        env = aow.FrameStackingWrapper(inner)
        inner.task.limit = 9
        env.reset()
        self.assertEqual(env.observation_spec()['noise'].maximum, 9)

    def test_a_refused_action_does_not_move_a_task_that_was_reset_unseen(self):
        inner = suite_task()
        env = aow.SinglePrecisionWrapper(inner)
        self.assertTrue(env.step(None).first())
        env = aow.SinglePrecisionWrapper(inner)
        self.assertRaisesRegex(ValueError, 'action: expected shape', env.step, 0.5)
        self.assertEqual(inner.physics.time(), 0)

    def test_an_ignored_action_may_be_anything_even_over_dm_controls_scaler(self):
        env = aow.SinglePrecisionWrapper(action_scale.Wrapper(suite_task(), -1.0, 1.0))
        while not env.step(np.zeros(6)).last():
            pass
        self.assertTrue(env.step('anything').first())

    def test_bounds_that_a_wrapper_between_adds_are_followed(self):
        class Curriculum(aow.EnvironmentWrapper):
            limit = 8

            def observation_spec(self):
                spec = super().observation_spec()
                return {
                    **spec,
                    'noise': specs.BoundedArray((1,), float, -9, self.limit),
                }

        env, bare = aow.SinglePrecisionWrapper(Curriculum(noisy())), noisy()
        env.environment.limit = 9
        helpers.assert_same(
            *(x.physics.get_state() for x in (env, bare) if x.reset() and x.reset())
        )
        self.assertEqual(env.observation_spec()['noise'].maximum, 9)

    def test_check_environment_passes_dm_controls_scaler(self):
        env = action_scale.Wrapper(suite_task('quadruped', 'walk'), -1.0, 1.0)
        testing.check_environment(env)
        self.assertGreater(env.physics.time(), 0)


class ComposerTest(parameterized.TestCase):
    @needs_rendering
    def test_stop_rendering_mid_episode_still_filters(self):
        inner = manipulation()
        inner.reset()
        env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        self.assertIn('front_close', inner.observation_spec())
        self.assertNotIn('front_close', env.observation_spec())
        self.assertNotIn('front_close', env.step(np.zeros(9)).observation)

    @parameterized.parameters('initialize_episode_mjcf', 'initialize_episode')
    @needs_rendering
    def test_stop_rendering_holds_if_the_task_makes_its_camera_anew(self, hook):
        task = simulators.manipulation_task()
        element = task.root_entity.mjcf_model.find('camera', 'front_close')

        def revive(*_):
            if hook == 'initialize_episode_mjcf':
                task.task_observables['front_close'] = observable.MJCFCamera(
                    element, 8, 8
                )
            task.task_observables['front_close'].enabled = True

        inner = composed(task, steps=1)
        inner.add_extra_hook(hook, revive)
        env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        with simulators.counting_renders() as renders, warnings.catch_warnings():
            warnings.simplefilter('error', UserWarning)
            self.assertTrue(catalog.play(env, 3)[-1].first())
        self.assertEmpty(renders)

    @needs_rendering
    def test_stop_rendering_adds_its_hooks_once_while_other_specs_change(self):
        class Listing(aow.EnvironmentWrapper):
            def observation_spec(self):
                return {**super().observation_spec(), 'front_close': camera}

        inner = composed(task := simulators.manipulation_task())
        camera = inner.observation_spec()['front_close']
        env = aow.RemoveVisionWrapper(Listing(inner), stop_rendering=True)
        with mock.patch.object(inner, 'add_extra_hook') as add:
            for size in 2, 3:
                task.observables['jaco_arm/joints_vel'].buffer_size = size
                self.assertLen(env.reset().observation['jaco_arm/joints_vel'], size)
        add.assert_not_called()
        self.assertFalse(task.observables['front_close'].enabled)

    def test_the_spec_follows_a_new_buffer_size(self):
        task = simulators.manipulation_task()
        aow.disable_cameras(task)
        env, key = chain(composed(task)), 'jaco_arm/joints_vel'
        self.assertEqual(env.observation_spec()[key].shape, (1, 6, 3))
        task.observables[key].buffer_size = 3
        self.assertEqual(env.reset().observation[key].shape, (3, 6, 3))
        self.assertEqual(env.observation_spec()[key].shape, (3, 6, 3))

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
