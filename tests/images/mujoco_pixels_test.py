"""Tests of the pixel wrapper on a fake. Real cameras are in the integration tests."""

import copy
import tempfile
from unittest import mock

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from helpers import FLOAT, Forwarding, Physics, Simulated, assert_same, assert_spec

WIRES = {'render_flag_overrides': {'wireframe': True}}


class Config:
    """As a `ConfigDict`, which has items and is no `Mapping`."""

    def __init__(self, fields):
        self.items = fields.items


class DeepPhysics(Physics):
    def render(self, height, width, camera_id, depth=False):
        image = super().render(height, width, camera_id)
        return image[..., 0] / np.float32(4) if depth else image


class Deep(Simulated):
    physics = property(DeepPhysics)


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

    @parameterized.parameters([[5, 1]], [(5, 1)], [np.array([5, 1])], [[1]])
    def test_several_cameras_get_a_first_axis(self, cameras):
        env = aow.MujocoPixelWrapper(Simulated(FLOAT), width=9, camera_id=cameras)
        shape = len(cameras), 84, 9, 3
        assert_spec(env.observation_spec(), specs.Array, shape, np.uint8)
        image = env.reset().observation
        assert_same(image, np.uint8([env.physics.render(84, 9, x) for x in cameras]))

    def test_cameras_that_the_caller_edits_later(self):
        cameras = [1, 2]
        env = aow.MujocoPixelWrapper(Simulated(FLOAT), camera_id=cameras)
        cameras.pop()
        self.assertLen(copy.deepcopy(env).reset().observation, 2)

    @parameterized.product(into=[None, 'eye'], cameras=[3, [3, 1]])
    def test_depth_into(self, into, cameras):
        env = aow.MujocoPixelWrapper(
            Deep({'x': FLOAT}), camera_id=cameras, into=into, depth_into='far'
        )
        observation = env.reset().observation
        image = np.uint8([env.physics.render(84, 84, x) for x in np.ravel(cameras)])
        image = image if np.ndim(cameras) else image[0]
        wanted = Deep({'x': FLOAT}).reset().observation if into else {}
        wanted.update({into or 'pixels': image, 'far': image[..., :1] / np.float32(4)})
        assert_same(observation, wanted)
        testing.check_environment(env, num_episodes=1, max_steps=2)

    @parameterized.parameters(None, 'eye')
    def test_a_second_one_with_no_into_replaces_the_first_image(self, into):
        env = aow.MujocoPixelWrapper(Simulated({'x': FLOAT}), into=into)
        for inner in env, Forwarding(aow.CopyGuardWrapper(env)):
            image = aow.MujocoPixelWrapper(inner, camera_id=1).reset().observation
            assert_same(image, env.physics.render(84, 84, 1))

    def test_an_image_that_is_filmed_may_be_replaced(self):
        env = aow.MujocoPixelWrapper(Simulated(FLOAT), height=8)
        with tempfile.TemporaryDirectory() as folder:
            env = aow.MujocoPixelWrapper(aow.VideoRecorderWrapper(env, folder, key='*'))
            self.assertEqual(env.reset().observation.shape, (84, 84, 3))

    def test_options_may_come_from_a_config(self):
        plain = {'scene_option': {'frame': 1}, **WIRES}
        config = Config({k: Config(x) for k, x in plain.items()})
        env = aow.MujocoPixelWrapper(Simulated(FLOAT), render_kwargs=config)
        with mock.patch.object(Physics, 'render') as render:
            render.return_value = np.zeros((84, 84, 3), np.uint8)
            env.reset()
        render.assert_called_once_with(height=84, width=84, camera_id=0, **plain)

    @parameterized.parameters(
        ({'camera_id': []}, ValueError, 'camera_id is empty'),
        ({'camera_id': [0, [1]]}, TypeError, 'camera_id, if not a name, must be'),
        ({'camera_id': {0, 1}}, TypeError, 'camera_id, if not a name, must be'),
        ({'depth_into': True}, TypeError, 'depth_into must be a string'),
        ({'depth_into': 'pixels'}, ValueError, "is the image's key"),
        ({'depth_into': 'a', 'into': 'a'}, ValueError, "is the image's key"),
        ({'depth_into': 'x', 'into': 'a'}, ValueError, "overwrite observation 'x'"),
        ({'depth_into': 'a', 'render_kwargs': {'depth': 1}}, ValueError, 'not depth'),
        ({'height': 0}, ValueError, 'height must be at least 1'),
        ({'width': 8.5}, TypeError, 'width must be an integer'),
        ({'camera_id': None}, TypeError, 'camera_id, if not a name, must be'),
        ({'into': 'x'}, ValueError, "would overwrite observation 'x'"),
        ({'into': 1}, TypeError, 'into must be a string'),
        ({'render_kwargs': ['depth']}, TypeError, 'must be a dict'),
        ({'render_kwargs': {'height': 8}}, ValueError, 'Pass height as an argument'),
        ({'render_kwargs': {'dept': True}}, ValueError, "be 'depth'.*got 'dept'"),
        ({'render_kwargs': {'scene_option': 3}}, TypeError, 'scene_option, if not'),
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


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        if isinstance(environment, testing.FakeEnvironment):
            environment.physics, environment.renders = DeepPhysics(environment), 0
        return aow.MujocoPixelWrapper(
            environment, height=2, width=3, camera_id=[0, 1], depth_into='depth'
        )


if __name__ == '__main__':
    absltest.main()
