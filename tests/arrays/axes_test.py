"""Image wrappers read a leaf's axes rightly in any order, or name the order to use."""

import collections
import copy
import functools
import pathlib
import pickle
import random

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from PIL import Image

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from drawn_task import Drawn
from helpers import FLOAT, Forwarding, Simulated, assert_same

partial = functools.partial
Stack, Layout = aow.FrameStackingWrapper, aow.ImageLayoutWrapper
Resize = partial(aow.ResizeImageWrapper, size=(6, 7))
Crop = partial(aow.CropImageWrapper, top=1, left=0, height=2, width=3)
STEPS = 5  # An episode of 3 steps, and the start of the next.


def image(*shape):
    return specs.Array(shape, np.uint8)


def fake(spec):
    return Simulated(spec, action_spec=(), episode_length=3)


def play(env):
    return [env.reset().observation, *(env.step(()).observation for _ in range(STEPS))]


def robot():
    state = specs.Array((5,), float)
    return fake({'front': image(8, 9, 3), 'wrist': image(3, 4, 3), 'state': state})


# The reference keeps one picture for each frame, as (H, W, C), and never looks at the
# axes of an array. It only arranges the pictures at the end.
class Pictures:
    """One key's pictures at each step, by how many steps back each stack reaches."""

    def __init__(self, frames):
        self.at = [{(): x} for x in frames]
        self.arrangement = []  # Each makes an array from a function for its parts.

    def each(self, function):
        self.at = [{k: function(x) for k, x in step.items()} for step in self.at]

    def stack(self, count, join):
        def earlier(t, back):
            return self.at[max(t - back, t - t % 4)]  # Padded with the FIRST frame.

        self.at = [
            {(*k, i): x for i in range(count) for k, x in earlier(t, i).items()}
            for t in range(len(self.at))
        ]
        self.arrangement.append(
            lambda part, k: join([part((i, *k)) for i in reversed(range(count))])
        )

    def move(self, function):
        self.arrangement.append(lambda part, k: function(part(k)))

    def arrays(self):
        return [
            functools.reduce(lambda f, g: partial(g, f), self.arrangement, x.get)(())
            for x in self.at
        ]


def resized(picture):
    planes = [Image.fromarray(x).resize((7, 6), 2) for x in picture.transpose(2, 0, 1)]
    return np.stack(planes, -1)


def grey(picture):
    return (picture * np.array([0.2125, 0.7154, 0.0721])).sum(-1).astype(picture.dtype)


def interleaved(frames):
    return np.stack(frames, -1).reshape(*frames[0].shape[:-1], -1)


def draw_stack(draw):
    count, axis = draw.choice([1, 2, 3]), draw.choice([0, -1, -1, -2])
    options, join = draw.choice(
        [
            ({'axis': axis}, partial(np.stack, axis=axis)),
            ({'axis': axis, 'concatenate': True}, partial(np.concatenate, axis=axis)),
            ({'flatten': True}, interleaved),
        ]
    )
    wrap = partial(Stack, num_frames=count, fill_behavior='first', **options)
    return wrap, lambda x: x.stack(count, join)


PER_PICTURE = {
    'resize': (Resize, resized),
    'crop': (Crop, lambda x: x[1:3, :3]),
    'grey': (
        partial(aow.GrayscaleWrapper, method='gymnasium'),
        lambda x: grey(x)[..., None],
    ),
    'cast': (aow.SinglePrecisionWrapperFloat, lambda x: x.astype('f4')),
}


def draw_link(name, draw):
    """A wrapper that takes `keys`, and the same work on one key's `Pictures`."""
    if name == 'stack':
        return draw_stack(draw)
    if name == 'layout':
        return Layout, lambda x: x.move(lambda y: np.moveaxis(y, -1, -3))
    if name == 'select':
        return partial(aow.SelectObservationsWrapper, exclude='state'), None
    wrap, function = PER_PICTURE[name]
    return wrap, lambda x: x.each(function)


def locate(wraps, shape):
    """The axes along which a picture's rows, columns and colours vary, after `wraps`.

    Also the axes along which time varies. It is found by playing ramps.
    """
    found = []
    for ramp in (*np.indices(shape), None):
        frames = [np.full(shape, t) if ramp is None else ramp for t in range(4)]
        pictures = Pictures(frames)
        for work in wraps:
            work(pictures)
        last = pictures.arrays()[-1]
        found.append(
            {i - last.ndim for i in range(last.ndim) if np.diff(last, axis=i).any()}
        )
    return found


