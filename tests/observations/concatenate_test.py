"""Tests of joining observations as Acme does."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Pair, Scripted, assert_same, assert_spec, lists

SPEC = {
    'z': specs.Array((2,), float),
    'z/x': FLOAT,
    'arm': Pair(FLOAT, specs.BoundedArray((), float, 0, 9)),
    'a*': FLOAT,
}
FRAME = {'z': [1, 2], 'z/x': 3, 'arm': Pair(4, 5), 'a*': 6}


def concat(*arguments, spec=SPEC):
    return aow.ConcatObservationWrapper(Scripted(spec, [FRAME]), *arguments)


class ConcatObservationWrapperTest(parameterized.TestCase):
    def test_joins_in_sorted_order(self):
        env = concat()
        assert_same(env.reset().observation, np.array([6.0, 4, 5, 1, 2, 3]))
        low = np.array([-np.inf, -np.inf, 0, -np.inf, -np.inf, -np.inf])
        spec = env.observation_spec()
        assert_spec(
            spec, specs.BoundedArray, (6,), float, low, np.where(low, np.inf, 9)
        )
        self.assertEqual(spec.name, 'state')

    @parameterized.parameters(
        (['z', 'arm', 'z'], [4, 5, 1, 2]),
        (['a*'], [6]),
        ('z/x', [3]),
        ({'z': 0}.keys(), [1, 2]),
    )
    def test_names_are_exact_keys_in_any_order(self, names, wanted):
        self.assertEqual(lists(concat(names), 1), [wanted])

    def test_an_absent_name_is_refused_with_the_nearest_spelling(self):
        with self.assertRaisesRegex(ValueError, "'amr'.* Did you mean 'arm'"):
            concat(['z', 'amr'])

    def test_bad_arguments(self):
        self.assertRaisesRegex(ValueError, "leaves nothing of .*'arm'", concat, [])
        self.assertRaisesRegex(TypeError, 'name_filter must be', concat, 3)
        with self.assertRaisesRegex(ValueError, r"'m': .*\(1, 2\). FlattenObservation"):
            concat(spec={**SPEC, 'm': specs.Array((1, 2), float)})
        with self.assertRaisesRegex(ValueError, "'m': expected real"):
            concat(spec={**SPEC, 'm': specs.StringArray(())})


if __name__ == '__main__':
    absltest.main()
