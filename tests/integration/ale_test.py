"""The Atari wrappers on real games."""

import copy
from unittest import mock

import gymnasium
import numpy as np
import pytest
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import gym_fakes
import helpers
from acme_obs_wrappers.adapters import _atari_emulator
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter

ale_py = pytest.importorskip('ale_py', reason='pip install ale-py')


def breakout(**options):
    return gymnasium.make('BreakoutNoFrameskip-v0', **options)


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

    def test_refuses_a_game_that_skips_frames_itself(self):
        for game in gymnasium.make('ALE/Pong-v5'), ale_py.env.AtariEnv('pong'):
            with self.assertRaisesRegex(ValueError, 'frameskip=4.*frameskip=1'):
                gym_fakes.atari(game)

    def test_the_emulators_count_shows_other_ways_to_skip_frames(self):
        by_setting = breakout()
        by_setting.unwrapped.ale.setInt('frame_skip', 4)  # As of the next seeded reset.
        for game in gym_fakes.Skipping(breakout()), by_setting:
            env = gym_fakes.atari(game, seed=0)
            env.reset()
            self.assertRaisesRegex(ValueError, '16 frames.*frameskip=1', env.step, 0)

    def test_the_limit_counts_the_emulators_frames(self):
        options = {'action_repeats': 1, 'pooled_frames': 1, 'max_episode_len': 100}
        env = gym_fakes.atari(gymnasium.make('ALE/Pong-v5'), **options)
        self.assertEqual([env.step(0).last() for _ in range(26)].index(True), 25)
        self.assertEqual(env.get_info()['episode_frame_number'], 100)

    def test_a_life_lost_at_the_emulators_limit_has_discount_0(self):
        game = gymnasium.make('BreakoutNoFrameskip-v4', max_num_frames_per_episode=97)
        for inner in game, gymnasium.Wrapper(game):
            env = gym_fakes.atari(inner, zero_discount_on_life_loss=True)
            *earlier, last = (env.step(1) for _ in range(26))
            self.assertEqual({x.discount for x in earlier[1:]}, {1})
            self.assertEqual(env.get_info()['lives'], 4)
            self.assertEqual((last.last(), last.discount), (True, 0))

    def test_a_life_lost_at_the_limit_is_terminated_and_truncated(self):
        game = gymnasium.make('BreakoutNoFrameskip-v4', max_num_frames_per_episode=97)
        env = GymnasiumAdapter(aow.EpisodicLifeWrapper(gym_fakes.atari(game)))
        env.reset()
        self.assertEqual([env.step(1) for _ in range(25)][-1][2:4], (True, True))
        self.assertEqual(env.reset()[1]['lives'], 5)

    def test_a_game_that_ends_while_fire_is_pressed(self):
        # The first life is lost at frame 105, and the second press reaches the limit.
        game = gymnasium.make('BreakoutNoFrameskip-v4', max_num_frames_per_episode=110)
        env = aow.EpisodicLifeWrapper(gym_fakes.atari(game), noop_action=0)
        env = aow.FireStartsWrapper(env)
        first = env.reset()
        while not env.step(1).last():
            pass
        self.assertEqual(env.get_info()['lives'], 4)
        helpers.assert_same(env.reset(), first)
        info = env.get_info()
        self.assertEqual((info['lives'], info['episode_frame_number']), (5, 8))

    def test_no_op_starts_on_backgammon_are_true_no_ops_or_refused(self):
        def make(**options):
            game = gymnasium.make('ALE/Backgammon-v5', frameskip=1, **options)
            return aow.NoopStartsWrapper(aow.GymAtariAdapter(game))

        self.assertRaisesRegex(ValueError, 'FIRE.*full_action_space=True', make)
        game = make(full_action_space=True).unwrapped
        self.assertEqual(game.get_action_meanings()[0], 'NOOP')


def with_noops(game, seed=0, **options):
    env = aow.GymAtariAdapter(game, seed=seed)
    return aow.AtariWrapper(aow.NoopStartsWrapper(env, seed=0), **options)


class Watching(aow.AtariWrapper):
    def take_step(self, step, action):
        return super().take_step(lambda x: step(x), action)


def patched(thing, name='step'):
    setattr(thing, name, getattr(thing, name))
    return thing


