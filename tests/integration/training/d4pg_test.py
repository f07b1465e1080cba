"""Acme's D4PG learns from our chain, through the example launcher."""

import os
import pathlib
import re
import subprocess
import sys
import tempfile

from absl.testing import absltest

LAUNCHER = pathlib.Path(__file__).parents[3] / 'examples' / 'train_d4pg.py'


class LauncherTest(absltest.TestCase):
    def setUp(self):
        super().setUp()
        # Acme writes logs and checkpoints under the home directory.
        self.home = self.enter_context(tempfile.TemporaryDirectory())

    def train(self, *arguments):
        result = subprocess.run(
            [sys.executable, LAUNCHER, *arguments],
            env={**os.environ, 'HOME': self.home, 'MUJOCO_GL': 'disable'},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=400,
            check=False,
        )
        self.assertEqual(result.returncode, 0, result.stdout)
        learner_steps = re.findall(r'Learner Steps = (\d+)', result.stdout)
        self.assertGreater(max(map(int, learner_steps), default=0), 10, result.stdout)
        return result.stdout

    def test_in_one_process(self):
        curve = pathlib.Path(self.home, 'curve.png')
        self.train('--num_steps=1500', '--fill_behavior=zeros', f'--curve={curve}')
        self.assertEqual(curve.read_bytes()[:4], b'\x89PNG')

    def test_under_launchpad(self):
        output = self.train('--launchpad', '--num_steps=3000')
        for actor in range(2):  # Launchpad marks each line with its process.
            self.assertRegex(output, rf'\[actor/{actor}\] .*Episode Length = 500')
