"""Statistics that several workers sync, over long runs and between processes."""

import ast
import pathlib
import pickle
import tempfile
import tracemalloc
from unittest import mock

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import normalizing_recipe as recipe
import simulators
from acme_obs_wrappers import testing
from acme_obs_wrappers.observations._moments import Moments
from helpers import FLOAT


class WorkersTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))

    def run_python(self, method, code):
        start = f'import multiprocessing; multiprocessing.set_start_method({method!r})'
        result = simulators.run_python(
            '-c', f'{start}; {code}', renderer='disable', cwd=self.folder
        )
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    @parameterized.parameters('fork', 'spawn')
    def test_the_recipe_trains_resumes_in_a_new_process_and_evaluates(self, method):
        def samples(seed):
            space = gymnasium.spaces.Box(-1, 1, (3, 1), float, seed)
            actions = np.array([space.sample() for _ in range(100)])
            return [recipe.samples(seed + i, actions[:, i]) for i in range(3)]

        (self.folder / 'recipe.py').write_text(recipe.SCRIPT)
        printed = self.run_python(
            method, "import runpy; runpy.run_path('recipe.py', run_name='__main__')"
        )
        recipe.assert_checkpoint(self.folder, workers := samples(0))
        rows = np.concatenate([observations for observations, _ in workers])
        first = recipe.samples(100, [])[0][0]
        wanted = (first - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-8)
        np.testing.assert_allclose(ast.literal_eval(printed), wanted, rtol=1e-9)
        self.run_python(method, 'import recipe; recipe.train(seed=10)')
        recipe.assert_checkpoint(self.folder, workers + samples(10))

    def test_work_memory_and_file_stay_flat_over_1000_rounds_of_8_workers(self):
        tasks = [testing.FakeEnvironment(FLOAT, seed=i) for i in range(8)]
        workers, costs = list(map(aow.NormalizeObservationWrapper, tasks)), []

        def sync():
            whole = aow.RunningStatistics(FLOAT)
            for worker in workers:
                worker.reset()
                whole.merge(worker.statistics)
            workers[0].reset()  # An actor may go on while the merge is under way.
            for worker in workers:
                worker.statistics = whole
            return whole

        def memory_of_a_round():
            tracemalloc.start()
            try:
                sync()  # It replaces all that the statistics hold.
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

        path, peaks = self.folder / 'file', []
        for rounds in 2, 994:
            for _ in range(rounds):
                sync()
            peaks.append(memory_of_a_round())
            with mock.patch.object(
                Moments, 'merged', autospec=True, side_effect=Moments.merged
            ) as sums:
                (whole := sync()).save(path)
            stored = pickle.dumps(workers[0].statistics)
            costs.append([sums.call_count, len(stored), path.stat().st_size])
        self.assertEqual(costs[0], costs[1])
        self.assertLess(peaks[1], 1.5 * peaks[0])
        self.assertEqual(whole.count, 8000)


if __name__ == '__main__':
    absltest.main()
