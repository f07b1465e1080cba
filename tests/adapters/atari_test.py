"""Tests AtariWrapper on a fake game, against Acme's own."""

import collections
import functools
from unittest import mock

import cv2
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
from acme_obs_wrappers.transforms import Transform
from gym_fakes import Cartridge, Game, assert_plays_as_acme, atari

SCREEN = specs.Array((6, 4, 3), np.uint8)
ACTIONS = [specs.DiscreteArray(3)]
ONE_FRAME = {'action_repeats': 1, 'pooled_frames': 1}


def pillow(code):
    return lambda x, size: np.array(Image.fromarray(x).resize(size[::-1], code))


def opencv(code):
    return lambda x, size: cv2.resize(x, size[::-1], interpolation=code)


FILTERS = getattr(Image, 'Resampling', Image)
RESIZERS = {
    **{
        name: pillow(getattr(FILTERS, name.upper()))
        for name in ('nearest', 'box', 'bilinear', 'bicubic', 'lanczos')
    },
    'cv2_area': opencv(cv2.INTER_AREA),
    'cv2_linear': opencv(cv2.INTER_LINEAR),
    'cv2_cubic': opencv(cv2.INTER_CUBIC),
}


class Grey(gymnasium.ObservationWrapper):
    def __init__(self, game):
        super().__init__(game)
        shape = game.observation_space.shape[:2]
        self.observation_space = gymnasium.spaces.Box(0, 255, shape, np.uint8)

    def observation(self, observation):
        return observation[..., 0]


def our_wrapper_alone(game, seed, **options):
    adapter = acme_files.GymAtariAdapter(acme_files.OldApi(game, seed))
    return aow.AtariWrapper(adapter, **options)


def our_adapter_alone(game, seed, **options):
    return acme_files.AtariWrapper(aow.GymAtariAdapter(game, seed=seed), **options)


def play(env):
    timesteps = [env.reset()]
    while not timesteps[-1].last():
        timesteps.append(env.step(1))
    return timesteps


class Paying(aow.DelayedRewardWrapper):
    """Pays only at the end, and notes which steps were announced as final."""

    def __init__(self, environment):
        super().__init__(environment, None)
        self.final_steps = []

    def take_step(self, step, action):
        self.final_steps.append(self.is_final_step)
        return super().take_step(step, action)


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


class MethodsTest(parameterized.TestCase):
    """The cache of rows beside each library's own call on the whole screen."""

    def assert_frames(self, game, wanted, **options):
        env = atari(game, num_stacked_frames=1, **ONE_FRAME, **options)
        for _ in range(12):
            frame = env.observation_spec().validate(env.step(0).observation)[..., 0]
            helpers.assert_same(frame.copy(), wanted(env.raw_observation))

    @parameterized.product(
        method=list(RESIZERS),
        height=[210, 250],
        size=[(84, 84), (105, 80), (60, 64), (420, 100)],
    )
    def test_resizes_as_the_library_does(self, method, height, size):
        def wanted(screen):
            return RESIZERS[method](cv2.cvtColor(screen, cv2.COLOR_RGB2GRAY), size)

        options = {'resize_method': method, 'grayscale_method': 'cv2'}
        self.assert_frames(Game((height, 160)), wanted, scale_dims=size, **options)

    @parameterized.parameters(*RESIZERS)
    def test_resizes_colours_and_grey_games(self, method):
        wanted = functools.partial(RESIZERS[method], size=(84, 84))
        game = Game((210, 160))
        self.assert_frames(game, wanted, resize_method=method, grayscaling=False)
        for grayscaling in True, False:
            self.assert_frames(
                Grey(game), wanted, resize_method=method, grayscaling=grayscaling
            )

    @parameterized.parameters('acme', 'gymnasium', 'cv2')
    def test_turns_grey_as_the_image_wrapper_does(self, method):
        twin = aow.GrayscaleWrapper(
            aow.GymWrapper(Game()), method=method, keep_dim=False
        )
        self.assert_frames(
            Game(),
            lambda _: twin.step(0).observation,
            scale_dims=None,
            grayscale_method=method,
        )


