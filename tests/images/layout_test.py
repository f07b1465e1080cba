"""Tests of rearranging images."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Scripted, assert_same, assert_spec

IMAGE = np.uint8([[[1, 2, 3], [4, 5, 6]]])  # 1 high, 2 wide, 3 channels.
PLANES = np.uint8([[[1, 4]], [[2, 5]], [[3, 6]]])


class ImageLayoutWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        (IMAGE, {}, PLANES),
        (IMAGE[:, ::-1], {}, PLANES[..., ::-1]),
        (IMAGE[None], {}, PLANES[None]),
        (IMAGE[None], {'squeeze': True}, PLANES),
        (IMAGE[None], {'squeeze': True, 'channels_first': False}, IMAGE),
    )
    def test_layouts(self, image, arguments, wanted):
        spec = specs.BoundedArray(image.shape, 'u1', 0, image, 'camera')
        env = aow.ImageLayoutWrapper(Scripted(spec, [image]), **arguments)
        result = env.reset().observation
        assert_same(result, wanted)
        self.assertTrue(result.flags.c_contiguous and result.flags.writeable)
        self.assertFalse(np.shares_memory(result, image))
        assert_spec(
            env.observation_spec(), specs.BoundedArray, wanted.shape, 'u1', 0, wanted
        )
        self.assertEqual(env.observation_spec().name, 'camera')

    @parameterized.parameters(
        ({}, r"Pass keys to say which of \['image', 'pair', 'x'\]"),
        ({'keys': 'x'}, r"'x': expected an image .* got shape \(\)"),
        (
            {'keys': 'image', 'squeeze': True},
            r"'image': squeeze=True needs .* got \(1, 2, 3\)",
        ),
        (
            {'keys': 'pair', 'squeeze': True},
            r"'pair': squeeze=True needs .* got \(2, 1, 2, 3\)",
        ),
    )
    def test_bad_arguments(self, arguments, message):
        spec = {
            'image': specs.Array((1, 2, 3), 'u1'),
            'pair': specs.Array((2, 1, 2, 3), 'u1'),
            'x': FLOAT,
        }
        self.assertRaisesRegex(
            ValueError, message, aow.ImageLayoutWrapper, Scripted(spec), **arguments
        )


if __name__ == '__main__':
    absltest.main()
