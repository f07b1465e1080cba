"""Tests NoopStartsWrapper."""

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import gym_fakes
import helpers
from acme_obs_wrappers import testing


def fake(action_spec=None, length=40):
    action_spec = action_spec or specs.DiscreteArray(3, np.int64)
    return testing.FakeEnvironment(helpers.FLOAT, action_spec, episode_length=length)


class NoopStartsTest(parameterized.TestCase):
    @parameterized.product(length=[1, 4, 40], noop_max=[0, 30])
    def test_starts_after_the_no_ops_with_no_reward(self, length, noop_max):
        env = aow.NoopStartsWrapper(fake(length=length), 2, noop_max, seed=5)
        twin, counts = fake(length=length), np.random.RandomState(5)
        for _ in range(8):
            wanted = twin.reset()
            for _ in range(counts.randint(noop_max + 1)):
                if (wanted := twin.step(2)).last():
                    wanted = twin.reset()
            helpers.assert_same(env.reset(), dm_env.restart(wanted.observation))
            self.assertEqual(env.last_action, twin.last_action)
            helpers.assert_same(env.step(1), twin.step(1))

    def test_takes_the_seeded_count_when_step_follows_last(self):
        env, counts = aow.NoopStartsWrapper(fake(), seed=3), np.random.RandomState(3)
        for _ in range(4):
            before = env.tick
            self.assertTrue(env.step(None).first())
            self.assertEqual(env.tick - before, 1 + counts.randint(31))
            while not env.step(1).last():
                pass

    def test_one_number_fills_the_action(self):
        spec = {'a': specs.Array((2,), np.float32), 'b': [specs.DiscreteArray(2)]}
        env = aow.NoopStartsWrapper(fake(spec), 1, seed=0)
        env.reset()
        helpers.assert_same(
            env.last_action, {'a': np.ones(2, 'f4'), 'b': [np.int32(1)]}
        )

    def test_any_other_action_is_copied_and_handed_on(self):
        action = np.array([0.5, -0.5])
        env = aow.NoopStartsWrapper(fake(specs.Array((2,), float)), action, seed=0)
        for _ in range(2):
            action[0] = 9
            env.reset()
            self.assertEqual(env.last_action.tolist(), [0.5, -0.5])
            action = env.last_action

    @parameterized.parameters(5.0, ([5.0],), np.array([5.0]), ([0.0, 0.0],))
    def test_a_no_op_that_does_not_fit_is_refused_in_any_form(self, action):
        with self.assertRaisesRegex(ValueError, 'noop_action=.* is not valid'):
            aow.NoopStartsWrapper(fake(specs.BoundedArray((1,), float, -1, 1)), action)

    def test_takes_at_least_the_fewest(self):
        env, counts = aow.NoopStartsWrapper(fake(), 0, 3, 0, noop_min=2), set()
        for _ in range(20):
            before = env.tick
            env.reset()
            counts.add(env.tick - before - 1)
        self.assertEqual(counts, {2, 3})

    @parameterized.parameters(4, 2**70)
    def test_the_hook_seeds_as_the_argument_does(self, seed):
        env, twin = (aow.NoopStartsWrapper(fake(), seed=x) for x in (None, seed))
        env.reseed(seed)
        helpers.assert_same(*([x.reset() for _ in range(4)] for x in (env, twin)))

    def test_a_game_whose_first_action_is_a_move_is_refused(self):
        game = gym_fakes.Game()
        game.get_action_meanings = lambda: ['FIRE', 'NOOP']
        with self.assertRaisesRegex(ValueError, 'is FIRE.*full_action_space=True'):
            aow.NoopStartsWrapper(aow.GymAtariAdapter(game))
        aow.NoopStartsWrapper(aow.GymAtariAdapter(game), 1, seed=0).reset()
        self.assertEqual(set(game.actions), {1})

    def test_goes_inside_or_outside_the_atari_wrapper(self):
        count = np.random.RandomState(0).randint(6)
        inside, outside = gym_fakes.Game(), gym_fakes.Game()
        env = aow.NoopStartsWrapper(aow.GymAtariAdapter(inside), 0, 5, 0)
        aow.AtariWrapper(env).reset()
        aow.NoopStartsWrapper(gym_fakes.atari(outside), 0, 5, 0).reset()
        self.assertEqual(
            (inside.actions, outside.actions), ([0] * count, [0] * 4 * count)
        )

    @parameterized.parameters(
        ('noop_max', -1, ValueError),
        ('noop_max', 10**12, ValueError),
        ('noop_min', 31, ValueError),
        ('noop_max', None, TypeError),
        ('noop_action', 3, ValueError),
        ('noop_action', 0.5, ValueError),
        ('seed', 'a', TypeError),
    )
    def test_names_a_bad_argument(self, name, value, error):
        with self.assertRaisesRegex(error, name):
            aow.NoopStartsWrapper(fake(), **{name: value})


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.NoopStartsWrapper(environment, noop_max=3, seed=1)


if __name__ == '__main__':
    absltest.main()
