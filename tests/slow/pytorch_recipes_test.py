"""The quick recipes for PyTorch projects, used as their own loops use them."""

import pickle
import sys
import types

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import simulators
from example_files import example
from helpers import assert_same
from recipe_twins import Twin, scaled, vector

# isort: split
from dm_control import composer, manipulation, suite


def bare(domain, task):
    return suite.load(domain, task, task_kwargs={'random': 7})


def tdmpc2(task):
    cfg = types.SimpleNamespace(task=task, obs='state', seed=7)
    return example('tdmpc2').make_tdmpc2(cfg)


def arm():
    """A composer task of three steps, with flat observations as RoboPianist's are."""
    task = simulators.manipulation_task()
    aow.disable_cameras(task)
    task.observables['jaco_arm/joints_pos'].enabled = False
    task.observables['jaco_arm/jaco_hand/pinch_site_rmat'].enabled = False
    return composer.Environment(task, 0.11, 7, strip_singleton_obs_buffer_dim=True)


class UrlbTest(parameterized.TestCase):
    def setUp(self):
        """Stock tasks stand in for URLB's own, behind the two functions that it has."""
        super().setUp()

        def make(domain, task, task_kwargs=None, environment_kwargs=None):
            self.assertEqual((domain, task), ('walker', 'flip'))
            return suite.load(domain, 'run', task_kwargs, environment_kwargs)

        def make_jaco(task, obs_type, seed):
            self.assertEqual(task, 'reach_top_left')
            kind = 'vision' if obs_type == 'pixels' else 'features'
            return manipulation.load(f'reach_site_{kind}', seed)

        self.urlb = types.SimpleNamespace(make=make, make_jaco=make_jaco)
        sys.modules['custom_dmc_tasks'] = self.urlb
        self.addCleanup(sys.modules.pop, 'custom_dmc_tasks')

    @parameterized.parameters(
        ('walker_flip', lambda _: bare('walker', 'run')),
        ('cup_catch', lambda _: bare('ball_in_cup', 'catch')),
        ('jaco_reach_top_left', lambda x: x.make_jaco('reach_top_left', 'states', 7)),
    )
    def test_states(self, name, make):
        env = example('drq_v2').make_urlb(name, 'states', 3, 2, 7)
        twin = Twin(scaled(make(self.urlb)), lambda x: vector(x[-1].values()), 2)
        action = np.zeros(env.action_spec().shape, np.float32)
        for _ in range(3):
            got, wanted = env.step(action), twin.step(action.astype(float))
            assert_same(got.observation, wanted.observation)
        self.assertEqual(got.reward, wanted.reward)

    @simulators.needs_rendering
    def test_pixels_are_the_arms_own_camera(self):
        env = example('drq_v2').make_urlb('jaco_reach_top_left', 'pixels', 2, 2, 7)
        first = self.urlb.make_jaco('reach_top_left', 'pixels', 7).reset()
        frame = first.observation['front_close'][0].transpose(2, 0, 1)
        assert_same(env.reset().observation, np.concatenate([frame] * 2))


