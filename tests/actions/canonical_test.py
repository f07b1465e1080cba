"""Tests of scaling actions from [-1, 1]."""

import fractions

import hypothesis
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import strategies
from helpers import FLOAT, Pair, Scripted, assert_same, assert_spec

BOUNDED = specs.BoundedArray((2,), float, [0, -4], [10, -2], 'torque')


def inside(spec, action, clip=False):
    """What the inner environment gets of an action."""
    env = aow.CanonicalSpecWrapper(Scripted(FLOAT, [0, 0], action_spec=spec), clip)
    env.reset()
    env.step(action)
    return env.actions[-1]


@st.composite
def bounds_and_actions(draw):
    width = draw(st.sampled_from([16, 32, 64]))
    numbers = st.floats(allow_nan=False, allow_infinity=False, width=width)
    usual = st.floats(-8, 8, width=width)
    pair = sorted(draw(st.lists(usual | numbers, min_size=2, max_size=2)))
    dtype = np.dtype(f'f{width // 8}')
    no_limit = 1e10, float(np.finfo(dtype).max)
    hypothesis.assume(all(abs(x) not in no_limit for x in pair))
    nearly = np.nextafter(dtype.type(1), dtype.type(0))
    actions = [-1, 1, nearly, -nearly, draw(st.floats(-1, 1, width=width))]
    return np.array(pair, dtype), np.array(actions, dtype)


class CanonicalSpecWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        ([-1, 1], False, [0, -2]),
        ([0, 0.5], False, [5, -2.5]),
        (np.float32([0, 0.5]), True, [5, -2.5]),
        ([3, -2], False, [20, -5]),
        ([3, -2], True, [10, -4]),
        ([np.nan, np.inf], True, [np.nan, -2]),
        ([1e300, 0], False, [5e300, -3]),
    )
    def test_scales(self, action, clip, wanted):
        assert_same(inside(BOUNDED, action, clip), np.array(wanted, float))

    @parameterized.parameters('f2', 'f4', 'f8')
    def test_the_spec_keeps_its_dtype_and_name(self, dtype):
        inner = Scripted(FLOAT, action_spec=BOUNDED.replace(dtype=dtype))
        spec = aow.CanonicalSpecWrapper(inner).action_spec()
        assert_spec(spec, specs.BoundedArray, (2,), dtype, [-1, -1], [1, 1])
        self.assertEqual((spec.name, spec.minimum.shape), ('torque', (2,)))

    def test_other_leaves_of_a_nest_pass(self):
        others = [specs.DiscreteArray(3), specs.BoundedArray((), int, 0, 9), FLOAT]
        spec = {'x': Pair(specs.BoundedArray((), 'f4', 0, 4), BOUNDED), 'rest': others}
        got = inside(spec, {'rest': [2, 7, 9.0], 'x': Pair(0.5, [1, 1])})
        wanted = Pair(np.float32(3), np.array([10.0, -2]))
        assert_same(got, {'x': wanted, 'rest': [2, 7, 9.0]})
        env = aow.CanonicalSpecWrapper(Scripted(FLOAT, action_spec=spec))
        self.assertEqual(env.action_spec()['rest'], others)

    @parameterized.parameters('f2', 'f4', 'f8')
    def test_bounds_whose_width_overflows(self, dtype):
        most = np.finfo(dtype).max * np.dtype(dtype).type(0.75)
        got = inside(specs.BoundedArray((4,), dtype, -most, most), [-1, 0, 0.5, 1])
        wanted = np.array([-most, 0, most / 2, most], dtype)
        np.testing.assert_allclose(got, wanted, rtol=2 * np.finfo(dtype).eps)

    @strategies.SETTINGS
    @hypothesis.given(bounds_and_actions(), st.booleans())
    def test_ends_are_exact_and_nothing_goes_beyond(self, drawn, clip):
        (low, high), actions = drawn
        # The range of a large action is not checked in Python first.
        fast, general = (
            inside(specs.BoundedArray(x.shape, x.dtype, low, high), x, clip)
            for x in (actions, np.tile(actions, (100, 1)))
        )
        assert_same(fast, general[0])
        assert_same(fast[:2], np.array([low, high]))
        self.assertTrue(np.all((low <= fast) & (fast <= high)), fast)
        action, start, end, got = (
            fractions.Fraction(float(x)) for x in (actions[-1], low, high, fast[-1])
        )
        error = abs(got - (start + (end - start) * (action + 1) / 2))
        unit = np.spacing(max(abs(low), abs(high)) / actions.dtype.type(2))
        self.assertLessEqual(error, 8 * float(unit))

    @parameterized.parameters(False, True)
    def test_beyond_one_a_bound_that_rounding_misses_is_no_limit(self, clip):
        spec = specs.BoundedArray((2,), float, -0.1, 0.3)
        self.assertNotEqual(-0.1 + (0.3 + 0.1), 0.3)
        got = inside(spec, np.array([1.0, 2.0]), clip)
        self.assertEqual(got[0], 0.3)
        self.assertAlmostEqual(got[1], 0.3 if clip else 0.5)

    @parameterized.parameters(
        ({'a': 0.5}, r"action 'a': expected shape \(2,\), got \(\)"),
        ({'a': np.zeros((1, 2))}, r"action 'a': expected shape \(2,\), got \(1, 2\)"),
        ({'a': np.array(['x', 'y'])}, "action 'a': expected dtype float64"),
        ({'a': [1e308, 0]}, "action 'a': the result overflows"),
        ({'b': [0, 0]}, r"action: .*missing \['a'\], extra \['b'\]"),
        (np.zeros(2), r"action: expected a dict with \['a'\]"),
    )
    def test_bad_actions(self, action, message):
        self.assertRaisesRegex(ValueError, message, inside, {'a': BOUNDED}, action)

    @parameterized.parameters(('f8', 1e10), ('f4', 1e10), ('f4', np.finfo('f4').max))
    def test_bounds_that_mean_no_limit_are_not_scaled_to(self, dtype, most):
        spec = specs.BoundedArray((2,), dtype, -most, most)
        assert_same(inside(spec, [0.1, 7], True), [0.1, 7])
        for low in 0, [-most, -1]:
            with self.assertRaisesRegex(ValueError, "action: .*'no limit'.*Leave"):
                inside(spec.replace(minimum=low), [0.1, 7])

    def test_bad_arguments(self):
        for bounds in (0, [1, np.inf]), (-np.inf, 0):
            spec = {'a': specs.BoundedArray((2,), float, *bounds)}
            with self.assertRaisesRegex(ValueError, "action 'a': expected finite"):
                aow.CanonicalSpecWrapper(Scripted(FLOAT, action_spec=spec))
        self.assertRaisesRegex(TypeError, 'clip must be', inside, BOUNDED, None, 'yes')


if __name__ == '__main__':
    absltest.main()
