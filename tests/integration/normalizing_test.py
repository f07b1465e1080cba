"""The recipes of docs/normalizing.md, on Hopper. Its script is run in tests/slow."""

import pickle
import tempfile

import numpy as np
from absl.testing import absltest

import acme_obs_wrappers as aow
import helpers
import simulators

PAGE = helpers.ROOT / 'docs' / 'normalizing.md'
NEW_PROCESS = """
import pickle, sys
import numpy as np
from dm_control import suite
import acme_obs_wrappers as aow

task = suite.load('hopper', 'hop', task_kwargs={'random': 4})
loaded = aow.RunningStatistics(task.observation_spec(), clip=10).load(sys.argv[1])
env = aow.NormalizeObservationWrapper(task, loaded, frozen=True)
with open(sys.argv[2], 'wb') as file:
    pickle.dump([env.step(np.ones(4)).observation for _ in range(20)], file)
"""


def play(env, count):
    return [env.step(np.ones(4)).observation for _ in range(count)]


def by_hand(samples, key, values):
    rows = np.array([x[key] for x in samples])
    deviation = np.where(np.ptp(rows, 0), np.sqrt(rows.var(0) + 1e-8), 1)
    return (values - rows.mean(0)) / deviation


class NormalizingTest(absltest.TestCase):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.page = helpers.run_page(PAGE)
        cls.trained_on = play(cls.page['make_task'](1), 100)

    def assert_as_in_training(self, got, raw):
        for key in raw[0]:
            wanted = by_hand(self.trained_on, key, [x[key] for x in raw]).clip(-10, 10)
            np.testing.assert_allclose([x[key] for x in got], wanted, atol=1e-9)

    def test_evaluation_uses_the_statistics_of_training(self):
        raw = play(self.page['make_task'](2), 120)[100:]
        self.assert_as_in_training(play(self.page['evaluation'], 20), raw)

    def test_the_learners_batch(self):
        page = self.page
        for key, stored in page['stored'].items():
            wanted = by_hand(page['replay'], key, stored[page['indices']])
            np.testing.assert_allclose(page['batch'][key], wanted, atol=1e-9)

    def test_a_new_process_loads_the_checkpoint(self):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        paths = [f'{folder}/{name}' for name in ('statistics.npz', 'played')]
        self.page['statistics'].save(paths[0])
        result = simulators.run_python('-c', NEW_PROCESS, *paths, renderer='disable')
        self.assertEqual(result.returncode, 0, result.stderr)
        with open(paths[1], 'rb') as file:
            played = pickle.load(file)
        self.assert_as_in_training(played, play(self.page['make_task'](4), 20))
        here = aow.NormalizeObservationWrapper(
            self.page['make_task'](4), self.page['statistics'], frozen=True
        )
        helpers.assert_same(played, play(here, 20))

    def test_a_step_limit_hides_the_simulators(self):
        env = aow.StepLimitWrapper(self.page['make_task'](0), 50)
        self.assertEqual((env._step_limit, env.environment._step_limit), (50, 1000))

    def test_a_task_that_draws_as_it_observes_is_not_disturbed(self):
        tasks = [simulators.suite_task('hopper', 'hop') for _ in range(2)]
        for task in (x.task for x in tasks):
            task.get_observation = lambda _, task=task: {'x': task.random.rand(2)}
        env = aow.NormalizeObservationWrapper(tasks[0])
        env.reset()
        helpers.assert_same(env.statistics.mean['x'], tasks[1].reset().observation['x'])


if __name__ == '__main__':
    absltest.main()
