"""Tests GymWrapper and GymAtariAdapter on fakes."""

import copy
import pickle
import subprocess
import sys
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import StepType, specs
from gymnasium import spaces

import acme_files
import acme_obs_wrappers as aow
import gym_fakes
import helpers
from acme_obs_wrappers import gymnasium_adapter, testing
from gym_fakes import Game, Sampling

# Those that Acme converts too.
SPACES = {
    'box': spaces.Box(np.float32([-1, 0]), np.float32([2, np.inf])),
    'scalar_box': spaces.Box(0, 1, (), np.float64),
    'image': spaces.Box(0, 255, (2, 3, 3), np.uint8),
    'discrete': spaces.Discrete(5),
    'multi_binary': spaces.MultiBinary([2, 3]),
    'multi_discrete': spaces.MultiDiscrete([[2, 3], [4, 5]]),
    'nested': spaces.Dict(
        [
            ('z', spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (1,))])),
            ('a', spaces.Dict(b=spaces.MultiBinary(2))),
        ]
    ),
    'like_a_reset': spaces.Tuple(
        [spaces.Discrete(9), spaces.Dict(a=spaces.Discrete(9))]
    ),
}
OTHER_SPACES = {
    'start': spaces.Discrete(3, start=-1),
    'starts': spaces.MultiDiscrete([2, 3], start=[-5, 5]),
    'text': spaces.Text(4),
}


class Old(Sampling):
    """Has the API that Gym dropped in 0.26."""

    def seed(self, seed):
        self.observation_space.seed(seed)

    def reset(self):
        return super().reset()[0]

    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        if truncated:
            info['TimeLimit.truncated'] = not terminated
        return observation, reward, terminated or truncated, info


class Restarting(Sampling, gymnasium.utils.EzPickle):
    pass


def started(inner, kind=aow.GymWrapper):
    env = kind(inner, seed=0)
    env.reset()
    return env


def showing(value, space):
    inner = Sampling(space)
    inner.observe = lambda: value
    return inner


class SpacesTest(parameterized.TestCase):
    @parameterized.named_parameters(SPACES.items())
    def test_specs_are_acmes(self, space):
        ours, acmes = (x.GymWrapper(Sampling(space, space)) for x in (aow, acme_files))
        for role in 'observation', 'action', 'reward', 'discount':
            self.assertEqual(
                *(repr(getattr(x, f'{role}_spec')()) for x in (ours, acmes))
            )

    @parameterized.product(name=[*SPACES, *OTHER_SPACES], kind=[Sampling, Old])
    def test_values_pass_both_ways(self, name, kind):
        space = copy.deepcopy({**SPACES, **OTHER_SPACES}[name])
        inner = kind(space, space)
        env = aow.GymWrapper(inner, seed=0)
        for _ in range(8):
            timestep = env.step(action := space.sample())
            np.testing.assert_equal(timestep.observation, inner.shown[-1])
            if not timestep.first():
                self.assertIn(inner.actions[-1], space)
                np.testing.assert_equal(inner.actions[-1], action)
        testing.check_environment(aow.GymWrapper(kind(space), seed=0))

    def test_specs_cover_a_start(self):
        one, many = (
            aow.GymWrapper(Sampling(OTHER_SPACES[x])).observation_spec()
            for x in ('start', 'starts')
        )
        helpers.assert_spec(one, specs.BoundedArray, (), np.int64, -1, 1)
        helpers.assert_spec(many, specs.BoundedArray, (2,), np.int64, [-5, 5], [-4, 7])

    def test_any_space_of_strings_is_a_string_array(self):
        env = aow.GymWrapper(showing('go', spaces.Space(dtype=str)))
        helpers.assert_spec(env.observation_spec(), specs.StringArray, (), object)
        self.assertEqual(env.reset().observation, 'go')

    @parameterized.parameters(
        (spaces.Discrete(2), True, np.int64(1)),
        (spaces.Box(0, 1, (2,)), [0.5, 1], np.float32([0.5, 1])),
        (spaces.Box(0, 1, (1,)), np.array([0.1]), np.float32([0.1])),
        (spaces.Tuple([spaces.Discrete(2)]), [1], (np.int64(1),)),
        (
            spaces.Dict(a=spaces.Discrete(3), b=spaces.Discrete(3)),
            {'b': 2, 'a': 1},
            {'a': np.int64(1), 'b': np.int64(2)},
        ),
    )
    def test_loose_values_are_made_to_fit(self, space, value, wanted):
        inner = showing(value, space)
        inner.action_space = space
        helpers.assert_same(started(inner).step(value).observation, wanted)
        helpers.assert_same(inner.actions, [wanted])

    @parameterized.parameters((np.array(2),), np.int32(2), 2.0)
    def test_a_discrete_action_arrives_as_an_int(self, action):
        env = started(Sampling())
        env.step(action)
        self.assertEqual([(type(x), x) for x in env.actions], [(int, 2)])

    def test_a_box_action_is_copied_and_may_overshoot(self):
        env = started(Sampling(action_space=spaces.Box(0, 1, (1,))))
        env.step(action := np.float32([7]))
        action[0] = 0
        helpers.assert_same(env.actions, [np.float32([7])])

    @parameterized.parameters(
        (spaces.Discrete(3), -1, r'-1 is not in Discrete\(3\)'),
        (spaces.Discrete(3), 0.5, 'expected int64'),
        (spaces.Discrete(3), None, 'expected dtype int64'),
        (OTHER_SPACES['start'], 2, '2 is not in'),
        (spaces.MultiDiscrete([2, 2]), [0, 2], 'is not in'),
        (spaces.Text(2), 'abc', 'is not in'),
        (spaces.Box(0, 1, (2,)), 0.5, r'expected shape \(2,\)'),
    )
    def test_gym_never_gets_a_bad_action(self, space, action, message):
        env = started(Sampling(action_space=space))
        self.assertRaisesRegex(ValueError, f'action.*{message}', env.step, action)
        self.assertEmpty(env.actions)

    def test_names_a_bad_observation(self):
        space = spaces.Dict(a=spaces.Box(0, 1, (2,)))
        env = aow.GymWrapper(showing({'a': np.zeros(3)}, space))
        self.assertRaisesRegex(ValueError, r"'a': expected shape \(2,\)", env.reset)

    def test_refuses_other_spaces_by_name(self):
        space = spaces.Dict(path=spaces.Sequence(spaces.Discrete(2)))
        with self.assertRaisesRegex(ValueError, 'path: .* a Sequence space'):
            aow.GymWrapper(Sampling(space))


