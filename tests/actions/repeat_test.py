"""Tests of repeating actions."""

import collections

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import transforms
from helpers import FLOAT, Pair, Scripted, assert_same, assert_spec


def repeat(count=3, **arguments):
    return aow.ActionRepeatWrapper(
        Scripted(FLOAT, range(6), range(10, 20), **arguments), count
    )


class ActionRepeatWrapperTest(parameterized.TestCase):
    def test_sums_stops_at_last_and_passes_first_on(self):
        env = repeat(reward=8.0, discount=0.5)
        first, mid, last = dm_env.StepType
        self.assertEqual(
            [env.reset(), *(env.step(action) for action in ['a', 'b', None, 'c'])],
            [
                (first, None, None, 0),
                (mid, 14, 0.125, 3),
                (last, 12, 0.25, 5),
                (first, None, None, 10),
                (mid, 14, 0.125, 13),
            ],
        )
        self.assertEqual(env.environment.actions, [*'aaabbccc'])

    @parameterized.parameters(
        (0.5, FLOAT, [1.5, 3]), ([0.5, 1.0], [FLOAT] * 2, [1.5, 4])
    )
    def test_sums_for_each_player(self, discount, discount_spec, wanted):
        env = repeat(
            2,
            reward=[1, 2],
            reward_spec=[specs.Array((), 'f4')] * 2,
            discount=discount,
            discount_spec=discount_spec,
        )
        env.reset()
        assert_same(env.step(None).reward, list(np.float32(wanted)))

    def test_nested_discounts_meet_rewards_by_key(self):
        env = repeat(
            2,
            reward={'a': 1, 'b': 1},
            reward_spec={'a': FLOAT, 'b': FLOAT},
            discount={'a': 0.5, 'b': 0},
            discount_spec={'b': FLOAT, 'a': FLOAT},
        )
        env.reset()
        assert_same(env.step(None)[1:3], ({'a': 1.5, 'b': 1.0}, {'b': 0.0, 'a': 0.25}))

    def test_namedtuples_of_discounts_meet_rewards_by_field(self):
        swapped = collections.namedtuple('Swapped', ['right', 'left'])
        env = repeat(
            2,
            reward=Pair(1, 1),
            reward_spec=Pair(FLOAT, FLOAT),
            discount=swapped(0, 1),
            discount_spec=swapped(FLOAT, FLOAT),
        )
        env.reset()
        self.assertEqual(env.step(None).reward, Pair(2, 1))

    def test_discounts_above_one_void_the_bounds(self):
        spec = specs.BoundedArray((), float, 0, 2)
        env = repeat(reward_spec=spec, discount_spec=spec)
        assert_spec(env.reward_spec(), specs.Array, (), float)
        assert_spec(env.discount_spec(), specs.Array, (), float)

    def test_one_repeat_of_a_discrete_reward(self):
        spec = repeat(1, reward_spec=specs.DiscreteArray(3)).reward_spec()
        assert_spec(spec, specs.BoundedArray, (), float, 0, 2)

    def test_integer_rewards_become_floats(self):
        env = repeat(2, reward=1, reward_spec=specs.DiscreteArray(3), discount=0.5)
        assert_spec(env.reward_spec(), specs.BoundedArray, (), 'f8', 0, 4)
        env.reset()
        assert_same(env.step(None).reward, 1.5)

    @parameterized.parameters((1, 2, 1, 6), (-2, -1, -6, -1), (-1, 1, -3, 3))
    def test_reward_bounds_grow(self, low, high, new_low, new_high):
        spec = repeat(reward_spec=specs.BoundedArray((), 'f4', low, high)).reward_spec()
        assert_spec(spec, specs.BoundedArray, (), 'f4', new_low, new_high)

    @parameterized.product(
        dtype=['f4', 'f8'], shape=[(), (2,)], bound=[0.1, 0.7, 1 / 3]
    )
    def test_rounding_stays_within_the_bounds(self, dtype, shape, bound):
        spec = specs.BoundedArray(shape, dtype, bound, bound)
        for count in range(1, 20):
            inner = Scripted(
                FLOAT, range(30), reward=spec.generate_value(), reward_spec=spec
            )
            env = aow.ActionRepeatWrapper(inner, count)
            env.reset()
            reward = env.reward_spec().validate(env.step(None).reward)
            np.testing.assert_allclose(reward, env.reward_spec().maximum, rtol=1e-5)

    def test_the_discount_may_fall_below_the_inner_minimum(self):
        spec = repeat(
            discount_spec=specs.BoundedArray((), float, 0.9, 1)
        ).discount_spec()
        assert_spec(spec, specs.BoundedArray, (), float, 0, 1)

    def test_each_repeat_gets_the_action_as_it_was_given(self):
        class Editing(Scripted):
            def step(self, action):
                array = action['x'] if isinstance(action, dict) else action
                timestep = super().step(array.item())
                array += 1
                return timestep

        for wrap in lambda x: x, lambda x: {'x': x}:
            env, array = (
                aow.ActionRepeatWrapper(Editing(FLOAT, range(5)), 3),
                np.zeros(1),
            )
            env.reset()
            env.step(wrap(array))
            self.assertEqual((env.actions, array.item()), ([0, 0, 0], 0))

    @parameterized.product(shape=[(), (2,)], dtype=['f2', 'f4', 'u1', '?'])
    def test_a_narrow_discount_does_not_narrow_the_sum(self, shape, dtype):
        env = repeat(
            2,
            reward=np.full(shape, 0.1).tolist(),
            reward_spec=specs.Array(shape, float),
            discount=np.ones((), dtype)[()],
            discount_spec=specs.Array((), dtype),
        )
        env.reset()
        assert_same(env.step(None)[1:3], (np.full(shape, 0.2), np.ones((), dtype)))

    def test_a_product_of_narrow_discounts_is_not_rounded_before_it_weighs(self):
        discount = np.float32(0.9)
        env = repeat(reward=1.0, discount=discount, discount_spec=specs.Array((), 'f4'))
        env.reset()
        self.assertEqual(
            env.step(None).reward, 1 + float(discount) + float(discount) ** 2
        )

    @parameterized.parameters(
        ('reward', 1e308, 'f8'),
        ('reward', [1e308], 'f8'),
        ('reward', 3e38, 'f4'),
        ('reward', [6e4], 'f2'),
        ('discount', 1e200, 'f8'),
        ('discount', 16, 'u1'),
    )
    def test_overflow_is_an_error(self, role, value, dtype):
        value = np.array(value, dtype)[()]
        env = repeat(
            2, **{role: value, f'{role}_spec': specs.Array(value.shape, dtype)}
        )
        env.reset()
        self.assertRaisesRegex(ValueError, f'{role}: ', env.step, None)

    @parameterized.parameters(
        2**62, np.inf, np.nan, np.float32(0.1), (np.array(0.1),), True
    )
    def test_any_number_adds_up_as_it_does_in_a_nest(self, reward):
        quick = repeat(reward=reward, discount=0.5)
        careful = repeat(reward=[reward], reward_spec=[FLOAT], discount=0.5)
        (got,), ((wanted,),) = (
            [[x.reset(), x.step(None)][1].reward] for x in (quick, careful)
        )
        assert_same(got, wanted)
        assert_same(got, float(reward) + float(reward) / 2 + float(reward) / 4)

    @parameterized.parameters(False, True)
    def test_a_subclasss_reward_transform_applies_to_the_sum(self, keeps_ours):
        class Squared(aow.ActionRepeatWrapper):
            def make_transforms(self, inner):
                (leaf,) = inner['reward'].leaves
                ours = super().make_transforms(inner) if keeps_ours else {}
                return {**ours, 'reward': transforms.stateless(leaf, FLOAT, np.square)}

        env = Squared(Scripted(FLOAT, range(5), reward=1.0), 3)
        env.reset()
        assert_same(env.step(None).reward, 9.0)

    def test_the_count_may_be_changed(self):
        env = repeat(2)
        env.reset()
        env._arguments['num_repeats'] = 4
        self.assertEqual(env.step(None).observation, 4)

    def test_a_missing_reward_is_named(self):
        env = repeat(reward=None)
        env.reset()
        self.assertRaisesRegex(ValueError, 'reward: expected', env.step, None)

    @parameterized.parameters('f4', 'f8')
    def test_the_bounds_of_any_number_of_repeats_come_at_once_and_hold(self, dtype):
        spec = specs.BoundedArray((), dtype, -0.7, 0.1)
        self.assertGreater(repeat(10**12, reward_spec=spec).reward_spec().maximum, 1e11)
        sums = repeat(100_000, reward_spec=spec).reward_spec()
        for term, bound in (spec.minimum, sums.minimum), (spec.maximum, sums.maximum):
            total = np.cumsum(np.full(100_000, term), dtype=dtype)[-1]
            self.assertBetween(bound / total, 1, 1.02)

    def test_negative_discounts_void_the_bounds(self):
        env = repeat(
            reward_spec=specs.BoundedArray((), float, 0, 1),
            discount_spec=specs.BoundedArray((), float, -1, 1),
        )
        assert_spec(env.reward_spec(), specs.Array, (), float)
        assert_spec(env.discount_spec(), specs.Array, (), float)

    @parameterized.parameters(
        (
            {
                'reward_spec': specs.Array((2,), float),
                'discount_spec': specs.Array((3,), float),
            },
            ValueError,
            'to fit shape',
        ),
        ({'count': 0}, ValueError, 'at least 1'),
        ({'count': 2.5}, TypeError, 'must be an integer'),
        ({'discount_spec': [FLOAT] * 2}, ValueError, 'expected one discount'),
        ({'discount_spec': specs.Array((2,), float)}, ValueError, 'to fit shape'),
    )
    def test_bad_arguments(self, arguments, error, message):
        self.assertRaisesRegex(error, message, repeat, **arguments)


class FastPathTest(parameterized.TestCase):
    @parameterized.product(reward=['f2', 'f4', 'f8'], discount=['f2', 'f4', 'f8'])
    def test_scalars_are_bit_identical_to_arrays_of_one(self, reward, discount):
        random = np.random.default_rng(0)
        rewards = random.normal(size=13).astype(reward)
        discounts = random.uniform(size=13).astype(discount)

        def play(shape):
            inner = Scripted(
                FLOAT,
                range(13),
                reward_spec=specs.Array(shape, reward),
                discount_spec=specs.Array(shape, discount),
            )
            for i, pair in enumerate(zip(rewards[1:], discounts[1:]), 1):
                values = [x.reshape(shape) if shape or i % 2 else x for x in pair]
                inner.timesteps[i] = dm_env.transition(values[0], 0.0, values[1])
            env = aow.ActionRepeatWrapper(inner, 4)
            env.reset()
            return [[np.ravel(x) for x in env.step(0)[1:3]] for _ in range(3)]

        assert_same(play(()), play((1,)))


if __name__ == '__main__':
    absltest.main()
