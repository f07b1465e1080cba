"""The recipes that take OpenGL, as they stand in examples/, against twins."""

import collections
import pathlib
import pickle
import tempfile
import types

import numpy as np
from absl.testing import parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
import simulators
from example_files import example
from helpers import assert_same
from recipe_twins import Twin, last_three, scaled, vector
from simulators import assert_twins, composed, needs_rendering

# isort: split
from dm_control import manipulation, suite
from dm_control.suite.wrappers import pixels


def pixel_twin(env, key='pixels'):
    def build(seen):
        frames = [x[key].reshape(x[key].shape[-3:]) for x in last_three(seen)]
        return np.concatenate(frames, axis=-1).transpose(2, 0, 1)

    return Twin(scaled(env), build, 2)


def rendered(domain, task, size, camera):
    view = {'height': size, 'width': size, 'camera_id': camera}
    env = suite.load(domain, task, task_kwargs={'random': 7})
    return pixels.Wrapper(env, render_kwargs=view)


@needs_rendering
class PyTorchTest(parameterized.TestCase):
    @parameterized.parameters(
        ('quadruped_walk', 'quadruped', 'walk', 2),
        ('walker_walk', 'walker', 'walk', 0),
        ('cup_catch', 'ball_in_cup', 'catch', 0),
        ('reach_duplo', None, None, None),
    )
    def test_drq_v2(self, name, domain, task, camera):
        env = example('drq_v2').make_drq_v2(name, 3, 2, 7)
        if camera is None:
            twin = pixel_twin(manipulation.load('reach_duplo_vision', 7), 'front_close')
        else:
            twin = pixel_twin(rendered(domain, task, 84, camera))
        random = np.random.default_rng(0)
        for _ in range(4):
            action = np.float32(random.uniform(-1, 1, env.action_spec().shape))
            with simulators.counting_renders() as renders:
                got = env.step(action)
            self.assertLen(renders, 1)
            wanted = aow.ExtendedTimeStep(*twin.step(action.astype(float)), action)
            if got.first():
                zero, one = np.float32([0, 1])
                wanted = wanted._replace(reward=zero, discount=one, action=0 * action)
            assert_same(got, wanted)
        view = {'height': 256, 'width': 256, 'camera_id': 0}  # For its videos.
        assert_same(env.physics.render(**view), twin.physics.render(**view))

    def test_drq_v2_takes_each_of_its_task_names(self):
        names = """
            acrobot_swingup cartpole_balance cartpole_balance_sparse cartpole_swingup
            cartpole_swingup_sparse cheetah_run finger_spin finger_turn_easy
            finger_turn_hard hopper_hop hopper_stand humanoid_run humanoid_stand
            humanoid_walk pendulum_swingup quadruped_run reacher_easy reacher_hard
            walker_run walker_stand
        """
        for name in names.split():
            env = example('drq_v2').make_drq_v2(name, 2, 1, 7)
            self.assertEqual(env.observation_spec().shape, (6, 84, 84))

    def test_drq_v2s_replay_buffer_finds_each_field_by_its_spec(self):
        env = example('drq_v2').make_drq_v2('cup_catch', 3, 400, 7)
        timesteps = [env.reset()]
        while not timesteps[-1].last():
            timesteps.append(env.step(np.ones(2, np.float32)))
        self.assertLen(timesteps, 4)
        for timestep in timesteps:
            for spec in env.observation_spec(), env.action_spec():
                self.assertIsInstance(spec, specs.Array)
                value = timestep[spec.name]
                self.assertEqual((value.shape, value.dtype), (spec.shape, spec.dtype))
            self.assertTrue(np.isscalar(timestep['reward']))
            self.assertTrue(np.isscalar(timestep['discount']))

    def test_drq_v2_pickles(self):
        env = example('drq_v2').make_drq_v2('quadruped_walk', 3, 2, 7)
        env.reset()
        twin, action = pickle.loads(pickle.dumps(env)), np.full(12, 0.5, np.float32)
        assert_same([twin.reset(), twin.step(action)], [env.reset(), env.step(action)])

    def test_tdmpc2_pixels_and_video(self):
        cfg = types.SimpleNamespace(task='quadruped-walk', obs='rgb', seed=7)
        env = example('tdmpc2').make_tdmpc2(cfg)
        twin = pixel_twin(rendered('quadruped', 'walk', 64, 2))
        self.assertEqual(env.observation_space.shape, (9, 64, 64))
        assert_same(env.reset(), twin.step(np.zeros(12)).observation)
        for action in np.float32(np.random.default_rng(0).uniform(-1, 1, (2, 12))):
            assert_same(env.render(), twin.physics.render(384, 384, 2))
            assert_same(env.step(action)[0], twin.step(np.float64(action)).observation)

    def test_robopianist_records_its_evaluation(self):
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        args = types.SimpleNamespace(
            action_reward_observation=False,
            frame_stack=1,
            clip=True,
            record_every=2,
            record_resolution=(48, 64),
            camera_id='side',
        )
        task = simulators.suite_task(steps=2)
        env = example('robopianist_rl').make_robopianist(task, args, folder / 'eval')
        rewards = [env.step(np.zeros(6, np.float32)).reward or 0 for _ in range(6)]
        self.assertAlmostEqual(env.get_statistics()['return'], sum(rewards) / 2, 6)
        (video,) = (folder / 'eval').iterdir()
        self.assertEqual(np.shape(helpers.decode(video)[0]), (3, 48, 64, 3))

    def test_the_gymnasium_recipes_camera_follows_the_cheetah(self):
        env = example('sb3').make_sb3('cheetah', 'run')
        env.reset()
        physics = env.get_wrapper_attr('physics')
        with physics.reset_context():
            physics.named.data.qpos['rootx'] = 20
        assert_same(env.render(), physics.render(camera_id=0))
        torso = physics.model.name2id('torso', 'geom')
        for camera, is_seen in (0, True), (-1, False):
            geoms = physics.render(camera_id=camera, segmentation=True)[..., 0]
            self.assertEqual(torso in geoms, is_seen)


