"""Tests EpisodicLifeWrapper and FireStartsWrapper, beside naive twins."""

import copy
import itertools

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import gym_fakes
import helpers
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class Scripted(gym_fakes.Cartridge):
    """Has so many lives at each frame, and ends at the last."""

    def __init__(self, lives, **options):
        super().__init__(length=len(lives) - 1, **options)
        self.script = lives

    def lives(self):
        return self.script[self.frame]


class NaiveLife:
    def __init__(self, env, noop_action):
        self.env, self.noop, self.unwrapped = env, noop_action, env.unwrapped
        self.lost = None

    def reset(self):
        timestep, self.lost = self.lost, None
        if timestep and self.noop is not None:
            timestep = self.env.step(self.noop)
        if not timestep or timestep.last():
            timestep = self.env.reset()
        return dm_env.restart(timestep.observation)

    def step(self, action):
        before, timestep = self.unwrapped.lives(), self.env.step(action)
        if self.unwrapped.lives() not in range(1, before):
            return timestep
        self.lost = timestep if timestep.mid() else None
        return dm_env.termination(timestep.reward, timestep.observation)


class NaiveFire:
    def __init__(self, env):
        self.env, self.step = env, env.step

    def reset(self):
        self.env.reset()
        if self.env.step(1).last() or (timestep := self.env.step(2)).last():
            return self.reset()
        return dm_env.restart(timestep.observation)


def step_types(env, steps):
    return ''.join(env.step(1).step_type.name[0] for _ in range(steps))


class TwinsTest(parameterized.TestCase):
    @parameterized.product(noop=[None, 0], fires=[True, False], truncates=[True, False])
    def test_drawn_games(self, noop, fires, truncates):
        random = np.random.default_rng(0)
        for _ in range(25):
            changes = random.choice([-1, 0, 0, 1], random.integers(2, 12))
            # The first life outlasts the presses of FIRE, and later lives may not.
            lives = np.maximum(0, np.cumsum([2, 0, 0, *changes])).tolist()
            game, other = (Scripted(lives, truncates=truncates) for _ in range(2))
            env = aow.EpisodicLifeWrapper(aow.GymWrapper(game), noop_action=noop)
            twin = NaiveLife(aow.GymWrapper(other), noop)
            if fires:
                env, twin = aow.FireStartsWrapper(env), NaiveFire(twin)
            is_over = True
            for action, chance in zip(random.integers(4, size=30), random.random(30)):
                wanted = twin.reset() if is_over or chance < 0.1 else twin.step(action)
                got = env.reset() if chance < 0.1 else env.step(action)
                self.assertEqual(got[:3], wanted[:3])
                helpers.assert_same(got.observation, wanted.observation)
                is_over = wanted.last()
            self.assertEqual(game.actions, other.actions)


