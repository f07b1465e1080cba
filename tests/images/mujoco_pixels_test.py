"""Tests of the pixel wrapper on a fake. Real cameras are in the integration tests."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from helpers import FLOAT, Simulated, assert_same, assert_spec

WIRES = {'render_flag_overrides': {'wireframe': True}}


class MujocoPixelWrapperTest(parameterized.TestCase):
    def test_renders_once_for_each_timestep_that_it_sees(self):
        inner = Simulated({'x': FLOAT})
        env = aow.MujocoPixelWrapper(
            aow.ActionRepeatWrapper(inner, 3), height=1, width=2, camera_id=1
        )
        spec = env.observation_spec()
        assert_spec(spec, specs.Array, (1, 2, 3), np.uint8)
        self.assertEqual((spec.name, inner.renders), ('pixels', 0))
        ramp = np.uint8([[[1, 21, 41], [3, 23, 43]]])
        assert_same(
            [x.observation for x in catalog.play(env, 2)], [ramp + 8, ramp + 32]
        )
        self.assertEqual(inner.renders, 2)

    def test_into(self):
        env = aow.MujocoPixelWrapper(Simulated({'x': FLOAT}), into='front')
        env = aow.MujocoPixelWrapper(env, into='side', camera_id=5, height=9)
        observation = env.reset().observation
        wanted = Simulated({'x': FLOAT}).reset().observation
        wanted.update(
            front=env.physics.render(84, 84, 0), side=env.physics.render(9, 84, 5)
        )
        assert_same(observation, wanted)

    @parameterized.parameters(
        ({'height': 0}, ValueError, 'height must be at least 1'),
        ({'width': 8.5}, TypeError, 'width must be an integer'),
        ({'camera_id': None}, TypeError, 'camera_id, if not a name, must be'),
        ({'into': 'x'}, ValueError, "would overwrite observation 'x'"),
        ({'into': 1}, TypeError, 'into must be a string'),
        ({'render_kwargs': ['depth']}, TypeError, 'must be a dict'),
        ({'render_kwargs': {'height': 8}}, ValueError, 'Pass height as an argument'),
        ({'render_kwargs': {'dept': True}}, ValueError, "takes .*'depth'.*got 'dept'"),
        ({'render_kwargs': {'depth': True, 'segmentation': True}}, ValueError, 'both'),
        ({'render_kwargs': {'depth': True, **WIRES}}, ValueError, 'both depth and ren'),
        ({'render_kwargs': {'scene_option': 3}}, TypeError, 'scene_option must be'),
        ({'render_kwargs': {'overlays': 'text'}}, TypeError, 'overlays must be'),
        ({'render_kwargs': {'scene_callback': 3}}, TypeError, 'scene_callback must be'),
        ({'render_kwargs': {'render_flag_overrides': ['fog']}}, TypeError, 'overrides'),
    )
    def test_bad_arguments(self, arguments, error, message):
        with self.assertRaisesRegex(error, message):
            aow.MujocoPixelWrapper(Simulated({'x': FLOAT}), **arguments)

    def test_needs_physics(self):
        env = testing.FakeEnvironment(FLOAT)
        self.assertRaisesRegex(TypeError, 'have physics', aow.MujocoPixelWrapper, env)
        with self.assertRaisesRegex(TypeError, 'suite or composer task'):
            aow.lower_render_quality(env, 'fast')
        with self.assertRaisesRegex(ValueError, "'fast' or 'plain', got 'low'"):
            aow.lower_render_quality(env, 'low')
        self.assertRaisesRegex(TypeError, 'quality', aow.lower_render_quality, env, 3)


if __name__ == '__main__':
    absltest.main()
