"""Tests of frame stacking, by worked examples."""

import copy
import pickle
import tracemalloc

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, Scripted, assert_same, assert_spec, lists, observe

ZEROS, FIRST = aow.FillBehavior
VECTOR = specs.Array((2,), np.int64)


class FrameStackingWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        (ZEROS, [[0, 0, 3], [0, 3, 4], [0, 0, 5], [0, 5, 6]]),
        (FIRST, [[3, 3, 3], [3, 3, 4], [5, 5, 5], [5, 5, 6]]),
        ('zeros', [[0, 0, 3], [0, 3, 4], [0, 0, 5], [0, 5, 6]]),
        ('first', [[3, 3, 3], [3, 3, 4], [5, 5, 5], [5, 5, 6]]),
    )
    def test_step_after_last_starts_afresh(self, fill, wanted):
        env = aow.FrameStackingWrapper(Scripted(FLOAT, [3, 4], [5, 6]), 3, False, fill)
        self.assertEqual(lists(env, 4), wanted)

    def test_an_overwritten_buffer_is_not_aliased(self):
        buffer = np.array(1.0)
        env = aow.FrameStackingWrapper(Scripted(FLOAT, [buffer, buffer]), 3)
        first = env.reset().observation
        buffer[...] = 2
        self.assertEqual(env.step(None).observation.tolist(), [0, 1, 2])
        self.assertEqual(first.tolist(), [0, 0, 1])

    @parameterized.parameters(
        ({}, [[1, 3], [2, 4]]),
        ({'flatten': True}, [1, 3, 2, 4]),
        ({'axis': 0}, [[1, 2], [3, 4]]),
        ({'concatenate': True}, [1, 2, 3, 4]),
    )
    def test_layouts(self, arguments, wanted):
        env = aow.FrameStackingWrapper(
            Scripted(VECTOR, [[1, 2], [3, 4]]), 2, **arguments
        )
        self.assertEqual(lists(env, 2)[-1], wanted)
        self.assertEqual(env.observation_spec().shape, np.shape(wanted))

    @parameterized.parameters('flatten', 'concatenate')
    def test_a_scalar_joins_into_a_vector(self, option):
        env = aow.FrameStackingWrapper(Scripted(FLOAT, [1.5]), 3, **{option: True})
        self.assertEqual(env.observation_spec().shape, (3,))
        self.assertEqual(lists(env, 1), [[0, 0, 1.5]])

    def test_one_frame_is_fine(self):
        env = aow.FrameStackingWrapper(Scripted(FLOAT, [1, 2]), np.int32(1))
        self.assertEqual(lists(env, 2), [[1], [2]])

    @parameterized.parameters((ZEROS, 0), (FIRST, 1))
    def test_bounds_and_name_are_kept(self, fill, minimum):
        inner = Scripted(specs.BoundedArray((2,), int, 1, 99, 'x'))
        spec = aow.FrameStackingWrapper(inner, fill_behavior=fill).observation_spec()
        assert_spec(spec, specs.BoundedArray, (2, 4), int, minimum, 99)
        self.assertEqual(spec.name, 'x')

    @parameterized.parameters(
        ('flatten', [-3, -3, -4, -4]), ('concatenate', [-3, -4, -3, -4])
    )
    def test_bounds_move_with_their_elements(self, option, minimum):
        inner = Scripted(specs.BoundedArray((2,), int, [-3, -4], -1))
        spec = aow.FrameStackingWrapper(inner, 2, **{option: True}).observation_spec()
        assert_spec(spec, specs.BoundedArray, (4,), int, minimum, 0)

    def test_spec_classes(self):
        class Mine(specs.Array):
            pass

        inner = Scripted(
            [specs.DiscreteArray(5), specs.StringArray(()), Mine((), 'f4')]
        )
        index, text, mine = aow.FrameStackingWrapper(inner).observation_spec()
        assert_spec(index, specs.BoundedArray, (4,), np.int32, 0, 4)
        assert_spec(text, specs.StringArray, (4,), object)
        assert_spec(mine, Mine, (4,), np.float32)

    @parameterized.parameters(
        (specs.Array((), object), b'a', b''),
        (specs.Array((), object), b'a\0', b''),
        (specs.StringArray(()), 'a', ''),
        (specs.Array((), 'U3'), 'a', ''),
        (specs.Array((), bool), True, False),
    )
    def test_pads_with_the_blank_of_the_type(self, spec, frame, blank):
        env = aow.FrameStackingWrapper(Scripted(spec, [frame]), 3)
        self.assertEqual(lists(env, 1), [[blank, blank, frame]])

    def test_mutable_items_are_copied_in_and_out(self):
        item = {'n': 1}
        env = aow.FrameStackingWrapper(Scripted(specs.Array((), object), [item] * 2), 2)
        env.reset().observation[-1]['n'] = 'scribbled'
        item['n'] = 2
        self.assertEqual(env.step(None).observation.tolist(), [{'n': 1}, {'n': 2}])

    def test_the_spec_decides_the_dtype(self):
        env = aow.FrameStackingWrapper(Scripted(specs.Array((), 'f4'), [1, 2.5]), 2)
        assert_same(observe(env, 2)[-1], np.float32([1, 2.5]))

    def test_other_leaves_pass_uncopied(self):
        frame = {'a': np.array([1, 2]), 'b': np.array([3, 4])}
        env = aow.FrameStackingWrapper(
            Scripted({'a': VECTOR, 'b': VECTOR}, [frame]), exclude='b'
        )
        self.assertIs(env.reset().observation['b'], frame['b'])

    @parameterized.parameters(
        (7, r"'b': expected shape \(2,\), got \(\)"),
        ([7], r"'b': expected shape \(2,\), got \(1,\)"),
        (np.array([0.5, 1]), "'b': expected int64 values, got 0.5"),
        (np.array([7]), r"'b': expected shape \(2,\), got \(1,\)"),
        (np.int64(7), r"'b': expected shape \(2,\), got \(\)"),
        ([0.5, 1], "'b': expected int64 values, got 0.5"),
        (['x', 'y'], "'b': expected dtype int64, got <U1"),
        ([None, 1], "'b': expected dtype int64, got object"),
    )
    def test_a_bad_frame_raises_and_leaves_all_history(self, bad, message):
        frames = [{'a': 1, 'b': [1, 1]}, {'a': 2, 'b': bad}, {'a': 3, 'b': [3, 3]}]
        env = aow.FrameStackingWrapper(Scripted({'a': FLOAT, 'b': VECTOR}, frames), 3)
        env.reset()
        self.assertRaisesRegex(ValueError, message, env.step, None)
        wanted = {'a': np.array([0.0, 1, 3]), 'b': np.array([[0, 1, 3]] * 2)}
        assert_same(env.step(None).observation, wanted)

    def test_a_bad_first_frame_does_not_cause_a_leak(self):
        inner = Scripted(FLOAT, [1], [[9, 9], 2])
        env = aow.FrameStackingWrapper(inner, 2)
        env.reset()
        self.assertRaises(ValueError, env.reset)
        self.assertEqual(env.step(None).observation.tolist(), [0, 2])

    def test_a_first_timestep_lost_further_in_does_not_cause_a_leak(self):
        inner = aow.SinglePrecisionWrapper(Scripted(FLOAT, [1, 2], [1e300, 3]))
        env = aow.FrameStackingWrapper(inner, 2)
        observe(env, 2)
        self.assertRaises(ValueError, env.step, None)
        self.assertEqual(env.step(None).observation.tolist(), [0, 3])

    def test_a_reset_refused_further_in_does_not_cause_a_leak(self):
        inner = Scripted(FLOAT, [1, 2, 3], [1e300, 7])
        del inner.timesteps[2]  # The first episode is left before it ends.
        chain = [
            aow.SinglePrecisionWrapper,
            aow.EnvironmentWrapper,
            aow.CopyGuardWrapper,
        ]
        env = aow.FrameStackingWrapper(aow.wrap_all(inner, chain), 3)
        observe(env, 2)
        self.assertRaises(ValueError, env.reset)
        self.assertEqual(env.step(None).observation.tolist(), [0, 0, 7])

    @parameterized.parameters(str, bytes)
    def test_strings_of_no_width_are_refused(self, dtype):
        for wrap in aow.FrameStackingWrapper, aow.ObservationBufferWrapper:
            inner = Scripted({'t': specs.Array((), dtype)})
            self.assertRaisesRegex(ValueError, "'t': .*StringArray", wrap, inner)

    def test_a_string_is_never_cut_short(self):
        env = aow.FrameStackingWrapper(Scripted(specs.Array((), 'U1'), ['ab']))
        self.assertRaisesRegex(ValueError, 'expected dtype <U1, got <U2', env.reset)

    def test_dynamic_shapes_are_refused(self):
        env = aow.FrameStackingWrapper(Scripted(specs.Array((0,), float), [[1.0]]))
        self.assertRaisesRegex(
            ValueError, 'Exclude a leaf whose shape is dynamic', env.reset
        )
        with self.assertRaisesRegex(ValueError, r'shape \(.*\) varies, so omit'):
            aow.FrameStackingWrapper(Scripted(specs.Array((-1,), float)))

    def test_the_spec_follows_the_inner_one(self):
        inner = Scripted(specs.Array((1, 1), float), [np.ones((1, 3))])
        env = aow.FrameStackingWrapper(inner)
        inner.spec = specs.Array((1, 3), float)
        self.assertEqual(env.reset().observation.shape, (1, 3, 4))
        self.assertEqual(env.observation_spec().shape, (1, 3, 4))

    @parameterized.parameters(
        ({'num_frames': 0}, ValueError, 'num_frames must be at least 1'),
        ({'num_frames': -1}, ValueError, 'num_frames must be at least 1'),
        ({'num_frames': True}, TypeError, 'num_frames must be an integer'),
        ({'num_frames': 2.5}, TypeError, 'num_frames must be an integer'),
        ({'num_frames': 10**9}, ValueError, 'num_frames=1000000000 .* 1 GiB'),
        ({'fill_behavior': 'zero'}, ValueError, "'zeros' or 'first', got 'zero'"),
        ({'fill_behavior': 0}, TypeError, 'must be a FillBehavior'),
        ({'flatten': FIRST}, TypeError, 'flatten must be True or False'),
    )
    def test_bad_arguments(self, arguments, error, message):
        with self.assertRaisesRegex(error, message):
            aow.FrameStackingWrapper(Scripted(specs.Array((), 'u1')), **arguments)
        with self.assertRaisesRegex(error, message):
            aow.FrameStacker(**{'num_frames': 2, **arguments})

    @parameterized.parameters(
        ({'flatten': True, 'axis': 0}, 'cannot be combined .* axis=0'),
        ({'flatten': True, 'concatenate': True}, 'flatten=True cannot be combined'),
        ({'axis': 2}, r"'x' of shape \(2,\): axis must be at most 1"),
        ({'axis': -3}, "'x' .*: axis must be at least -2"),
        ({'axis': 1, 'concatenate': True}, "'x' .*: axis must be at most 0"),
    )
    def test_bad_axes(self, arguments, message):
        with self.assertRaisesRegex(ValueError, message):
            aow.FrameStackingWrapper(Scripted({'x': VECTOR}), **arguments)

    def test_the_limit_counts_all_leaves_and_comes_before_allocation(self):
        inner = Scripted([specs.Array((2**20,), 'u1')] * 2)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.assertRaisesRegex(
            ValueError, '1 GiB', aow.FrameStackingWrapper, inner, 513
        )
        self.assertLess(tracemalloc.get_traced_memory()[1], 2**20)

    def test_whole_images_are_joined_along_their_first_axis(self):
        frames = np.arange(12).reshape(2, 1, 2, 3)
        inner = Scripted(specs.Array((1, 2, 3), int), frames)
        env = aow.FrameStackingWrapper(inner, 2, axis=0, concatenate=True)
        assert_same(observe(env, 2)[-1], np.concatenate(frames))

    def test_an_index_keeps_its_name_and_a_subclass_its_widened_bounds(self):
        class Mine(specs.BoundedArray):
            pass

        inner = Scripted([specs.DiscreteArray(5, name='index'), Mine((), float, 1, 2)])
        index, mine = aow.FrameStackingWrapper(inner).observation_spec()
        self.assertEqual(index.name, 'index')
        assert_spec(mine, Mine, (4,), float, 0, 2)

    @parameterized.parameters((512, 2), (1025, 0))
    def test_only_large_bounds_shrink(self, length, rank):
        inner = Scripted(specs.BoundedArray((length,), float, 0, np.ones(length)))
        spec = aow.FrameStackingWrapper(inner, 2).observation_spec()
        self.assertEqual(spec.minimum.shape, ())
        self.assertEqual(spec.maximum.shape, (length, 2)[:rank])

    def test_shorter_strings_are_widened_in_c_order(self):
        leaf = transforms.Nest(specs.Array((2, 2), 'U3')).leaves[0]
        result = leaf.read(np.array([['a', 'b'], ['c', 'd']]).T)
        assert_same(result, np.array([['a', 'c'], ['b', 'd']], 'U3'))
        self.assertTrue(result.flags.c_contiguous)

    def test_the_limit_counts_bytes_and_may_be_reached(self):
        spec = specs.Array((2**20,), 'f8')
        self.assertEqual(aow.FrameStacker(128).update_spec(spec).shape, (2**20, 128))
        with self.assertRaisesRegex(
            ValueError, '^num_frames=129 needs 1,082,130,432 bytes'
        ):
            aow.FrameStacker(129).update_spec(spec)

    @parameterized.parameters('axis', 'concatenate')
    def test_an_argument_of_the_wrong_type_is_named(self, name):
        with self.assertRaisesRegex(TypeError, f'^{name} must be'):
            aow.FrameStackingWrapper(Scripted(FLOAT), **{name: 'x'})

    def test_an_array_of_another_dtype_is_not_squeezed_in(self):
        for frame in np.array([300.7]), np.array([300]):
            env = aow.FrameStackingWrapper(Scripted(specs.Array((1,), 'u1'), [frame]))
            self.assertRaisesRegex(ValueError, '300', env.reset)

    @parameterized.parameters({}, {'flatten': True}, {'axis': 0}, {'concatenate': True})
    def test_large_bounds_take_no_room(self, **arguments):
        inner = Scripted(specs.Array((84, 84, 3), 'u1'), [np.ones((84, 84, 3), 'u1')])
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        env = aow.FrameStackingWrapper(
            aow.FlattenObservationWrapper(inner), 64, **arguments
        )
        env = aow.SinglePrecisionWrapperFloat(env)
        env.reset()
        self.assertLess(tracemalloc.get_traced_memory()[0], 1.5 * 64 * 84 * 84 * 3)
        shape = env.observation_spec().shape
        assert_spec(env.observation_spec(), specs.BoundedArray, shape, 'f4', 0, 255)

    @parameterized.parameters({}, {'flatten': True}, {'axis': 0}, {'concatenate': True})
    def test_large_bounds_that_vary_stay_with_their_elements(self, **arguments):
        high = np.broadcast_to(np.arange(1.0, 41), (30, 40))
        inner = Scripted(specs.BoundedArray(high.shape, float, 0, high), [high])
        env = aow.FrameStackingWrapper(inner, 3, fill_behavior=FIRST, **arguments)
        spec = env.observation_spec()
        assert_same(np.broadcast_to(spec.maximum, spec.shape), env.reset().observation)
        self.assertLessEqual(spec.maximum.size, 3 * 40)

    def test_holds_little_more_than_its_output(self):
        inner = testing.FakeEnvironment(specs.BoundedArray((84, 84, 3), 'u1', 0, 255))
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        env = aow.FrameStackingWrapper(inner, 8)
        size = catalog.play(env, 9)[-1].observation.nbytes
        self.assertBetween(tracemalloc.get_traced_memory()[0], size, 1.5 * size)


