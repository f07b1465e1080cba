"""The recipes of docs/offline-data.md, on what Minari and Stable-Baselines3 write."""

import os
import tempfile
from unittest import mock

import gymnasium
import minari
import numpy as np
import pytest
import stable_baselines3
from absl.testing import absltest, parameterized
from stable_baselines3.common.env_util import make_vec_env

import acme_obs_wrappers as aow
import helpers
from recorded import played, stacked, without_last_observation

RECIPES = helpers.run_page(helpers.ROOT / 'docs' / 'offline-data.md')


def make(name):
    return gymnasium.make(name, max_episode_steps=18)


def live(env, actions):
    episode = played(stacked, env, actions)
    del episode['discount']
    return episode


class MinariTest(parameterized.TestCase):
    @parameterized.parameters('CartPole-v1', 'Pendulum-v1', 'Blackjack-v1')
    @pytest.mark.filterwarnings('ignore::UserWarning:minari')  # It asks for an author.
    def test_its_collector(self, name):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        self.enter_context(mock.patch.dict(os.environ, MINARI_DATASETS_PATH=folder))
        collector, wanted = minari.DataCollector(make(name)), []
        collector.action_space.seed(0)
        for seed in range(3):
            collector.reset(seed=seed)
            actions = [collector.action_space.sample()]
            while not any(collector.step(actions[-1])[2:4]):
                actions.append(collector.action_space.sample())
            wanted.append(live(aow.GymWrapper(make(name), seed=seed), actions))
        collector.create_dataset('test-v0')
        collector.close()
        like, dataset = aow.GymWrapper(make(name)), minari.load_dataset('test-v0')
        got = [RECIPES['from_minari'](x, stacked, like) for x in dataset]
        helpers.assert_same(got, wanted)


class StableBaselinesTest(parameterized.TestCase):
    @parameterized.parameters(('DQN', 'CartPole-v1'), ('SAC', 'Pendulum-v1'))
    def test_its_replay_buffer(self, agent, name):
        envs = make_vec_env(lambda: make(name), n_envs=2)
        model = getattr(stable_baselines3, agent)(
            'MlpPolicy', envs, buffer_size=200, learning_starts=200, seed=0
        )
        buffer = model.learn(96).replay_buffer
        twins = [
            aow.CanonicalSpecWrapper(aow.GymWrapper(make(name), seed=x)) for x in (0, 1)
        ]
        got = list(RECIPES['from_sb3'](buffer, stacked, twins[0]))
        self.assertGreaterEqual(len(got), 6)
        self.assertEqual(sum(len(x['action']) for x in got), 96)
        steps = 0
        for episode in got:
            wanted = live(twins[steps // 48], episode['action'])
            steps += len(episode['action'])
            # The buffer rounds rewards to float32, and SAC scales actions its own way.
            for role, rows in without_last_observation(wanted).items():
                np.testing.assert_allclose(episode[role], rows, rtol=1e-4, atol=1e-5)


if __name__ == '__main__':
    absltest.main()