def is_right(name, arranged, shape):
    """Whether a wrapper that reads (..., H, W, C) finds what it needs there."""
    rows, columns, colours, time = locate(arranged, shape)
    if name == 'grey':
        return colours == {-1} and -1 not in time
    has_sides = (rows, columns) == ({-3}, {-2})
    return has_sides and (name == 'layout' or not time & {-3, -2})


class DrawnOrdersTest(absltest.TestCase):
    def test_each_order_equals_the_work_frame_by_frame_or_names_another(self):
        outcomes = collections.Counter()
        for seed in range(250):
            with self.subTest(seed=seed):
                self.check(random.Random(seed), outcomes)
        self.assertGreater(outcomes['equal'], 200)
        for name in 'layout', 'resize', 'crop', 'grey':
            self.assertGreater(outcomes[name, 'raised'], 5)
            self.assertGreater(outcomes[name, 'taken after a change of axes'], 5)

    def check(self, draw, outcomes):
        env, frames = robot(), play(robot())
        wanted = {key: Pictures([x[key] for x in frames]) for key in frames[0]}
        arranged = {'front': [], 'wrist': []}
        kinds = ['stack', 'stack', 'layout', 'select', *PER_PICTURE]
        for name in draw.sample(kinds, draw.randint(2, 6)):
            wrap, work = draw_link(name, draw)
            keys = draw.choice([['front'], ['wrist'], ['front', 'wrist']])
            if name == 'select':
                env = wrap(env)
                del wanted['state']
                continue
            if name not in ('stack', 'cast'):
                if not all(is_right(name, arranged[k], (2, 2, 2)) for k in keys):
                    order = 'Put this wrapper inside (FrameStacking|ImageLayout)Wrapper'
                    self.assertRaisesRegex(ValueError, order, wrap, env, keys=keys)
                    outcomes[name, 'raised'] += 1
                    continue
                is_changed = any(arranged[key] for key in keys)
                outcomes[name, 'taken after a change of axes'] += is_changed
            env = wrap(env, keys=keys)
            for key in keys:
                work(wanted[key])
                if name in ('stack', 'layout'):
                    arranged[key].append(work)
        rows = zip(*(x.arrays() for x in wanted.values()))
        assert_same(play(env), [dict(zip(wanted, x)) for x in rows], repr(env))
        outcomes['equal'] += 1


class Doubling(aow.ObservationWrapper):
    def transform(self, spec):
        return specs.Array(spec.shape, float), lambda x: 2.0 * x


class Transposing(aow.ObservationWrapper):
    def transform(self, spec):
        return specs.Array(spec.shape[::-1], spec.dtype), np.transpose


def copied(env):
    return pickle.loads(pickle.dumps(aow.SinglePrecisionWrapper(env)))


# What may lie between the wrapper that knows a leaf and the one that asks about it.
BETWEEN = {
    'nothing': lambda env: env,
    'a_cast': aow.SinglePrecisionWrapperFloat,
    'a_selection': partial(aow.SelectObservationsWrapper, exclude='x'),
    'a_copy_guard': aow.CopyGuardWrapper,
    'a_step_wrapper': partial(aow.ActionRepeatWrapper, num_repeats=2),
    'a_users_wrapper': Doubling,
    'a_foreign_wrapper': Forwarding,
    'a_plain_wrapper': aow.EnvironmentWrapper,
    'a_delayed_sensor': partial(aow.ObservationBufferWrapper, delay=1),
    'a_normalizer': lambda env: aow.NormalizeObservationWrapper(Doubling(env)),
    'a_flattened_state': partial(aow.FlattenObservationWrapper, keys='x', into='x'),
    'a_pickle': copied,
    'two_pickles': lambda env: copy.deepcopy(copied(env)),
}


