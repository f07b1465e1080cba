"""Tests of `ExtendedTimeStepWrapper`."""

import pickle

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec

FIRST, MID, LAST = dm_env.StepType
ACTION = specs.BoundedArray((2,), np.float32, -1, 1, 'torque')


def wrapped(*arguments, **options):
    return aow.ExtendedTimeStepWrapper(testing.FakeEnvironment(*arguments, **options))


class ExtendedTimeStepTest(parameterized.TestCase):
    def test_answers_to_names_and_to_positions(self):
        timestep = aow.ExtendedTimeStep(MID, 2, 3, 4, 5)
        names = 'step_type', 'reward', 'discount', 'observation', 'action'
        self.assertEqual([timestep[x] for x in names], [MID, 2, 3, 4, 5])
        self.assertEqual((timestep[1], timestep[-1], timestep[2:4]), (2, 5, (3, 4)))
        self.assertEqual(timestep._replace(reward=7)['reward'], 7)
        self.assertEqual(pickle.loads(pickle.dumps(timestep))['action'], 5)
        self.assertRaisesRegex(KeyError, 'count', lambda: timestep['count'])

    @parameterized.parameters(FIRST, MID, LAST)
    def test_tells_its_step_type(self, step_type):
        timestep = aow.ExtendedTimeStep(step_type, 0, 0, 0, 0)
        got = timestep.first(), timestep.mid(), timestep.last()
        self.assertEqual(got, tuple(step_type == x for x in (FIRST, MID, LAST)))


class WrapperTest(parameterized.TestCase):
    def test_adds_each_action_and_fills_each_first(self):
        env = wrapped(FLOAT, ACTION, episode_length=2)
        twin = testing.FakeEnvironment(FLOAT, ACTION, episode_length=2)
        for i in range(7):
            action = np.float32([i, -i]) / 8
            wanted = aow.ExtendedTimeStep(*twin.step(action), action)
            if i % 3 == 0:
                wanted = wanted._replace(reward=0.0, discount=1.0, action=0 * action)
            assert_same(env.step(action), wanted)
        assert_same(env.reset()[1::3], (0.0, np.zeros(2, np.float32)))

    def test_a_discount_of_0_stays_0(self):
        env = aow.ExtendedTimeStepWrapper(Scripted(FLOAT, [1, 2], discount=0.0))
        self.assertEqual([env.reset().discount, env.step(0).discount], [1, 0])

    @parameterized.parameters('f8', 'f4', 'i2')
    def test_scalars_are_scalars_of_their_specs_dtype(self, dtype):
        spec = specs.Array((), dtype)
        parts = {'reward': np.array(3, dtype), 'discount': 1}
        inner = Scripted(FLOAT, [1, 2], **parts, reward_spec=spec, discount_spec=spec)
        env = aow.ExtendedTimeStepWrapper(inner)
        values = [*env.reset()[1:3], *env.step(0)[1:3]]
        assert_same(values, list(np.array([0, 1, 3, 1], dtype)))
        self.assertTrue(all(map(np.isscalar, values)))

    @parameterized.parameters(
        (specs.Array((2,), 'u1', 'pixels'), ACTION),
        (specs.StringArray(()), specs.DiscreteArray(3)),
    )
    def test_names_bare_specs(self, observation, action):
        env = wrapped(observation, action)
        for name, inner in ('observation', observation), ('action', action):
            spec = getattr(env, f'{name}_spec')()
            self.assertEqual((spec.name, type(spec), spec), (name, type(inner), inner))
            self.assertNotEqual(inner.name, name)
            spec.validate(env.reset()[spec.name])

    def test_nests_keep_their_names_and_are_filled_leaf_by_leaf(self):
        nest = {'a': ACTION, 'b': [specs.DiscreteArray(3)]}
        env = wrapped(nest, nest, nest, nest)
        for spec in env.observation_spec(), env.action_spec():
            self.assertEqual(spec['a'].name, 'torque')
        first = env.reset()
        zeros, ones = ({'a': np.float32([x, x]), 'b': [np.int32(x)]} for x in (0, 1))
        assert_same([first.action, first.reward, first.discount], [zeros, zeros, ones])
        assert_same(env.step({'b': [1], 'a': [1, 1]}).action, ones)

    def test_bounds_hold_the_first_reward_and_discount(self):
        reward, discount = (specs.BoundedArray((), 'f4', x, x + 0.5) for x in (2, 0))
        env = wrapped(FLOAT, ACTION, reward, discount)
        assert_spec(env.reward_spec(), specs.BoundedArray, (), 'f4', 0, 2.5)
        assert_spec(env.discount_spec(), specs.BoundedArray, (), 'f4', 0, 1)

    @parameterized.parameters(list, np.float32, np.float64)
    def test_the_action_is_a_copy_in_its_specs_dtype(self, form):
        env, action = wrapped(FLOAT, ACTION), form([0.5, 1])
        env.reset().action[:] = 9
        timestep = env.step(action)
        assert_same(env.last_action, np.float32([0.5, 1]))
        action[0] = env.last_action[1] = 9
        assert_same(timestep.action, np.float32([0.5, 1]))
        assert_same(env.reset().action, np.float32([0, 0]))

    @parameterized.parameters((None,), ([1, 1, 1],), ('up',))
    def test_a_bad_action_is_refused_unless_it_starts_an_episode(self, action):
        env = wrapped(FLOAT, ACTION, episode_length=1)
        for tick in 1, 3:
            self.assertTrue(env.step(action).first())
            self.assertRaisesRegex(ValueError, 'action: expected', env.step, action)
            self.assertEqual(env.tick, tick)
            env.step([0, 0])

    def test_follows_the_inner_specs(self):
        inner = Scripted(FLOAT, [1], [[1, 2]])
        env = aow.ExtendedTimeStepWrapper(inner)
        env.reset()
        inner.spec = inner.other_specs['action_spec'] = ACTION
        assert_same(env.reset().action, np.zeros(2, np.float32))
        for spec in env.observation_spec(), env.action_spec():
            self.assertEqual(spec, ACTION)

    def test_around_a_running_environment_it_starts_a_new_episode(self):
        inner = Scripted(FLOAT, [1], [2, 3], reward=4.0)
        inner.reset()
        env = aow.ExtendedTimeStepWrapper(inner)
        self.assertEqual(env.step(5), aow.ExtendedTimeStep(FIRST, 0, 1, 2, 0))
        self.assertEqual(env.step(5)[1:], (4, 1, 3, 5))


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    # These two want None for the reward and the discount of a FIRST.
    test_timesteps_fit_specs_and_protocol = test_specs_follow_the_inner_ones = None

    def make_wrapper(self, environment):
        return aow.ExtendedTimeStepWrapper(environment)


class OwnershipTest(absltest.TestCase):
    def test_keeps_no_array_that_the_simulator_reuses(self):
        vector = specs.Array((2,), float)
        env, twin = (
            testing.FakeEnvironment(FLOAT, None, vector, vector, reuse_buffers=reuses)
            for reuses in (True, False)
        )
        env = aow.ExtendedTimeStepWrapper(env)
        got, wanted = ([x.step(np.zeros(2))[1:3] for _ in 'abcd'] for x in (env, twin))
        assert_same(got[1:], wanted[1:])


if __name__ == '__main__':
    absltest.main()
