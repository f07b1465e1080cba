"""The four tools on real simulators, and on Acme's and dm_control's own wrappers."""

import io

import gymnasium
import numpy as np
import pytest
from absl.testing import parameterized

import acme_files
import acme_obs_wrappers as aow
import helpers
import simulators
from acme_chains import acmes, baseline
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from recorded import each, record
from simulators import needs_rendering, suite_task

# isort: split
from dm_control.suite.wrappers import action_scale, pixels

h5py = pytest.importorskip('h5py', reason='pip install h5py')
VIEW = {'height': 8, 'width': 6, 'camera_id': 0}


def plain(env):
    env.physics.model.vis.quality.shadowsize = 0  # Shadows are slow to draw.
    return env


def pong():
    pytest.importorskip('ale_py', reason='pip install ale-py')
    return gymnasium.make('ale_py:PongNoFrameskip-v4')


def words(text):
    return ' '.join(str(text).split())


class InspectingTest(parameterized.TestCase):
    @needs_rendering
    def test_a_camera_inside_a_repeat(self):
        env = aow.MujocoPixelWrapper(plain(suite_task(steps=40)), **VIEW)
        env = aow.ImageLayoutWrapper(aow.ActionRepeatWrapper(env, 4))
        env = aow.FrameStackingWrapper(env, 3)
        self.assertRegex(
            words(aow.describe(env)),
            r'\(8, 6, 3\) uint8.*\(3, 8, 6\) .*\(3, 8, 6, 3\)',
        )
        with simulators.counting_renders() as renders:
            result = aow.profile(env, num_steps=2)
        self.assertEqual([row.calls for row in result.rows], [4, 4, 1, 1, 1])
        self.assertLen(renders, 1 + 2)

    @needs_rendering
    def test_acmes_and_dm_controls_wrappers(self):
        env = action_scale.Wrapper(plain(suite_task(steps=40)), 0.0, 1.0)
        env = acmes().ActionRepeatWrapper(pixels.Wrapper(env, render_kwargs=VIEW), 3)
        self.assertRegex(
            words(aow.describe(env)),
            r'control.Environment task=PlanarWalker.*action_scale.Wrapper action: '
            r"\(6,\) float64 in \[0, 1\] pixels.Wrapper .*'pixels': \(8, 6, 3\).*"
            r'ActionRepeatWrapper num_repeats=3$',
        )
        rows = aow.profile(env, num_steps=2).rows
        self.assertEqual([row.calls for row in rows], [3, 3, 3, 1])

    def test_describing_leaves_a_seeded_run_as_it_was(self):
        env = baseline(aow, suite_task())
        self.assertIn("observation 'height': (2,) float32", aow.describe(env))
        testing.assert_same(baseline(aow, suite_task()), env)

    def test_atari_keeps_to_its_direct_path_in_every_episode(self):
        env = aow.AtariWrapper(aow.GymAtariAdapter(pong()), max_episode_len=8)
        result = aow.profile(GymnasiumAdapter(env), num_steps=5)
        self.assertEqual({row.calls for row in result.rows[:-2]}, {0})
        self.assertRegex(result.notes[0], '^AtariWrapper takes a direct .*AtariEnv')
        self.assertIsNotNone(env._emulator)

    def test_its_general_path_is_timed_layer_by_layer(self):
        env = aow.AtariWrapper(aow.CopyGuardWrapper(aow.GymAtariAdapter(pong())))
        result = aow.profile(env, num_steps=2)
        self.assertEqual(result.rows[0][:2], ('AtariEnv', 4))
        self.assertEmpty(result.notes)


class SameTest(parameterized.TestCase):
    def test_resync_changes_no_bit_of_twins(self):
        for make in (
            lambda: suite_task('quadruped', steps=20),
            lambda: GymnasiumAdapter(suite_task('cartpole', 'balance', 20)),
            lambda: simulators.composed(without_cameras()),
        ):
            testing.assert_same(make(), env := make(), num_episodes=1, resync=True)
            self.assertGreater(getattr(env, 'environment', env).physics.time(), 0)

    def test_at_a_reset_it_tells_seeds_from_wrappers(self):
        with self.assertRaisesRegex(AssertionError, 'pose first differed.*same seed'):
            testing.assert_same(suite_task(seed=1), suite_task(seed=2))
        stacks = [
            aow.FrameStackingWrapper(suite_task(), fill_behavior=x)
            for x in ('zeros', 'first')
        ]
        with self.assertRaisesRegex(AssertionError, 'step 0.*\n.*same .*starting pose'):
            testing.assert_same(*stacks)

    def test_atari_is_compared_on_its_direct_path(self):
        ours = aow.AtariWrapper(aow.GymAtariAdapter(pong(), seed=1))
        testing.assert_same(acme_files.atari(pong(), seed=1), ours, max_steps=20)
        self.assertIsNotNone(ours._emulator)


