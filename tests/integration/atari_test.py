"""The Atari wrappers on real games, and the manual's Gym and Atari recipes."""

import copy
import functools

import gymnasium
import numpy as np
import pytest
from absl.testing import absltest, parameterized

import acme_files
import gym_fakes
import helpers
from acme_obs_wrappers import testing

pytest.importorskip('ale_py', reason='pip install ale-py')


def breakout(**options):
    return gymnasium.make('BreakoutNoFrameskip-v0', **options)


@functools.cache
def recipes():
    return helpers.run_page(helpers.ROOT / 'docs' / 'gym-and-atari.md')


class AtariTest(parameterized.TestCase):
    def test_a_whole_game_is_acmes(self):
        options = {'zero_discount_on_life_loss': True, 'expose_lives_observation': True}
        seen = gym_fakes.assert_plays_as_acme(breakout, options, 350)
        self.assertGreaterEqual(seen['MID', 0], 4)
        self.assertGreaterEqual(seen['LAST', 0], 1)

    def test_the_emulators_time_limit_keeps_the_discount(self):
        env = gym_fakes.atari(breakout(max_num_frames_per_episode=10))
        last = [env.step(0) for _ in range(4)][-1]
        self.assertEqual((last.last(), last.discount), (True, 1))
        self.assertEqual(env.get_info()['episode_frame_number'], 10)
        self.assertRaisesRegex(
            TypeError, 'AtariEnv: as an EzPickle', copy.deepcopy, env
        )

    def test_warns_of_a_game_that_skips_frames_itself(self):
        with self.assertWarnsRegex(UserWarning, 'ALE/Pong-v5 has frameskip=4'):
            gym_fakes.atari(gymnasium.make('ALE/Pong-v5'))


class RecipesTest(parameterized.TestCase):
    def test_continuous(self):
        env = recipes()['make_continuous']('Pendulum-v1', seed=0)
        twin = gymnasium.make('Pendulum-v1')
        helpers.assert_same(env.reset().observation, twin.reset(seed=0)[0])
        timestep, wanted = env.step(np.float32([0.5])), twin.step(np.float32([1]))
        helpers.assert_same(timestep.observation, wanted[0])
        helpers.assert_same(timestep.reward, np.float32(wanted[1]))
        testing.check_environment(env, num_episodes=1)

    @parameterized.parameters(
        ('dqn', (84, 84, 4), np.float32),
        ('r2d2', (84, 84, 3), np.float32),
        ('muzero', (84, 84, 3, 1), np.uint8),
    )
    def test_atari(self, agent, shape, dtype):
        env = recipes()[f'make_for_{agent}']('Breakout', seed=0)
        options = {**gym_fakes.OPTIONS[agent]}
        options.pop('flatten_frame_stack', None)
        twin = acme_files.atari(breakout(full_action_space=True), 0, **options)
        for action in np.random.default_rng(0).integers(18, size=60, dtype=np.int32):
            got, wanted = env.step(action), twin.step(action)
            pixels = got.observation.observation if agent == 'r2d2' else got.observation
            helpers.assert_same(pixels, wanted.observation.astype(dtype).reshape(shape))
            self.assertEqual(got[:3], wanted[:3])


if __name__ == '__main__':
    absltest.main()
