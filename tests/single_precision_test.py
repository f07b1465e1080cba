"""Tests of the two casting wrappers, by worked examples."""

import copy
import itertools

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec, observe

TO_FLOAT, NARROW = aow.SinglePrecisionWrapperFloat, aow.SinglePrecisionWrapper
F32_MAX, I32_MAX = np.finfo(np.float32).max, 2**31 - 1


def cast(wrapper, spec, value, **arguments):
    """One observation through a wrapper, checked against the wrapper's spec."""
    env = wrapper(Scripted({'x': spec}, [{'x': value}]), **arguments)
    result = env.reset().observation['x']
    env.observation_spec()['x'].validate(result)
    return result


def act(wrapper, spec, choose):
    """The wrapper's action spec, and what the inner environment gets of an action."""
    inner = Scripted(FLOAT, [0, 0], action_spec=spec)
    env = wrapper(inner)
    env.reset()
    env.step(choose(env.action_spec()))
    return env.action_spec(), inner.actions[-1]


class TableTest(parameterized.TestCase):
    @parameterized.parameters(
        ('f8', 'f4', 'f4'),
        ('i8', 'f4', 'i4'),
        ('u1', 'f4', 'u1'),
        ('i4', 'i4', 'i4'),
        ('f2', 'f2', 'f2'),
        ('?', '?', '?'),
    )
    def test_specs_and_values_agree(self, inner, to_float, narrow):
        value = np.array([0, 1], inner)
        for wrapper, wanted in (TO_FLOAT, to_float), (NARROW, narrow):
            result = cast(wrapper, specs.Array((2,), inner), value)
            assert_same(result, np.array([0, 1], wanted))
            self.assertEqual(result is value, wanted == inner)

    def test_overrides(self):
        dtypes = {np.int64: np.int32, 'uint8': 'uint8', bool: np.float32}
        for inner, wanted in ('i8', 'i4'), ('u1', 'u1'), ('?', 'f4'), ('f8', 'f4'):
            result = cast(
                TO_FLOAT, specs.Array((), inner), np.ones((), inner), dtypes=dtypes
            )
            assert_same(result, np.ones((), wanted))

    @parameterized.parameters(TO_FLOAT, NARROW)
    def test_a_dict_given_as_keys_is_read_once(self, wrapper):
        keys = {'a': 1}
        env = wrapper(Scripted({'a': FLOAT, 'b': FLOAT}), keys=keys)
        keys['b'] = 1
        self.assertEqual(copy.deepcopy(env).observation_spec()['b'], FLOAT)

    def test_scaling(self):
        pixels = np.uint8([[51, 102], [153, 255]])[::-1]
        spec = specs.BoundedArray((2, 2), 'u1', 51, 255)
        result = cast(TO_FLOAT, spec, pixels, scale_uint8=True)
        assert_same(result, np.float32([[0.6, 1], [0.2, 0.4]]))
        self.assertTrue(result.flags.c_contiguous)
        env = TO_FLOAT(Scripted([spec, specs.Array((), 'u1')]), scale_uint8=True)
        bounded, plain = env.observation_spec()
        assert_spec(bounded, specs.BoundedArray, (2, 2), 'f4', np.float32(0.2), 1)
        assert_spec(plain, specs.BoundedArray, (), 'f4', 0, 1)

    @parameterized.parameters(('i8', 'i4'), ('u1', 'u1'))
    def test_indices_stay_integers(self, inner, wanted):
        env = TO_FLOAT(Scripted(specs.DiscreteArray(5, inner), [3]), scale_uint8=True)
        assert_spec(env.observation_spec(), specs.DiscreteArray, (), wanted, 0, 4)
        assert_same(env.reset().observation, np.array(3, wanted))

    def test_other_dtypes_and_none_pass(self):
        for spec, value in (specs.StringArray(()), 'text'), (FLOAT, None):
            self.assertIs(NARROW(Scripted(spec, [value])).reset().observation, value)

    def test_dynamic_shapes_pass(self):
        spec = {k: specs.Array((0, 2), float) for k in 'abcdefg'}
        frames = [dict.fromkeys(spec, np.ones((n, 2))) for n in (0, 3, 1)]
        got = [x['g'] for x in observe(NARROW(Scripted(spec, frames)), 3)]
        assert_same(got, [np.ones((n, 2), 'f4') for n in (0, 3, 1)])

    @parameterized.parameters(1, 7)
    def test_a_wrong_shape_is_refused(self, count):
        spec = {f'x{i}': specs.Array((2, 3), float) for i in range(count)}
        env = NARROW(Scripted(spec, [dict.fromkeys(spec, np.ones((3, 2)))]))
        self.assertRaisesRegex(ValueError, r"'x0': expected shape \(2, 3\)", env.reset)

    def test_many_leaves_of_every_form_stay_apart(self):
        values = [
            1.5,
            np.float64(2.5),
            np.array(3.5),
            [4, 5],
            np.eye(2).T,
            np.int64([6]),
        ]
        spec = [specs.Array(np.shape(x), float) for x in values]
        for frame in values, [np.array(x, float) for x in values]:
            result = NARROW(Scripted(spec, [frame])).reset().observation
            assert_same(result, [np.array(x, 'f4') for x in values])
            self.assertTrue(
                all(x.flags.c_contiguous and x.flags.writeable for x in result)
            )
            for pair in itertools.combinations(result, 2):
                self.assertFalse(np.shares_memory(*pair))

    @parameterized.parameters(TO_FLOAT, NARROW)
    def test_exclude(self, wrapper):
        inner = Scripted({'a': FLOAT, 'b': FLOAT}, [{'a': 1.0, 'b': 2.0}])
        env = wrapper(inner, exclude=iter(['a']))
        assert_same(
            copy.deepcopy(env).reset().observation, {'a': 1.0, 'b': np.float32(2)}
        )

    def test_scaling_takes_any_order_and_dynamic_shapes(self):
        value = np.uint8([[0, 51, 255], [255, 0, 51]]).T
        env = TO_FLOAT(Scripted(specs.Array((0, 2), 'u1'), [value]), scale_uint8=True)
        result = env.reset().observation
        assert_same(result, np.float32([[0, 1], [0.2, 0], [1, 0.2]]))
        self.assertTrue(result.flags.c_contiguous)

    def test_an_infinity_does_not_make_its_neighbours_overflow(self):
        result = cast(NARROW, specs.Array((2,), float), np.array([np.inf, 1]))
        assert_same(result, np.float32([np.inf, 1]))

    def test_many_small_leaves_beside_others(self):
        frame = [np.full(200, i + 0.5) for i in range(7)] + [np.arange(3), np.ones(300)]
        spec = [specs.Array(x.shape, x.dtype) for x in frame]
        result = NARROW(Scripted(spec, [frame])).reset().observation
        assert_same(result, [x.astype(f'{x.dtype.kind}4') for x in frame])
        wider = NARROW(Scripted(spec, [frame]), dtypes={'f8': 'f2'}).reset().observation
        assert_same(wider[0], np.full(200, 0.5, 'f2'))

    def test_scaling_leaves_rewards_alone(self):
        inner = Scripted(
            FLOAT, [0, 0], reward=np.uint8(51), reward_spec=specs.Array((), 'u1')
        )
        env = TO_FLOAT(inner, scale_uint8=True)
        env.reset()
        assert_same(env.step(None).reward, np.float32(51))

    @parameterized.parameters(
        ('u1', 2, {}),
        ('i8', 2, {}),
        ('f8', 2, {}),
        ('f8', 20, {}),
        ('f4', 2, {'f4': 'f8'}),
    )
    def test_results_are_in_c_order(self, dtype, length, dtypes):
        value = np.arange(length**2, dtype=dtype).reshape(length, length).T
        result = cast(TO_FLOAT, specs.Array(value.shape, dtype), value, dtypes=dtypes)
        self.assertTrue(result.flags.c_contiguous)
        np.testing.assert_array_equal(result, value)

    @parameterized.parameters(
        ([np.array([1j])], 'got complex128'),
        ([np.array(['1.5'])], 'got <U3'),
        ([np.array([None])], 'got object'),
        ([np.zeros(1, 'M8[s]')], 'got datetime64'),
        ([np.array([1e300])], 'overflows'),
    )
    def test_many_leaves_are_checked_as_one_is(self, odd, message):
        for count in 0, 7:
            frame = [np.ones(1)] * count + odd
            env = NARROW(Scripted([specs.Array((1,), float)] * len(frame), [frame]))
            self.assertRaisesRegex(ValueError, rf'\[{count}\]: .*{message}', env.reset)

    def test_each_leaf_owns_its_memory(self):
        spec = [specs.Array((1 + 37 * i % 300,), float) for i in range(20)]
        frame = testing.FakeEnvironment(spec).reset().observation
        result = NARROW(Scripted(spec, [frame])).reset().observation
        assert_same(result, [x.astype('f4') for x in frame])
        self.assertTrue(all(x.flags.owndata for x in result))

    @parameterized.parameters(
        ({'on_overflow': 'clip'}, ValueError, "'raise' or 'saturate'"),
        ({'on_overflow': 3}, TypeError, "'raise' or 'saturate'"),
        ({'on_overflow': None}, TypeError, "'raise' or 'saturate'"),
        ({'dtypes': np.float32}, TypeError, 'dtypes must be a dict'),
        ({'dtypes': {np.uint8: None}}, TypeError, 'dtypes must map'),
        ({'dtypes': {'flaot64': 'float32'}}, TypeError, 'dtypes must map'),
        ({'scale_uint8': 1}, TypeError, '^scale_uint8 must be'),
        ({'dtypes': {'c8': 'c16'}}, ValueError, 'cannot map complex64'),
        ({'dtypes': {float: int}}, ValueError, 'cannot map float64 to int64'),
        ({'dtypes': {'u1': 'u1'}, 'scale_uint8': True}, ValueError, 'to a float'),
    )
    def test_bad_arguments(self, arguments, error, message):
        with self.assertRaisesRegex(error, message):
            TO_FLOAT(Scripted(specs.Array((), 'u1')), **arguments)


