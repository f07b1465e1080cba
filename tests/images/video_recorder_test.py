"""Tests of recording video, by decoding it."""

import contextlib
import copy
import gc
import inspect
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
import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import gym_fakes
from acme_obs_wrappers import testing
from drawn_task import Drawn, picture
from helpers import FLOAT, Forwarding, Scripted, Simulated, assert_same, decode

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


class EndsAtTick4(aow.StepWrapper):
    def take_step(self, step, action):
        timestep = step(action)
        ends = self.tick == 4
        return timestep._replace(step_type=dm_env.StepType.LAST) if ends else timestep


class SplitsAtTick3(aow.StepWrapper):
    def take_step(self, step, action):
        timestep = step(action)
        return self.split_episode(timestep) if self.tick == 3 else timestep


def twice(env):
    return aow.ActionRepeatWrapper(env, 2)


class Grainy(Drawn):
    def render(self):
        return super().render() ^ self.np_random.integers(2, dtype=np.uint8)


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

    @parameterized.parameters(
        ((16, 32), 0, False),
        ((16, 32), -1, False),
        ((16, 32, 1), 0, False),
        ((16, 32, 1), -1, True),
        ((1, 16, 32), 0, True),
    )
    def test_three_grey_frames_are_not_recorded_as_rgb(self, shape, axis, concatenate):
        inner = testing.FakeEnvironment(specs.Array(shape, 'u1'))
        env = aow.FrameStackingWrapper(inner, 3, axis=axis, concatenate=concatenate)
        with self.assertRaisesRegex(ValueError, 'one uint8 image.*frames.*inside any'):
            self.recorder(env, key='*')

    def test_three_grey_atari_screens_are_not_recorded_as_rgb(self):
        env = gym_fakes.atari(gym_fakes.Game(), num_stacked_frames=3)
        self.assertRaisesRegex(ValueError, 'width, frames', self.recorder, env, key='*')

    @parameterized.parameters(
        (lambda x: aow.ImageLayoutWrapper(x),),
        (lambda x: aow.FrameStackingWrapper(x, 1),),
        (lambda x: aow.FrameStackingWrapper(aow.ImageLayoutWrapper(x), 1, axis=0),),
    )
    def test_an_image_is_read_by_its_known_axes(self, wrap):
        images = filmed(range(3), 16, 3)  # The width could pass for the channels.
        images = [np.full_like(x, x[0, 0]) for x in images]
        inner = wrap(Scripted(specs.Array((16, 3, 3), 'u1'), images))
        catalog.play(self.recorder(inner, key='*'), 3)
        self.assert_shows('episode_000000_0.mp4', images, 30)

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

    @parameterized.named_parameters(
        ('our_limit', lambda x: aow.StepLimitWrapper(x, 3)),
        ('through_anothers', lambda x: aow.StepLimitWrapper(Forwarding(x), 3)),
        ('a_repeat', lambda x: aow.StepLimitWrapper(aow.ActionRepeatWrapper(x, 3), 1)),
        ('a_users', EndsAtTick4),
    )
    def test_a_last_from_further_out_finishes_the_video(self, wrap):
        env = wrap(self.recorder(Simulated(FLOAT, episode_length=9)))
        while not env.step(np.zeros(2)).last():
            self.assertFalse(hasattr(env, 'latest_filename'))
        self.assert_shows(env.latest_filename, filmed([1, 2, 3, 4]))

    @parameterized.parameters(1, 2, 100)
    def test_a_spare_reset_uses_up_no_episode(self, record_every):
        with self.recorder(record_every=record_every) as env:
            for _ in range(3):
                env.reset(), env.reset()
                catalog.play(env, 4)
            env.reset()
        numbers = range(0, 3, record_every)
        self.assertEqual(self.names(), [f'episode_00000{x}_0.mp4' for x in numbers])
        for name, number in zip(self.names(), numbers):
            self.assert_shows(name, filmed(range(6 * number + 2, 6 * number + 7)))

    def test_nor_does_one_in_which_no_ops_are_played(self):
        inner = self.recorder(record_every=100)
        env = aow.NoopStartsWrapper(inner, noop_min=2, noop_max=2)
        env.reset(), env.reset()
        catalog.play(env, 2)
        self.assertEqual(self.names(), ['episode_000000_0.mp4'])
        self.assert_shows(env.latest_filename, filmed(range(4, 9)))

    def test_a_split_further_out_does_not_end_the_video(self):
        env = SplitsAtTick3(self.recorder())
        self.assertEqual(sum(x.last() for x in catalog.play(env, 6)), 2)
        self.assertEqual(self.names(), ['episode_000000_0.mp4'])
        self.assert_shows(env.latest_filename, filmed(range(1, 6)))

    def test_an_episode_whose_only_step_is_refused_does_not_count(self):
        env = self.recorder(record_every=100)
        env.reset()
        self.assertRaises(ValueError, env.step, np.zeros(7))
        env.reset()
        catalog.play(env, 4)
        self.assert_shows('episode_000000_0.mp4', filmed(range(2, 7)))

    def test_a_recorder_counts_on_from_the_one_that_it_replaces(self):
        earlier, env = self.recorder(record_every=2), self.recorder(record_every=2)
        catalog.play(earlier, 5)
        env.carry_on_from(earlier)
        catalog.play(env, 5)
        self.assertEqual(env.latest_filename.name, 'episode_000000_0.mp4')
        catalog.play(env, 5)
        self.assertEqual(self.names(), ['episode_000000_0.mp4', 'episode_000002_0.mp4'])

    @parameterized.product(colour=[(20, 200, 40), (250, 10, 90)], height=[16, 720])
    def test_colours_are_right_when_read_by_their_tag(self, colour, height):
        image = np.full((height, 32, 3), colour, np.uint8)
        inner = Scripted(specs.Array(image.shape, 'u1'), [image, image])
        env = self.recorder(inner, key='*')
        catalog.play(env, 2)
        with av.open(str(env.latest_filename)) as video:
            frame = next(video.decode(video=0))
            tags = video.streams.video[0].codec_context
            # By H.273: bytes from 16 to 235, and sRGB's primaries and curve.
            got = frame.color_range, tags.color_primaries, tags.color_trc
            self.assertEqual(got, (1, 1, 13))
        weights = {1: (0.2126, 0.0722), 5: (0.299, 0.114), 6: (0.299, 0.114)}
        of_red, of_blue = weights[frame.colorspace]
        y, u, v = (bytes(plane)[0] for plane in frame.planes)
        y, u, v = (y - 16) * 255 / 219, (u - 128) * 255 / 112, (v - 128) * 255 / 112
        red, blue = y + v * (1 - of_red), y + u * (1 - of_blue)
        green = (y - of_red * red - of_blue * blue) / (1 - of_red - of_blue)
        np.testing.assert_allclose([red, green, blue], colour, atol=3)

    def test_having_no_video_yet_upsets_no_inspection(self):
        recorder = self.recorder()
        for env in recorder, aow.CopyGuardWrapper(recorder), Forwarding(recorder):
            self.assertIsNone(getattr(env, 'latest_filename', None))
            with self.assertRaisesRegex(ValueError, 'No video has been finished'):
                _ = env.latest_filename
        self.assertIn('close', dict(inspect.getmembers(recorder)))

    @parameterized.named_parameters(
        ('bare', lambda x: aow.GymWrapper(x), 1),
        ('our_repeat', lambda x: twice(aow.GymWrapper(x)), 2),
        ('two_of_ours', lambda x: twice(twice(aow.GymWrapper(x))), 4),
    )
    def test_films_a_gym_task_in_real_time(self, wrap, repeats):
        task = Drawn(length=8)
        env = aow.VideoRecorderWrapper(wrap(task), self.folder, record_every=2)
        timesteps = catalog.play(env, 2 * (8 // repeats + 1))
        positions = [x.observation['position'][0] for x in timesteps]
        wanted = [picture(x) for x in positions[: 8 // repeats + 1]]
        self.assert_shows(env.latest_filename, wanted, 50 / repeats)
        self.assertEqual(task.calls['render'], len(wanted))

    @parameterized.parameters((50, 50), (None, 30))
    def test_so_it_does_with_a_key(self, render_fps, wanted):
        task = Drawn()
        task.metadata = {'render_fps': render_fps}
        env = self.recorder(aow.GymPixelWrapper(aow.GymWrapper(task)), key='*')
        images = [x.observation for x in catalog.play(env, 5)]
        self.assert_shows(env.latest_filename, images, wanted)

    def test_filming_draws_none_of_a_gym_tasks_random_numbers(self):
        env, twin = (aow.GymWrapper(Grainy(), seed=1) for _ in range(2))
        env = aow.VideoRecorderWrapper(env, self.folder)
        assert_same(catalog.play(env, 20), catalog.play(twin, 20))
        self.assertLen(self.names(), 4)

    @parameterized.parameters(
        (None, {}, "no render_mode.*render_mode='rgb_array', or .* key"),
        ('human', {}, "made with render_mode='human'"),
        ('rgb_array', {'height': 64}, 'its own size and camera'),
        ('rgb_array', {'camera_id': 'side'}, 'its own size and camera'),
    )
    def test_a_gym_task_that_cannot_be_filmed_so(self, mode, arguments, message):
        env = aow.GymWrapper(Drawn(mode))
        with self.assertRaisesRegex(ValueError, message):
            aow.VideoRecorderWrapper(env, self.folder, **arguments)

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
        [
            {'fraction': x, 'kept': n}
            for x, n in ((0, 0), (0.2, 0), (0.6, 15), (0.999, 41))
        ],
        ending=['step', 'reset', 'close'],
    )
    def test_a_full_disk_keeps_what_plays_and_warns_once(self, fraction, kept, ending):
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
        outcome = 'cut short, .*full/episode_000000_0.mp4' if kept else 'not be made'
        self.assertRegex(str(given[0].message), f'episode 0 .*{outcome}.*too large')
        if kept:
            frames, all_frames = (decode(x.latest_filename)[0] for x in (env, whole))
            self.assertGreaterEqual(len(frames), kept)
            assert_same(frames, all_frames[: len(frames)])
        else:
            self.assertEqual(self.names(), [])
            self.assertRaises(ValueError, getattr, env, 'latest_filename')
        if ending != 'close':
            catalog.play(env, 70 if ending == 'reset' else 71)
            self.assertLen(decode(env.latest_filename)[0], 71)

    @parameterized.parameters('av.VideoFrame', 'helpers.Physics.render')
    def test_a_fault_mid_episode_keeps_every_frame_before_it(self, fault):
        env = self.recorder()
        catalog.play(env, 8)
        with warnings_given() as given, mock.patch(fault, None):
            catalog.play(env, 2)
        self.assertLen(given, 1)
        self.assertRegex(str(given[0].message), 'episode 1 was cut short.*000001_0.mp4')
        self.assert_shows(env.latest_filename, filmed([6, 7, 8]))

    @parameterized.product(
        fault=['folder', 'av.open', 'av.VideoFrame', 'helpers.Physics.render'],
        frames_before=[0, 1],
    )
    def test_a_fault_at_the_start_costs_one_video_and_one_warning(
        self, fault, frames_before
    ):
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
        self.assertEqual((given, self.names()), ([], ['episode_000000_0.mp4']))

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
        with self.assertRaisesRegex(ValueError, 'must be a local path'):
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
