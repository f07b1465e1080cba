"""`profile`, on a clock that only the layers move."""

import pickle
import time
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import _chains, testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class Slow(helpers.Forwarding):
    """Takes some seconds before its inner step, as many after, and 1,000 to reset."""

    now = 0

    def __init__(self, env, seconds):
        super().__init__(env)
        self.seconds = seconds

    def reset(self):
        Slow.now += 1000
        return self.env.reset()

    def step(self, action):
        Slow.now += self.seconds
        timestep = self.env.step(action=action)
        Slow.now += self.seconds
        return timestep


def state():
    return helpers.Simulated(helpers.FLOAT, episode_length=12)


def attributes(env):
    return [sorted(vars(link)) for link in _chains.links(env)]


class ProfileTest(parameterized.TestCase):
    def test_each_layer_gets_its_own_time_for_one_outer_step(self):
        env = Slow(aow.ActionRepeatWrapper(Slow(state(), 1), 4), 5)
        with mock.patch.object(time, 'perf_counter', lambda: Slow.now):
            result = aow.profile(env, num_steps=7)
        self.assertEqual(
            result.rows,
            (
                ('Simulated', 4, 0),
                ('Slow', 4, 8),
                ('ActionRepeatWrapper', 1, 0),
                ('Slow', 1, 10),
            ),
        )
        self.assertEqual((result.seconds, result.notes), (18, ()))
        self.assertRegex(str(result), r'\nSlow +4 +8,000,000.0 +44% #{9}\n')
        self.assertRegex(str(result), r'\nOne step +1 +18,000,000.0 +100%$')

    def test_the_chain_renders_as_often_as_without_the_timers(self):
        def renders(play):
            play(aow.ActionRepeatWrapper(catalog.pixels(inner := state()), 4))
            return inner.renders

        self.assertEqual(
            renders(lambda x: aow.profile(x, num_steps=3)),
            renders(lambda x: catalog.play(x, 4)),
        )

    def test_a_layer_that_is_passed_over_is_named(self):
        outer = helpers.Forwarding(aow.CopyGuardWrapper(state()))
        outer.step = kept = outer.env.step
        result = aow.profile(aow.StepLimitWrapper(outer), num_steps=3)
        self.assertEqual([row.calls for row in result.rows], [1, 0, 1, 1])
        self.assertRegex(result.notes[0], '^Forwarding .* time of CopyGuardWrapper')
        self.assertRegex(str(result), '\n\nNote: Forwarding takes a direct path')
        self.assertIs(outer.step, kept)

    @parameterized.parameters(catalog.MAIN)
    def test_the_chain_is_left_as_it_was(self, name):
        env = catalog.WRAPPERS[name](catalog.fake())
        catalog.play(env, 14)
        before = attributes(env)
        self.assertEqual(aow.profile(env, num_steps=14).rows[-1].calls, 1)
        self.assertEqual(attributes(env), before)
        self.assertTrue(pickle.loads(pickle.dumps(env)).reset().first())

    def test_also_after_an_interrupt(self):
        env = aow.CopyGuardWrapper(aow.CopyGuardWrapper(state()))
        before = attributes(env)
        with mock.patch.object(
            helpers.Simulated, 'step', side_effect=KeyboardInterrupt
        ):
            self.assertRaises(KeyboardInterrupt, aow.profile, env)
        self.assertEqual(attributes(env), before)

    def test_gym_in_and_out(self):
        env = aow.ActionRepeatWrapper(aow.GymWrapper(gymnasium.make('Pendulum-v1')), 50)
        rows = aow.profile(GymnasiumAdapter(env), num_steps=6).rows
        self.assertEqual((rows[0].name, rows[0].calls), ('PendulumEnv', 50))
        self.assertEqual([x.calls for x in rows[-3:]], [50, 1, 1])
        self.assertTrue(all(row.seconds > 0 for row in rows))

    def test_actions_are_valid_and_modest_for_any_spec(self):
        spec = {
            'open': specs.Array((2,), np.float32),
            'no_limit': specs.BoundedArray((2,), float, -1e10, 1e10),
            'half': specs.BoundedArray((2,), float, [5, -np.inf], [np.inf, -5]),
            'wide': specs.BoundedArray((), np.uint64, 0, 2**64 - 1),
            'others': [specs.DiscreteArray(3), specs.Array((), bool)],
            'text': specs.StringArray(()),
        }
        env = testing.FakeEnvironment(helpers.FLOAT, spec)  # It checks each action.
        aow.profile(env, num_steps=20)
        for key, limit in ('open', 1), ('no_limit', 1), ('half', 6):
            self.assertBetween(np.abs(env.last_action[key]).max(), 1e-9, limit)

    def test_bad_arguments(self):
        vector = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make('CartPole-v1')])
        self.assertRaisesRegex(TypeError, 'not the vector', aow.profile, vector)
        self.assertRaisesRegex(TypeError, 'environment', aow.profile, 3)
        self.assertRaisesRegex(
            ValueError, 'num_steps', aow.profile, state(), num_steps=0
        )


if __name__ == '__main__':
    absltest.main()
