"""Tests of recording video, by decoding it."""

import contextlib
import copy
import gc
import os
import pathlib
import pickle
import resource
import shutil
import sys
import tempfile
import tracemalloc
import warnings
from unittest import mock

import av
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from helpers import FLOAT, Scripted, Simulated, assert_same, decode

SIZE = {'height': 16, 'width': 32}


def filmed(ticks, height=16, width=32):
    """What the fake's camera shows at each of some ticks."""
    fakes = [Simulated(FLOAT, seed=tick) for tick in ticks]
    return [fake.physics.render(height, width, 0) for fake in fakes]


@contextlib.contextmanager
def room_on_disk(size):
    """Lets no file grow past a size."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@contextlib.contextmanager
def warnings_given():
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter('always')
        yield given


class VideoRecorderWrapperTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))

    def recorder(self, inner=None, **arguments):
        inner = inner or Simulated(FLOAT, episode_length=4)
        return aow.VideoRecorderWrapper(inner, self.folder, **{**SIZE, **arguments})

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())

    def assert_shows(self, name, wanted, rate=25):
        frames, got_rate = decode(self.folder / name)
        self.assertEqual((len(frames), got_rate), (len(wanted), rate))
        height, width, _ = wanted[0].shape
        errors = np.abs(np.array(frames, int)[:, :height, :width] - wanted)
        self.assertLess(errors.mean(axis=(1, 2, 3)).max(), 3)  # A tick adds 8.

    def test_records_every_nth_episode_and_renders_no_other(self):
        env = self.recorder(record_every=2)
        self.assertEqual(self.names(), [])
        assert_same(
            catalog.play(env, 15), catalog.play(Simulated(FLOAT, episode_length=4), 15)
        )
        self.assertEqual(self.names(), ['episode_000000_0.mp4', 'episode_000002_0.mp4'])
        self.assert_shows('episode_000000_0.mp4', filmed(range(1, 6)))
        self.assert_shows('episode_000002_0.mp4', filmed(range(11, 16)))
        self.assertEqual(env.renders, 10)

    @parameterized.parameters((None, 12.5), (10, 10), (np.float32(2.5), 2.5))
    def test_the_rate_is_real_time_under_a_repeat(self, frame_rate, wanted):
        inner = aow.ActionRepeatWrapper(Simulated(FLOAT, episode_length=4), 2)
        catalog.play(self.recorder(inner, frame_rate=frame_rate), 3)
        self.assert_shows('episode_000000_0.mp4', filmed([1, 3, 5]), wanted)

    def test_odd_sides_gain_a_pixel(self):
        catalog.play(self.recorder(height=15, width=21), 5)
        self.assert_shows('episode_000000_0.mp4', filmed(range(1, 6), 15, 21))

    @parameterized.named_parameters(
        ('rgb', lambda x: x, False),
        ('buffered', lambda x: x[np.newaxis], False),
        ('channels_first', lambda x: x.transpose(2, 0, 1), False),
        ('grey', lambda x: x[..., 0], True),
        ('one_channel', lambda x: x[..., :1], True),
    )
    def test_records_what_the_agent_sees(self, form, is_grey):
        images = filmed(range(3))
        frames = [{'eye': form(x).copy(), 'x': 0.0} for x in images]
        spec = {'eye': specs.Array(frames[0]['eye'].shape, 'u1'), 'x': FLOAT}
        env = self.recorder(Scripted(spec, frames), key='eye')
        for _ in frames:
            env.step(None).observation['eye'][...] = 0
        wanted = [x[..., [0, 0, 0]] if is_grey else x for x in images]
        self.assert_shows('episode_000000_0.mp4', wanted, 30)

    @parameterized.parameters('reset', 'close', 'restart', 'failed_reset', 'freed')
    def test_an_episode_cut_short_still_plays(self, how):
        env = self.recorder(record_every=9)
        catalog.play(env, 3)
        if how == 'restart':
            env.environment._steps_left = 0
            catalog.play(env, 2)
        elif how == 'failed_reset':
            with mock.patch.object(Simulated, 'reset', side_effect=OSError):
                self.assertRaises(OSError, env.reset)
        elif how == 'freed':
            gc.disable()
            self.addCleanup(gc.enable)
            del env
        else:
            getattr(env, how)()
        self.assert_shows('episode_000000_0.mp4', filmed([1, 2, 3]))

    def test_so_does_an_episode_of_one_frame(self):
        with self.recorder() as env:
            env.reset()
        self.assertLen(decode(self.folder / 'episode_000000_0.mp4')[0], 1)

    def test_a_file_plays_even_if_it_is_never_finished(self):
        env = self.recorder(Simulated(FLOAT, episode_length=99))
        catalog.play(env, 70)
        self.assertBetween(len(decode(self.folder / 'episode_000000_0.mp4')[0]), 40, 70)

    def test_recorders_may_share_a_directory(self):
        first, second = (
            self.recorder(),
            self.recorder(Simulated(FLOAT, episode_length=2, seed=9)),
        )
        for _ in range(3):
            catalog.play(first, 1), catalog.play(second, 1)
        first.close()
        self.assert_shows('episode_000000_0.mp4', filmed([1, 2, 3]))
        self.assert_shows('episode_000000_1.mp4', filmed([10, 11, 12]))

    @parameterized.parameters(copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)))
    def test_a_copy_starts_at_its_next_episode(self, copier):
        env = self.recorder()
        catalog.play(env, 3)
        catalog.play(copier(env), 7)
        catalog.play(env, 2)
        self.assertLen(self.names(), 2)
        self.assert_shows('episode_000000_0.mp4', filmed(range(1, 6)))
        self.assert_shows('episode_000001_0.mp4', filmed(range(6, 11)))

    def test_memory_does_not_grow_with_an_episode(self):
        env = self.recorder(Simulated(FLOAT, episode_length=10**6), height=64, width=64)
        catalog.play(env, 20)
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        for _ in range(300):
            env.step(np.zeros(2))
        self.assertLess(tracemalloc.get_traced_memory()[0], 20 * 64 * 64 * 3)

    def test_close_leaves_no_file_open(self):
        gc.collect()
        before = os.listdir('/dev/fd')
        with self.recorder() as env:
            catalog.play(env, 3)
        self.assertEqual(os.listdir('/dev/fd'), before)

    def test_a_finished_file_states_its_length_and_is_named(self):
        env = self.recorder(Simulated(FLOAT, episode_length=69), record_every=2)
        catalog.play(env, 69)
        with self.assertRaisesRegex(ValueError, 'No video has been finished'):
            _ = env.latest_filename
        for count, number in (1, 0), (70, 0), (69, 0), (1, 2):
            catalog.play(env, count)
            wanted = self.folder / f'episode_00000{number}_0.mp4'
            for each in aow.EnvironmentWrapper(env), pickle.loads(pickle.dumps(env)):
                self.assertEqual(each.latest_filename, wanted)
        with av.open(str(env.latest_filename)) as video:
            self.assertEqual(video.streams.video[0].frames, 70)
            self.assertEqual(video.duration / av.time_base, 70 / 25)

    @parameterized.product(
        fraction=[0, 0.02, 0.5, 0.999], ending=['step', 'reset', 'close']
    )
    def test_a_full_disk_costs_one_video_and_one_warning(self, fraction, ending):
        def episode(env):
            timesteps = catalog.play(env, 70)
            call = getattr(env, ending)
            return [*timesteps, call(np.zeros(2)) if ending == 'step' else call()]

        def fake():
            return Simulated(FLOAT, episode_length=70)

        whole = self.recorder(fake())
        episode(whole)
        size = whole.latest_filename.stat().st_size
        self.folder /= 'full'
        env = self.recorder(fake())
        with warnings_given() as given, room_on_disk(int(fraction * size)):
            timesteps = episode(env)
        assert_same(timesteps, episode(fake()))
        self.assertLen(given, 1)
        self.assertRegex(str(given[0].message), 'Dropped a video in .*full.*too large')
        self.assertEqual(self.names(), [])
        self.assertRaises(ValueError, getattr, env, 'latest_filename')
        if ending != 'close':
            catalog.play(env, 70 if ending == 'reset' else 71)
            self.assertLen(decode(env.latest_filename)[0], 71)

    @parameterized.product(
        fault=['folder', 'av.open', 'av.VideoFrame', 'helpers.Physics.render'],
        frames_before=[0, 1],
    )
    def test_so_does_any_other_fault(self, fault, frames_before):
        self.folder /= 'videos'
        env, twin = self.recorder(), Simulated(FLOAT, episode_length=4)
        timesteps = catalog.play(env, frames_before)
        with warnings_given() as given, contextlib.ExitStack() as stack:
            if fault == 'folder':  # A file takes its place.
                self.folder.rmdir()
                self.folder.touch()
                stack.callback(self.folder.unlink)
            else:
                stack.enter_context(mock.patch(fault, None))
            timesteps += [env.step(np.zeros(2)) for _ in range(5 - frames_before)]
        timesteps += [env.step(np.zeros(2)) for _ in range(5)]
        assert_same(timesteps, [twin.step(np.zeros(2)) for _ in range(10)])
        self.assertLen(given, 1)
        self.assertEqual(self.names(), ['episode_000001_0.mp4'])
        self.assert_shows('episode_000001_0.mp4', filmed(range(6, 11)))

    def test_an_interrupt_before_the_first_frame_leaves_no_file(self):
        env = self.recorder()
        with mock.patch('helpers.Physics.render', side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, env.reset)
        with warnings_given() as given:
            env.reset()
            catalog.play(env, 4)
        self.assertEqual((given, self.names()), ([], ['episode_000001_0.mp4']))

    def test_a_file_that_is_removed_is_not_named_as_finished(self):
        self.folder /= 'videos'
        env = self.recorder()
        catalog.play(env, 3)
        shutil.rmtree(self.folder)
        self.assertWarnsRegex(UserWarning, 'FileNotFoundError', env.close)
        self.assertRaises(ValueError, getattr, env, 'latest_filename')

    def test_an_image_that_stops_being_one_costs_only_the_video(self):
        image = np.zeros((2, 2), 'u1')
        inner = Scripted(specs.Array((2, 2), 'u1'), [image], [image.ravel()])
        env = self.recorder(inner, key='*')
        env.reset()
        inner.spec = specs.Array((4,), 'u1')
        with self.assertWarnsRegex(UserWarning, 'expected one uint8 image'):
            assert_same(env.reset().observation, image.ravel())

    @parameterized.parameters(
        'gs://bucket/videos', 's3://bucket', pathlib.PurePath('gs://bucket/videos')
    )
    def test_a_url_is_refused(self, directory):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        with self.assertRaisesRegex(ValueError, 'must be a local folder'):
            aow.VideoRecorderWrapper(Simulated(FLOAT), directory)
        self.assertEqual(self.names(), [])

    def test_a_directory_that_is_no_path_is_refused(self):
        with self.assertRaisesRegex(TypeError, 'directory must be a path, got None'):
            aow.VideoRecorderWrapper(Simulated(FLOAT), None)

    def test_the_directory_is_made_and_does_not_follow_the_working_one(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.folder)
        env = aow.VideoRecorderWrapper(
            Simulated(FLOAT, episode_length=1), 'a/b', **SIZE
        )
        os.chdir('a')
        catalog.play(env, 2)
        self.assert_shows('a/b/episode_000000_0.mp4', filmed([1, 2]))

    def test_what_is_missing_fails_at_construction(self):
        with mock.patch.dict(sys.modules, av=None):
            self.assertRaisesRegex(ImportError, '`video` extra', self.recorder)
        with mock.patch('tempfile.TemporaryFile', side_effect=PermissionError):
            self.assertRaises(PermissionError, self.recorder)
        self.folder /= 'file'
        self.folder.touch()
        self.assertRaises(OSError, self.recorder)

    @parameterized.parameters(
        ({'record_every': 0}, ValueError, 'record_every must be at least 1'),
        ({'frame_rate': 0}, ValueError, 'frame_rate must be above 0'),
        ({'frame_rate': '30'}, TypeError, 'frame_rate must be a number'),
        ({'key': 'eyes'}, ValueError, "Did you mean 'eye'"),
        ({'key': '*'}, ValueError, 'must name one image'),
        ({'key': 'eye'}, ValueError, r"'eye': expected one uint8 image.*\(4, 4, 9\)"),
        ({'key': 'depth'}, ValueError, "'depth': expected one uint8 image"),
        ({}, TypeError, 'must have physics.*with key'),
    )
    def test_bad_arguments(self, arguments, error, message):
        spec = {'eye': specs.Array((4, 4, 9), 'u1'), 'depth': specs.Array((4, 4), 'f4')}
        self.assertRaisesRegex(
            error, message, self.recorder, Scripted(spec), **arguments
        )


if __name__ == '__main__':
    absltest.main()