class DirectEmulatorTest(parameterized.TestCase):
    """Frames played on the emulator itself, beside the same frames through Gym."""

    @parameterized.parameters(
        # These limits end an episode at each of a step's five frames.
        ('Enduro', gym_fakes.atari, {}, range(60, 65)),
        ('Breakout', with_noops, {'pooled_frames': 1}, [70]),
    )
    def test_gives_the_same_values_and_info(self, name, chain, options, limits):
        game, other = (gymnasium.make(f'{name}NoFrameskip-v0') for _ in range(2))
        options = {'action_repeats': 5, 'expose_lives_observation': True, **options}
        for limit in limits:
            env, twin = (
                chain(x, max_episode_len=limit, seed=seed, **options)
                for seed in [0 if limit == limits[0] else None]
                for x in (game, gymnasium.Wrapper(other))
            )
            ends = 0
            for action in np.random.default_rng(0).integers(4, size=20):
                timestep = env.step(action)
                wanted = twin.step(action)
                helpers.assert_same(timestep, wanted)
                self.assertIsInstance(timestep.observation[1], np.float64)
                helpers.assert_same(env.raw_observation, twin.raw_observation)
                self.assertEqual(env.get_info(), twin.get_info())
                ends += timestep.last()
            self.assertGreater(ends, 0)

    @parameterized.parameters(
        ('rgb', 'getScreenRGB'), ('grayscale', 'getScreenGrayscale')
    )
    def test_screens_that_are_pooled_only_as_the_game_ends(self, obs_type, read):
        game = gymnasium.make('EnduroNoFrameskip-v4', obs_type=obs_type).unwrapped
        game.reset(seed=0)
        ale, screens = game.ale, []

        class EndingEarly:
            """Says that the game is over at every third frame."""

            def __getattr__(self, name):
                return getattr(ale, name)

            def game_over(self, with_truncation=True):
                if with_truncation:
                    screens.append(getattr(ale, read)())
                return not len(screens) % 3

        game.ale = EndingEarly()
        emulator = _atari_emulator.Emulator(game, mock.Mock(), has_logger=False)
        for count in [4, 5] * 50:
            emulator.play(1, count, frames := _atari_emulator.Frames(2))
            helpers.assert_same(list(frames.screens), screens[-2:])
        self.assertGreater(len({x.tobytes() for x in screens}), 1)

    @parameterized.parameters(61, 62, 63, 64)
    def test_a_logger_sees_every_frame_and_its_score_comes_out(self, limit):
        game = gymnasium.make('SkiingNoFrameskip-v4')  # Every frame has a reward.
        game.unwrapped.ale.setInt('max_num_frames_per_episode', limit)
        logger, runs = gymnasium.wrappers.RecordEpisodeStatistics(game), []
        for inner in logger, gymnasium.Wrapper(logger):
            env, run = with_noops(inner), []
            while not run or not run[-1][0].last():
                run.append((env.step(1), env.get_info()))
            self.assertEqual(env._emulator is not None, inner is logger)
            run[-1][1]['episode'].pop('t')
            runs.append(run)
        helpers.assert_same(*runs)
        logged = runs[0][-1][1]['episode']
        self.assertEqual(logged['l'], limit)
        self.assertLess(logged['r'], sum(x.reward for x, _ in runs[0][1:]))  # No-ops.

    @parameterized.parameters(62, 63)
    def test_the_emulators_limit_in_the_middle_of_a_step(self, limit):
        game = gymnasium.make('EnduroNoFrameskip-v4')
        game.unwrapped.ale.setInt('max_num_frames_per_episode', limit)
        runs = []
        for inner in game, gymnasium.Wrapper(game):
            env = gym_fakes.atari(inner, seed=0)
            runs.append([(env.step(1), env.get_info()) for _ in range(17)])
        helpers.assert_same(*runs)
        self.assertTrue(runs[0][-1][0].last())

    @parameterized.parameters(gym_fakes.atari, with_noops)
    def test_an_episode_that_lost_a_step_does_not_count(self, chain):
        env = aow.EpisodeStatisticsWrapper(chain(breakout(), max_episode_len=12))
        env.reset()
        with mock.patch.object(np, 'maximum', side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, env.step, 0)
        self.assertTrue([env.step(0) for _ in range(2)][-1].last())
        self.assertRaisesRegex(ValueError, 'episode', env.get_statistics)
        self.assertTrue([env.step(0) for _ in range(4)][-1].last())
        self.assertEqual(env.get_statistics()['length'], 3)

    def test_only_where_nothing_on_the_way_could_change_a_step(self):
        game, adapter = breakout(), aow.GymAtariAdapter
        step = ale_py.env.AtariEnv.step
        for make, frames_through_gym in [
            (lambda: aow.AtariWrapper(adapter(game)), 0),
            (lambda: with_noops(game, seed=None), 0),
            (lambda: Watching(adapter(game)), 4),
            (lambda: aow.AtariWrapper(type('Own', (adapter,), {})(game)), 4),
            (lambda: aow.AtariWrapper(aow.StepWrapper(adapter(game))), 4),
            (lambda: aow.AtariWrapper(adapter(gymnasium.Wrapper(game))), 4),
            (lambda: aow.AtariWrapper(patched(adapter(game))), 4),
            (lambda: patched(aow.AtariWrapper(adapter(game)), 'take_step'), 4),
            (lambda: aow.AtariWrapper(adapter(patched(game.unwrapped, '_get_obs'))), 4),
        ]:
            env = make()
            env.reset()
            with mock.patch.object(
                ale_py.env.AtariEnv, 'step', autospec=True, side_effect=step
            ) as spy:
                env.step(1)
            self.assertEqual(spy.call_count, frames_through_gym, env)

    def test_a_game_that_skips_frames_itself_keeps_doing_so(self):
        options = {'action_repeats': 1, 'pooled_frames': 1}
        edited = breakout()
        edited.unwrapped._frameskip = 3
        for game in breakout(frameskip=3), edited:
            env = gym_fakes.atari(game, **options)
            env.reset(), env.step(0)
            self.assertEqual(env.get_info()['episode_frame_number'], 3)

    def test_a_flag_is_counted_at_each_frame(self):
        for game in breakout(), gymnasium.Wrapper(breakout()):
            env = gym_fakes.atari(game)
            env.reset()
            env.count_flag('lives')
            env.step(0)
            self.assertEqual(env.count_flag('lives'), 4)

    def test_the_adapter_is_shared_rightly(self):
        adapter = aow.GymAtariAdapter(breakout(max_num_frames_per_episode=6))
        env = aow.AtariWrapper(adapter)
        adapter.reset()
        self.assertTrue(env.step(1).first())  # The wrapper had no episode under way.
        self.assertEqual(env.get_info()['episode_frame_number'], 0)
        env.reset(), env.step(0)
        self.assertRaisesRegex(ValueError, 'action', env.step, None)
        self.assertTrue([adapter.step([0]) for _ in range(2)][-1].last())
        self.assertTrue(env.step(0).first())
        self.assertTrue([env.step(0) for _ in range(2)][-1].last())
        self.assertTrue(adapter.step([0]).first())


if __name__ == '__main__':
    absltest.main()
