"""Tests ExpandScalarObservationShapesWrapper."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import helpers


class ExpandTest(parameterized.TestCase):
    @parameterized.parameters(
        (helpers.FLOAT, 0.5, np.array([0.5]), specs.Array),
        (specs.Array((), np.float32), np.array(2.0), np.float32([2]), specs.Array),
        (specs.DiscreteArray(3), 2, np.int32([2]), specs.BoundedArray),
        (specs.StringArray(()), 'go', np.array(['go'], object), specs.StringArray),
    )
    def test_expands_a_scalar(self, spec, value, wanted, kind):
        env = aow.ExpandScalarObservationShapesWrapper(helpers.Scripted(spec, [value]))
        helpers.assert_spec(env.observation_spec(), kind, (1,), spec.dtype)
        helpers.assert_same(env.reset().observation, wanted)

    def test_keeps_names_bounds_and_other_leaves(self):
        spec = {'a': specs.DiscreteArray(3, name='n'), 'b': specs.Array((2,), float)}
        inner = helpers.Scripted(spec, [{'a': 1, 'b': (vector := np.ones(2))}])
        env = aow.ExpandScalarObservationShapesWrapper(inner)
        wanted = {**spec, 'a': specs.BoundedArray((1,), np.int32, 0, 2, 'n')}
        self.assertEqual(repr(env.observation_spec()), repr(wanted))
        self.assertIs(env.reset().observation['b'], vector)


if __name__ == '__main__':
    absltest.main()
