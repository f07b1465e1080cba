"""AtariWrapper beside Acme's on five games, in a long run, and in the recipes."""

import collections
import functools
import gc
import sys
import tempfile

import gymnasium
import numpy as np
import psutil
import pytest
from absl.testing import absltest, parameterized

import acme_files
import gym_fakes
import helpers
from acme_obs_wrappers import testing

pytest.importorskip('ale_py', reason='pip install ale-py')

# Each with the steps in which seeded random play sees lives lost, and the game's end.
GAMES = {
    'Breakout': 300,
    'SpaceInvaders': 700,
    'Seaquest': 700,
    'MsPacman': 600,
    'Qbert': 400,
}
WHOLE_GAMES = 'dqn', 'r2d2', 'muzero', 'lives'


def sticky(name):
    """Returns a function that gives two twins in turn, as loading a game is slow."""
    games = [gymnasium.make(f'{name}NoFrameskip-v0') for _ in range(2)]
    return lambda: games.reverse() or games[0]


class GamesTest(parameterized.TestCase):
    @parameterized.parameters(*GAMES.items())
    def test_every_option_and_whole_games(self, name, steps):
        make, seen = sticky(name), collections.Counter()
        for key, options in gym_fakes.OPTIONS.items():
            with self.subTest(key):
                count = steps if key in WHOLE_GAMES else 80
                here = gym_fakes.assert_plays_as_acme(make, options, count)
                seen += here
                if key in WHOLE_GAMES:
                    self.assertGreater(here['LAST', 0], 0, 'no game over')
        self.assertGreater(seen['MID', 0], 0, 'no life lost')
        self.assertGreater(seen['LAST', 1], 0, 'no time limit')

    @parameterized.parameters('Pong', 'Enduro', 'AirRaid')
    def test_a_still_a_busy_and_a_tall_game(self, name):
        gym_fakes.assert_plays_as_acme(sticky(name), {'max_episode_len': 2001}, 1000)

    def test_memory_stays_flat_over_100_000_steps(self):
        game = gymnasium.make('BreakoutNoFrameskip-v4')
        env = gym_fakes.atari(game, seed=0, action_repeats=2)
        blocks, resident = [], []
        for actions in np.random.default_rng(0).integers(4, size=(10, 10_000)):
            for action in actions:
                env.step(action)
            gc.collect()
            blocks.append(sys.getallocatedblocks())
            resident.append(psutil.Process().memory_info().rss)
        self.assertLess(max(blocks) - blocks[0], 500)
        self.assertLess(max(resident) - resident[0], 2**21)


@functools.cache
def recipes():
    return helpers.run_page(helpers.ROOT / 'docs' / 'gym-and-atari.md')


class RecipesTest(parameterized.TestCase):
    def test_watching(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        with recipes()['make_for_watching']('Pong', folder, seed=0) as env:
            env.reset()
            first = env.raw_observation
            env.step(0), env.step(0)
        frames, rate = helpers.decode(env.latest_filename)
        self.assertEqual((len(frames), rate), (9, 60))
        self.assertLess(np.abs(frames[0].astype(int) - first).mean(), 4)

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
        game = gymnasium.make('BreakoutNoFrameskip-v0', full_action_space=True)
        twin = acme_files.atari(game, 0, **options)
        for action in np.random.default_rng(0).integers(18, size=60, dtype=np.int32):
            got, wanted = env.step(action), twin.step(action)
            pixels = got.observation.observation if agent == 'r2d2' else got.observation
            helpers.assert_same(pixels, wanted.observation.astype(dtype).reshape(shape))
            self.assertEqual(got[:3], wanted[:3])


if __name__ == '__main__':
    absltest.main()
