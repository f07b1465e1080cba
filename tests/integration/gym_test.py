"""Real Gym tasks in GymWrapper, and out again, beside a bare twin."""

import copy
import functools
import importlib

import gymnasium
import numpy as np
import pytest
from absl.testing import absltest, parameterized
from dm_env import StepType

import acme_files
import acme_obs_wrappers as aow
import gym_tasks
import helpers
import reference
import simulators
from acme_obs_wrappers import gymnasium_adapter
from gym_fakes import Sampling


def make(name, library='gymnasium', **options):
    """An environment with short episodes."""
    pytest.importorskip(name.split(':')[0] if ':' in name else library)
    # The checker of Gym 0.26 does not run on NumPy 2.
    return importlib.import_module(library).make(
        name, max_episode_steps=25, disable_env_checker=True, **options
    )


class Duck:
    """A task of the old API that inherits from nothing, as DreamerV3's are."""

    observation_space = gymnasium.spaces.Box(0, 99, (), np.float32)
    action_space = gymnasium.spaces.Discrete(2)
    position = start = 0

    def seed(self, seed):
        self.start = seed

    def reset(self):
        self.position = self.start
        return self.position

    def step(self, action):
        self.position += action
        return self.position, 1.0, self.position == self.start + 2, {}


class Holding:
    """A wrapper that inherits from nothing."""

    def __init__(self, env):
        self._env = env

    def __getattr__(self, name):
        return getattr(self._env, name)


class TwinTest(parameterized.TestCase):
    @parameterized.parameters(
        ('CartPole-v1', 'gymnasium', {0, 1}),
        ('Pendulum-v1', 'gymnasium', {1}),
        ('Acrobot-v1', 'gymnasium', {1}),
        ('FrozenLake-v1', 'gymnasium', {0}),
        ('Blackjack-v1', 'gymnasium', {0}),
        ('Hopper-v4', 'gymnasium', {0, 1}),
        ('HalfCheetah-v4', 'gymnasium', {1}),
        ('minigrid:MiniGrid-Fetch-5x5-N2-v0', 'gymnasium', {0, 1}),
        ('CartPole-v1', 'gym', {0, 1}),
        ('Pendulum-v1', 'gym', {1}),
        ('Blackjack-v1', 'gym', {0}),
    )
    def test_step_by_step(self, name, library, last_discounts):
        env, twin = aow.GymWrapper(make(name, library), seed=3), make(name, library)
        twin.action_space.seed(0)
        seed, is_over, endings = 3, True, set()
        for _ in range(300):
            timestep = env.step(action := twin.action_space.sample())
            if is_over:
                observation, info = twin.reset(seed=seed)
                seed, is_over, wanted = None, False, (StepType.FIRST, None, None)
            else:
                observation, reward, terminated, truncated, info = twin.step(action)
                is_over = terminated or truncated
                step_type = StepType.LAST if is_over else StepType.MID
                wanted = step_type, float(reward), 0.0 if terminated else 1.0
                endings |= {timestep.discount} if is_over else set()
            helpers.assert_same(timestep[:3], wanted)
            np.testing.assert_equal(timestep.observation, observation)
            np.testing.assert_equal(env.get_info(), info)
            reference.map_leaves(
                lambda spec, x: spec.validate(x),
                env.observation_spec(),
                timestep.observation,
            )
        self.assertContainsSubset(last_discounts, endings)


