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


class Twice(helpers.Forwarding):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


class Camera(helpers.Forwarding):
    def observation_spec(self):
        return specs.Array((16, 16), np.uint8)

    def step(self, action):
        return self.env.step(action)._replace(observation=np.zeros((16, 16), np.uint8))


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

    @parameterized.parameters(
        (
            lambda x: aow.ActionRepeatWrapper(catalog.pixels(x), 4),
            'Mujoco.* 4 .*Repeat',
        ),
        (
            lambda x: Twice(aow.ImageLayoutWrapper(catalog.pixels(x))),
            '2 .*outside Twice',
        ),
        (lambda x: Twice(Camera(x)), 'Camera renders 2 times'),
    )
    def test_images_that_a_repeat_throws_away_get_a_note(self, wrap, wanted):
        result = aow.profile(wrap(state()), num_steps=6)
        (note,) = result.notes
        self.assertRegex(note, wanted)
        self.assertIn('throws away', ' '.join(str(result).split()))

    @parameterized.parameters(
        lambda x: catalog.pixels(aow.ActionRepeatWrapper(x, 4)),
        lambda x: aow.ActionRepeatWrapper(catalog.pixels(x), 1),
        lambda x: Twice(aow.FrameStackingWrapper(catalog.pixels(x), 2)),
    )
    def test_images_that_are_used_get_none(self, wrap):
        self.assertEmpty(aow.profile(wrap(state()), num_steps=6).notes)

    def test_images_that_are_removed_get_one(self):
        def notes(remove):
            env = helpers.Simulated({'height': helpers.FLOAT})
            env = aow.MujocoPixelWrapper(env, height=16, width=16, into='pixels')
            return aow.profile(remove(env), num_steps=1).notes

        (note,) = notes(aow.RemoveVisionWrapper)
        self.assertStartsWith(note, 'RemoveVisionWrapper throws away every image of Mu')
        self.assertEmpty(notes(lambda x: aow.SelectObservationsWrapper(x, 'pixels')))

    def test_a_layer_that_is_passed_over_is_named(self):
        outer = helpers.Forwarding(aow.CopyGuardWrapper(state()))
        outer.step = kept = outer.env.step
        result = aow.profile(aow.StepLimitWrapper(outer), num_steps=3)
        self.assertEqual([row.calls for row in result.rows], [1, 0, 1, 1])
        self.assertRegex(result.notes[0], '^Forwarding .* time of CopyGuardWrapper')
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