class EpisodesTest(parameterized.TestCase):
    @parameterized.product(
        [
            {'ending': (True, False), 'discount': 0.0},
            {'ending': (True, True), 'discount': 0.0},
            {'ending': (False, True), 'discount': 1.0},
        ],
        kind=[Sampling, Old],
    )
    def test_endings(self, ending, discount, kind):
        inner = kind(length=2)
        inner.ending = ending
        env = aow.GymWrapper(inner)
        first = StepType.FIRST, None, None
        helpers.assert_same(
            [env.step(x)[:3] for x in (None, 0, 0, 'ignored')],
            [first, (StepType.MID, 1.0, 1.0), (StepType.LAST, 2.0, discount), first],
        )

    @parameterized.parameters((2,), (np.float32(2),), (np.array([2.0]),))
    def test_a_reward_is_one_float64(self, reward):
        env = started(inner := Sampling())
        inner.step = lambda _: (inner.observe(), reward, False, False, {})
        helpers.assert_same(env.step(0).reward, np.float64(2))
        reward = [1, 2]
        self.assertRaisesRegex(ValueError, 'reward: expected shape', env.step, 0)

    def test_seeds_the_first_reset_alone(self):
        env = aow.GymWrapper(Sampling(), seed=0)
        env.reset(), env.reset()
        self.assertEqual(env.seeds, [0, None])

    def test_seeds_the_old_api(self):
        one, same, other = (
            aow.GymWrapper(Old(), seed=x).reset().observation.tolist()
            for x in (1, 1, 2)
        )
        self.assertEqual(one, same)
        self.assertNotEqual(one, other)

    def test_a_leftover_seed_method_does_not_make_the_api_old(self):
        class Leftover(Sampling):
            seed = mock.Mock()

            def reset(self, **kwargs):
                return super().reset(**kwargs)

        self.assertEqual(started(Leftover()).seeds, [0])
        Leftover.seed.assert_not_called()

    def test_reaches_the_attributes_of_each_of_gyms_layers(self):
        env = started(gymnasium.Wrapper(middle := gymnasium.Wrapper(Sampling())))
        middle.length = 7
        self.assertEqual((env.length, env.seeds), (7, [0]))

    @parameterized.parameters((Sampling, {'steps': 0}), (Old, None))
    def test_info_is_the_latest(self, kind, after_reset):
        env = aow.GymWrapper(kind())
        self.assertIsNone(env.get_info())
        env.reset(), env.step(0)
        self.assertEqual(env.get_info(), {'steps': 1})
        env.reset()
        self.assertEqual(env.get_info(), after_reset)

    def test_a_refused_last_or_a_failed_reset_ends_the_episode(self):
        for fail in lambda env: env.step(0), lambda env: env.reset():
            env = started(Sampling(length=1))
            env.environment.observe = lambda: 'bad'
            self.assertRaises(ValueError, fail, env)
            del env.environment.observe
            self.assertTrue(env.step(0).first())

    @parameterized.parameters(copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)))
    def test_a_copy_carries_on_or_raises(self, copier):
        for steps in 0, 2, 4:
            env = aow.GymWrapper(Sampling(), seed=0)
            for _ in range(steps):
                env.step(0)
            twin = copier(env)
            helpers.assert_same(*([x.step(1) for _ in range(6)] for x in (twin, env)))
        env = aow.StepLimitWrapper(aow.GymWrapper(gymnasium.Wrapper(Restarting())))
        self.assertRaisesRegex(TypeError, 'Restarting: as an EzPickle', copier, env)

    @parameterized.parameters(0.1, -3, True, np.float32(0.1), np.int64(2**53 + 1))
    def test_a_scalar_reward_is_read_as_an_array_of_it_is(self, reward):
        def read(value):
            env = started(Sampling())
            env.environment.step = lambda _: ([0, 0], value, False, False, {})
            return env.step(0).reward

        helpers.assert_same(read(reward), read(np.array([reward])))

    def test_forwards_to_the_gym_environment(self):
        inner = Sampling()
        inner.close = mock.Mock()
        with aow.GymWrapper(inner, seed=1) as env:
            self.assertIs(env.environment, inner)
            self.assertIs(env.action_space, inner.action_space)
            self.assertEqual(repr(env), f'GymWrapper({inner!r}, seed=1)')
        inner.close.assert_called_once()
        self.assertEmpty(inner.seeds)

    def test_refuses_what_is_no_single_gym_environment(self):
        vector = gymnasium.vector.SyncVectorEnv([Sampling])
        self.assertRaisesRegex(TypeError, 'SyncVectorEnv is a', aow.GymWrapper, vector)
        for wrong in 'CartPole-v1', Sampling, aow.GymWrapper(Sampling()):
            self.assertRaisesRegex(TypeError, 'must be a Gym', aow.GymWrapper, wrong)
        self.assertRaisesRegex(TypeError, 'seed', aow.GymWrapper, Sampling(), seed='1')

    def test_importing_the_package_imports_no_extra(self):
        code = (
            'import sys; sys.modules.update(gym=None, gymnasium=None, ale_py=None); '
            'from acme_obs_wrappers import AtariWrapper, GymWrapper, mujoco'
        )
        subprocess.run([sys.executable, '-c', code], check=True)


