"""Tests of running statistics, and of their file."""

import copy
import io
import os
import pathlib
import pickle
import subprocess
import sys
import tempfile
import tracemalloc
from concurrent import futures
from unittest import mock

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from helpers import FLOAT, assert_same

FIXTURE = pathlib.Path(__file__).parent / 'fixtures' / 'statistics_v1.npz'
FIXTURE_2 = FIXTURE.with_name(
    'statistics_v2.npz'
)  # Of `batch(2)` and `batch(3, seed=1)`.
RELEASED = FIXTURE.with_name('statistics_v1_released.npz')  # Of `batch(9)`.
SPEC = {
    'speed': specs.Array((2,), 'f4'),
    'arm': {'angle': FLOAT},
    'pair': [FLOAT, FLOAT],
    'id': specs.Array((), 'i4'),
}


def batch(*leading, seed=0):
    random = np.random.default_rng(seed)
    return {
        'speed': random.normal([3, -70], [0.1, 20], (*leading, 2)).astype('f4'),
        'arm': {'angle': random.normal(5, 2, leading)},
        'pair': [random.normal(x, 1, leading) for x in (1, 100)],
        'id': np.zeros(leading, 'i4'),
    }


def floats(nest):
    return [nest['speed'], nest['arm']['angle'], *nest['pair']]


def trained(*batches, spec=SPEC, **arguments):
    statistics = aow.RunningStatistics(spec, **arguments)
    for values in batches:
        statistics.update(values)
    return statistics


def summary(statistics):
    return [statistics.count, statistics.mean, statistics.variance]


def assert_of_whole(statistics, batches):
    columns = zip(*map(floats, batches))
    found = zip(floats(statistics.mean), floats(statistics.variance), columns)
    for mean, variance, parts in found:
        rows = np.concatenate([x.reshape(-1, *mean.shape) for x in parts], 0)
        assert len(rows) == statistics.count
        np.testing.assert_allclose(mean, rows.mean(0, float), rtol=1e-12)
        np.testing.assert_allclose(variance, rows.var(0, float), rtol=1e-12)


