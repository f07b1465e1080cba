"""Launchpad actors sync their statistics, as docs/normalizing.md describes."""

import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import time

import launchpad as lp
import numpy as np
from absl import app
from absl.testing import absltest
from dm_control import suite

import acme_obs_wrappers as aow

ACTORS, ROUNDS, STEPS = 2, 5, 20


def make_task(seed):
    return suite.load('cartpole', 'swingup', task_kwargs={'random': seed})


class Keeper:
    def __init__(self):
        self.statistics = aow.RunningStatistics(make_task(0).observation_spec())

    def sync(self, theirs):
        return self.statistics.merge(theirs)


def act(node, seed, folder):
    env = aow.NormalizeObservationWrapper(make_task(seed))
    env = aow.SinglePrecisionWrapper(env)
    for _ in range(ROUNDS):
        for _ in range(STEPS):
            env.step(np.ones(1))
        env.statistics.merge(node.sync(env.statistics))
    while env.statistics.count < ACTORS * ROUNDS * STEPS:  # Waits for the others.
        time.sleep(0.1)
        env.statistics.merge(node.sync(env.statistics))
    env.statistics.save(f'{folder}/{seed}.npz')


def launch(argv):
    program = lp.Program('statistics')
    node = program.add_node(lp.CourierNode(Keeper), 'keeper')
    for seed in range(ACTORS):
        program.add_node(lp.PyNode(act, node, seed, argv[1]), 'actor')
    lp.launch(program, 'local_mp', terminal='current_terminal').wait()


class LaunchpadTest(absltest.TestCase):
    def run_program(self, folder):
        """Runs this file until each actor has saved, and then ends its processes."""
        with (folder / 'log').open('w') as log:
            program = subprocess.Popen(
                [sys.executable, __file__, folder],
                env={**os.environ, 'HOME': str(folder), 'MUJOCO_GL': 'disable'},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.addCleanup(program.wait)
        self.addCleanup(os.killpg, program.pid, signal.SIGKILL)
        deadline = time.monotonic() + 200
        while len(list(folder.glob('*.npz'))) < ACTORS:
            self.assertLess(time.monotonic(), deadline, (folder / 'log').read_text())
            time.sleep(0.2)

    def test_each_actor_ends_with_the_statistics_of_all(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        self.run_program(pathlib.Path(folder))
        tasks = list(map(make_task, range(ACTORS)))
        seen = [
            x.step(np.ones(1)).observation for x in tasks for _ in range(ROUNDS * STEPS)
        ]
        for seed in range(ACTORS):
            statistics = aow.RunningStatistics(tasks[0].observation_spec())
            self.assertLen(seen, statistics.load(f'{folder}/{seed}.npz').count)
            for key in seen[0]:
                rows = np.array([x[key] for x in seen])
                np.testing.assert_allclose(statistics.mean[key], rows.mean(0))
                np.testing.assert_allclose(statistics.variance[key], rows.var(0))


if __name__ == '__main__':
    app.run(launch)
