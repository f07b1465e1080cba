"""The recipe of docs/normalizing.md, with PPO on Stable-Baselines3's workers."""

import functools
import os
import tempfile

import numpy as np
from absl.testing import absltest

# Before dm_control: loading some of PyTorch's libraries after OSMesa can segfault.
from stable_baselines3 import PPO
from stable_baselines3.common import callbacks, env_util, vec_env

import normalizing_recipe as recipe

SET_ATTR = "functools.partial(envs.env_method, 'set_wrapper_attr')"


class Syncing(callbacks.BaseCallback):
    def __init__(self, sync):
        super().__init__()
        self.sync, self.actions = sync, []

    def _on_step(self):
        self.actions.append(self.locals['clipped_actions'])
        return True

    def _on_rollout_end(self):
        self.sync()


class WorkersTest(absltest.TestCase):
    def train(self, script, seed, start_method):
        """Returns the samples of each worker."""
        envs = env_util.make_vec_env(
            script['make_env'],
            n_envs=2,
            vec_env_cls=vec_env.SubprocVecEnv,
            vec_env_kwargs={'start_method': start_method},
        )
        self.addCleanup(envs.close)
        access = envs.get_attr, eval(SET_ATTR, {'functools': functools, 'envs': envs})
        script['resume'](*access)
        syncing = Syncing(lambda: script['sync'](*access))
        model = PPO('MlpPolicy', envs, n_steps=16, batch_size=32, seed=seed)
        model.learn(96, syncing)
        with np.load('observation_statistics.npz') as saved:
            counts = [x.count for x in envs.get_attr('observation_statistics')]
            self.assertEqual(counts, [saved['count']] * 2)
        actions = np.array(syncing.actions, float)
        return [recipe.samples(seed + i, actions[:, i]) for i in range(2)]

    def test_trains_resumes_in_new_workers_and_evaluates(self):
        self.assertIn(SET_ATTR, recipe.PAGE)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder := self.enter_context(tempfile.TemporaryDirectory()))
        exec(recipe.SCRIPT, script := {'__name__': 'recipe'})
        workers = []
        for seed, start_method in (0, 'fork'), (10, None):
            workers += self.train(script, seed, start_method)
            recipe.assert_checkpoint(folder, workers)
        rows = np.concatenate([observations for observations, _ in workers])
        first = recipe.samples(100, [])[0][0]
        wanted = (first - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-8)
        np.testing.assert_allclose(script['evaluate'](100), wanted, rtol=1e-9)


if __name__ == '__main__':
    absltest.main()
