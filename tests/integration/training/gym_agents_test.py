"""Acme's DQN on our Gym and Atari chains, and those chains beside all of Acme's."""

import zlib

import acme
import gym
import gymnasium
import numpy as np
import sonnet as snt
import tensorflow as tf
from absl.testing import absltest, parameterized
from acme import wrappers as theirs
from acme.agents.tf import dqn
from acme.tf import networks
from acme.utils import loggers
from acme.wrappers import noop_starts

import acme_files
import acme_obs_wrappers as aow
import helpers

RECIPES = helpers.run_page(helpers.ROOT / 'docs' / 'atari.md')


def make_for_dqn(name):
    return RECIPES['make_atari'](name, seed=0, **RECIPES['DQN'])


def acmes_for_dqn(name):
    game = gymnasium.make(f'ale_py:{name}NoFrameskip-v0', full_action_space=True)
    env = acme_files.GymAtariAdapter(acme_files.OldApi(game, 0))
    env = theirs.AtariWrapper(env, to_float=True, max_episode_len=108_000)
    return theirs.SinglePrecisionWrapper(env)


class HashingActor(acme.Actor):
    """Its action depends on every pixel, so any other screen changes the game."""

    def select_action(self, observation):
        return np.int32(zlib.crc32(observation.tobytes()) % 18)

    def ignore(self, *_, **__):
        pass

    observe_first = observe = update = ignore


def make_loop(env, network, **options):
    """An environment loop with DQN, and the log of its learner."""
    log = loggers.InMemoryLogger()
    spec = acme.make_environment_spec(env)
    agent = dqn.DQN(spec, network, logger=log, checkpoint=False, **options)
    return acme.EnvironmentLoop(env, agent, logger=loggers.NoOpLogger()), log


class AgentsTest(absltest.TestCase):
    def setUp(self):
        super().setUp()
        tf.random.set_seed(0)

    def test_dqn_learns_cartpole(self):
        env = aow.GymWrapper(gymnasium.make('CartPole-v1'), seed=0)
        # Equal values make it play at random at first. Random weights may balance.
        head = snt.Linear(2, w_init=snt.initializers.Zeros())
        loop, _ = make_loop(
            aow.SinglePrecisionWrapper(env),
            snt.Sequential([snt.nets.MLP([64, 64], activate_final=True), head]),
            batch_size=64,
            samples_per_insert=32.0,
            min_replay_size=500,
            target_update_period=50,
        )
        returns = []
        while len(returns) < 10 or np.mean(returns[-10:]) < 150:
            self.assertLess(sum(returns), 20_000, returns)
            returns.append(float(loop.run_episode()['episode_return']))
        self.assertLess(np.mean(returns[:10]), 50)

    def test_dqn_takes_learner_steps_on_pong(self):
        env = aow.StepLimitWrapper(make_for_dqn('Pong'), 100)
        network = networks.DQNAtariNetwork(env.action_spec().num_values)
        loop, log = make_loop(
            env, network, batch_size=8, samples_per_insert=2.0, min_replay_size=20
        )
        before = [x.numpy() for x in network.trainable_variables]
        loop.run_episode()
        losses = [float(row['loss']) for row in log.data]
        self.assertGreater(len(losses), 15)
        self.assertTrue(np.isfinite(losses).all())
        for old, new in zip(before, network.trainable_variables):
            self.assertFalse(np.array_equal(old, new.numpy()), new.name)


class SameAsAcmeTest(parameterized.TestCase):
    def assert_twins(self, ours, acmes, actions):
        self.assertEqual(*map(acme.make_environment_spec, (ours, acmes)))
        for action in actions:
            helpers.assert_same(ours.step(action), acmes.step(action))

    def test_the_continuous_baseline_on_gym_0_25(self):
        def chain(module, env):
            env = module.CanonicalSpecWrapper(env, clip=True)
            return module.SinglePrecisionWrapper(env)

        twin = gym.make('Pendulum-v1')
        twin.seed(4)
        self.assert_twins(
            chain(aow, aow.GymWrapper(gym.make('Pendulum-v1'), seed=4)),
            chain(theirs, theirs.GymWrapper(twin)),
            np.random.default_rng(0).uniform(-1.2, 1.2, (450, 1)).astype(np.float32),
        )

    def test_no_op_starts(self):
        ours, acmes = (
            x.NoopStartsWrapper(aow.GymWrapper(gym.make('CartPole-v1'), seed=0), seed=1)
            for x in (aow, noop_starts)
        )
        for _ in range(20):
            helpers.assert_same(ours.reset().observation, acmes.reset().observation)

    def test_the_dqn_baseline(self):
        self.assert_twins(
            make_for_dqn('Breakout'),
            acmes_for_dqn('Breakout'),
            np.random.default_rng(0).integers(18, size=300, dtype=np.int32),
        )

    def test_acmes_loop_logs_the_same_scores(self):
        def scores(env):
            log = loggers.InMemoryLogger()
            acme.EnvironmentLoop(env, HashingActor(), logger=log).run(num_episodes=2)
            return [(x['episode_return'], x['episode_length']) for x in log.data]

        got = scores(make_for_dqn('Qbert'))
        self.assertEqual(got, scores(acmes_for_dqn('Qbert')))
        self.assertGreater(max(got)[0], 0)
