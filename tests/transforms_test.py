"""Tests what the toolkit does with specs and nests, with no environment."""

import pickle

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

from acme_obs_wrappers.transforms import Nest, Transform
from helpers import FLOAT, Pair, assert_same, assert_spec

SPEC = {'a': specs.Array((2,), 'f2'), 'b': [specs.Array((), 'i1'), FLOAT]}


def leaf(spec):
    return Nest(spec).leaves[0]


class LeafTest(absltest.TestCase):
    def test_a_changed_spec_keeps_the_rest(self):
        index = leaf(specs.DiscreteArray(3, name='n'))
        self.assertEqual(index.bounds, (0, 2))
        assert_spec(index.spec_with(dtype='i8'), specs.DiscreteArray, (), 'i8', 0, 2)
        assert_spec(index.spec_with(shape=[1]), specs.BoundedArray, (1,), 'i4', 0, 2)
        assert_spec(index.spec_with(bounds=None), specs.Array, (), 'i4')
        self.assertEqual(index.spec_with(bounds=(-1, 1)).name, 'n')
        self.assertIsNone(leaf(FLOAT).bounds)

    def test_an_infinite_bound_is_the_end_of_an_integer_dtype(self):
        spec = leaf(specs.Array((2,), 'i8')).spec_with(bounds=([-np.inf, 3], np.inf))
        assert_spec(spec, specs.BoundedArray, (2,), 'i8', [-(2**63), 3], 2**63 - 1)


class NestTest(parameterized.TestCase):
    def test_fills_in_each_dtype(self):
        for number in 0, 3:
            wanted = [np.int8(number), np.float64(number)]
            assert_same(
                Nest(SPEC).fill(number), {'a': np.full(2, number, 'f2'), 'b': wanted}
            )
        self.assertRaisesRegex(ValueError, "'b'.*int8", Nest(SPEC).fill, 0.5)

    def test_fits_by_key_into_fresh_values(self):
        given = {'b': (1, 2), 'a': np.ones(2, 'f2')}
        got = Nest(SPEC).fit(given)
        assert_same(got, {'a': given['a'], 'b': [np.int8(1), 2.0]})
        self.assertFalse(np.shares_memory(got['a'], given['a']))
        self.assertTrue(all(map(np.isscalar, got['b'])))

    def test_a_total_outgrows_its_dtypes_until_it_is_fitted(self):
        nest, term = Nest(SPEC, 'reward'), {'a': [1, 2048], 'b': [100, 0.5]}
        total = nest.add(nest.add(nest.fill(0), term, term), {**term, 'a': [1, 1]})
        assert_same(total, {'a': np.array([3.0, 4097]), 'b': [np.int64(300), 1.5]})
        self.assertRaisesRegex(ValueError, "reward 'b'.*300 overflows", nest.fit, total)

    @parameterized.parameters('f2', 'f4', 'f8', '>f8', 'c8')
    def test_a_scalar_adds_up_as_an_array_does(self, dtype):
        terms = np.random.default_rng(0).normal(size=20).astype(dtype)
        scalar, vector = (Nest(specs.Array(shape, dtype)) for shape in ((), (1,)))
        quick, careful = scalar.fill(0), vector.fill(0)
        for term in terms:
            quick, careful = scalar.add(quick, term), vector.add(careful, [term])
        self.assertEqual(quick, careful[0])
        self.assertEqual(scalar.fit(quick), vector.fit(careful)[0])

    @parameterized.parameters(('f8', 1e308), ('i8', 2**62), ('u8', 2**63))
    def test_a_sum_never_overflows_silently(self, dtype, term):
        nest = Nest(specs.Array((), dtype))
        self.assertRaisesRegex(ValueError, 'overflows', nest.add, 0, term, term)

    def test_a_nest_of_any_containers_pickles_with_its_leaves(self):
        nest = Nest({'x': Pair(SPEC, FLOAT)}, 'action')
        copy, last = pickle.loads(pickle.dumps((nest, nest.leaves[-1])))
        self.assertEqual(copy.spec, nest.spec)
        self.assertIs(copy.leaves[-1], last)
        self.assertEqual(last.label, "action 'x/right'")

    def test_a_nest_has_an_inverse_if_each_leaf_does(self):
        nest = Nest(SPEC, 'action')
        made = nest.map(lambda x: Transform(x.spec, np.sqrt, inverse=np.square), 'b')
        self.assertEqual(made.inverse({'a': 5, 'b': [2, 3]}), {'a': 5, 'b': [4, 9]})
        self.assertIsNone(nest.map(lambda x: Transform(x.spec, np.sqrt)).inverse)


if __name__ == '__main__':
    absltest.main()