class KnownAxesTest(parameterized.TestCase):
    def test_a_layout_outside_a_default_stack_raises(self):
        message = r'\(height, width, channels, frames\). Put .* inside FrameStackingW'
        with self.assertRaisesRegex(ValueError, message):
            Layout(Stack(fake(image(84, 84, 3)), 4))

    @parameterized.product(
        read=(Resize, Crop),
        options=({'flatten': True}, {'concatenate': True}, {'axis': 0}, {'axis': 1}),
    )
    def test_grey_frames_are_not_blended(self, read, options):
        with self.assertRaisesRegex(ValueError, 'inside FrameStackingWrapper'):
            read(Stack(fake(image(84, 84)), 4, **options))

    def test_grey_frames_on_the_last_axis_serve_as_channels(self):
        got = Layout(Resize(Stack(fake(image(8, 9)), 4)))
        assert_same(play(got), play(Stack(Resize(fake(image(8, 9))), 4, axis=0)))

    def test_one_image_is_resized_outside_the_layout_of_another(self):
        got = Resize(Layout(robot(), 'front'), keys='wrist')
        assert_same(play(got), play(Layout(Resize(robot(), keys='wrist'), 'front')))

    def test_the_error_names_the_wrapper_that_did_the_harm(self):
        with self.assertRaisesRegex(ValueError, 'inside ImageLayoutWrapper$'):
            Resize(Stack(Layout(fake(image(8, 9, 3))), axis=0))
        with self.assertRaisesRegex(ValueError, 'inside FrameStackingWrapper$'):
            Resize(Layout(Stack(fake(image(8, 9, 3)), axis=1, concatenate=True)))

    def test_the_rule_about_shapes_is_only_for_unknown_axes(self):
        self.assertRaisesRegex(ValueError, 'not look', Crop, fake(image(16, 32, 24)))
        known = aow.ResizeImageWrapper(fake(image(32, 32, 24)), (16, 32))
        wanted = [x[1:3, :3] for x in play(known)]
        known = aow.ResizeImageWrapper(fake(image(32, 32, 24)), (16, 32))
        assert_same(play(Crop(known)), wanted)
        # Stacking frames of an unknown layout does not make their layout known.
        stacked = Stack(fake(image(3, 8, 8)), axis=0)
        self.assertRaisesRegex(ValueError, r'\(3, 8, 8\) does not look', Crop, stacked)

    def test_a_layout_suspects_only_a_foreign_stack(self):
        self.assertRaisesRegex(ValueError, 'not look', Layout, fake(image(8, 8, 3, 4)))
        self.assertEqual(
            Layout(fake(image(6, 8, 20))).observation_spec().shape, (20, 6, 8)
        )

    def test_a_change_of_shape_that_nobody_described_makes_the_axes_unknown(self):
        got = Crop(Transposing(Layout(fake(image(8, 9, 3)))))
        wanted = [x.swapaxes(0, 1)[1:3, :3] for x in play(fake(image(8, 9, 3)))]
        assert_same(play(got), wanted)

    @parameterized.named_parameters(BETWEEN.items())
    def test_axes_are_known_through(self, between):
        # Both images are (3, 3, 3), so no shape shows which one was moved.
        cube = image(3, 3, 3)
        env = between(Layout(fake({'a': cube, 'b': cube, 'x': FLOAT}), 'a'))
        self.assertRaisesRegex(ValueError, 'inside ImageLayout', Crop, env, 'a')
        self.assertEqual(Crop(env, 'b').observation_spec()['b'].shape, (2, 3, 3))

    def test_axes_follow_a_leaf_to_another_place(self):
        def row():
            return Layout(fake((FLOAT, image(3, 3, 3), image(3, 3, 3))), '1')

        shifted = aow.SelectObservationsWrapper(row(), exclude='0')
        bare = aow.SelectObservationsWrapper(row(), '1', unwrap=True)
        nested = aow.ObservationActionRewardWrapper(row())
        for env, key in (shifted, '0'), (bare, None), (nested, 'observation/1'):
            self.assertRaisesRegex(ValueError, 'inside ImageLayout', Crop, env, key)
        self.assertEqual(Crop(shifted, '1').observation_spec()[1].shape, (2, 3, 3))

    def test_axes_are_known_after_a_change_of_specs(self):
        spec = {'a': image(3, 3, 3)}
        env = aow.SinglePrecisionWrapper(Layout(fake(spec), 'a'))
        spec['a'] = image(4, 4, 4)
        self.assertEqual(env.reset().observation['a'].shape, (4, 4, 4))
        self.assertRaisesRegex(ValueError, 'inside ImageLayout', Crop, env)

    def test_a_leaf_that_appears_later_is_checked(self):
        spec = {'a1': image(3, 3, 3), 'b2': image(3, 3, 3)}
        env = Crop(aow.SinglePrecisionWrapper(Layout(fake(spec), '?2')), 'a?')
        env.reset()
        spec['a2'] = image(3, 3, 3)
        self.assertRaisesRegex(ValueError, "'a2'.* inside ImageLayout", env.reset)

    def test_depth_from_several_cameras_has_no_channel_axis(self):
        env = aow.MujocoPixelWrapper(
            fake(FLOAT), camera_id=[0, 1], render_kwargs={'depth': True}
        )
        self.assertRaisesRegex(ValueError, 'cameras, height.* depth_into', Crop, env)

    def test_an_atari_stack_is_known(self):
        def game(**options):
            action = [specs.DiscreteArray(3)]
            inner = testing.FakeEnvironment((image(21, 16, 3), FLOAT), action)
            return aow.AtariWrapper(inner, scale_dims=(8, 9), **options)

        with self.assertRaisesRegex(ValueError, r'RGB .* \(height, width, frames\)'):
            aow.GrayscaleWrapper(game(num_stacked_frames=3))
        self.assertEqual(Layout(game()).observation_spec().shape, (4, 8, 9))
        for read, options in (
            (Layout, {'grayscaling': False}),
            (Resize, {'flatten_frame_stack': True}),
        ):
            self.assertRaisesRegex(
                ValueError, 'stacked_frames=1', read, game(**options)
            )


