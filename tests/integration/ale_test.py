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

    def test_warns_of_a_game_that_skips_frames_itself(self):
        with self.assertWarnsRegex(UserWarning, 'ALE/Pong-v5 has frameskip=4'):
            gym_fakes.atari(gymnasium.make('ALE/Pong-v5'))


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

    def test_colours_that_appear_late_are_right(self):
        game = gymnasium.make('EnduroNoFrameskip-v4').unwrapped
        game.reset(seed=0)
        emulator, counts = _atari_emulator.Emulator(game, mock.Mock()), set()
        for _ in range(300):
            screen = emulator.play(1).screen
            self.assertTrue((emulator.pool([screen]) == game.ale.getScreenRGB()).all())
            counts.add(np.count_nonzero(np.bincount(game.ale.getScreen().ravel())))
        self.assertGreater(max(counts), min(counts))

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

    def test_the_adapter_is_shared_rightly(self):
        adapter = aow.GymAtariAdapter(breakout(max_num_frames_per_episode=6))
        env = aow.AtariWrapper(adapter)
        adapter.reset()
        env.step(1)  # It began without the wrapper, and still lasts four frames.
        self.assertEqual(env.get_info()['episode_frame_number'], 4)
        env.reset(), env.step(0)
        self.assertRaisesRegex(ValueError, 'action', env.step, None)
        self.assertTrue([adapter.step([0]) for _ in range(2)][-1].last())
        self.assertTrue(env.step(0).first())
        self.assertTrue([env.step(0) for _ in range(2)][-1].last())
        self.assertTrue(adapter.step([0]).first())


if __name__ == '__main__':
    absltest.main()