def without_cameras():
    task = simulators.manipulation_task()
    aow.disable_cameras(task)
    return task


def chain(env):
    env = aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(env, clip=True))
    env = aow.FlattenObservationWrapper(aow.ObservationActionRewardWrapper(env))
    return aow.FrameStackingWrapper(env, 3, fill_behavior='first')


def as_users_save_it(episode):
    """With flat, sorted keys, a dummy first row, (T, 1) rewards and an extra key."""
    observation = episode['observation']
    found = {'observation': observation, 'physics': np.zeros((3, 2))}
    if isinstance(observation, dict):
        found.update(
            {f'observation/{k}': x for k, x in found.pop('observation').items()}
        )
    for role, dummy in ('action', 0), ('reward', 0), ('discount', 1):
        rows = episode[role].reshape(len(episode[role]), -1)
        found[role] = np.concatenate([np.full_like(rows[:1], dummy), rows])
    return dict(sorted(found.items()))


def npz(arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return np.load(io.BytesIO(file.getvalue()))


def hdf5(arrays):
    with h5py.File(file := io.BytesIO(), 'w') as root:
        root.create_group('demo_0').update(arrays)
    return h5py.File(file, 'r')['demo_0']


class ReplayTest(parameterized.TestCase):
    @parameterized.parameters(
        lambda: suite_task('quadruped', steps=50),
        lambda: simulators.composed(without_cameras()),
        lambda: aow.GymWrapper(gymnasium.make('Acrobot-v1', max_episode_steps=50)),
    )
    def test_files_give_the_live_values(self, make):
        episode, live = record(chain, like := make())
        like.reset = like.step = None  # Neither may be called.
        arrays = as_users_save_it(episode)
        for save in npz, hdf5:
            got = aow.replay(chain, save(arrays), like=like, layout='dummy_first')
            helpers.assert_same(got, live)

    def test_float32_files_lose_only_what_saving_rounded(self):
        episode, live = record(chain, like := suite_task('quadruped', steps=50))
        file = hdf5(each(np.float32, as_users_save_it(episode)))
        got = aow.replay(chain, file, like=like, layout='dummy_first')
        np.testing.assert_allclose(got['action'], live['action'], rtol=0, atol=2e-7)
        helpers.assert_same(got['observation'][:, :78], live['observation'][:, :78])
        helpers.assert_same(got['reward'], live['reward'])

    def test_a_scaled_gym_task(self):
        like = aow.GymWrapper(gymnasium.make('Pendulum-v1'), seed=0)
        episode, live = record(chain, like)
        file = npz(as_users_save_it(episode))
        got = aow.replay(chain, file, like=like, layout='dummy_first')
        helpers.assert_same(got['observation'][:, :3], live['observation'][:, :3])
        # Its scaler works in float32, and has rounded the agent's last bits away.
        np.testing.assert_allclose(got['action'], live['action'], rtol=0, atol=2e-7)

    def test_acmes_and_dm_controls_wrappers(self):
        def wrap(env):
            return acmes().FrameStackingWrapper(acmes().SinglePrecisionWrapper(env), 2)

        episode, live = record(wrap, like := suite_task('quadruped'))
        helpers.assert_same(aow.replay(wrap, episode, like=like), live)
        for name, refused in {
            'ActionRepeatWrapper': lambda x: acmes().ActionRepeatWrapper(x, 2),
            'CanonicalSpecWrapper': acmes().CanonicalSpecWrapper,
            'action_scale.Wrapper': lambda x: action_scale.Wrapper(x, -1.0, 1.0),
            'pixels.Wrapper': lambda x: pixels.Wrapper(wrap(x)),
            'MujocoPixelWrapper': aow.MujocoPixelWrapper,
        }.items():
            with self.assertRaisesRegex(ValueError, f'^{name} cannot run'):
                aow.replay(refused, episode, like=like)

    @needs_rendering
    def test_images_that_were_recorded_outside_a_repeat_and_a_camera(self):
        def wrap(env):
            return aow.FrameStackingWrapper(aow.ImageLayoutWrapper(env), 3, axis=0)

        like = aow.ActionRepeatWrapper(plain(suite_task(steps=6)), 2)
        episode, live = record(wrap, like := aow.MujocoPixelWrapper(like, **VIEW))
        helpers.assert_same(aow.replay(wrap, hdf5(episode), like=like), live)