class RenderedLeavesTest(parameterized.TestCase):
    def chain(self):
        inner = fake({'x': FLOAT, 'map': image(4, 4, 3)})
        return aow.MujocoPixelWrapper(inner, height=4, width=4, into='eye')

    @parameterized.named_parameters(
        *BETWEEN.items(),
        ('a_stack', Stack),
        ('a_resize', partial(Resize, keys='eye')),
        ('a_change_of_shape', lambda env: Stack(Transposing(env))),
        ('a_flat_image', partial(aow.FlattenObservationWrapper, keys='eye', into='y')),
    )
    def test_remove_vision_drops_what_was_rendered_through(self, between):
        env = aow.RemoveVisionWrapper(between(self.chain()))
        for observation in env.observation_spec(), *play(env):
            self.assertEqual(observation.keys() - {'x'}, {'map'})

    def test_a_copy_drops_the_same(self):
        env = copied(aow.RemoveVisionWrapper(self.chain()))
        self.assertEqual([list(x) for x in play(env)], [['x', 'map']] * (STEPS + 1))

    def test_remove_vision_drops_depth(self):
        env = aow.MujocoPixelWrapper(fake({'x': FLOAT}), into='pixels', depth_into='z')
        self.assertEqual(list(aow.RemoveVisionWrapper(env).observation_spec()), ['x'])

    def test_remove_vision_drops_a_gym_tasks_image(self):
        env = aow.ObservationActionRewardWrapper(aow.GymWrapper(Drawn()))
        env = aow.RemoveVisionWrapper(aow.GymPixelWrapper(env, into='eye'))
        self.assertEqual(
            list(env.reset().observation), ['observation', 'action', 'reward']
        )

    def test_keys_replace_the_default(self):
        env = aow.RemoveVisionWrapper(self.chain(), 'map')
        self.assertEqual(list(env.reset().observation), ['x', 'eye'])


class StoredOrdersTest(absltest.TestCase):
    def test_chains_that_would_now_raise_or_differ_carry_on(self):
        # Written in pickle format 3, mid-episode: a layout outside a stack, a resize
        # outside flattened grey frames, and a RemoveVisionWrapper that kept an image.
        stored = pathlib.Path(__file__).with_name('orders_in_format_3.pkl').read_bytes()
        for data, wanted in pickle.loads(stored):
            for env in pickle.loads(data), copy.deepcopy(pickle.loads(data)):
                assert_same([env.step(()).observation for _ in wanted], wanted)


if __name__ == '__main__':
    absltest.main()
