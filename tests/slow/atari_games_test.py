"""Our Atari recipes beside Acme's and Gymnasium's on five games, and in a long run."""

import collections
import functools
import gc
import os
import sys
import tempfile

import gymnasium
import numpy as np
import psutil
import pytest
from absl.testing import absltest, parameterized

import acme_files
import acme_obs_wrappers as aow
import atari_peers
import gym_fakes
import helpers
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from atari_peers import recipes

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
# An object that each step leaked would show within these. Set more for a long run.
MEMORY_STEPS = int(os.environ.get('ATARI_MEMORY_STEPS', '5000'))


def gymnasiums(name, noop_max):
    game = gymnasium.make(f'{name}NoFrameskip-v4')
    env = gymnasium.wrappers.AtariPreprocessing(game, noop_max)
    return gymnasium.wrappers.FrameStackObservation(env, 4)


def sticky(name):
    """Returns a function that gives two twins in turn, as loading a game is slow."""
    games = [gymnasium.make(f'{name}NoFrameskip-v0') for _ in range(2)]
    return lambda: games.reverse() or games[0]


class Flattened(aow.EnvironmentWrapper):
    """Drops the axis of a stack of one RGB frame."""

    def observation_spec(self):
        return self.environment.observation_spec().replace(shape=(84, 84, 3))

    def reset(self):
        return self.flatten(self.environment.reset())

    def step(self, action):
        return self.flatten(self.environment.step(action))

    def flatten(self, timestep):
        return timestep._replace(observation=timestep.observation[..., 0])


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

    @parameterized.named_parameters(
        ('acme', lambda name: GymnasiumAdapter(recipes()['make_atari'](name))),
        ('sb3', lambda name: recipes()['AsSb3'](atari_peers.load(name))),
        ('gymnasium', lambda name: recipes()['make_as_gymnasium'](name)),
    )
    def test_memory_stays_flat(self, make):
        env = make('Breakout')
        env.reset(seed=0)
        blocks, resident = [], []
        parts = np.random.default_rng(0).integers(4, size=(5, MEMORY_STEPS // 5))
        for actions in parts:
            for action in actions:
                if any(env.step(action)[2:4]):
                    env.reset()
            gc.collect()
            blocks.append(sys.getallocatedblocks())
            resident.append(psutil.Process().memory_info().rss)
        # Caches take some hundreds. A leak would take one for each step.
        self.assertLess(max(blocks) - blocks[0], 2000)
        self.assertLess(max(resident) - resident[0], 2**21)


class GymnasiumTest(parameterized.TestCase):
    @parameterized.parameters(*GAMES)
    def test_the_recipe_is_gymnasiums_over_a_whole_game(self, name):
        ours = recipes()['make_as_gymnasium'](name, noop_max=0)
        atari_peers.assert_same_episodes(gymnasiums(name, 0), ours, 1)

    def test_gymnasiums_recorders_log_the_same_scores_outside_the_adapter(self):
        def in_each(make):
            record = gymnasium.wrappers.RecordEpisodeStatistics
            return gymnasium.vector.SyncVectorEnv([lambda: record(make())])

        def around_all(make):
            envs = gymnasium.vector.SyncVectorEnv([make])
            return gymnasium.wrappers.vector.RecordEpisodeStatistics(envs)

        theirs = functools.partial(gymnasiums, 'Qbert', 1)
        ours = functools.partial(recipes()['make_as_gymnasium'], 'Qbert', 1)
        wanted = atari_peers.logged_scores(in_each(theirs), 400)
        self.assertGreater(wanted[0][2], 0)
        for record in in_each, around_all:
            self.assertEqual(atari_peers.logged_scores(record(ours), 400), wanted)

    def test_with_a_no_op_and_with_the_image_wrapper(self):
        game = aow.GymAtariAdapter(atari_peers.load('Breakout', obs_type='grayscale'))
        env = aow.AtariWrapper(
            aow.NoopStartsWrapper(game, noop_min=1, noop_max=1),
            scale_dims=None,
            grayscaling=False,
            num_stacked_frames=1,
            flatten_frame_stack=True,
        )
        env = aow.ResizeImageWrapper(env, (84, 84), method='cv2_area')
        env = aow.FrameStackingWrapper(env, 4, fill_behavior='first', axis=0)
        ours, theirs = GymnasiumAdapter(env), gymnasiums('Breakout', 1)
        atari_peers.assert_same_game(ours, theirs)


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

    def test_watching_from_outside_films_a_frame_of_each_step(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        game = gymnasium.make('PongNoFrameskip-v4', render_mode='rgb_array')
        with aow.VideoRecorderWrapper(gym_fakes.atari(game), folder) as env:
            env.reset(), env.step(0), env.step(0)
        frames, rate = helpers.decode(env.latest_filename)
        self.assertEqual((len(frames), rate), (3, 15))

    @parameterized.parameters(
        ('dqn', (84, 84, 4), np.float32),
        ('r2d2', (84, 84, 3), np.float32),
        ('muzero', (84, 84, 3, 1), np.uint8),
    )
    def test_acmes_launchers_over_whole_games(self, agent, shape, dtype):
        env = recipes()['make_atari']('Breakout', seed=0, **recipes()[agent.upper()])
        spec = env.observation_spec()
        self.assertEqual((spec.shape, spec.dtype), (shape, dtype))
        options = {**gym_fakes.OPTIONS[agent]}
        game = gymnasium.make('BreakoutNoFrameskip-v0', full_action_space=True)
        if options.pop('flatten_frame_stack', False):  # Acme's releases lack it.
            twin = Flattened(acme_files.atari(game, 0, **options))
        else:
            twin = acme_files.atari(game, 0, **options)
        report = testing.assert_same(aow.SinglePrecisionWrapper(twin), env)
        self.assertIn('2 of 2 episodes reached their end', report)


if __name__ == '__main__':
    absltest.main()
