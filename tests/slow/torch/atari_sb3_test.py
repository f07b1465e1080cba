"""The manual's Atari recipes beside Stable-Baselines3's own wrappers."""

import ale_py
import gymnasium
from absl.testing import parameterized
from gymnasium import wrappers
from stable_baselines3.common import atari_wrappers

from atari_peers import assert_same_game, recipes

gymnasium.register_envs(ale_py)


def load(name):
    return gymnasium.make(f'{name}NoFrameskip-v4')


class RecipesTest(parameterized.TestCase):
    # MsPacman has no FIRE, and Qbert plays on for a while after its last life.
    @parameterized.parameters(
        ('Breakout', 0),
        ('SpaceInvaders', 0),
        ('Seaquest', 0),
        ('MsPacman', 0),
        ('Qbert', 0),
        ('Breakout', 1),  # Both then take exactly one no-op.
    )
    def test_stable_baselines3s(self, name, noop_max):
        seen = assert_same_game(
            recipes()['make_as_sb3'](name, noop_max),
            atari_wrappers.AtariWrapper(load(name), noop_max),
        )
        self.assertGreater(seen['episodes'], 2)

    @parameterized.parameters('Breakout', 'Qbert')
    def test_cleanrls_with_the_scores_of_whole_games(self, name):
        # Its ppo_atari.py, with Stable-Baselines3's wrappers of the same names.
        env = wrappers.RecordEpisodeStatistics(load(name))
        env = atari_wrappers.MaxAndSkipEnv(atari_wrappers.NoopResetEnv(env, 1))
        env = atari_wrappers.FireResetEnv(atari_wrappers.EpisodicLifeEnv(env))
        env = wrappers.ResizeObservation(atari_wrappers.ClipRewardEnv(env), (84, 84))
        env = wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)
        ours, infos = recipes()['make_as_cleanrl'](name, 1, 'gymnasium'), []
        seen = assert_same_game(ours, env, infos.append)
        (score,) = (x['episode']['r'] for x in infos if 'episode' in x)
        self.assertEqual(ours.get_wrapper_attr('get_statistics')()['return'], score)
        self.assertGreater(seen['episodes'], 2)