class FrameStackerTest(absltest.TestCase):
    def test_steps_and_resets(self):
        stacker = aow.FrameStacker(2, flatten=True, fill_behavior=FIRST)
        self.assertEqual(stacker.num_frames, 2)
        assert_same(stacker.step(np.uint8([1, 2])), np.uint8([1, 1, 2, 2]))
        assert_same(stacker.step(np.uint8([3, 4])), np.uint8([1, 3, 2, 4]))
        stacker.reset()
        assert_same(stacker.step(5.0), np.array([5.0, 5.0]))

    def test_update_spec(self):
        spec = aow.FrameStacker(3).update_spec(specs.BoundedArray((2,), 'f4', 1, 2))
        assert_spec(spec, specs.BoundedArray, (2, 3), np.float32, 0, 2)

    def test_strings_may_grow(self):
        stacker = aow.FrameStacker(3)
        stacker.step('a')
        self.assertEqual(stacker.step('bcd').tolist(), ['', 'a', 'bcd'])

    def test_another_shape_raises_and_leaves_history(self):
        stacker = aow.FrameStacker(2)
        stacker.step([1, 2])
        self.assertRaisesRegex(
            ValueError, r'^frame: expected shape \(2,\), got \(\)$', stacker.step, 7
        )
        self.assertEqual(stacker.step([3, 4]).tolist(), [[1, 3], [2, 4]])

    def test_copies_carry_on(self):
        stacker = aow.FrameStacker(3)
        self.assertEqual(copy.deepcopy(stacker).step(7).tolist(), [0, 0, 7])
        stacker.step(1)
        for twin in (pickle.loads(pickle.dumps(stacker)), copy.copy(stacker), stacker):
            self.assertEqual(twin.step(2).tolist(), [0, 1, 2])


