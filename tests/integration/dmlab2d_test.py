"""Bytes, strings and nested actions, from DeepMind Lab2D."""

import pytest
from absl.testing import absltest

import acme_obs_wrappers as aow
import reference
import simulators

dmlab2d = pytest.importorskip('dmlab2d', reason='pip install dmlab2d')


def load(level, **settings):
    from dmlab2d import runfiles_helper

    lab = dmlab2d.Lab2d(runfiles_helper.find(), {'levelName': level, **settings})
    return dmlab2d.Environment(lab, lab.observation_names(), seed=7)


class Lab2dTest(absltest.TestCase):
    def compare(self, level, **settings):
        env = aow.CopyGuardWrapper(load(level, **settings))
        env = aow.FrameStackingWrapper(aow.SinglePrecisionWrapperFloat(env), 3)
        twin = load(level, **settings)
        twin = reference.cast(twin, twin.observation_spec(), reference.TO_FLOAT)
        simulators.assert_twins(env, reference.stack(twin, 3))
        return env

    def test_every_payload_type(self):
        env = self.compare('examples/level_api', steps='4')
        self.assertEqual(
            [x.dtype for x in env.observation_spec().values()],
            ['f4', 'f4', 'i4', 'f4', object],
        )

    def test_a_real_level(self):
        env = self.compare('chase_eat', episodeLengthFrames='4')
        stack = env.reset().observation['WORLD.TEXT']
        self.assertEqual(stack[:2].tolist(), [b'', b''])
        self.assertNotEmpty(stack[2])