class TdMpc2Test(parameterized.TestCase):
    @parameterized.parameters(
        ('quadruped-walk', 'quadruped', 'walk'),
        ('cup-catch', 'ball_in_cup', 'catch'),
        ('pointmass-easy', 'point_mass', 'easy'),
        ('finger-turn-hard', 'finger', 'turn_hard'),
    )
    def test_values(self, name, domain, task):
        env = tdmpc2(name)
        twin = Twin(scaled(bare(domain, task)), lambda x: vector(x[-1].values()), 2)
        space = env.action_space
        assert_same(
            [space.low, space.high], [np.full(space.shape, x, 'f4') for x in (-1, 1)]
        )
        assert_same(first := env.reset(), twin.step(np.zeros(space.shape)).observation)
        self.assertEqual(first.shape, env.observation_space.shape)
        space.seed(0)
        for action in (space.sample() for _ in range(3)):
            _, reward, _, observation = twin.step(action.astype(float))
            wanted = observation, float(reward), False, {'terminated': False}
            assert_same(env.step(action), wanted)

    def test_an_episode_ends_at_500_steps_or_where_the_task_does(self):
        env, action = tdmpc2('lqr-lqr-2-1'), np.float32([1e-9])
        env.reset()
        ends = [env.step(action)[2:] for _ in range(env.max_episode_steps)]
        self.assertEqual([x[0] for x in ends], [False] * 499 + [True])
        self.assertEqual(ends[-1][1], {'terminated': False})
        env.reset()
        env.get_wrapper_attr('physics').reset()  # All at rest, which is the goal.
        self.assertEqual(env.step(0 * action)[2:], (True, {'terminated': True}))

    def test_an_unknown_task_is_a_value_error(self):
        # On that error, TD-MPC2 tries its next simulator.
        self.assertRaisesRegex(ValueError, 'mw', tdmpc2, 'mw-assembly')

    def test_pickles(self):
        env, action = tdmpc2('walker-walk'), np.full(6, 0.5, np.float32)
        env.reset()
        twin = pickle.loads(pickle.dumps(env))
        assert_same([twin.reset(), twin.step(action)], [env.reset(), env.step(action)])


class RoboPianistTest(parameterized.TestCase):
    @parameterized.parameters((False, 1), (True, 2))
    def test_an_episode_of_its_warm_start(self, shows_action, frame_stack):
        args = types.SimpleNamespace(
            action_reward_observation=shows_action, frame_stack=frame_stack, clip=True
        )
        env, twin = example('robopianist_rl').make_robopianist(arm(), args), arm()
        spec, inner = env.action_spec(), twin.action_spec()
        self.assertIs(env.random_state, env.environment.environment.random_state)
        got, wanted = env.reset(), twin.reset()
        frames, rewards, taken = [], [], inner.minimum
        while True:
            values = dict(wanted.observation)
            if shows_action:
                values.update(action=taken, reward=wanted.reward or 0)
            frames.append(vector(values[key] for key in sorted(values)))
            stack = [np.zeros_like(frames[0]), *frames][-frame_stack:]
            assert_same(got.observation, np.stack(stack, axis=-1).ravel())
            env.observation_spec().validate(got.observation)
            if got.last():
                break
            draws = (x.random_state.uniform(-1, 1, spec.shape) for x in (env, twin))
            action, _ = (x.astype(spec.dtype) for x in draws)
            taken = inner.minimum + (action.astype(float) + 1) / 2 * (
                inner.maximum - inner.minimum
            )
            got, wanted = env.step(action), twin.step(taken)
            assert_same(got[1:3], tuple(np.float32(wanted[1:3])))
            rewards.append(wanted.reward)
        self.assertEqual(env.get_statistics(), {'return': sum(rewards), 'length': 3})


class StableBaselines3Test(parameterized.TestCase):
    def test_a_scalar_leaf_joins_the_vector(self):
        env = example('sb3').make_sb3('walker', 'walk')
        twin = Twin(bare('walker', 'walk'), lambda seen: vector(seen[-1].values()), 2)
        assert_same(env.reset(seed=7)[0], twin.step(None).observation)
        _, reward, _, observation = twin.step(np.ones(6))
        assert_same(env.step(np.full(6, 3))[:2], (observation, float(reward)))

    def test_a_batch_seeds_each_task_in_turn(self):
        envs = example('sb3').make_batch('walker', 'walk', 2)
        self.addCleanup(envs.close)
        alone = example('sb3').make_sb3('walker', 'walk')
        wanted = np.stack([alone.reset(seed=seed)[0] for seed in (0, 1)])
        assert_same(envs.reset(seed=0)[0], wanted)
        actions = np.ones((2, 6), np.float32)
        assert_same(envs.step(actions)[0][1], alone.step(actions[1])[0])