class GymAtariAdapterTest(parameterized.TestCase):
    def test_specs_are_acmes_and_values_fit_them(self):
        ours, acmes = (x.GymAtariAdapter(Game(length=9)) for x in (aow, acme_files))
        self.assertEqual(repr(ours.observation_spec()), repr(acmes.observation_spec()))
        self.assertEqual(repr(ours.action_spec()), repr(acmes.action_spec()))
        testing.check_environment(ours)

    @parameterized.parameters([([2],), ((np.int32(2),),), ([np.array([2])],)])
    def test_steps(self, action):
        env = started(gymnasium.Wrapper(game := Game()), aow.GymAtariAdapter)
        observation = [env.step(action) for _ in range(7)][-1].observation
        helpers.assert_same(observation, (game.screen, np.float64(8)))
        self.assertEqual((game.actions, env.get_info()), ([2] * 7, {'frame': 7}))

    @parameterized.parameters([(2,), ([1, 2],), (None,), ([-1],), ([np.ones(2)],)])
    def test_refuses_a_bad_action(self, action):
        env = started(Game(), aow.GymAtariAdapter)
        self.assertRaisesRegex(ValueError, '^action', env.step, action)
        self.assertEmpty(env.actions)

    def test_refuses_what_is_no_game(self):
        self.assertRaisesRegex(TypeError, 'Atari', aow.GymAtariAdapter, Sampling())

    def test_a_chain_on_it_can_be_copied(self):
        env = gym_fakes.atari(Game(), zero_discount_on_life_loss=True)
        env.reset(), env.step(1)
        twin = pickle.loads(pickle.dumps(env))
        helpers.assert_same(*([x.step(1) for _ in range(20)] for x in (twin, env)))


class RoundTripContractTest(testing.WrapperContractMixin, absltest.TestCase):
    # These need what Gym's API does not carry: specs that change, a FIRST or a batch
    # from `step`, and the attributes of the dm_env behind it.
    test_specs_follow_the_inner_ones = None
    test_step_after_last_forgets_the_last_episode = None
    test_makes_no_calls_of_its_own = None
    test_refuses_batched_timesteps = None
    test_forwards_attributes = None
    test_closes_the_inner_environment = None
    test_repr_shows_the_chain = None

    def make_wrapper(self, environment):
        return aow.GymWrapper(gymnasium_adapter.GymnasiumAdapter(environment))


if __name__ == '__main__':
    absltest.main()
