"""Tests of turning images grey, against the libraries' own arithmetic."""

import sys
from unittest import mock

import cv2
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import Scripted, assert_same, assert_spec

# Each true grey lands on a whole number, where the last bit of the sum decides.
IMAGE = np.random.default_rng(0).integers(256, size=(200, 256, 3), dtype='u1')
IMAGE[0] = np.arange(256)[:, None]
GREYS = {
    'acme': lambda x: np.tensordot(x, [0.299, 0.587, 1 - (0.299 + 0.587)], (-1, 0)),
    'gymnasium': lambda x: (x * np.array([0.2125, 0.7154, 0.0721])).sum(-1),
    'cv2': lambda x: cv2.cvtColor(x, cv2.COLOR_RGB2GRAY),
}


def grey(image, *bounds, **arguments):
    kind = specs.BoundedArray if bounds else specs.Array
    env = Scripted(kind(image.shape, image.dtype, *bounds), [image])
    env = aow.GrayscaleWrapper(env, **arguments)
    result = env.reset().observation
    env.observation_spec().validate(result)
    assert result.flags.c_contiguous and result.flags.writeable
    return result


class GrayscaleWrapperTest(parameterized.TestCase):
    @parameterized.product(method=list(GREYS), dtype=('u1', 'f4'))
    def test_gives_the_bits_of_the_library(self, method, dtype):
        image = IMAGE.astype(dtype)
        wanted = GREYS[method](image).astype(dtype)
        assert_same(grey(image, 0, 255, method=method), wanted[..., None])
        assert_same(grey(np.asfortranarray(image), method=method), wanted[..., None])
        pair = image.reshape(2, 100, 256, 3)
        got = grey(pair, method=method, keep_dim=False)
        assert_same(got, wanted.reshape(2, 100, 256))

    def test_equals_the_installed_gymnasium(self):
        env, wrappers = gymnasium.Env(), gymnasium.wrappers
        env.observation_space = gymnasium.spaces.Box(0, 255, IMAGE.shape, np.uint8)
        if gymnasium.__version__.startswith('0.'):
            theirs, method = wrappers.GrayScaleObservation(env), 'cv2'
        else:
            theirs, method = wrappers.GrayscaleObservation(env), 'gymnasium'
        got = grey(IMAGE, method=method, keep_dim=False)
        assert_same(got, theirs.observation(IMAGE))

    def test_bounds_allow_for_truncation(self):
        flats = [np.full((4, 4, 3), x, 'u1') for x in range(256)]
        lost = [x.min() - grey(x, x, x, method='gymnasium').min() for x in flats]
        self.assertEqual(set(lost), {0, 1})
        env = aow.GrayscaleWrapper(Scripted(specs.BoundedArray((4, 5, 3), 'u1', 3, 9)))
        assert_spec(env.observation_spec(), specs.BoundedArray, (4, 5, 1), 'u1', 0, 255)

    @parameterized.parameters(
        ((8, 8, 4), 'u1', {}, r'expected RGB .* got \(8, 8, 4\)'),
        ((8, 3), 'u1', {}, 'expected RGB'),
        ((8, 8, 3), 'i4', {}, 'expected uint8 or floats'),
        ((8, 8, 3), 'f8', {'method': 'cv2'}, 'uint8 or float32, got float64'),
        ((8, 8, 3), 'u1', {'method': 'pillow'}, "method must be 'acme' or"),
    )
    def test_bad_arguments(self, shape, dtype, arguments, message):
        with self.assertRaisesRegex(ValueError, message):
            grey(np.zeros(shape, dtype), **arguments)

    @parameterized.parameters(
        ((8, 9), {}), ((8, 9, 1), {'flatten': True}), ((8, 9, 1), {'concatenate': True})
    )
    def test_three_grey_frames_are_not_taken_for_rgb(self, shape, arguments):
        env = aow.FrameStackingWrapper(
            Scripted(specs.Array(shape, 'u1')), 3, **arguments
        )
        self.assertRaisesRegex(
            ValueError, 'expected RGB .* frames', aow.GrayscaleWrapper, env
        )
        resized = aow.ResizeImageWrapper(env, (6, 7))
        self.assertEqual(resized.observation_spec().shape, (6, 7, 3))

    def test_names_the_opencv_extra(self):
        with mock.patch.dict(sys.modules, cv2=None):
            self.assertRaisesRegex(
                ImportError, '`opencv` extra', grey, IMAGE, method='cv2'
            )


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.GrayscaleWrapper(environment, 'pixels')


if __name__ == '__main__':
    absltest.main()
