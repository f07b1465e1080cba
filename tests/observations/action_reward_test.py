"""Tests of observing the previous action and reward."""

import collections
import copy

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Pair, Scripted, assert_same, assert_spec

ACTION = specs.BoundedArray((2,), 'f4', [-1, 2], 4)
REWARD = specs.BoundedArray((), float, 1, 9)


def make(spec=FLOAT, frames=(1.0, 2.0), action_spec=ACTION, reward=3, **arguments):
    inner = Scripted(
        spec, frames, frames, reward=reward, action_spec=action_spec, reward_spec=REWARD
    )
    return aow.ObservationActionRewardWrapper(inner, **arguments)


class ObservationActionRewardWrapperTest(parameterized.TestCase):
    @parameterized.parameters((False, [-1, 2], 1.0), (True, [0, 0], 0.0))
    def test_timeline(self, zero_first, action, reward):
        env = make(zero_first=zero_first)
        timesteps = [env.reset(), env.step([3, 4]), env.step([4, 4]), env.step([2, 3])]
        first = aow.OAR(1.0, np.float32(action), reward)
        assert_same(
            [x.observation for x in timesteps],
            [
                first,
                aow.OAR(2.0, np.float32([3, 4]), 3.0),
                first,
                aow.OAR(2.0, np.float32([2, 3]), 3.0),
            ],
        )
        self.assertEqual([x.reward for x in timesteps], [None, 3, None, 3])
        self.assertEqual(env.actions, [[3, 4], [2, 3]])  # After LAST it resets.

    @parameterized.parameters((False, [-1, 2], 1), (True, [-1, 0], 0))
    def test_zeros_widen_the_bounds_of_the_observation_alone(
        self, zero_first, low, least
    ):
        env = make(zero_first=zero_first)
        _, action, reward = env.observation_spec()
        assert_spec(action, specs.BoundedArray, (2,), 'f4', low, 4)
        assert_spec(reward, specs.BoundedArray, (), float, least, 9)
        self.assertEqual((env.action_spec(), env.reward_spec()), (ACTION, REWARD))

    def test_a_reward_on_first_is_not_shown(self):
        env = make()
        env.timesteps[0] = env.timesteps[0]._replace(reward=5.0)
        self.assertEqual(env.reset().observation.reward, 1)

    def test_nested_and_discrete_actions(self):
        spec = {'pick': specs.DiscreteArray(3), 'say': specs.StringArray(())}
        env = make(action_spec=spec, zero_first=True)
        self.assertEqual(env.reset().observation.action, {'pick': 0, 'say': ''})
        got = env.step({'say': 'hi', 'pick': 2}).observation.action
        assert_same(got, {'pick': np.int32(2), 'say': np.array('hi', object)})
        self.assertIsInstance(
            env.observation_spec().action['pick'], specs.DiscreteArray
        )

    @parameterized.parameters(
        (collections.OrderedDict, collections.OrderedDict), (dict, dict), (Pair, dict)
    )
    def test_merge(self, kind, wanted):
        frame = kind(left=1.0, right=2.0)
        env = make(kind(left=FLOAT, right=FLOAT), [frame] * 2, merge=True)
        env.reset()
        got = env.step([3, 4]).observation
        assert_same(
            got, wanted(left=1.0, right=2.0, action=np.float32([3, 4]), reward=3.0)
        )
        self.assertEqual(list(env.observation_spec()), list(got))
        self.assertLen(frame, 2)

    @parameterized.parameters(FLOAT, specs.StringArray(()))
    def test_none_within_an_action_never_reaches_the_simulator(self, spec):
        inner = Scripted(FLOAT, [0, 0], action_spec={'a': FLOAT, 'b': spec})
        env = aow.ObservationActionRewardWrapper(inner)
        env.reset()
        with self.assertRaisesRegex(ValueError, "action 'b': .*None"):
            env.step({'a': 1.0, 'b': None})
        self.assertEmpty(inner.actions)

    def test_none_within_a_reward_is_refused_but_at_first(self):
        inner = Scripted(FLOAT, [0, 0], reward=[None], reward_spec=[FLOAT])
        inner.timesteps[0] = inner.timesteps[0]._replace(reward=[None])
        env = aow.ObservationActionRewardWrapper(inner)
        self.assertEqual(env.reset().observation.reward, [0])
        self.assertRaisesRegex(ValueError, r'reward\[0\]: .*None', env.step, 0.0)

    def test_a_missing_action_or_reward_is_not_made_up(self):
        env = make()
        env.reset()
        for twin in copy.deepcopy(env), env:
            self.assertRaisesRegex(ValueError, 'action: .*got None', twin.step, None)
            self.assertEmpty(twin.actions)
        env = make(reward=None)
        env.reset()
        self.assertRaisesRegex(ValueError, 'reward: .*got None', env.step, [3, 4])

    @parameterized.parameters(
        (
            {'spec': {'reward': FLOAT}, 'merge': True},
            ValueError,
            "overwrite .*'reward'",
        ),
        (
            {'spec': {'action': FLOAT}, 'merge': True},
            ValueError,
            "overwrite .*'action'",
        ),
        ({'merge': True}, ValueError, 'needs an observation with keys, not a bare'),
        ({'merge': 1}, TypeError, 'merge must be'),
        ({'zero_first': 'no'}, TypeError, 'zero_first must be'),
    )
    def test_bad_arguments(self, arguments, error, message):
        self.assertRaisesRegex(error, message, make, **arguments)


class NoLimitTest(parameterized.TestCase):
    @parameterized.parameters('f8', 'f4', 'i4')
    def test_a_delays_open_bound_starts_at_zero(self, dtype):
        reward = specs.BoundedArray((), dtype, -1, 1)
        env = aow.DelayedRewardWrapper(Scripted(FLOAT, [0], reward_spec=reward), 2)
        first = aow.ObservationActionRewardWrapper(env).reset()
        assert_same(first.observation.reward, np.zeros((), dtype))

    def test_each_element_goes_by_its_own_minimum(self):
        low = [-2, -1e10, -np.inf, np.finfo('f4').min, -np.inf]
        action = specs.BoundedArray((5,), 'f4', low, [1, 1, 1, 1, -3])
        env = aow.ObservationActionRewardWrapper(
            Scripted(FLOAT, [0], action_spec=action)
        )
        assert_same(env.reset().observation.action, np.float32([-2, 0, 0, 0, -3]))


if __name__ == '__main__':
    absltest.main()