@parameterized.parameters(TO_FLOAT, NARROW)
class BothWrappersTest(parameterized.TestCase):
    def test_the_spec_decides_the_reward_dtype(self, wrapper):
        for spec, reward in (FLOAT, -100), (specs.Array((), 'f4'), -100.0):
            env = wrapper(Scripted(FLOAT, [0, 0], reward=reward, reward_spec=spec))
            self.assertEqual(env.reset()[1:3], (None, None))
            assert_same(env.step(None)[1:3], (np.float32(-100), np.float32(1)))
            self.assertEqual(env.reward_spec().dtype, np.float32)
            self.assertEqual(env.discount_spec().dtype, np.float32)

    def test_keys_choose_observations_alone(self, wrapper):
        inner = Scripted({'a': FLOAT, 'b': FLOAT}, [{'a': 1.0, 'b': 2.0}] * 2)
        env = wrapper(inner, keys='a')
        env.reset()
        assert_same(
            env.step(None)[1:],
            (np.float32(0), np.float32(1), {'a': np.float32(1), 'b': 2.0}),
        )

    def test_float_overflow(self, wrapper):
        spec, value = specs.Array((4,), float), [1e300, -1e300, np.inf, np.nan]
        with self.assertRaisesRegex(ValueError, r"'x': 1e\+300 overflows float32"):
            cast(wrapper, spec, np.array(value))
        result = cast(wrapper, spec, value, on_overflow='saturate')
        assert_same(result, np.float32([F32_MAX, -F32_MAX, np.inf, np.nan]))

    def test_reward_overflow(self, wrapper):
        env = wrapper(Scripted(FLOAT, [0, 0], reward=-1e39))
        env.reset()
        self.assertRaisesRegex(ValueError, 'reward: -1e.39 overflows', env.step, None)

    def test_finite_bounds_saturate(self, wrapper):
        spec = specs.BoundedArray((), float, -np.inf, np.finfo(float).max, 'x')
        result = wrapper(Scripted(spec)).observation_spec()
        assert_spec(result, specs.BoundedArray, (), 'f4', -np.inf, F32_MAX)
        self.assertEqual(result.name, 'x')

    def test_action_bounds_round_inward(self, wrapper):
        inner = specs.BoundedArray((2,), float, [-0.1, -1], [0.1, 1])
        spec, action = act(wrapper, inner, lambda spec: spec.maximum)
        below = np.nextafter(np.float32(0.1), np.float32(0))
        assert_spec(spec, specs.BoundedArray, (2,), 'f4', [-below, -1], [below, 1])
        assert_same(inner.validate(action), np.float64([below, 1]))

    def test_a_pinned_action_stays_valid(self, wrapper):
        inner = specs.BoundedArray((2,), float, [0.1, 0], [0.1, 1])
        _, action = act(
            wrapper, inner, lambda spec: spec.validate(np.float32([0.1, 0.5]))
        )
        assert_same(action, np.array([0.1, 0.5]))

    def test_the_widest_action_bounds_saturate(self, wrapper):
        spec, _ = act(
            wrapper, specs.BoundedArray((), float, -1e300, 1e300), lambda _: 0
        )
        assert_spec(spec, specs.BoundedArray, (), 'f4', -F32_MAX, F32_MAX)

    def test_one_float32_within_the_bounds_stands_for_itself(self, wrapper):
        inner = specs.BoundedArray((2,), '>f8', [1 - 1e-9, 0.1], [1 + 1e-9, 0.1])
        _, action = act(wrapper, inner, lambda spec: spec.minimum)
        assert_same(action, np.array([1, 0.1], '>f8'))

    def test_an_action_that_overflows_is_refused(self, wrapper):
        with self.assertRaisesRegex(ValueError, 'action: 1e.300 overflows'):
            act(wrapper, specs.Array((), 'f4'), lambda _: 1e300)

    def test_a_none_within_an_action_passes(self, wrapper):
        self.assertEqual(act(wrapper, [FLOAT], lambda _: [None])[1], [None])
        pinned = specs.BoundedArray((2,), float, 0.1, 0.1)
        self.assertIsNone(act(wrapper, [pinned], lambda _: [None])[1][0])

    def test_a_scalar_action_keeps_its_byte_order(self, wrapper):
        action = act(wrapper, specs.Array((), '>f8'), lambda _: 0.5)[1]
        assert_same(action, np.array(0.5, '>f8'))

    def test_integer_actions_stay_integers(self, wrapper):
        inner = {
            'i': specs.DiscreteArray(3, 'i8'),
            'n': specs.Array((1,), 'i8'),
            'u': specs.Array((), 'u1'),
        }
        spec, action = act(
            wrapper, inner, lambda _: {'u': 4, 'n': np.int32([7]), 'i': 2}
        )
        self.assertEqual([x.dtype for x in spec.values()], ['i4', 'i4', 'u1'])
        self.assertEqual(spec['i'].num_values, 3)
        assert_same(action, {'i': np.int64(2), 'n': np.int64([7]), 'u': np.uint8(4)})
        self.assertEqual({2: 'hashable'}[action['i']], 'hashable')

    def test_a_bad_action_is_refused_unless_it_is_ignored(self, wrapper):
        inner = testing.FakeEnvironment(FLOAT, episode_length=1)
        env = wrapper(inner)
        self.assertTrue(env.step(None).first())
        self.assertRaisesRegex(
            ValueError, r'action: expected shape \(2,\)', env.step, 0.0
        )
        self.assertTrue(env.step(np.zeros(2, 'f4')).last())
        self.assertTrue(env.step(np.zeros(5)).first())

    def test_a_bad_action_is_refused_if_the_inner_episode_began_unseen(self, wrapper):
        inner = Scripted(FLOAT, [0, 0])
        inner.reset()
        self.assertRaisesRegex(
            ValueError, 'action: expected', wrapper(inner).step, [1, 2]
        )
        self.assertEqual(inner.actions, [])

    def test_the_action_after_last_never_goes_inward(self, wrapper):
        inner = Scripted(FLOAT, [0, 0], [0, 0, 0])
        env = wrapper(inner)
        observe(env, 2)
        self.assertTrue(env.step([1, 2]).first())
        self.assertEqual(inner.actions, [None])


