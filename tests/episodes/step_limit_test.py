"""Tests of limiting an episode's steps."""

import dm_env
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, Scripted, assert_same, observe

FIRST, MID, LAST = dm_env.StepType


def step_types(env, count):
    return [x.step_type for x in catalog.play(env, count)]


class StepLimitWrapperTest(parameterized.TestCase):
    def test_ends_with_that_steps_own_values_and_then_resets(self):
        inner = Scripted(FLOAT, [1, 2, 3, 4], [5, 6], reward=8.0, discount=0.5)
        del inner.timesteps[3]
        env = aow.StepLimitWrapper(inner, 2)
        self.assertEqual(
            [env.reset(), *map(env.step, 'abcd')],
            [
                (FIRST, None, None, 1),
                (MID, 8, 0.5, 2),
                (LAST, 8, 0.5, 3),
                (FIRST, None, None, 5),
                (LAST, 8, 0.5, 6),
            ],
        )
        self.assertEqual(inner.actions, [*'abd'])

    @parameterized.parameters(
        (1, 1), (3, 3), (np.int64(4), 4), (2e0, 2), (5, 4), (None, 4), (np.inf, 4)
    )
    def test_episodes_are_as_long_as_the_shorter_limit(self, limit, length):
        env = aow.StepLimitWrapper(
            testing.FakeEnvironment(FLOAT, episode_length=4), limit
        )
        episode = [FIRST, *[MID] * (length - 1), LAST]
        self.assertEqual(step_types(env, 3 * len(episode)), episode * 3)

    def test_any_first_starts_the_count_again(self):
        inner = testing.FakeEnvironment(FLOAT)
        env = aow.StepLimitWrapper(inner, 3)
        catalog.play(env, 3)
        env.reset()
        self.assertEqual(step_types(env, 2), [MID, MID])
        inner._steps_left = 0
        self.assertEqual(step_types(env, 4), [FIRST, MID, MID, LAST])

    def test_a_failed_restart_is_tried_again(self):
        env = aow.StepLimitWrapper(Scripted(FLOAT, [1, 2, 3]), 1)
        observe(env, 2)
        env.timesteps.clear()
        self.assertRaises(IndexError, env.step, 'a')
        env.timesteps.append(dm_env.restart(7))
        self.assertTrue(env.step('b').first())
        self.assertEqual(env.actions, [None])

    def test_a_refused_step_is_not_counted(self):
        inner = Scripted([FLOAT], [[0], 'bad', [1], [2], [3]])
        env = aow.StepLimitWrapper(inner, 2)
        env.reset()
        self.assertRaises(ValueError, env.step, None)
        self.assertEqual([env.step(None).step_type for _ in 'ab'], [MID, LAST])

    def test_a_subclass_may_add_transforms(self):
        class Doubling(aow.StepLimitWrapper):
            def make_transforms(self, inner):
                (leaf,) = inner['reward'].leaves
                return {'reward': transforms.stateless(leaf, FLOAT, lambda x: 2 * x)}

        env = Doubling(Scripted(FLOAT, range(5), reward=1.0), 3)
        env.reset()
        assert_same([env.step(None).reward for _ in range(3)], [2.0] * 3)

    @parameterized.parameters(
        (0, ValueError),
        (-1, ValueError),
        (2.5, TypeError),
        (np.nan, TypeError),
        (True, TypeError),
    )
    def test_bad_limits(self, limit, error):
        with self.assertRaisesRegex(error, 'step_limit must be'):
            aow.StepLimitWrapper(Scripted(FLOAT), limit)


if __name__ == '__main__':
    absltest.main()
