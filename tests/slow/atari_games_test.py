"""AtariWrapper beside Acme's on five games with every option, and in a long run."""

import collections
import gc
import sys

import gymnasium
import numpy as np
import psutil
import pytest
from absl.testing import absltest, parameterized

import gym_fakes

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


if __name__ == '__main__':
    absltest.main()
