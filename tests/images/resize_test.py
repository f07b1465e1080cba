"""Tests of resizing images, against the libraries themselves."""

import itertools
import sys
from unittest import mock

import cv2
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from PIL import Image

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec

PILLOW = ('nearest', 'box', 'bilinear', 'bicubic', 'lanczos')
METHODS = (*PILLOW, 'cv2_area', 'cv2_linear', 'cv2_cubic')


def noise(shape, dtype='u1'):
    return np.random.default_rng(0).uniform(0, 256, shape).astype(dtype)


def showing(image, *bounds):
    kind = specs.BoundedArray if bounds else specs.Array
    return Scripted(kind(image.shape, image.dtype, *bounds, 'camera'), [image])


def by_library(image, height, width, method):
    if method in PILLOW:
        code = getattr(getattr(Image, 'Resampling', Image), method.upper())
        return np.asarray(Image.fromarray(image).resize((width, height), code))
    code = getattr(cv2, f'INTER_{method[4:].upper()}')
    return cv2.resize(image, (width, height), interpolation=code)


class ResizeImageWrapperTest(parameterized.TestCase):
    def resized(self, image, size, method, *bounds):
        env = aow.ResizeImageWrapper(showing(image, *bounds), size, method=method)
        result = env.reset().observation
        env.observation_spec().validate(result)
        self.assertEqual(env.observation_spec().name, 'camera')
        self.assertTrue(result.flags.c_contiguous and result.flags.writeable)
        self.assertFalse(np.shares_memory(result, image))
        return result

    @parameterized.parameters(*METHODS)
    def test_gives_the_bits_of_the_library(self, method):
        images = (
            noise((42, 30)),
            noise((42, 30, 3)),
            noise((42, 30), 'f4'),
            noise((1, 40, 3)),
        )
        sizes = (32, 64), (21, 15), (17, 11), (42, 30), (1, 1)
        for image, size in itertools.product(images, sizes):
            wanted = by_library(image, *size, method)
            self.assertEqual(wanted.shape[:2], size)
            assert_same(self.resized(image, size, method), wanted)
            upside_down = np.asfortranarray(image[::-1])[::-1]
            assert_same(self.resized(upside_down, size, method), wanted)

    @parameterized.product(method=METHODS, channels=(1, 2, 4, 12))
    def test_keeps_each_channel_apart(self, method, channels):
        image = noise((20, 16, channels))
        image[..., 3:4] = 0  # As alpha, it would blank the others.
        planes = [by_library(image[..., i], 9, 7, method) for i in range(channels)]
        wanted = np.stack(planes, -1)
        if method not in PILLOW and 1 < channels <= 4:  # It may round otherwise.
            wanted = by_library(image, 9, 7, method)
        assert_same(self.resized(image, (9, 7), method), wanted)

    @parameterized.parameters('bilinear', 'cv2_area')
    def test_keeps_leading_axes(self, method):
        images = noise((2, 3, 20, 16, 3))
        wanted = [[by_library(x, 9, 7, method) for x in row] for row in images]
        assert_same(self.resized(images, (9, 7), method), np.array(wanted))

    @parameterized.parameters(
        ('bicubic', 'f2', 'f4'),
        ('bicubic', 'f8', 'f4'),
        ('bicubic', '>f4', 'f4'),
        ('cv2_area', 'f2', 'f4'),
        ('cv2_area', 'f8', 'f8'),
    )
    def test_keeps_the_kind_of_float(self, method, dtype, worked_in):
        image = noise((20, 16, 3), dtype)
        planes = [
            by_library(image[..., i].astype(worked_in), 9, 7, method) for i in range(3)
        ]
        wanted = np.stack(planes, -1).astype(dtype)
        assert_same(self.resized(image, (9, 7), method), wanted)

    @parameterized.product(
        method=METHODS, case=[('u1', 40, 200), ('f4', 0.1, 0.7), ('f8', 0.1, 0.3)]
    )
    def test_specs_hold_across_sharp_edges(self, method, case):
        dtype, low, high = case
        image = np.where(np.indices((24, 18, 1))[1] % 9 < 4, low, high).astype(dtype)
        for size in (50, 41), (11, 13):
            result = self.resized(image, size, method, low, high)
            if size == (50, 41) and method in ('bicubic', 'lanczos', 'cv2_cubic'):
                self.assertGreater(result.max(), high)

    def test_bounds(self):
        def spec(method, dtype, *bounds):
            env = showing(noise((6, 5, 2), dtype), *bounds)
            return aow.ResizeImageWrapper(env, (4, 3), method=method).observation_spec()

        bounded, shape = specs.BoundedArray, (4, 3, 2)
        assert_spec(spec('bilinear', 'f4', 0, 1), bounded, shape, 'f4', 0, 1)
        assert_spec(spec('bicubic', 'u1', 5, 9), bounded, shape, 'u1', 0, 255)
        assert_spec(spec('bicubic', 'f4', 0, 1), specs.Array, shape, 'f4')
        assert_spec(spec('bilinear', 'u1'), specs.Array, shape, 'u1')
        each = np.arange(60).reshape(6, 5, 2)
        ends = [[[0, 1]]], [[[58, 59]]]
        assert_spec(spec('box', 'u1', each, each), bounded, shape, 'u1', *ends)

    def test_refuses_floats_that_overflow(self):
        with self.assertRaisesRegex(ValueError, 'observation: .* too large'):
            self.resized(np.full((4, 4), 1e300), (2, 2), 'bilinear')

    def test_follows_a_fake_at_every_step(self):
        spec = {'x': FLOAT, 'eye': specs.Array((12, 10, 3), 'u1')}
        plain = testing.FakeEnvironment(spec)
        env = aow.ResizeImageWrapper(testing.FakeEnvironment(spec), [5.0, 7], 'eye')
        for _ in range(12):
            got, wanted = (x.step(np.zeros(2)).observation for x in (env, plain))
            wanted['eye'] = by_library(wanted['eye'], 5, 7, 'bilinear')
            assert_same(got, wanted)

    @parameterized.parameters(
        ((8, 8), 'u1', {'size': 4}, TypeError, r'size must be \(height, width\)'),
        ((8, 8), 'u1', {'size': (1, 10**8)}, ValueError, 'at most 8,192'),
        ((8, 8), 'u1', {'method': 'area'}, ValueError, "'cv2_area'"),
        ((8, 8), 'i4', {}, ValueError, 'expected uint8 or floats, got int32'),
        ((8,), 'u1', {}, ValueError, r'expected an image of shape \(H, W\)'),
        ((0, 8, 3), 'u1', {}, ValueError, 'expected an image of a fixed size'),
        ((3, 8, 8), 'u1', {}, ValueError, 'does not look like'),
    )
    def test_bad_arguments(self, shape, dtype, arguments, error, message):
        env = Scripted(specs.Array(shape, dtype))
        with self.assertRaisesRegex(error, message):
            aow.ResizeImageWrapper(env, **{'size': (4, 4), **arguments})

    def test_needs_opencv_for_its_methods_alone(self):
        with mock.patch.dict(sys.modules, cv2=None):
            self.resized(noise((8, 8)), (4, 4), 'bilinear')
            with self.assertRaisesRegex(ImportError, '`opencv` extra'):
                self.resized(noise((8, 8)), (4, 4), 'cv2_area')


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.ResizeImageWrapper(environment, (7, 3), 'pixels', method='bicubic')


if __name__ == '__main__':
    absltest.main()
