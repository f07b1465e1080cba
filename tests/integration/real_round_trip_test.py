"""Real tasks go in by GymWrapper, and out by GymnasiumAdapter."""

import functools
import os
import pathlib
import tempfile

import gymnasium
import numpy as np
import pytest
from absl.testing import absltest, parameterized
from gymnasium.utils import env_checker

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from gym_tasks import Robot, assert_as_bare, trip

PONG = 'ale_py:PongNoFrameskip-v4'
CAN_RENDER = os.environ['MUJOCO_GL'] not in ('disable', 'off')


def make(name, **options):
    if ':' in name:
        pytest.importorskip(name.split(':')[0])
    return gymnasium.make(name, max_episode_steps=12, **options)


class RealRoundTripTest(parameterized.TestCase):
    @parameterized.parameters(
        ('CartPole-v1', 'pygame', {'low': 0.1, 'high': 0.2}),
        ('Pendulum-v1', 'pygame', {'x_init': 0.5}),
        ('FrozenLake-v1', 'pygame', None),
        ('Taxi', 'pygame', None),
        ('Blackjack-v1', 'pygame', None),
        ('minigrid:MiniGrid-Fetch-5x5-N2-v0', 'pygame', None),
        (PONG, 'ale_py', None),
    )
    def test_cannot_be_told_from_the_bare_task(self, name, renderer, options):
        pytest.importorskip(renderer)
        task, bare = (make(name, render_mode='rgb_array') for _ in range(2))
        self.assertNotEmpty(assert_as_bare(trip(task), bare, 30, options, 10))

    @absltest.skipUnless(CAN_RENDER, 'Needs OpenGL')
    def test_nor_can_a_mujoco_task(self):
        pytest.importorskip('mujoco')
        pytest.importorskip('imageio')
        size = {'render_mode': 'rgb_array', 'height': 32, 'width': 32}
        with trip(make('Hopper-v4', **size)) as env, make('Hopper-v4', **size) as bare:
            # Two bare tasks would draw with each other's OpenGL context.
            render = bare.render
            bare.render = lambda: (
                (viewer := bare.unwrapped.mujoco_renderer.viewer)
                and viewer.make_context_current(),
                render(),
            )[1]
            self.assertNotEmpty(assert_as_bare(env, bare, 20, None, 15))

    @parameterized.parameters('CartPole-v1', 'FrozenLake-v1', 'Blackjack-v1')
    def test_gymnasiums_checks_pass(self, name):
        env = trip(make(name), aow.SinglePrecisionWrapper)
        env_checker.check_env(env)
        self.assertEqual(env.action_space, make(name).action_space)

    @parameterized.parameters(
        gymnasium.vector.SyncVectorEnv, gymnasium.vector.AsyncVectorEnv
    )
    def test_a_batch_is_seeded_as_gymnasiums_own(self, vectorize):
        ours = vectorize([lambda: trip(make('CartPole-v1'))] * 2)
        bare = gymnasium.vector.SyncVectorEnv([lambda: make('CartPole-v1')] * 2)
        self.addCleanup(ours.close)
        got, wanted = (
            [x.reset(seed=5)[0], *(x.step(np.ones(2, int))[:4] for _ in range(30))]
            for x in (ours, bare)
        )
        helpers.assert_same(got, wanted)

    def test_set_wrapper_attr_changes_the_physics(self):
        env, bare = trip(make('CartPole-v1')), make('CartPole-v1')
        env.set_wrapper_attr('gravity', 1)
        bare.unwrapped.gravity = 1
        self.assertNotEmpty(assert_as_bare(env, bare, 14))

    @parameterized.parameters('rgb', 'grayscale')
    def test_an_atari_chain_repeats_and_shows_its_lives(self, obs_type):
        pytest.importorskip('ale_py')
        game = aow.GymAtariAdapter(
            gymnasium.make('ale_py:BreakoutNoFrameskip-v4', obs_type=obs_type)
        )
        env = GymnasiumAdapter(aow.AtariWrapper(aow.NoopStartsWrapper(game)))
        first, other, again = ([env.reset(seed=x), env.step(1)] for x in (1, 2, 1))
        helpers.assert_same(again, first)
        frames = [x[1][-1]['episode_frame_number'] for x in (first, other)]
        self.assertEqual(
            frames, [np.random.RandomState(x).randint(31) + 4 for x in (1, 2)]
        )
        self.assertEqual((first[1][-1]['lives'], env.metadata['render_fps']), (5, 15))

    def test_gymnasiums_recorder_films_in_real_time(self):
        pytest.importorskip('moviepy')
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        repeat = functools.partial(aow.ActionRepeatWrapper, num_repeats=2)
        env = trip(Robot(render_mode='rgb_array'), repeat)
        with gymnasium.wrappers.RecordVideo(env, str(folder / 'videos')) as env:
            env.reset(seed=0)
            wanted = [env.unwrapped.render()]
            for _ in range(3):
                env.step([0, 0])
                wanted.append(env.unwrapped.render())
        frames, rate = helpers.decode(*folder.glob('*/*.mp4'))
        self.assertEqual(rate, 10)
        np.testing.assert_allclose(frames[:4], wanted, atol=3)


if __name__ == '__main__':
    absltest.main()
