"""Tests of cropping images."""

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import Scripted, assert_same, assert_spec

IMAGE = np.arange(12).reshape(3, 4)
BOX = {'top': 1, 'left': 1, 'height': 2, 'width': 3}
CROPPED = np.array([[5, 6, 7], [9, 10, 11]])


class CropImageWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        (lambda x: x,),
        (lambda x: np.stack([x, 2 * x], -1).astype('u1'),),
        (lambda x: np.stack([x, 2 * x])[..., None] / 2,),
    )
    def test_crops_values_and_bounds(self, arrange):
        image, wanted = arrange(IMAGE), arrange(CROPPED)
        spec = specs.BoundedArray(image.shape, image.dtype, 0, image)
        env = aow.CropImageWrapper(Scripted(spec, [image]), **BOX)
        result = env.reset().observation
        assert_same(result, wanted)
        self.assertFalse(np.shares_memory(result, image))
        kind = specs.BoundedArray
        assert_spec(env.observation_spec(), kind, wanted.shape, wanted.dtype, 0, wanted)

    @parameterized.parameters(
        ({'top': 2}, r'observation: top \+ height must be at most 3, got 4'),
        ({'width': 4}, r'left \+ width must be at most 4, got 5'),
        ({'left': -1}, 'left must be at least 0'),
        ({'height': 0}, 'height must be at least 1'),
    )
    def test_refuses_a_box_that_leaves_the_image(self, change, message):
        env = Scripted(specs.Array((3, 4), 'u1'))
        with self.assertRaisesRegex(ValueError, message):
            aow.CropImageWrapper(env, **{**BOX, **change})


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return aow.CropImageWrapper(environment, 'pixels', **BOX)


if __name__ == '__main__':
    absltest.main()
