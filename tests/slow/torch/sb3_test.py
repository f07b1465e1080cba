"""Stable-Baselines3 on the examples. `./run torch` runs it."""

import csv
import functools
import pathlib
import re
import subprocess
import sys
import tempfile

import numpy as np
from absl.testing import parameterized

# Before dm_control: loading some of PyTorch's libraries after OSMesa can segfault.
from stable_baselines3 import PPO
from stable_baselines3.common import callbacks, env_checker, logger, monitor

import acme_obs_wrappers as aow
import helpers
from example_files import example
from gym_tasks import Robot, trip
from simulators import needs_rendering

# isort: split
from dm_control import suite


def has_scalar_leaf(domain, task):
    return any(
        not x.shape for x in suite.load(domain, task).observation_spec().values()
    )


class GymTaskTest(parameterized.TestCase):
    def test_ppo_chooses_among_a_tasks_actions_and_logs_its_success(self):
        class EveryOther(Robot):
            def reset(self, **arguments):
                self.successes = [6] if len(self.options) % 2 else []
                return super().reset(**arguments)

        def make():
            repeat = functools.partial(aow.ActionRepeatWrapper, num_repeats=2)
            return monitor.Monitor(
                trip(EveryOther(), repeat, aow.SinglePrecisionWrapper)
            )

        env_checker.check_env(make().env)
        model = PPO('MlpPolicy', make(), n_steps=12, batch_size=12, seed=0)
        before = model.policy.parameters_to_vector()
        evaluation = callbacks.EvalCallback(make(), n_eval_episodes=4, eval_freq=24)
        folder = self.enter_context(tempfile.TemporaryDirectory())
        model.set_logger(logger.configure(folder, ['csv']))
        model.learn(24, evaluation)
        self.assertEqual(model.policy.action_dist.action_dims, [3, 4])
        self.assertFalse(np.array_equal(model.policy.parameters_to_vector(), before))
        with open(f'{folder}/progress.csv') as file:
            rates = {row['eval/success_rate'] for row in csv.DictReader(file)}
        self.assertEqual(rates - {''}, {'0.5'})


@needs_rendering  # quadruped-escape uploads its terrain.
class StableBaselines3Test(parameterized.TestCase):
    def test_ppo_learns_from_every_task_with_a_scalar_leaf(self):
        tasks = [x for x in suite.ALL_TASKS if has_scalar_leaf(*x)]
        self.assertIn(('walker', 'walk'), tasks)
        options = {'n_steps': 4, 'batch_size': 8, 'n_epochs': 1}
        for task in tasks:
            with self.subTest('-'.join(task)):
                model = example('sb3').train_ppo(*task, 8, **options)
                self.assertEqual(model.num_timesteps, 8)
                self.assertTrue(np.isfinite(model.logger.name_to_value['train/loss']))

    def test_passes_its_checks(self):
        env_checker.check_env(example('sb3').make_sb3('walker', 'walk'))

    def test_the_example(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        flags = ['--task=walker-stand', '--num_steps=2048', '--num_episodes=1']
        script = helpers.ROOT / 'examples' / 'train_ppo.py'
        output = subprocess.check_output(
            [sys.executable, script, *flags], cwd=folder, text=True
        )
        before, after = map(float, re.findall(r'Return \w+: ([\d.]+)', output))
        for value in before, after:
            self.assertBetween(value, 20, 400)  # It falls: one update teaches little.
        self.assertIn('2,048/2,048', output)  # The progress bar.
        (video,) = pathlib.Path(folder, 'videos').iterdir()
        frames, rate = helpers.decode(video)
        self.assertEqual((len(frames), rate), (251, 10))
        self.assertFalse(np.array_equal(frames[0], frames[-1]))