class RunningStatisticsTest(parameterized.TestCase):
    def test_takes_any_leading_axes(self):
        shapes = [(0,), (), (7,), (), (3, 4), (1,), (2, 0)]
        batches = [batch(*shape, seed=i) for i, shape in enumerate(shapes)]
        statistics = trained(*batches)
        assert_of_whole(statistics, batches)
        self.assertEqual(list(statistics.mean), ['speed', 'arm', 'pair'])
        means, variances = floats(statistics.mean), floats(statistics.variance)
        for values in batches:
            result = statistics.normalize(values)
            self.assertIs(result['id'], values['id'])
            for got, x, m, v in zip(floats(result), floats(values), means, variances):
                assert_same(got, ((x - m) / np.sqrt(v + 1e-8)).astype(x.dtype))
        self.assertEqual(statistics.count, 22)

    def test_actors_merge_to_the_whole(self):
        batches = [batch(size, seed=size) for size in (0, 1, 50, 7)]
        actors, whole = [trained(x) for x in batches], trained()
        for actor in actors:
            self.assertIs(whole.merge(pickle.loads(pickle.dumps(actor))), whole)
        assert_of_whole(whole, batches)
        whole.merge(whole)
        self.assertRaises(TypeError, whole.merge, {})
        with self.assertRaisesRegex(ValueError, "'speed' has no statistics in them"):
            whole.merge(trained(batch(3), exclude='speed'))
        assert_of_whole(whole, batches)

    def test_a_large_batch_is_exact_and_needs_little_memory(self):
        values, statistics = batch(400, 500), trained()
        values['arm']['angle'][0, 0] = 1e3  # The others lie far from the first.
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        statistics.update(values)
        self.assertLess(tracemalloc.get_traced_memory()[1], 3e6)  # 8e6 in float64.
        assert_of_whole(statistics, [values])

    def test_threads_lose_no_sample(self):
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        batches, statistics = [batch(2, seed=i) for i in range(300)], trained()
        with futures.ThreadPoolExecutor(4) as pool:
            list(pool.map(statistics.update, batches))
        assert_of_whole(statistics, batches)

    def test_has_no_prior(self):
        values = [1e6 + 1, 1e6 - 1] * 250
        for statistics in trained(values, spec=FLOAT), trained(*values, spec=FLOAT):
            self.assertAlmostEqual(statistics.variance[()], 1, places=8)
            self.assertAlmostEqual(statistics.normalize(1e6 + 3), 3, places=6)

    @parameterized.parameters(np.inf, np.nan, 1e200, ([5, -np.inf],))
    def test_a_bad_value_leaves_no_trace(self, bad):
        statistics = trained(0, 1, spec=FLOAT)
        self.assertRaisesRegex(ValueError, 'NaN, infinite or', statistics.update, bad)
        statistics.update([2, 3])
        assert_same(summary(statistics), [4, 1.5, 1.25])

    def test_refuses_a_bad_first_value(self):
        self.assertRaises(ValueError, trained, np.inf, spec=FLOAT)

    def test_a_feature_that_never_moved_is_not_magnified(self):
        statistics = trained([0.1] * 3, 0.1, [0.1] * 7, spec=FLOAT)
        statistics.merge(trained([0.1] * 11, spec=FLOAT))
        self.assertEqual(statistics.normalize(1.1), 1)

    def test_clips_and_refuses_what_a_dtype_cannot_hold(self):
        spec = {'x': specs.Array((), 'f2')}
        clipped, plain = (
            trained({'x': [0, 0.01]}, spec=spec, clip=x) for x in (3, None)
        )
        assert_same(clipped.normalize({'x': [-900, 900]}), {'x': np.float16([-3, 3])})
        for statistics, bad in (plain, 900), (plain, np.nan), (clipped, np.inf):
            self.assertRaisesRegex(ValueError, "'x'", statistics.normalize, {'x': bad})

    def test_input_as_users_give_it(self):
        clean = batch(3)
        loose = {**dict(reversed(clean.items())), 'speed': clean['speed'].tolist()}
        statistics = trained(loose, keys=(x for x in ('speed', 'arm', 'pair')))
        assert_same(summary(copy.deepcopy(statistics)), summary(trained(clean)))
        assert_same(statistics.normalize(loose), statistics.normalize(clean))

    def test_what_it_returns_is_not_its_own(self):
        values = batch(3)
        statistics = trained(values)
        for nest in statistics.mean, statistics.variance, statistics.normalize(values):
            nest['speed'][...] = 0
        assert_same(values, batch(3))
        assert_of_whole(statistics, [values])

    @parameterized.parameters(
        ({'speed': np.ones((3, 1))}, r"'speed': expected shape \(2,\)"),
        ({'speed': np.ones((4, 2))}, r'after the leading axes \(3,\), got \(4, 2\)'),
        ({'speed': [['1', '2']] * 3}, "'speed': expected numbers"),
        ({'stray': 1}, 'stray'),
    )
    def test_bad_values(self, change, message):
        self.assertRaisesRegex(ValueError, message, trained, {**batch(3), **change})

    @parameterized.parameters(
        ({'keys': 'id'}, "'id': expected floats"),
        ({'keys': 'sped'}, "Did you mean 'speed'"),
        ({'spec': specs.Array((2,), 'u1')}, 'expected floats to normalise, got uint8'),
        ({'exclude': '*'}, 'At least one leaf'),
        ({'clip': 0}, 'clip must be above 0'),
    )
    def test_bad_arguments(self, arguments, message):
        self.assertRaisesRegex(ValueError, message, trained, **arguments)

    def test_its_pickle_names_one_class_of_ours(self):
        statistics, names = trained(batch(5), exclude='arm', clip=2), set()

        class Reader(pickle.Unpickler):
            def find_class(self, module, name):
                names.update([name] if module.startswith(aow.__name__) else [])
                return super().find_class(module, name)

        twin = Reader(io.BytesIO(pickle.dumps(statistics))).load()
        self.assertEqual(names, {'RunningStatistics'})
        assert_same(twin.normalize(batch(9)), statistics.normalize(batch(9)))


# Stops when its archive is all but written, and waits there to be killed.
SAVER = """
import sys, zipfile
from dm_env import specs
import acme_obs_wrappers as aow

def wait(archive):
    archive.fp.flush()
    print('writing', flush=True)
    sys.stdin.read()

zipfile.ZipFile.close = wait
aow.RunningStatistics(specs.Array((), float)).save(sys.argv[1])
"""


class FileTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.path = self.folder / '{100%} checkpoint'

    def assert_refused(self, message, statistics=None):
        statistics = statistics or trained(batch(3), clip=5)
        before = summary(statistics)
        self.assertRaisesRegex(ValueError, message, statistics.load, self.path)
        assert_same(summary(statistics), before)

    def test_version_1_is_read(self):
        statistics = trained(batch(9), clip=5).load(FIXTURE)
        means = {
            'speed': np.array([2.0, 10]),
            'arm': {'angle': 4.0},
            'pair': [1.5, 8.0],
        }
        spread = {
            'speed': np.array([1.0, 0]),
            'arm': {'angle': 16.0},
            'pair': [0.25, 9.0],
        }
        assert_same(summary(statistics), [2, means, spread])

    def test_version_1_is_one_source_wherever_it_is_read(self):
        workers = [trained().load(RELEASED) for _ in range(2)]
        with np.load(RELEASED) as arrays:
            state = {**trained().__getstate__(), 'arrays': dict(arrays)}
        workers.append(aow.RunningStatistics.__new__(aow.RunningStatistics))
        workers[-1].__setstate__(state)  # As an older pickle does.
        whole, batches = trained(), [batch(9)]
        for seed, worker in enumerate(workers, 1):
            batches.append(batch(2, seed=seed))
            worker.update(batches[-1])
            whole.merge(worker)
        assert_of_whole(whole, batches)
        self.assertEqual(whole.merge(trained(clip=5).load(FIXTURE)).count, 17)

    def test_version_2_is_read_and_written(self):
        statistics = trained(clip=5).load(FIXTURE_2)
        assert_of_whole(statistics, [batch(2), batch(3, seed=1)])
        statistics.save(self.path)
        with np.load(self.path) as written, np.load(FIXTURE_2) as fixture:
            assert_same(dict(written), dict(fixture))
        statistics.update(batch(4, seed=2))
        statistics.merge(trained(clip=5).load(FIXTURE_2))
        assert_of_whole(statistics, [batch(2), batch(3, seed=1), batch(4, seed=2)])

    @parameterized.parameters('gs://bucket/s.npz', pathlib.PurePath('s3://bucket/s'))
    def test_a_url_is_no_path(self, url):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        for call in trained().save, trained().load:
            self.assertRaisesRegex(ValueError, 'must be a local path', call, url)
        self.assertEmpty(list(self.folder.iterdir()))

    def test_carries_on_exactly(self):
        statistics = trained(batch(9))
        statistics.save(str(self.path))
        self.assertEqual(list(self.folder.iterdir()), [self.path])
        loaded = trained(spec=dict(reversed(SPEC.items()))).load(self.path)
        for x in statistics, loaded:
            x.update(batch(seed=1))
        assert_same(floats(loaded.mean), floats(statistics.mean))
        assert_same(floats(loaded.variance), floats(statistics.variance))

    @parameterized.parameters(
        ({'spec': {**SPEC, 'speed': specs.Array((1, 2), 'f4')}}, r'\(2,\) in them'),
        ({'spec': {**SPEC, 'new': FLOAT}}, "'new' has no statistics in them"),
        ({'exclude': 'pair/0'}, r"'pair\[0\]' .* no statistics here"),
        ({'clip': None}, 'have clip=5.0, and these have clip=None'),
    )
    def test_refuses_a_file_for_other_specs(self, arguments, message):
        self.path.write_bytes(FIXTURE.read_bytes())
        self.assert_refused(message, trained(**{'clip': 5, **arguments}))

    def test_refuses_a_cut_or_damaged_file(self):
        whole = FIXTURE.read_bytes()
        damaged = whole.replace(np.float64(16).tobytes(), np.float64(17).tobytes())
        for data in damaged, *(whole[:n] for n in range(0, len(whole), 97)):
            self.path.write_bytes(data)
            self.assert_refused('damaged, or is not an .npz')

    @parameterized.parameters(
        ({'version': 3}, 'Upgrade'),
        ({'source_counts': [2]}, 'are not valid'),
        ({'source_counts': [2, -1]}, 'are not valid'),
        ({'source_means': np.ones((2, 4))}, 'are not valid'),
        ({'source_variances': np.full((2, 5), np.nan)}, 'are not valid'),
        ({'count': -1}, 'are not valid'),
        ({'mean_0': np.nan}, 'are not valid'),
        ({'variance_0': -1.0}, 'are not valid'),
        ({'variance_0': [1.0]}, 'are not valid'),
        ({'names': list('abcde')}, 'are not valid'),
        ({'mean_0': {'a': 'pickle'}}, 'damaged, or is not an .npz'),
    )
    def test_refuses_other_contents(self, change, message):
        with np.load(FIXTURE_2) as fixture, self.path.open('wb') as file:
            np.savez(file, **{**fixture, **change})
        self.assert_refused(message)

    def test_a_missing_folder_is_made(self):
        path = pathlib.Path(self.path).parent / 'new' / 'statistics.npz'
        trained().save(path)
        self.assertEqual(np.load(path)['count'], trained().count)

    def test_a_failed_save_leaves_only_the_old_file(self):
        self.path.write_text('old')
        with mock.patch('os.fsync', side_effect=OSError('The disk is full')):
            self.assertRaises(OSError, trained().save, self.path)
        self.assertEqual([x.read_text() for x in self.folder.iterdir()], ['old'])

    def test_a_kill_during_save_leaves_the_old_file_whole(self):
        trained([1, 3], spec=FLOAT).save(self.path)
        pipes = {'stdin': subprocess.PIPE, 'stdout': subprocess.PIPE, 'text': True}
        with subprocess.Popen(
            [sys.executable, '-c', SAVER, self.path], **pipes
        ) as child:
            line = child.stdout.readline()
            child.kill()
        self.assertEqual(line, 'writing\n')
        self.assertLen(list(self.folder.iterdir()), 2)
        assert_same(summary(trained(spec=FLOAT).load(self.path)), [2, 2.0, 1.0])


if __name__ == '__main__':
    absltest.main()