class IntegerRangeTest(absltest.TestCase):
    def test_actions_wholly_out_of_range_are_refused(self):
        inner = Scripted(FLOAT, action_spec=specs.BoundedArray((), 'i8', 2**32, 2**33))
        self.assertRaisesRegex(ValueError, 'action: no int32 value', NARROW, inner)

    def test_wrapping_is_an_error_or_saturates(self):
        spec, value = specs.Array((3,), 'i8'), np.array([2**31 + 5, -(2**40), 7])
        with self.assertRaisesRegex(ValueError, "'x': 2147483653 overflows int32"):
            cast(NARROW, spec, value)
        result = cast(NARROW, spec, value, on_overflow='saturate')
        assert_same(result, np.int32([I32_MAX, -I32_MAX - 1, 7]))

    def test_bounds_saturate(self):
        inner = [
            specs.BoundedArray((), 'i8', 0, 2**63 - 1),
            specs.DiscreteArray(2**40, 'i8', 'index'),
        ]
        bounded, index = NARROW(Scripted(inner)).observation_spec()
        assert_spec(bounded, specs.BoundedArray, (), 'i4', 0, I32_MAX)
        assert_spec(index, specs.DiscreteArray, (), 'i4', 0, I32_MAX)
        self.assertEqual(index.name, 'index')

    def test_values_saturate_to_the_nearer_end(self):
        spec, value = specs.Array((2,), 'i8'), np.array([-1, 256])
        result = cast(NARROW, spec, value, dtypes={'i8': 'u1'}, on_overflow='saturate')
        assert_same(result, np.uint8([0, 255]))

    def test_a_negative_value_does_not_wrap_to_unsigned(self):
        with self.assertRaisesRegex(ValueError, '-1 overflows uint8'):
            cast(NARROW, specs.Array((), 'i8'), -1, dtypes={'i8': 'u1'})


if __name__ == '__main__':
    absltest.main()