class RecipesTest(parameterized.TestCase):
    @needs_rendering
    def test_pixels_and_state(self):
        def build(seen):
            frames = [x['front_close'][0].transpose(2, 0, 1) for x in last_three(seen)]
            state = vector(x for key, x in seen[-1].items() if key != 'front_close')
            return collections.OrderedDict(
                front_close=np.concatenate(frames), state=state
            )

        env = example('control_recipes').pixels_and_state(
            composed(simulators.manipulation_task())
        )
        assert_twins(
            env, Twin(composed(simulators.manipulation_task()), build), episodes=1
        )

    @parameterized.parameters(simulators.manipulation_task, simulators.rodent_task)
    @needs_rendering
    def test_blind(self, make_task):
        def build(seen):
            return collections.OrderedDict(
                (key, x[0].astype(np.float32) if x.dtype == float else x[0])
                for key, x in seen[-1].items()
                if x.size and x.dtype != np.uint8
            )

        bare = composed(make_task(), steps=9)
        spec, twin, random = (
            bare.action_spec(),
            Twin(bare, build),
            np.random.default_rng(0),
        )
        low, high = spec.minimum, spec.maximum
        env = example('control_recipes').blind(make_task(), random_state=7)
        for _ in range(3):
            action = np.float32(random.uniform(-2, 2, spec.shape))
            with simulators.counting_renders() as renders:
                got = env.step(action)
            self.assertEmpty(renders)
            # It scales in float32, as flybody does, so the twin gets its result.
            taken = np.array(env.physics.data.ctrl if got.mid() else low)
            if got.mid():
                wanted = low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)
                np.testing.assert_allclose(spec.validate(taken), wanted, atol=1e-6)
            helpers.assert_same(got, twin.step(taken))
