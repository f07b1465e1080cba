"""What the image wrappers share: which leaves they take, and in which layouts."""

import functools
import itertools

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, assert_same

READERS = {
    'resize': functools.partial(aow.ResizeImageWrapper, size=(6, 7)),
    'grey': aow.GrayscaleWrapper,
    'crop': functools.partial(aow.CropImageWrapper, top=1, left=0, height=2, width=3),
}


def fake(shape):
    return testing.FakeEnvironment(specs.Array(shape, 'u1'))


def play(env):
    return [env.step(np.zeros(2)).observation for _ in range(5)]


@parameterized.named_parameters(READERS.items())
class ImageReadersTest(parameterized.TestCase):
    def test_keys_may_be_left_out_only_for_one_leaf(self, wrap):
        image = specs.Array((8, 8, 3), 'u1')
        env = testing.FakeEnvironment({'eye': image, 'x': FLOAT})
        self.assertRaisesRegex(ValueError, r"Pass keys .* \['eye', 'x'\]", wrap, env)
        self.assertRaisesRegex(ValueError, "'x': expected", wrap, env, keys='x')
        alone = play(wrap(testing.FakeEnvironment({'eye': image})))
        assert_same(
            *([x['eye'] for x in xs] for xs in (play(wrap(env, keys='eye')), alone))
        )

    def test_channels_first_is_refused(self, wrap):
        for shape in (8, 8, 3), (3, 3, 3), (8, 8, 12), (2, 8, 8, 3):
            with self.assertRaisesRegex(ValueError, 'Put |expected RGB'):
                wrap(aow.ImageLayoutWrapper(fake(shape)))
        self.assertRaisesRegex(ValueError, 'does not look like', wrap, fake((3, 8, 8)))

    def test_a_buffer_of_bare_images_is_refused(self, wrap):
        env = aow.ObservationBufferWrapper(fake((4, 3)), buffer_size=4)
        self.assertRaisesRegex(ValueError, r'axes \(frames, height, width\)', wrap, env)

    def test_several_greys_with_no_channel_are_refused(self, wrap):
        greys = aow.GrayscaleWrapper(fake((4, 4, 3, 3)), keep_dim=False)
        self.assertRaisesRegex(ValueError, 'keep_dim=True', wrap, greys)

    def test_a_layout_that_only_squeezes_is_taken(self, wrap):
        def squeeze(env):
            return aow.ImageLayoutWrapper(env, channels_first=False, squeeze=True)

        shape = (1, 8, 9, 3)
        assert_same(play(wrap(squeeze(fake(shape)))), play(squeeze(wrap(fake(shape)))))

    def test_a_stack_further_in_is_right_or_refused(self, wrap):
        shapes = (8, 9), (8, 9, 3), (3, 3, 3), (8, 8, 12), (4, 5), (2, 8, 9, 3)
        taken = 0
        for shape, count, axis in itertools.product(shapes, (3, 4), (0, -1, -2)):
            stack = functools.partial(
                aow.FrameStackingWrapper, num_frames=count, axis=axis
            )
            try:
                got, wanted = wrap(stack(fake(shape))), stack(wrap(fake(shape)))
            except ValueError:
                continue
            assert_same(play(got), play(wanted), f'{shape}, {count} on axis {axis}')
            taken += 1
        self.assertGreaterEqual(taken, 4)


if __name__ == '__main__':
    absltest.main()
