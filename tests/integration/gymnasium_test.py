"""The Gymnasium adapter on real tasks."""

import functools
import random
import warnings
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import parameterized
from gymnasium.utils import env_checker

import acme_obs_wrappers as aow
import simulators
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import assert_same
from simulators import needs_rendering, suite_task

# isort: split
from dm_control import composer
from dm_control.rl import control
from dm_control.suite import pendulum


def quadruped(seed=7):
    env = suite_task('quadruped', 'walk', steps=3, seed=seed)
    return aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, 2))


def arm(seed=7, **options):
    task = simulators.manipulation_task()
    aow.disable_cameras(task)
    return aow.CanonicalSpecWrapper(composer.Environment(task, 0.07, seed, **options))


def fixed_arm(seed=7):
    return arm(seed, fixed_initial_state=True)


def episode(env, **arguments):
    steps = [env.reset(**arguments)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(np.full(env.action_space.shape, 0.5)))
    return steps


class GymnasiumTest(parameterized.TestCase):
    @parameterized.parameters(quadruped, arm)
    def test_passes_gymnasiums_checks(self, make):
        env = aow.FrameStackingWrapper(aow.SinglePrecisionWrapper(make()), 2)
        env = GymnasiumAdapter(aow.ObservationActionRewardWrapper(env))
        with warnings.catch_warnings():
            warnings.simplefilter('error', UserWarning)
            # dm_control's specs have no bounds, and some arrays look like images.
            for topic in (
                'infinity',
                'not having a spec',
                'unconventional shape',
                'is an image',
            ):
                warnings.filterwarnings('ignore', f'.*{topic}')
            env_checker.check_env(env)

    @needs_rendering
    def test_renders(self):
        view = {'height': 24, 'width': 32, 'camera_id': 'y'}
        env = GymnasiumAdapter(quadruped(), render_mode='rgb_array', render_kwargs=view)
        env.reset()
        assert_same(env.render(), env.environment.physics.render(**view))

    def test_only_our_own_repeat_slows_the_frame_rate(self):
        env = aow.EnvironmentWrapper(quadruped(), num_repeats=5)
        self.assertEqual(GymnasiumAdapter(env).metadata['render_fps'], 25)  # 2 x 20 ms.

    @parameterized.named_parameters(
        ('suite', quadruped), ('composer', arm), ('fixed_initial_state', fixed_arm)
    )
    def test_a_seed_gives_the_episode_of_a_task_built_with_it(self, make):
        self.enter_context(warnings.catch_warnings())
        warnings.filterwarnings('error', 'Cannot seed')
        env = GymnasiumAdapter(make())
        other = episode(env, seed=2**40)
        got, wanted = episode(env, seed=3), episode(GymnasiumAdapter(make(3)))
        assert_same(got, wanted)
        self.assertRaises(AssertionError, assert_same, got, other)
        self.assertEqual(got[-1][2:4], (False, True))  # A time limit truncates.

    @parameterized.parameters(
        ('RandomState', np.random.RandomState(0)),
        ('RandomState', np.random.RandomState(0).uniform),
        ('Generator', {'deep': [functools.partial(np.random.default_rng(0).normal)]}),
        ('Generator', (lambda x: lambda: x.normal())(np.random.default_rng(0))),
        ('Random', lambda x=random.Random(0): x),  # noqa: B008
        ('Random', lambda *, x=random.Random(0): x),  # noqa: B008
        ('Random', random.Random(0).random),
    )
    def test_raises_for_another_generator_in_an_attribute_or_a_function(
        self, name, held
    ):
        for get_holder in (lambda x: x), (lambda x: x.task):
            env = aow.StepLimitWrapper(suite_task('pendulum', 'swingup'))
            get_holder(env).anything = held
            message = f'holds a {name} of its own.*from_factory'
            self.assertRaisesRegex(ValueError, message, aow.reseed, env, 0)

    def test_a_second_name_for_the_tasks_generator_is_no_cause_to_refuse(self):
        env = aow.StepLimitWrapper(suite_task('pendulum', 'swingup'))
        env.random, env.rng, env.module = env.task.random, 'none', np.random
        with warnings.catch_warnings():
            warnings.simplefilter('error', UserWarning)
            adapter = GymnasiumAdapter(env)
            assert_same(episode(adapter, seed=1), episode(adapter, seed=1))

    @parameterized.parameters(np.random.uniform, random.uniform)
    @needs_rendering
    def test_a_reset_that_uses_a_global_generator_repeats_under_pixels(self, uniform):
        class Swing(pendulum.SwingUp):
            def initialize_episode(self, physics):
                physics.data.qpos[0] = uniform(-3, 3)

        physics = pendulum.Physics.from_xml_string(*pendulum.get_model_and_assets())
        inner = control.Environment(physics, Swing(), time_limit=0.02)
        view = {'height': 16, 'width': 16, 'camera_id': 0}
        env = GymnasiumAdapter(aow.MujocoPixelWrapper(inner, **view))
        first, other, again = ([episode(env, seed=x), episode(env)] for x in (1, 2, 1))
        assert_same(again, first)
        self.assertRaises(AssertionError, assert_same, other, first)
        self.assertRaises(AssertionError, assert_same, *first)

    @parameterized.parameters(np.random.uniform, random.uniform)
    def test_a_task_that_holds_a_global_generator_repeats_its_steps(self, uniform):
        inner = suite_task('pendulum', 'swingup', 3)
        inner.task.get_reward = lambda _: uniform(0, 1)
        with self.assertRaisesRegex(ValueError, 'global generator.*from_factory'):
            aow.reseed(inner, 0)
        env = GymnasiumAdapter(inner)
        first, other, again = (episode(env, seed=x)[-1][1] for x in (1, 2, 1))
        self.assertEqual(again, first)
        self.assertNotEqual(other, first)

    def test_raises_for_a_generator_that_an_entity_holds(self):
        env = arm()
        *_, entity = env.task.iter_entities()
        entity.noise = np.random.default_rng()
        self.assertRaisesRegex(ValueError, 'Generator of its own', aow.reseed, env, 0)

    def test_warns_where_fixed_initial_state_lacks_its_private_name(self):
        env = arm().environment
        del env._fixed_random_state
        with self.assertWarnsRegex(UserWarning, 'fixed_initial_state.*from_factory'):
            got = episode(GymnasiumAdapter(env), seed=3)
        assert_same(got, episode(GymnasiumAdapter(arm(3).environment)))

    def test_a_make_that_ignores_its_seed_repeats(self):
        env = GymnasiumAdapter.from_factory(
            lambda _: suite_task('pendulum', 'swingup', 3, None)
        )
        first, other, again = (episode(env, seed=x) for x in (1, 2, 1))
        assert_same(again, first)
        self.assertRaises(AssertionError, assert_same, other, first)

    def test_a_factory_seeds_what_is_drawn_as_the_task_is_built(self):
        make = functools.partial(suite_task, 'lqr', 'lqr_2_1', 3)
        one, two = (GymnasiumAdapter.from_factory(make) for _ in range(2))
        assert_same(episode(one, seed=1), episode(two, seed=1))

    def test_a_hook_does_not_excuse_a_generator_of_the_tasks(self):
        env = aow.NoopStartsWrapper(suite_task('pendulum', 'swingup', 9), noop_max=5)
        adapter = GymnasiumAdapter(env)
        assert_same(episode(adapter, seed=1), episode(adapter, seed=1))
        env.held, env.task.noise = env.task, np.random.default_rng()
        self.assertRaisesRegex(ValueError, 'Generator of its own', aow.reseed, env, 1)

    def test_composer_closes_again_after_a_reset(self):
        env = GymnasiumAdapter(inner := arm().environment)
        with mock.patch.object(inner, 'close', wraps=inner.close) as close:
            env.close(), episode(env), env.close(), env.close()
        self.assertEqual(close.call_count, 2)

    def test_a_failure_terminates(self):
        env = arm(raise_exception_on_physics_error=False)
        env = GymnasiumAdapter(env.environment)
        env.reset()
        env.environment.physics.data.qvel[:] = np.nan
        self.assertEqual(env.step(np.zeros(9))[1:4], (0, True, False))

    @parameterized.parameters(
        gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv
    )
    def test_a_batch_is_its_members(self, vectorize):
        def make():
            return GymnasiumAdapter(aow.FlattenObservationWrapper(quadruped()))

        envs = vectorize([make] * 2)
        self.addCleanup(envs.close)
        got = [
            envs.reset(seed=3),
            *(envs.step(np.full((2, 12), 0.5)) for _ in range(2)),
        ]
        # Before 1.0, Gymnasium resets at once, and puts the last observation aside.
        observations, *rest = got[-1]
        got[-1] = rest[-1].get('final_observation', observations), *rest
        for i in range(2):
            for batched, alone in zip(got, episode(make(), seed=3 + i)):
                assert_same([x[i] for x in batched[:-1]], list(alone[:-1]))
