"""Tests of the fake environment."""

import zlib

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import catalog
import helpers
from acme_obs_wrappers import testing
from acme_obs_wrappers.testing import _rig
from helpers import FLOAT

SPECS = [
    FLOAT,
    specs.Array((300,), 'u1'),
    specs.Array((2,), 'i1'),
    specs.Array((2,), 'u8'),
    specs.Array((2,), 'f2'),
    specs.Array((2,), 'c8'),
    specs.Array((2, 2), bool),
    specs.Array((2,), 'U1'),
    specs.Array((), 'S4'),
    specs.Array((), object),
    specs.StringArray((2,)),
    specs.DiscreteArray(2),
    specs.BoundedArray((2,), 'i8', [-(2**63), 2**63 - 3], [-5, 2**63 - 1]),
    specs.BoundedArray((3,), 'f8', [-np.inf, 1e30, 0], [-3, np.inf, 1e-9]),
    specs.BoundedArray((), 'f4', np.finfo('f4').min, np.finfo('f4').max),
]


class FakeEnvironmentTest(parameterized.TestCase):
    @parameterized.parameters(SPECS)
    def test_every_element_fits_and_changes_at_every_step(self, spec):
        frames = [
            x.observation for x in catalog.play(testing.FakeEnvironment(spec), 300)
        ]
        for before, after in zip(frames, frames[1:]):
            self.assertTrue(np.all(spec.validate(after) != before))

    def test_values_never_change_between_releases(self):
        checksum = 0
        for spec in SPECS:
            for timestep in catalog.play(testing.FakeEnvironment(spec, seed=3), 140):
                values = [np.asarray(x).tolist() for x in timestep]
                checksum = zlib.crc32(repr(values).encode(), checksum)
        self.assertEqual(checksum, 347608175)  # As version 0.1.0 gives it.

    def test_the_mixins_values_are_the_same_and_fresh(self):
        alike = [specs.StringArray((), bytes), specs.StringArray((), str)]
        for spec in [*SPECS, *alike, specs.BoundedArray((), float, 3, 4)] * 2:
            env, spy = (
                testing.FakeEnvironment(spec, reward_spec=spec),
                _rig.Spy(spec, None, spec),
            )
            helpers.assert_same(catalog.play(spy, 5), catalog.play(env, 5))
            spy.tick = 0
            spy.reset().observation[...] = 0

    def test_episodes(self):
        env = testing.FakeEnvironment(FLOAT, episode_length=2)
        self.assertEqual(
            [x.step_type for x in catalog.play(env, 7)], [0, 1, 2, 0, 1, 2, 0]
        )

    def test_seeds(self):
        a, b, c = (
            testing.FakeEnvironment(FLOAT, seed=n).reset().observation
            for n in (1, 1, 2)
        )
        self.assertEqual(a, b)
        self.assertNotEqual(a, c)

    def test_reuse_buffers(self):
        spec = {'x': FLOAT}
        env = testing.FakeEnvironment(spec, reuse_buffers=True)
        first = env.reset().observation
        array = first['x']
        self.assertIs(env.step(np.zeros(2)).observation, first)
        self.assertEqual(
            array, catalog.play(testing.FakeEnvironment(spec), 2)[1].observation['x']
        )
        spec['x'] = specs.Array((3,), float)
        self.assertEqual(env.reset().observation['x'].shape, (3,))

    def test_checks_actions(self):
        env = testing.FakeEnvironment(FLOAT, specs.DiscreteArray(3))
        env.reset()
        env.step(np.int32(2))
        self.assertRaisesRegex(ValueError, 'bounds', env.step, np.int32(3))
        self.assertRaisesRegex(ValueError, 'dtype', env.step, 1.0)
        self.assertEqual(env.last_action, 2)


if __name__ == '__main__':
    absltest.main()