class SkippingTest(parameterized.TestCase):
    @parameterized.parameters(4, ((2, 5),))
    def test_refuses_a_game_that_skips_frames(self, frameskip):
        self.assertRaisesRegex(ValueError, 'frameskip=1', atari, Cartridge(frameskip))

    def test_refuses_a_gym_wrapper_that_skips_frames_at_the_first_step(self):
        env = atari(gym_fakes.Skipping(Cartridge()))
        env.reset()
        self.assertRaisesRegex(ValueError, '16 frames, not 4.*frameskip=1', env.step, 0)

    def test_refuses_our_repeat_further_in(self):
        inner = aow.ActionRepeatWrapper(aow.GymAtariAdapter(Game()), 2)
        with self.assertRaisesRegex(ValueError, 'Put ActionRepeatWrapper outside'):
            aow.AtariWrapper(inner)

    @parameterized.parameters((20, 20), (21, 24))
    def test_the_limit_counts_the_emulators_frames(self, limit, frames):
        for game in Cartridge(4), gym_fakes.Skipping(Cartridge()):
            env = atari(game, max_episode_len=limit, **ONE_FRAME)
            for _ in range(2):
                play(env)
                self.assertEqual(game.unwrapped.frame, frames)

    def test_the_last_step_of_a_game_that_skips_is_announced(self):
        inner = Paying(aow.GymAtariAdapter(Cartridge(4)))
        play(aow.AtariWrapper(inner, max_episode_len=10, **ONE_FRAME))
        self.assertEqual(inner.final_steps, [False, False, True])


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

    @parameterized.parameters(
        {'game': {'length': 7, 'truncates': True}, 'limit': None},
        {'game': {}, 'limit': 7},
    )
    def test_a_life_lost_at_either_time_limit_has_discount_0(self, game, limit):
        for marks_lives in True, False:
            env = atari(
                Game(**game),
                max_episode_len=limit,
                zero_discount_on_life_loss=marks_lives,
            )
            last = [env.step(0) for _ in range(3)][-1]
            self.assertEqual((last.last(), last.discount), (True, 1 - marks_lives))

    def test_an_interrupt_does_not_lift_the_limit(self):
        env = atari(Game(), max_episode_len=8)
        env.reset(), env.step(0)
        with mock.patch.object(np, 'maximum', side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, env.step, 0)
        self.assertTrue(env.step(0).first())  # The lost step was the episode's LAST.

    def test_the_frames_of_a_failed_step_count_toward_the_limit(self):
        env = atari(game := Game(), max_episode_len=7)
        env.reset()
        with mock.patch.object(game, 'step', wraps=game.step) as step:
            step.side_effect = [mock.DEFAULT, mock.DEFAULT, KeyboardInterrupt]
            self.assertRaises(KeyboardInterrupt, env.step, 0)
        self.assertEqual([env.step(0).last() for _ in range(2)], [False, True])
        self.assertEqual(game.frame, 7)

    @parameterized.product(passes_states=[True, False], lives=[True, False])
    def test_a_step_that_a_subclass_refuses_is_undone(self, passes_states, lives):
        refusals = iter([False, False, True, False])

        class Picky(aow.AtariWrapper):
            def make_transforms(self, inner):
                made = super().make_transforms(inner)
                stack = made['observation']

                def apply(observation):
                    result = stack.apply(observation)
                    if next(refusals):
                        raise ValueError('refused')
                    return result

                states = stack.states if passes_states else ()
                return {**made, 'observation': Transform(stack.spec, apply, states)}

        env = Picky(aow.GymAtariAdapter(Game()), expose_lives_observation=lives)
        env.reset(), env.step(0)
        self.assertRaisesRegex(ValueError, 'refused', env.step, 0)
        got, twin = env.step(0).observation, acme_files.atari(Game())
        a, b, _, d = (twin.step(0).observation[..., -1] for _ in range(4))
        helpers.assert_same(got[0] if lives else got, np.dstack([0 * a, a, b, d]))

    @parameterized.parameters(range(5, 10))
    def test_its_limit_ends_the_episode_for_wrappers_further_in(self, limit):
        counted = aow.EpisodeStatisticsWrapper(aow.GymAtariAdapter(Game()))
        env = aow.AtariWrapper(Paying(counted), max_episode_len=limit)
        twin = atari(Game(length=limit))
        total, wanted = (sum(x.reward for x in play(e)[1:]) for e in (env, twin))
        self.assertAlmostEqual(total, wanted)
        self.assertAlmostEqual(counted.get_statistics()['return'], wanted)
        self.assertEqual(env.final_steps, [False] * (limit - 1) + [True])

    def test_under_a_step_limit_only_the_last_frame_is_final(self):
        inner = Paying(aow.GymAtariAdapter(Game()))
        play(aow.StepLimitWrapper(aow.AtariWrapper(inner), 2))
        self.assertEqual(inner.final_steps, [False] * 7 + [True])

    @parameterized.product(
        grey=[True, False], count=[1, 3, 4], flat=[True, False], size=[(3, 3), (20, 12)]
    )
    def test_image_wrappers_further_out_are_right_or_refused(
        self, grey, count, flat, size
    ):
        def make():
            options = {'num_stacked_frames': count, 'flatten_frame_stack': flat}
            return atari(Game(), scale_dims=size, grayscaling=grey, **options)

        def shape(wrap, *arguments, **options):
            try:
                return wrap(make(), *arguments, **options).reset().observation.shape
            except ValueError:
                return None

        channels = {
            (True, False): (count,),
            (True, True): () if count == 1 else None,
            (False, True): (3 * count,),
        }.get((grey, flat))
        wanted = None if channels is None else (8, 9, *channels)
        self.assertEqual(shape(aow.ResizeImageWrapper, (8, 9)), wanted)
        wanted = (*channels, *size) if channels else None
        self.assertEqual(shape(aow.ImageLayoutWrapper), wanted)
        wanted = size if (grey, count, flat) == (False, 1, True) else None
        self.assertEqual(shape(aow.GrayscaleWrapper, keep_dim=False), wanted)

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
        ('scale_dims', (1, 10**8), ValueError),
        ('resize_method', 'area', ValueError),
        ('grayscale_method', None, TypeError),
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
        ('observation', (SCREEN.replace(shape=(6, 4, 2)), helpers.FLOAT), ACTIONS),
        ('observation', (SCREEN.replace(dtype=float), helpers.FLOAT), ACTIONS),
        ('action', (SCREEN, helpers.FLOAT), ACTIONS * 2),
        ('action', (SCREEN, helpers.FLOAT), [specs.BoundedArray((), int, 1, 3)]),
        ('action', (SCREEN, helpers.FLOAT), [specs.BoundedArray((3,), float, 0, 1)]),
        ('reward', (SCREEN, helpers.FLOAT), ACTIONS, [helpers.FLOAT]),
    )
    def test_refuses_specs_that_are_not_a_games(self, role, *inner_specs):
        inner = testing.FakeEnvironment(*inner_specs)
        self.assertRaisesRegex(ValueError, f'^{role}: ', aow.AtariWrapper, inner)

    def test_a_wrong_spec_is_shown_without_its_bounds(self):
        with self.assertRaisesRegex(ValueError, r'uint8 \(21, 16, 3\)$') as caught:
            aow.AtariWrapper(aow.GymWrapper(Game()))
        self.assertLess(len(str(caught.exception)), 160)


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
