"""Tests of the sensor model. The integration tests compare it with composer's."""

import copy
import functools
import pickle
import tracemalloc

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, Scripted, assert_same, assert_spec, lists, observe

FIRST = aow.FillBehavior.FIRST
BOUNDED = specs.BoundedArray((), float, 0.05, 0.1)


def buffered(spec=FLOAT, frames=(1, 2, 3, 4, 5), **arguments):
    return aow.ObservationBufferWrapper(Scripted(spec, frames, frames), **arguments)


def draws(*numbers):
    """A picklable function that returns the numbers, and then zeros."""
    return functools.partial(next, iter(numbers), 0)


def pick(random, buffer):
    return random.choice(buffer)


def note(calls, buffer):
    calls.append(buffer.tolist())
    return buffer[-1]


class ObservationBufferWrapperTest(parameterized.TestCase):
    @parameterized.parameters(
        ({}, [1, 2, 3, 4, 5]),
        ({'strip_singleton_buffer_dim': False}, [[1], [2], [3], [4], [5]]),
        ({'delay': 2}, [0, 0, 1, 2, 3]),
        ({'delay': 2, 'fill_behavior': 'first'}, [1, 1, 1, 2, 3]),
        ({'update_interval': 3}, [1, 1, 1, 4, 4]),
        (
            {'buffer_size': 2, 'update_interval': 2, 'delay': 1},
            [[0, 0], [0, 1], [0, 1], [1, 3], [1, 3]],
        ),
        ({'buffer_size': 2, 'aggregator': 'mean'}, [0.5, 1.5, 2.5, 3.5, 4.5]),
        ({'buffer_size': 3, 'aggregator': np.ptp}, [1, 2, 2, 2, 2]),
    )
    def test_timelines_start_afresh_in_each_episode(self, arguments, wanted):
        self.assertEqual(lists(buffered(**arguments), 10), wanted * 2)

    def test_late_samples_arrive_out_of_order_in_a_copy_too(self):
        env = buffered(buffer_size=3, delay=draws(3, 0, 1))
        self.assertEqual(lists(env, 2), [[0, 0, 0], [0, 0, 2]])
        for x in pickle.loads(pickle.dumps(env)), env:
            got = [x.step(None).observation.tolist() for _ in range(3)]
            self.assertEqual(got, [[0, 0, 2], [1, 3, 4], [3, 4, 5]])

    @parameterized.parameters('min', 'max', 'mean', 'median')
    def test_bounds_survive_and_hold(self, name):
        env = buffered(
            BOUNDED, [0.1] * 3, buffer_size=3, aggregator=name, fill_behavior=FIRST
        )
        assert_spec(env.observation_spec(), specs.BoundedArray, (), float, 0.05, 0.1)
        self.assertEqual(lists(env, 1), [0.1])

    def test_other_aggregators_lose_bounds_unless_they_preserve_them(self):
        def newest(buffer):
            return buffer[-1]

        for aggregator in 'sum', newest:
            spec = buffered(
                BOUNDED, buffer_size=2, aggregator=aggregator
            ).observation_spec()
            assert_spec(spec, specs.Array, (), float)
        newest.preserves_bounds = True
        spec = buffered(BOUNDED, buffer_size=2, aggregator=newest).observation_spec()
        assert_spec(spec, specs.BoundedArray, (), float, 0, 0.1)

    def test_bounds_are_widened_only_if_padding_shows(self):
        self.assertEqual(
            buffered(BOUNDED, update_interval=2).observation_spec(), BOUNDED
        )
        self.assertEqual(buffered(BOUNDED, delay=1).observation_spec().minimum, 0)

    def test_a_spec_that_loses_its_bounds_keeps_its_name(self):
        spec = specs.BoundedArray((), 'f4', 0, 1, 'x')
        spec = buffered(spec, buffer_size=2, aggregator='sum').observation_spec()
        self.assertEqual((type(spec), spec.dtype, spec.name), (specs.Array, 'f4', 'x'))

    def test_a_function_may_aggregate_bytes_under_a_plain_spec(self):
        env = buffered(
            specs.Array((), object), [b'a'], buffer_size=2, aggregator=b'-'.join
        )
        self.assertEqual(lists(env, 1), [b'-a'])

    def test_a_function_may_aggregate_strings(self):
        env = buffered(
            specs.StringArray(()), ['ab', 'c'], buffer_size=2, aggregator='-'.join
        )
        assert_spec(env.observation_spec(), specs.StringArray, (), object)
        self.assertEqual(lists(env, 2), ['-ab', 'ab-c'])

    def test_a_copy_draws_from_its_own_generator(self):
        delay = functools.partial(
            np.random.Generator.integers, np.random.default_rng(0), 4
        )
        env = buffered(frames=range(50), delay=delay)
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        self.assertEqual([lists(x, 50) for x in twins], [lists(env, 50)] * 2)

    @parameterized.parameters('mean', 'max', 'sum', functools.partial(np.min, axis=0))
    def test_a_buffer_of_one_is_aggregated_over_its_own_axis(self, aggregator):
        env = buffered(specs.Array((3,), float), [[1, 2, 6]], aggregator=aggregator)
        assert_spec(env.observation_spec(), specs.Array, (3,), float)
        self.assertEqual(lists(env, 1), [[1, 2, 6]])

    def test_bounds_survive_an_aggregator_that_reduces_more(self):
        def highest(buffer):
            return buffer.max()

        highest.preserves_bounds = True
        spec = specs.BoundedArray((2,), int, [0, -5], [3, 9])
        env = buffered(spec, [[1, 2]], aggregator=highest)
        assert_spec(env.observation_spec(), specs.BoundedArray, (), int, -5, 9)

    def test_a_copy_carries_on_with_an_aggregator_that_draws(self):
        aggregator = functools.partial(pick, np.random.default_rng(0))
        env = buffered(frames=range(50), buffer_size=9, aggregator=aggregator)
        observe(env, 5)
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        self.assertEqual([lists(x, 30) for x in twins], [lists(env, 30)] * 2)

    def test_the_aggregator_has_one_trial_on_a_valid_buffer(self):
        calls = []
        aggregator = functools.partial(note, calls)
        env = buffered(
            BOUNDED, [0.1], buffer_size=2, aggregator=aggregator, fill_behavior=FIRST
        )
        self.assertEqual(calls, [[0.05, 0.05]])
        env.environment.spec = specs.Array((1,), float)
        env.environment.timesteps[0] = dm_env.restart([7.0])
        self.assertEqual(lists(env, 1), [[7]])
        self.assertEqual(calls, [[0.05, 0.05], [[7], [7]]])

    @parameterized.parameters(
        ('sum', 2**62, 'i8'),
        ('sum', -(2**62) - 1, 'i8'),
        ('sum', 2**63, 'u8'),
        ('sum', 6e4, 'f2'),
    )
    def test_overflow_is_an_error(self, aggregator, value, dtype):
        frames = [{'x': np.array(value, dtype)}] * 2
        env = buffered(
            {'x': specs.Array((), dtype)}, frames, buffer_size=2, aggregator=aggregator
        )
        self.assertTrue(np.isfinite(env.reset().observation['x']))
        self.assertRaisesRegex(ValueError, "'x': the .* overflows", env.step, None)

    @parameterized.product(
        aggregator=['mean', 'median'], dtype=['f2', 'f4', 'f8'], size=[2, 3, 6, 7]
    )
    def test_an_average_never_overflows(self, aggregator, dtype, size):
        info = np.finfo(dtype)
        frame = np.array([info.max, info.min, info.tiny, np.inf], dtype)
        env = buffered(
            specs.Array((4,), dtype),
            [frame] * size,
            buffer_size=size,
            aggregator=aggregator,
        )
        assert_same(observe(env, size)[-1], frame)

    def test_a_sum_may_reach_the_end_of_its_dtype(self):
        env = buffered(
            specs.Array((), 'i8'), [2**62, 2**62 - 1], buffer_size=2, aggregator='sum'
        )
        self.assertEqual(lists(env, 2), [2**62, 2**63 - 1])

    @parameterized.parameters(1, functools.partial(int, 1))
    def test_byte_order_is_the_specs(self, delay):
        env = buffered(specs.Array((), '>f8'), buffer_size=2, delay=delay)
        assert_same(observe(env, 3)[-1], np.array([1, 2], '>f8'))

    @parameterized.parameters(False, True)
    def test_the_limit_counts_what_is_used(self, is_random):
        def make(delay):
            inner = Scripted([FLOAT] * 20, [[1.0] * 20] * 1002)
            interval = functools.partial(int, 1) if is_random else 1
            return functools.partial(
                aow.ObservationBufferWrapper,
                inner,
                delay=delay,
                update_interval=interval,
            )

        with self.assertRaisesRegex(ValueError, '1 GiB') as caught:
            make(10**8)()
        counted = int(str(caught.exception).split()[7].replace(',', '')) / 10**5
        build = make(1000)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        env = build()
        at_first = tracemalloc.get_traced_memory()[0]
        for _ in range(1001):
            env.step(None)
        used = tracemalloc.get_traced_memory()[0] - at_first
        self.assertBetween(used / counted, 0.5, 1)

    def test_an_error_leaves_all_history(self):
        def picky(buffer):
            if buffer[-1] == -1:
                raise ArithmeticError
            return buffer

        env = buffered(
            [FLOAT] * 2, [[1, 1], [2, -1], [3, 3]], buffer_size=3, aggregator=picky
        )
        env.reset()
        self.assertRaises(ArithmeticError, env.step, None)
        assert_same(env.step(None).observation, [np.array([0.0, 1, 3])] * 2)

    @parameterized.parameters(
        (
            {'delay': lambda: -1},
            ValueError,
            r'observation: delay\(\) must be at least 0',
        ),
        ({'delay': lambda: 0.5}, TypeError, r'delay\(\) must be an integer'),
        ({'update_interval': lambda: 0}, ValueError, r'update_interval\(\) must be at'),
        ({'delay': lambda: 10**9}, ValueError, '1 GiB'),
    )
    def test_bad_draws(self, arguments, error, message):
        self.assertRaisesRegex(error, message, observe, buffered(**arguments), 2)

    @parameterized.parameters(
        ({'buffer_size': 0}, ValueError, 'buffer_size must be at least 1'),
        ({'buffer_size': 10**9}, ValueError, 'buffer_size=1000000000 .* 1 GiB'),
        ({'delay': 10**9}, ValueError, 'delay of 1000000000 .* 1 GiB'),
        ({'delay': -1}, ValueError, 'delay must be at least 0'),
        ({'update_interval': 1.5}, TypeError, 'update_interval must be an integer'),
        ({'aggregator': 'average'}, ValueError, "must be .*'mean'"),
        ({'aggregator': 3}, TypeError, 'if not a function'),
        ({'fill_behavior': 'last'}, ValueError, 'must be a FillBehavior'),
        (
            {'spec': {'t': specs.StringArray(())}, 'aggregator': 'max'},
            ValueError,
            "'t': expected real",
        ),
        (
            {'aggregator': lambda x: x[:, 0]},
            ValueError,
            'the aggregator fails on a buffer of shape',
        ),
    )
    def test_bad_arguments(self, arguments, error, message):
        self.assertRaisesRegex(error, message, buffered, **arguments)


if __name__ == '__main__':
    absltest.main()