class GymWrapperTest(parameterized.TestCase):
    def test_observes_no_info_where_acmes_does(self):
        self.assertEqual(aow.GymWrapper(make('FrozenLake-v1')).reset().observation, 0)
        observation = acme_files.GymWrapper(make('FrozenLake-v1')).reset().observation
        self.assertEqual(observation, (0, {'prob': 1}))

    def test_frozen_lake_takes_a_0_d_array(self):
        ours = aow.GymWrapper(make('FrozenLake-v1'))
        acmes = acme_files.GymWrapper(acme_files.OldApi(make('FrozenLake-v1')))
        ours.reset(), acmes.reset()
        self.assertTrue(ours.step(np.array(0)).mid())
        self.assertRaises(TypeError, acmes.step, np.array(0))

    @parameterized.parameters('gymnasium', 'gym')
    def test_a_copy_carries_on(self, library):
        env = aow.GymWrapper(make('FrozenLake-v1', library), seed=0)
        env.reset(), env.step(0)
        twin = copy.deepcopy(env)
        helpers.assert_same(*([x.step(1) for _ in range(40)] for x in (twin, env)))

    def test_hopper_cannot_be_copied(self):
        env = aow.SinglePrecisionWrapper(aow.GymWrapper(make('Hopper-v4')))
        env.reset()
        self.assertRaisesRegex(
            TypeError, 'HopperEnv: as an EzPickle', copy.deepcopy, env
        )

    def test_an_ez_pickle_cannot_be_copied_inside_any_adapter(self):
        gym = pytest.importorskip('gym')

        class Restarting(Duck, gym.utils.EzPickle):
            pass

        compatible = gym.wrappers.compatibility.EnvCompatibility
        for wrap in compatible, lambda x: gym.Wrapper(compatible(x)), Holding:
            env = aow.GymWrapper(wrap(Restarting()))
            with self.assertRaisesRegex(TypeError, 'Restarting: as an EzPickle'):
                copy.deepcopy(env)
        env = aow.GymWrapper(compatible(Duck()), seed=4)
        env.reset(), env.step(1)
        self.assertEqual(copy.deepcopy(env).step(1).observation, 6)

    def test_a_duck_typed_task_runs_inside_gyms_wrapper(self):
        task = pytest.importorskip('gym').Wrapper(Duck())
        env = gym_tasks.trip(task, aow.NoopStartsWrapper, aow.EpisodeStatisticsWrapper)
        self.assertEqual(env.reset(seed=5), (5, {}))
        self.assertEqual(env.step(1)[:3], (6, 1, False))
        self.assertEqual(env.step(1)[:3], (7, 1, True))
        self.assertEqual(env.position, 7)
        self.assertIsInstance(env.np_random, np.random.Generator)
        env.render_mode = 'human'
        self.assertEqual(task.env.render_mode, 'human')

    def test_a_delayed_mission_raises_since_its_space_cannot_take_padding(self):
        task = make('minigrid:MiniGrid-Fetch-5x5-N2-v0')
        delay = functools.partial(
            aow.ObservationBufferWrapper, delay=1, strip_singleton_buffer_dim=True
        )
        with self.assertRaisesRegex(ValueError, "'mission': .*padding"):
            gym_tasks.trip(task, delay)
        env = gym_tasks.trip(task, functools.partial(delay, exclude='mission'))
        self.assertIn(env.reset(seed=0)[0], env.observation_space)

    def test_a_chain_survives_the_round_trip(self):
        def chain():
            env = aow.ActionRepeatWrapper(simulators.suite_task(), 2)
            return aow.FrameStackingWrapper(aow.SinglePrecisionWrapper(env), 3)

        env, twin = aow.GymWrapper(gymnasium_adapter.GymnasiumAdapter(chain())), chain()
        random, types = np.random.default_rng(0), set()
        for _ in range(9):
            action = simulators.random_action(env, random)
            got, wanted = env.step(action), twin.step(action)
            self.assertEqual(got[:3], wanted[:3])
            helpers.assert_same(got.observation, dict(wanted.observation))
            types.add(got.step_type)
        self.assertLen(types, 3)

    def test_refuses_gyms_autoreset(self):
        with self.assertRaisesRegex(ValueError, 'without autoreset=True'):
            aow.GymWrapper(make('CartPole-v1', 'gym', autoreset=True))

    def test_gyms_spaces_become_gymnasiums(self):
        gym = pytest.importorskip('gym')

        def space(spaces):
            return spaces.Dict(
                a=spaces.MultiDiscrete([3, 4]),
                b=spaces.MultiBinary([2, 2]),
                c=spaces.Discrete(3, start=-1),
                d=spaces.Tuple([spaces.Text(3, charset='xy'), spaces.Box(0, 1, (2,))]),
            )

        env = gym_tasks.trip(Sampling(space(gym.spaces), space(gym.spaces)))
        self.assertEqual(env.observation_space, space(gymnasium.spaces))
        env.reset(seed=0)
        self.assertIn(env.step(env.action_space.sample())[0], env.observation_space)

    def test_a_task_of_gyms_gets_its_seed_and_options(self):
        env, bare = (
            gym_tasks.trip(make('CartPole-v1', 'gym')),
            make('CartPole-v1', 'gym'),
        )
        arguments = {'seed': 5, 'options': {'low': 0.2, 'high': 0.3}}
        helpers.assert_same(env.reset(**arguments), bare.reset(**arguments))


if __name__ == '__main__':
    absltest.main()
