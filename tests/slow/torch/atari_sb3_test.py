"""The manual's Atari recipes beside Stable-Baselines3's own wrappers, in its loops."""

import functools
import tempfile

import gymnasium
import numpy as np
import stable_baselines3 as sb3
from absl.testing import parameterized
from gymnasium import wrappers
from stable_baselines3.common import atari_wrappers, env_util, evaluation, monitor

import atari_peers
from atari_peers import load, recipes


def cleanrls(name):
    """The wrappers of ppo_atari.py, which are copies of Stable-Baselines3's."""
    env = wrappers.RecordEpisodeStatistics(load(name))
    env = atari_wrappers.MaxAndSkipEnv(atari_wrappers.NoopResetEnv(env, 1))
    env = atari_wrappers.FireResetEnv(atari_wrappers.EpisodicLifeEnv(env))
    env = wrappers.ResizeObservation(atari_wrappers.ClipRewardEnv(env), (84, 84))
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)


def our_cleanrls(name):
    return recipes()['make_as_cleanrl'](name, 1, 'gymnasium')


def theirs(name, **options):
    return env_util.make_atari_env(f'ale_py:{name}NoFrameskip-v4', **options)


class AlwaysFires:
    def predict(self, observations, **_):
        return np.ones(len(observations), int), None


class StableBaselines3Test(parameterized.TestCase):
    # MsPacman has no FIRE, and Qbert plays on for a while after its last life.
    @parameterized.parameters(
        ('Breakout', 6),
        ('SpaceInvaders', 4),
        ('Seaquest', 5),
        ('MsPacman', 4),
        ('Qbert', 5),
    )
    def test_whole_games(self, name, num_lives):
        games = [monitor.Monitor(load(name)) for _ in range(2)]
        atari_peers.assert_same_episodes(
            atari_wrappers.AtariWrapper(games[0], 0),
            recipes()['AsSb3'](games[1], 0),
            num_lives,
        )
        self.assertNotEmpty(games[0].episode_returns)
        self.assertEqual(*((x.episode_returns, x.episode_lengths) for x in games))

    def test_info_and_last_screens_with_one_no_op_and_no_monitor(self):
        seen = atari_peers.assert_same_game(
            recipes()['AsSb3'](load('Breakout'), 1),
            atari_wrappers.AtariWrapper(load('Breakout'), 1),
        )
        self.assertGreater(seen['episodes'], 2)

    def test_evaluate_policy_reports_the_games_score(self):
        got, wanted = (
            evaluation.evaluate_policy(
                AlwaysFires(),
                make('SpaceInvaders', seed=0, wrapper_kwargs={'noop_max': 0}),
                n_eval_episodes=1,
                return_episode_rewards=True,
            )
            for make in (recipes()['make_as_sb3'], theirs)
        )
        self.assertEqual(got, wanted)
        self.assertEqual(got[0], [285])

    def test_ppo_logs_the_same_scores(self):
        def logs(make):
            folder = self.enter_context(tempfile.TemporaryDirectory())
            options = {'seed': 0, 'wrapper_kwargs': {'noop_max': 1}}
            envs = make('Breakout', n_envs=2, monitor_dir=folder, **options)
            agent = sb3.PPO(
                'MlpPolicy',
                envs,
                n_steps=128,
                n_epochs=1,
                seed=0,
                policy_kwargs={'net_arch': [4]},
            ).learn(512)
            envs.close()
            files = monitor.get_monitor_files(folder)
            options = {'delimiter': ',', 'skiprows': 2, 'usecols': (0, 1), 'ndmin': 2}
            written = [row for x in files for row in np.loadtxt(x, **options).tolist()]
            return [[x['r'], x['l']] for x in agent.ep_info_buffer], sorted(written)

        logged, written = logs(recipes()['make_as_sb3'])
        self.assertEqual((logged, written), logs(theirs))
        self.assertGreater(len(logged), 1)
        self.assertEqual(sorted(logged), written)


class CleanRlTest(parameterized.TestCase):
    @parameterized.parameters(('Breakout', 6), ('Qbert', 5))
    def test_whole_games(self, name, num_lives):
        env = cleanrls(name)
        atari_peers.assert_same_episodes(env, our_cleanrls(name), num_lives)
        self.assertEqual(env.get_wrapper_attr('episode_count'), 1)

    def test_info_and_last_screens(self):
        seen = atari_peers.assert_same_game(
            our_cleanrls('Breakout'), cleanrls('Breakout')
        )
        self.assertGreater(seen['episodes'], 2)

    def test_its_loop_logs_the_same_scores(self):
        # As under Gymnasium 0.29, a finished game's info arrives in 'final_info'.
        got, wanted = (
            atari_peers.logged_scores(
                gymnasium.vector.SyncVectorEnv(
                    [functools.partial(make, 'Qbert')] * 2,
                    autoreset_mode=gymnasium.vector.AutoresetMode.SAME_STEP,
                ),
                400,
            )
            for make in (our_cleanrls, cleanrls)
        )
        self.assertEqual(got, wanted)
        self.assertGreaterEqual(max(x[2] for x in got), 25)  # Qbert's least reward.
