"""Tests of flattening observations."""

import collections

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Pair, Scripted, assert_same, assert_spec, lists

SPEC = collections.OrderedDict(
    z=specs.BoundedArray((2, 2), 'f4', [0, -1], 9),
    m=specs.Array((0,), 'f4'),
    a=specs.Array((), 'f4'),
)
FRAME = collections.OrderedDict(z=np.float32([[1, 3], [2, 4]]).T, m=[], a=5)


def flatten(spec=SPEC, frame=FRAME, **arguments):
    return aow.FlattenObservationWrapper(Scripted(spec, [frame]), **arguments)


class FlattenObservationWrapperTest(parameterized.TestCase):
    def test_joins_in_spec_order_with_bounds(self):
        env = flatten(keys=['a', 'm', 'z'])
        assert_same(env.reset().observation, np.float32([1, 2, 3, 4, 5]))
        low, high = [0, -1, 0, -1, -np.inf], [9, 9, 9, 9, np.inf]
        assert_spec(env.observation_spec(), specs.BoundedArray, (5,), 'f4', low, high)

    def test_sort_keys(self):
        self.assertEqual(lists(flatten(sort_keys=True), 1), [[5, 1, 2, 3, 4]])

    def test_keys_that_cannot_be_sorted(self):
        inner = Scripted({1: FLOAT, 'a': FLOAT}, [{1: 1.0, 'a': 2.0}])
        with self.assertRaisesRegex(ValueError, "sort_keys=True cannot sort.*'a'"):
            aow.FlattenObservationWrapper(inner, sort_keys=True)
        with self.assertRaisesRegex(ValueError, 'ConcatObservationWrapper cannot sort'):
            aow.ConcatObservationWrapper(inner)
        got = aow.FlattenObservationWrapper(inner).reset().observation
        self.assertEqual(got.tolist(), [1, 2])

    def test_without_into_the_rest_is_dropped(self):
        self.assertEqual(lists(flatten(exclude='z'), 1), [[5]])

    @parameterized.parameters('state', 'a')
    def test_into(self, into):
        observation = flatten(exclude='z', into=into).reset().observation
        assert_same(
            observation,
            collections.OrderedDict({'z': FRAME['z'], into: np.float32([5])}),
        )
        self.assertIs(observation['z'], FRAME['z'])

    @parameterized.parameters(
        ('left', Pair(np.ones(1), 2.0)), ('state', {'right': 2.0, 'state': np.ones(1)})
    )
    def test_into_a_namedtuple(self, into, wanted):
        env = flatten(Pair(FLOAT, FLOAT), Pair(1.0, 2.0), keys='left', into=into)
        assert_same(env.reset().observation, wanted)

    def test_into_from_a_bare_array(self):
        assert_same(
            flatten(FLOAT, 1.0, into='x').reset().observation, {'x': np.ones(1)}
        )

    @parameterized.parameters(('u1', '?', 'u1'), ('u1', 'f4', 'f4'), ('i8', 'f4', 'f8'))
    def test_mixed_dtypes_are_promoted(self, first, second, wanted):
        env = flatten([specs.Array((), first), specs.Array((), second)], [255, 1])
        assert_same(
            env.observation_spec().validate(env.reset().observation),
            np.array([255, 1], wanted),
        )

    @parameterized.parameters(
        ([1, 2], 3),
        (np.array([1, 2]), np.int64(3)),
        (np.float32([1, 2]), np.float32(3)),
        (np.array([2.0, 1.0])[::-1], np.array(3.0)),
        (np.array([1, 2], '>f8'), 3.0),
        (np.broadcast_to([1.0, 2.0], (2,)), np.float64(3)),
    )
    def test_any_form_of_a_value_gives_the_same_vector(self, vector, scalar):
        env = flatten([specs.Array((2,), float), FLOAT], [vector, scalar])
        assert_same(env.reset().observation, np.array([1.0, 2, 3]))

    @parameterized.parameters(
        (np.ones(1), 3.0),
        (np.ones((1, 2)), 3.0),
        (np.float64(1), 3.0),
        (b'0' * 16, 3.0),
        (np.ones(2), np.ones(1)),
        (np.ones(2), '3'),
        (np.ones(2), np.complex128(3)),
    )
    def test_nothing_is_broadcast_or_reinterpreted(self, vector, scalar):
        env = flatten([specs.Array((2,), float), FLOAT], [vector, scalar])
        self.assertRaisesRegex(ValueError, r'observation\[.\]: expected', env.reset)

    def test_bools_are_bounded_by_false_and_true(self):
        spec = flatten(specs.Array((1,), bool)).observation_spec()
        assert_spec(spec, specs.BoundedArray, (1,), bool, False, True)

    def test_a_single_vector_is_copied(self):
        frame = np.ones(2)
        self.assertFalse(
            np.shares_memory(
                flatten(specs.Array((2,), float), frame).reset().observation, frame
            )
        )

    def test_a_wrong_shape_of_the_right_size_is_refused(self):
        env = flatten(frame={**FRAME, 'z': np.ones(4, 'f4')})
        self.assertRaisesRegex(ValueError, r"'z': expected shape \(2, 2\)", env.reset)

    @parameterized.parameters(
        ({'exclude': 'z', 'into': 'z'}, ValueError, 'would overwrite'),
        ({'exclude': '*'}, ValueError, 'Nothing of'),
        ({'into': 3}, TypeError, 'into must be a string'),
        (
            {'spec': {'text': specs.StringArray(())}},
            ValueError,
            "'text': expected real",
        ),
        ({'spec': [SPEC], 'keys': 'a', 'into': 's'}, ValueError, 'not a list'),
    )
    def test_bad_arguments(self, arguments, error, message):
        self.assertRaisesRegex(error, message, flatten, **arguments)


if __name__ == '__main__':
    absltest.main()