class AsGivenTest(parameterized.TestCase):
    @parameterized.parameters('FIRST', 'First', 'first')
    def test_a_fill_may_come_by_its_name(self, name):
        self.assertEqual(
            aow.FrameStacker(2, fill_behavior=name).step(3).tolist(), [3, 3]
        )

    def test_a_stacker_refuses_what_is_no_array(self):
        for frame in None, {'a': np.ones(2)}:
            with self.assertRaisesRegex(TypeError, 'one array.*each key'):
                aow.FrameStacker(2).step(frame)

    @parameterized.product(axis=[0, 1, -1], concatenate=[False, True])
    def test_a_stacker_serves_any_layout_with_no_environment(self, axis, concatenate):
        frames = np.arange(24).reshape(4, 2, 3)
        stacker = aow.FrameStacker(3, axis=axis, concatenate=concatenate)
        got = [stacker.step(frame) for frame in frames[:3]]
        got.append(pickle.loads(pickle.dumps(stacker)).step(frames[3]))
        join = np.concatenate if concatenate else np.stack
        padded = [0 * frames[0], 0 * frames[0], *frames]
        assert_same(got, [join(padded[i : i + 3], axis) for i in range(4)])
        spec = stacker.update_spec(specs.Array((2, 3), int))
        self.assertEqual(spec.shape, got[0].shape)


if __name__ == '__main__':
    absltest.main()
