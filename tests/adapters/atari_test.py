"""Tests AtariWrapper on a fake game, against Acme's own."""

import collections
import functools
import warnings
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from PIL import Image

import acme_files
import acme_obs_wrappers as aow
import gym_fakes
import helpers
from acme_obs_wrappers import testing
from gym_fakes import Game, assert_plays_as_acme, atari

SCREEN = specs.Array((6, 4, 3), np.uint8)
ACTIONS = [specs.DiscreteArray(3)]


def our_wrapper_alone(game, seed, **options):
    adapter = acme_files.GymAtariAdapter(acme_files.OldApi(game, seed))
    return aow.AtariWrapper(adapter, **options)


def our_adapter_alone(game, seed, **options):
    return acme_files.AtariWrapper(aow.GymAtariAdapter(game, seed=seed), **options)


class SameAsAcmeTest(parameterized.TestCase):
    @parameterized.named_parameters(gym_fakes.OPTIONS.items())
    def test_each_option(self, options):
        seen = assert_plays_as_acme(Game, options, 60)
        self.assertGreater(seen['FIRST', None], 1)
        loses_lives = options.get('zero_discount_on_life_loss', False)
        self.assertEqual(seen['MID', 0] > 0, loses_lives)

    @parameterized.parameters(range(1, 10))
    def test_an_episode_that_ends_at_any_frame_of_a_step(self, frames):
        options = {'zero_discount_on_life_loss': True, 'pooled_frames': 3}
        assert_plays_as_acme(functools.partial(Game, length=frames), options, 9)
        assert_plays_as_acme(Game, {**options, 'max_episode_len': frames}, 9)

    @parameterized.product(
        height=[210, 250], size=[(84, 84), (84, 128), (2, 90)], grey=[True, False]
    )
    def test_whichever_way_pillow_resizes_first(self, height, size, grey):
        options = {'scale_dims': size, 'grayscaling': grey}
        assert_plays_as_acme(lambda: Game((height, 160)), options, 4)

    def test_colours_whose_grey_hangs_on_the_last_bit(self):
        red, green = np.indices((256, 256)).reshape(2, -1, 1)
        pair, blue = np.nonzero(
            (299 * red + 587 * green + 114 * np.arange(256)) % 1000 == 0
        )
        colours = np.uint8([red[pair, 0], green[pair, 0], blue]).T

        class Delicate(Game):
            def draw(self):
                rows = self.random.permutation(210)[
                    : self.random.choice([1, 2, 7, 210])
                ]
                self.screen[rows] = self.random.choice(colours, (len(rows), 160))
                return self.screen.copy()

        options = {'action_repeats': 1, 'pooled_frames': 1, 'scale_dims': None}
        assert_plays_as_acme(lambda: Delicate((210, 160)), options, 30)

    @parameterized.parameters(our_wrapper_alone, our_adapter_alone)
    def test_each_half_works_with_acmes_other_half(self, chain):
        options = {'zero_discount_on_life_loss': True, 'expose_lives_observation': True}
        assert_plays_as_acme(Game, options, 30, ours=chain)

    def test_a_game_that_reuses_its_screen(self):
        makers = iter([Game(reuses=True), Game()])
        assert_plays_as_acme(makers.__next__, {'pooled_frames': 3}, 30)

    def test_an_interrupt_leaves_no_stale_rows(self):
        options = {'num_stacked_frames': 1, 'action_repeats': 1, 'pooled_frames': 1}
        env, twin = atari(Game(), **options), acme_files.atari(Game(), **options)
        env.reset(), twin.reset(), twin.step(0)
        with mock.patch.object(Image.Image, 'resize', side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, env.step, 0)
        helpers.assert_same(env.step(0), twin.step(0))


class AtariWrapperTest(parameterized.TestCase):
    def test_the_emulators_time_limit_keeps_the_discount(self):
        for make, discount in (atari, 1), (acme_files.atari, 0):
            env = make(Game(length=3, truncates=True))
            env.reset()
            timestep = env.step(0)
            self.assertEqual((timestep.last(), timestep.discount), (True, discount))

    @parameterized.parameters(-1, 4, 0.5, ([1],))
    def test_refuses_a_bad_action(self, action):
        env = our_wrapper_alone(game := Game(), None)  # That adapter checks nothing.
        env.reset()
        self.assertRaisesRegex(ValueError, '^action: expected', env.step, action)
        self.assertEmpty(game.actions)

    def test_warns_of_a_second_frameskip(self):
        def make(frameskip, **options):
            spec = gymnasium.envs.registration.EnvSpec(
                'Fake-v0', lambda frameskip: Game(), kwargs={'frameskip': frameskip}
            )
            return atari(gymnasium.make(spec), **options)

        for frameskip in 4, (2, 5):
            self.assertWarnsRegex(UserWarning, 'frameskip=1', make, frameskip)
        with warnings.catch_warnings():
            warnings.simplefilter('error')
            make(1), make(4, action_repeats=1, pooled_frames=1)

    def test_the_raw_observation_is_the_callers_own(self):
        env, twin = atari(Game()), atari(Game())
        self.assertIsNone(env.raw_observation)
        env.reset(), twin.reset()
        env.raw_observation[...] = 7
        helpers.assert_same(env.raw_observation, twin.screen)

    def test_takes_a_list_for_the_size(self):
        spec = atari(Game(), scale_dims=[5, np.int64(7)]).observation_spec()
        self.assertEqual(spec.shape, (5, 7, 4))

    @parameterized.parameters(
        ('max_abs_reward', -1, ValueError),
        ('max_abs_reward', np.nan, ValueError),
        ('max_abs_reward', True, TypeError),
        ('scale_dims', 84, TypeError),
        ('scale_dims', (84, 84, 3), ValueError),
        ('scale_dims', (84, 0), ValueError),
        ('action_repeats', 0, ValueError),
        ('pooled_frames', 5, ValueError),
        ('num_stacked_frames', 0, ValueError),
        ('max_episode_len', -1, ValueError),
        ('to_float', 'yes', TypeError),
    )
    def test_names_a_bad_argument(self, name, value, error):
        self.assertRaisesRegex(error, name, atari, Game(), **{name: value})

    @parameterized.parameters(
        ('observation', SCREEN, ACTIONS),
        ('observation', (helpers.FLOAT, SCREEN), ACTIONS),
        ('observation', (SCREEN.replace(shape=(6, 4)), helpers.FLOAT), ACTIONS),
        ('observation', (SCREEN.replace(dtype=float), helpers.FLOAT), ACTIONS),
        ('action', (SCREEN, helpers.FLOAT), ACTIONS * 2),
        ('action', (SCREEN, helpers.FLOAT), [specs.BoundedArray((), int, 1, 3)]),
        ('action', (SCREEN, helpers.FLOAT), [specs.BoundedArray((3,), float, 0, 1)]),
        ('reward', (SCREEN, helpers.FLOAT), ACTIONS, [helpers.FLOAT]),
    )
    def test_refuses_specs_that_are_not_a_games(self, role, *inner_specs):
        inner = testing.FakeEnvironment(*inner_specs)
        self.assertRaisesRegex(ValueError, f'^{role}: ', aow.AtariWrapper, inner)


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.AtariWrapper(
            environment,
            scale_dims=(3, 3),
            action_repeats=2,
            zero_discount_on_life_loss=True,
            expose_lives_observation=True,
        )

    def make_observation_spec(self):
        return collections.OrderedDict(screen=SCREEN, lives=helpers.FLOAT)

    def make_action_spec(self):
        return list(ACTIONS)


if __name__ == '__main__':
    absltest.main()
