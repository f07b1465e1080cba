"""Every order of wrappers is exact, or is refused with the order to use."""

import itertools
import math
import random
import tempfile
from functools import partial

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Cutting, Scripted, assert_same

ACTION = np.int32(1)
REFUSAL = r'Put \w+ outside'


class Game(dm_env.Environment):
    """Loses a life every 7 steps. Each episode ends after the next of `lengths`.

    Attributes:
        played: The number of steps of each episode so far.
    """

    def __init__(self, lengths=(), discount=0.5):
        self.lengths, self.discount, self.played = iter(lengths), discount, []
        self.unwrapped = self.ale = self
        self.left = 0

    def lives(self):
        return 99 - self.played[-1] // 7

    def get_action_meanings(self):
        return ['NOOP', 'FIRE', 'UP']

    def reset(self):
        self.played.append(0)
        self.left = next(self.lengths, 40)
        return dm_env.restart(self.observe())

    def step(self, action):
        if not self.left:
            return self.reset()
        self.played[-1] += 1
        self.left -= 1
        make = dm_env.transition if self.left else dm_env.truncation
        return make(self.played[-1] % 5 * 0.25 + 0.5, self.observe(), self.discount)

    def observe(self):
        shade = (9 * len(self.played) + self.played[-1]) % 256
        return np.full((2, 2, 3), shade, 'u1'), np.float64(self.lives())

    def observation_spec(self):
        return specs.Array((2, 2, 3), 'u1'), FLOAT

    def action_spec(self):
        return specs.DiscreteArray(3)


class ForeignRepeat(aow.EnvironmentWrapper):
    def step(self, action):
        first = super().step(action)
        if first.step_type != dm_env.StepType.MID:
            return first
        second = super().step(action)
        return second._replace(
            reward=first.reward + first.discount * second.reward,
            discount=first.discount * second.discount,
        )


class ForeignSquare(aow.EnvironmentWrapper):
    def step(self, action):
        timestep = super().step(action)
        return timestep._replace(reward=timestep.reward and timestep.reward**2)


def condition(env, step_limit):
    return Cutting(env, after=step_limit)


VIDEOS = tempfile.TemporaryDirectory()


def video(env):
    folder = tempfile.mkdtemp(dir=VIDEOS.name)
    key = 'observation/0' if isinstance(env.observation_spec(), aow.OAR) else '0'
    return aow.VideoRecorderWrapper(env, folder, key=key, record_every=2)


def atari(env, repeats=1, step_limit=None):
    return aow.AtariWrapper(
        env,
        scale_dims=None,
        action_repeats=repeats,
        pooled_frames=repeats,
        num_stacked_frames=1,
        max_episode_len=step_limit,
        expose_lives_observation=True,
        grayscaling=False,
        flatten_frame_stack=True,
    )


FOREIGN = {'foreign repeat': ForeignRepeat, 'foreign square': ForeignSquare}
OURS = {
    'delay': partial(aow.DelayedRewardWrapper, accumulation_period=4),
    'delay to the end': partial(aow.DelayedRewardWrapper, accumulation_period=None),
    'statistics': partial(aow.EpisodeStatisticsWrapper, deque_size=9),
    'repeat': partial(aow.ActionRepeatWrapper, num_repeats=3),
    'atari': partial(atari, repeats=2),
    'no-ops': partial(aow.NoopStartsWrapper, noop_max=3, seed=0),
    'lives': partial(aow.EpisodicLifeWrapper, noop_action=0),
    'fire': aow.FireStartsWrapper,
    'clip': aow.ClipRewardWrapper,
    'normalize': aow.NormalizeRewardWrapper,
    'cast': aow.SinglePrecisionWrapper,
    'action and reward': aow.ObservationActionRewardWrapper,
    'extended': aow.ExtendedTimeStepWrapper,
    'video': video,
}
CUTS = {'limit': aow.StepLimitWrapper, 'condition': condition, "atari's limit": atari}
DELAYS, STARTS = {'delay', 'delay to the end'}, {'no-ops', 'fire', 'lives'}
# What may not go outside each wrapper, anywhere.
NOT_OUTSIDE = {
    **dict.fromkeys(DELAYS, STARTS),
    'action and reward': {'repeat', 'atari', *DELAYS},
    'repeat': {'atari'},
    'extended': {'cast', 'atari', "atari's limit", *STARTS},
}


def chain(game, order, limit=None):
    """Returns the wrappers, innermost first. With no limit, the cut is left out."""
    links = [game]
    for name in order:
        if name not in CUTS:
            links.append({**OURS, **FOREIGN}[name](links[-1]))
        elif limit or name == "atari's limit":
            links.append(CUTS[name](links[-1], step_limit=limit))
    return links[1:]


def record(links, steps=14):
    """Each timestep, with what the wrappers that watch have to say after it."""
    result = []
    for _ in range(steps):
        result.append([links[-1].step(ACTION)])
        for link in links:
            try:
                if isinstance(link, aow.EpisodeStatisticsWrapper):
                    result[-1].append(link.get_statistics())
                elif isinstance(link, aow.VideoRecorderWrapper):
                    result[-1].append(link.latest_filename.name)
            except ValueError:
                result[-1].append('nothing yet')
    return result


