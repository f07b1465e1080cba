"""Tests of selecting observations."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Pair, Scripted, assert_same

EMPTY = specs.Array((0,), float)
SPEC = {'z': FLOAT, 'none': EMPTY, 'arm': Pair(FLOAT, FLOAT)}
FRAME = {'z': np.array(1.0), 'none': np.zeros(0), 'arm': Pair(2.0, 3.0)}


def select(*arguments, **options):
    return aow.SelectObservationsWrapper(Scripted(SPEC, [FRAME]), *arguments, **options)


class SelectObservationsWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        ({'keys': ['arm', 'z']}, ['z', 'arm']),
        ({'exclude': 'arm/*'}, ['z', 'none']),
        ({'drop_empty': True}, ['z', 'arm']),
    )
    def test_keeps_the_choice_uncopied(self, arguments, kept):
        env = select(**arguments)
        observation = env.reset().observation
        assert_same(observation, {key: FRAME[key] for key in kept})
        self.assertIs(observation['z'], FRAME['z'])
        self.assertEqual(env.observation_spec(), {key: SPEC[key] for key in kept})

    def test_a_namedtuple_that_loses_a_field_becomes_a_dict(self):
        assert_same(select('arm/right').reset().observation, {'arm': {'right': 3.0}})

    def test_unwrap(self):
        env = select(exclude='arm', drop_empty=True, unwrap=True)
        self.assertIs(env.reset().observation, FRAME['z'])
        self.assertIs(env.observation_spec(), FLOAT)

    def test_bad_selections(self):
        self.assertRaisesRegex(
            ValueError, "one leaf, got 2: .*'arm/left'", select, 'arm', unwrap=True
        )
        self.assertRaisesRegex(
            ValueError, 'leaves nothing', select, 'none', drop_empty=True
        )

    def test_a_kept_leaf_that_vanishes_is_an_error(self):
        env = select(['z', 'none'])
        env.environment.spec = {'z': FLOAT}
        self.assertRaisesRegex(
            ValueError,
            "inside SelectObservationsWrapper changed at this reset.*'none' matches no",
            env.reset,
        )


if __name__ == '__main__':
    absltest.main()