class EpisodicLifeTest(parameterized.TestCase):
    LIVES = (3, 3, 2, 2, 1, 1, 0, 0)

    def make(self, lives=LIVES, **options):
        self.game = Scripted(lives)
        return aow.EpisodicLifeWrapper(aow.GymWrapper(self.game), **options)

    def test_the_last_life_ends_only_with_the_game(self):
        self.assertEqual(step_types(self.make(), 11), 'FMLFMLFMMLF')

    def test_the_no_op_comes_before_later_lives_alone(self):
        self.assertEqual(step_types(self.make(noop_action=3), 10), 'FMLFLFMLFM')
        self.assertEqual(self.game.actions, [1, 1, 3, 1, 3, 1, 1, 1])

    @parameterized.parameters(lambda env: env.reset(), lambda env: aow.reseed(env, 0))
    def test_a_second_reset_or_a_seed_starts_a_new_game(self, interrupt):
        env = self.make(noop_action=0)
        self.assertEqual(step_types(env, 3), 'FML')
        interrupt(env), env.reset()
        self.assertEqual(self.game.frame, 0)

    def test_options_start_a_new_game_with_no_no_op(self):
        env = GymnasiumAdapter(self.make(noop_action=0))
        env.reset()
        self.assertEqual([env.step(1)[2] for _ in range(2)], [False, True])
        env.reset(options={'level': 1})
        self.assertEqual((self.game.frame, self.game.actions), (0, [1, 1]))

    def test_a_limit_further_out_that_falls_on_a_lost_life_ends_the_game(self):
        env = aow.StepLimitWrapper(self.make(noop_action=0), 2)
        self.assertEqual([env.step(1).discount for _ in range(4)], [None, 1, 0, None])
        self.assertEqual(self.game.frame, 0)

    def test_statistics_count_games_inside_and_lives_outside(self):
        games = aow.EpisodeStatisticsWrapper(aow.GymWrapper(Scripted(self.LIVES)), 9)
        lives = aow.EpisodeStatisticsWrapper(aow.EpisodicLifeWrapper(games), 9)
        total = sum(lives.step(1).reward or 0 for _ in range(10))
        for env, count in (games, 1), (lives, 3):
            self.assertAlmostEqual(env.get_statistics()['length'], 7 / count)
            self.assertAlmostEqual(env.get_statistics()['return'], total / count)

    def test_a_copy_made_between_lives_carries_on(self):
        env = self.make(noop_action=0)
        step_types(env, 3)
        twin = copy.deepcopy(env)
        for _ in range(8):
            helpers.assert_same(twin.step(1), env.step(1))

    def test_a_life_lost_in_a_failed_step_ends_the_next(self):
        env = self.make()
        step_types(env, 2)
        self.game.step(1)  # As if its timestep had been lost on the way.
        self.assertEqual(step_types(env, 2), 'LF')

    @parameterized.parameters((4, ValueError), (-1, ValueError), ('NOOP', TypeError))
    def test_names_a_bad_no_op(self, value, error):
        self.assertRaisesRegex(error, 'noop_action', self.make, noop_action=value)


class FireStartsTest(parameterized.TestCase):
    @parameterized.parameters(
        (['NOOP', 'FIRE', 'UP', 'DOWN'], [1, 2]),
        (['FIRE', 'RIGHT', 'LEFT', 'UP'], [0, 2]),
        (['NOOP', 'UP', 'DOWN', 'UPFIRE'], []),
    )
    def test_finds_fire_by_its_name(self, names, actions):
        game = gym_fakes.Cartridge(names=names)
        self.assertTrue(
            aow.FireStartsWrapper(aow.GymAtariAdapter(game)).reset().first()
        )
        self.assertEqual(game.actions, actions)

    @parameterized.parameters(
        ((3, 2, 2, 2, 2), [1, 1, 2]), ((3, 3, 2, 2, 2, 2), [1, 2, 1, 2])
    )
    def test_the_next_episode_gets_both_presses(self, lives, actions):
        game = Scripted(lives)
        aow.FireStartsWrapper(aow.EpisodicLifeWrapper(aow.GymWrapper(game))).reset()
        self.assertEqual(game.actions, actions)

    @parameterized.parameters(1, 2)
    def test_raises_if_no_episode_outlasts_the_presses(self, length):
        env = aow.FireStartsWrapper(aow.GymWrapper(gym_fakes.Cartridge(length=length)))
        self.assertRaisesRegex(ValueError, 'Raise the time limit', env.reset)


class BothTest(absltest.TestCase):
    WRAPPERS = aow.EpisodicLifeWrapper, aow.FireStartsWrapper

    def test_refuse_what_is_no_game(self):
        others = (
            testing.FakeEnvironment(helpers.FLOAT),
            aow.GymWrapper(gym_fakes.Sampling()),
        )
        for wrap, env in itertools.product(self.WRAPPERS, others):
            self.assertRaisesRegex(TypeError, 'Atari game', wrap, env)

    def test_refuse_a_delay_further_in(self):
        for wrap in self.WRAPPERS:
            env = aow.DelayedRewardWrapper(aow.GymWrapper(gym_fakes.Cartridge()), 3)
            self.assertRaisesRegex(
                ValueError, 'DelayedRewardWrapper outside', wrap, env
            )


class LifeContractTest(testing.WrapperContractMixin, absltest.TestCase):
    splits_episodes = True

    def make_wrapper(self, environment):
        return aow.EpisodicLifeWrapper(gym_fakes.AsGame(environment), noop_action=0)

    def make_action_spec(self):
        return specs.DiscreteArray(3)


class FireContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.FireStartsWrapper(gym_fakes.AsGame(environment))

    def make_action_spec(self):
        return specs.DiscreteArray(3)


if __name__ == '__main__':
    absltest.main()