class DrawnOrdersTest(parameterized.TestCase):
    def check(self, order, limit):
        """Holds an order to a game that ends at each cut by itself."""
        pairs = list(itertools.combinations(order, 2))
        if any(outer in NOT_OUTSIDE.get(inner, ()) for inner, outer in pairs):
            self.assertRaisesRegex(ValueError, REFUSAL, chain, Game(), order, limit)
            return 'refused at once'
        links = chain(game := Game(), order, limit)
        try:
            got = record(links)
        except ValueError as error:
            if 'fire' in order and 'must outlast the two steps' in str(error):
                inside = order[: order.index('fire')]
                self.assertTrue(set(inside) & set(CUTS), order)  # It ends the episode.
                return 'refused as it ran'
            self.assertRegex(str(error), REFUSAL)
            causes = {outer for inner, outer in pairs if inner in DELAYS}
            self.assertTrue(causes & {'condition', 'foreign repeat'}, error)
            return 'refused as it ran'
        lengths = game.played if got[-1][0].last() else game.played[:-1]
        if got[-1][0].last() and 'lives' in order:
            got.pop()  # It may be a split, of a game that has not ended.
        twin = Game(length or math.inf for length in lengths)
        assert_same(got, record(chain(twin, order), len(got)), str((order, limit)))
        return 'exact'

    def check_drawn(self, count, seed=0):
        draw, outcomes = random.Random(seed), []
        for _ in range(count):
            order = draw.sample(sorted(OURS), draw.randint(1, 4))
            order.append(draw.choice(sorted(FOREIGN)))
            draw.shuffle(order)
            place = draw.choice([len(order), draw.randint(0, len(order))])
            order.insert(place, draw.choice(sorted(CUTS)))
            with self.subTest(order):
                outcomes.append(self.check(order, draw.choice([3, 5, 7])))
        self.assertLen(set(outcomes), 3)
        self.assertGreater(outcomes.count('exact'), count / 2)

    def test_drawn_orders(self):
        self.check_drawn(120)  # tests/slow draws more.

    def test_a_limit_outside_our_own_is_never_refused(self):
        for order in itertools.permutations(['delay', 'clip', 'repeat', 'statistics']):
            self.assertEqual(self.check([*order, 'limit'], 3), 'exact')


def rewards(env):
    env.reset()
    timesteps = iter(lambda: env.step(ACTION), None)
    got = [next(timesteps)]
    while not got[-1].last():
        got.append(next(timesteps))
    return [x.reward for x in got]


def ones(length=40):
    return Scripted(FLOAT, range(length + 1), reward=1.0)


class Skipping(aow.StepWrapper):
    def begin_episode(self, timestep):
        return self.environment.step(ACTION)


class Twice(aow.StepWrapper):
    def take_step(self, step, action):
        step(action)
        return step(action)


class KnownOrdersTest(parameterized.TestCase):
    def test_a_delay_inside_a_limit_pays(self):
        env = aow.DelayedRewardWrapper(ones(), None)
        self.assertEqual(rewards(aow.StepLimitWrapper(env, 5)), [0, 0, 0, 0, 5])
        env = aow.ActionRepeatWrapper(aow.DelayedRewardWrapper(ones(), 4), 3)
        self.assertEqual(rewards(aow.StepLimitWrapper(env, 3)), [0, 4, 5])

    @parameterized.parameters(aow.StepLimitWrapper, condition)
    def test_statistics_inside_a_cut_count_the_long_episodes_too(self, cut):
        env = aow.GymWrapper(gymnasium.make('CartPole-v1'), seed=0)
        env = cut(aow.EpisodeStatisticsWrapper(env, 99), step_limit=20)
        draw, lengths = random.Random(0), []
        for _ in range(30):
            env.reset()
            steps = (env.step(draw.randrange(2)) for _ in itertools.count())
            lengths.append(next(i for i, x in enumerate(steps, 1) if x.last()))
        self.assertBetween(lengths.count(20), 1, 29)
        mean = np.mean(lengths)
        self.assertEqual(env.get_statistics(), {'return': mean, 'length': mean})

    def test_an_episode_of_which_an_error_ate_a_part_does_not_count(self):
        inner = ones(12)
        inner.timesteps[3] = inner.timesteps[3]._replace(reward='bad')
        env = aow.EpisodeStatisticsWrapper(aow.ActionRepeatWrapper(inner, 4))
        env.reset()
        self.assertRaises(ValueError, env.step, 0)
        while not env.step(0).last():
            pass
        self.assertRaisesRegex(ValueError, 'No episode', env.get_statistics)

    @parameterized.parameters(
        (aow.NoopStartsWrapper, OURS['delay to the end'], 'rewards of those steps'),
        (aow.CanonicalSpecWrapper, aow.ExtendedTimeStepWrapper, 'another action'),
        (OURS['repeat'], aow.ObservationActionRewardWrapper, 'part of the reward'),
    )
    def test_is_refused_with_the_order_that_works(self, outer, inner, harm):
        def make():
            action = specs.BoundedArray((), float, -2, 6)
            return Scripted(FLOAT, action_spec=action)

        first, second = (type(x(make())).__name__ for x in (inner, outer))
        with self.assertRaisesRegex(
            ValueError, f'{harm}.*Put {first} outside {second}'
        ):
            outer(ForeignSquare(inner(make())))
        self.assertIn(second, repr(inner(outer(make()))))

    def test_arguments_that_change_nothing_are_no_cause_to_refuse(self):
        env = aow.DelayedRewardWrapper(aow.ObservationActionRewardWrapper(ones(9)), 1)
        env = aow.NoopStartsWrapper(aow.ActionRepeatWrapper(env, 1), noop_max=2, seed=1)
        self.assertEqual(set(rewards(env)), {1})

    @parameterized.parameters(
        (Skipping, OURS['delay']),
        (partial(Cutting, after=1, splits=True), OURS['delay']),
        (Twice, aow.ObservationActionRewardWrapper),
    )
    def test_a_users_wrapper_is_refused_as_it_runs(self, outer, inner):
        self.assertRaisesRegex(ValueError, REFUSAL, rewards, outer(inner(ones())))


if __name__ == '__main__':
    absltest.main()
