"""Tests that merging statistics counts each sample once."""

import copy
import multiprocessing
import pathlib
import pickle
import tempfile
import warnings
from unittest import mock

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from acme_obs_wrappers.observations._moments import Moments
from helpers import FLOAT, assert_same

SPEC = specs.Array((2,), float)


def summary(statistics):
    return [statistics.count, statistics.mean, statistics.variance]


def in_fork(function):
    """What a function returns in a forked process."""
    context = multiprocessing.get_context('fork')
    ours, theirs = context.Pipe()
    child = context.Process(target=lambda: theirs.send(function()))
    with warnings.catch_warnings():  # Other tests leave threads, which it does not use.
        warnings.simplefilter('ignore', DeprecationWarning)
        child.start()
    theirs.close()
    result = ours.recv()
    child.join()
    return result


class Holder:
    """Statistics in a wrapper, and beside them the samples that they should count."""

    def __init__(self, seed, statistics=None, samples=()):
        task = testing.FakeEnvironment(SPEC, seed=seed)
        self.env = aow.NormalizeObservationWrapper(task, statistics)
        self.twin = testing.FakeEnvironment(SPEC, seed=seed)
        self.statistics, self.samples = self.env.statistics, dict(samples)

    def update(self, rows):
        self.statistics.update(rows)
        self.samples.update({object(): row for row in rows})

    def step(self):
        self.env.step(np.zeros(2))
        self.samples[object()] = self.twin.step(np.zeros(2)).observation


class SourcesTest(parameterized.TestCase):
    def setUp(self):
        super().setUp()
        self.folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.enter_context(mock.patch('os.fsync'))

    def assert_counts(self, holder):
        rows = np.array(list(holder.samples.values()))
        count, mean, variance = summary(holder.statistics)
        self.assertLen(rows, count)
        if count:
            np.testing.assert_allclose(mean, rows.mean(0), rtol=1e-11)
            np.testing.assert_allclose(variance, rows.var(0), rtol=1e-10)

    @parameterized.parameters(range(12))
    def test_any_order_counts_each_sample_once(self, seed):
        random = np.random.default_rng(seed)
        holders, files = [Holder(i) for i in range(3)], []
        rates = {'update': 20, 'step': 15, 'merge': 25, 'assign': 10, 'save': 7}
        rates.update(load=10, pickle=4, deepcopy=4, copy=3, fork=2)
        for i in range(150):
            one, other = (holders[x] for x in random.integers(len(holders), size=2))
            move = random.choice(list(rates), p=np.divide([*rates.values()], 100))
            rows = random.normal(i + 9, 3, (random.integers(4), 2))
            if move == 'update':
                one.update(rows)
            elif move == 'step':
                one.step()
            elif move == 'merge':
                one.statistics.merge(other.statistics)
                one.samples.update(other.samples)
            elif move == 'assign':
                one.env.statistics, one.samples = other.statistics, dict(other.samples)
            elif move == 'save':
                files.append((self.folder / str(i), dict(one.samples)))
                one.statistics.save(files[-1][0])
            elif move == 'load' and files:
                path, samples = files[random.integers(len(files))]
                one.statistics.load(path)
                one.samples = dict(samples)
            elif move != 'load':
                one = Holder(i, self.copy_and_update(move, one, rows), one.samples)
                one.samples.update({object(): row for row in rows})
                holders = [*holders[-3:], one]
            self.assert_counts(one)

    def copy_and_update(self, how, holder, rows):
        def update(statistics):
            statistics.update(rows)
            return statistics

        if how == 'fork':
            return in_fork(lambda: update(holder.statistics))
        if how == 'pickle':
            return update(pickle.loads(pickle.dumps(holder.statistics)))
        return update(getattr(copy, how)(holder.statistics))

    @parameterized.parameters('fork', 'pickle', 'deepcopy', 'copy')
    def test_going_back_to_a_checkpoint_loses_nothing_that_a_copy_holds(self, how):
        holder = Holder(0)
        holder.update([[1, 1]])
        holder.statistics.save(self.folder / 'file')
        holder.update([[2, 2]])
        later = self.copy_and_update(how, holder, [[3, 3]])
        holder.statistics.load(self.folder / 'file').update([[4, 4], [5, 5]])
        count, mean, variance = summary(later.merge(holder.statistics))
        np.testing.assert_allclose([count, *mean, *variance], [5, 3, 3, 2, 2])

    def test_rounds_of_merging_and_loading(self):
        actors = [aow.RunningStatistics(FLOAT) for _ in range(4)]
        for number in range(10):
            whole = aow.RunningStatistics(FLOAT)
            for actor in actors:
                actor.update([number] * 100)
                whole.merge(actor).merge(actor)
            whole.save(self.folder / 'file')
            for actor in actors:
                actor.load(self.folder / 'file')
        for statistics in whole, *actors:
            np.testing.assert_allclose(summary(statistics), [4000, 4.5, 8.25])

    def test_a_source_that_overflows_alone_is_refused(self):
        statistics, other = aow.RunningStatistics(FLOAT), aow.RunningStatistics(FLOAT)
        other.update(np.zeros(1000))
        statistics.merge(other).update(2e154)
        self.assertRaisesRegex(ValueError, 'far too large', statistics.update, -2e154)
        self.assertEqual(copy.deepcopy(statistics).count, 1001)

    def test_a_process_that_forks_gains_no_source(self):
        holder = Holder(0)
        for _ in range(3):
            holder.step()
            in_fork(int)
        self.assertLen(holder.statistics.__getstate__()['arrays']['source_ids'], 1)

    def test_a_step_does_no_more_work_with_more_sources(self):
        holder, counts = Holder(0), []
        for sources in 1, 30:
            for i in range(sources):
                (other := Holder(i)).step()
                holder.statistics.merge(other.statistics)
            with mock.patch.object(
                Moments, 'merged', autospec=True, side_effect=Moments.merged
            ) as merged:
                holder.step()
            counts.append(merged.call_count)
        self.assertEqual(counts, [2, 2])

    def test_the_order_of_merging_changes_no_bit(self):
        random, holders = np.random.default_rng(0), [Holder(i) for i in range(6)]
        for holder in holders:
            holder.update(random.normal(size=(5, 2)))
        wholes = aow.RunningStatistics(SPEC), aow.RunningStatistics(SPEC)
        for whole, order in zip(wholes, (holders, holders[::-1])):
            for holder in order:
                whole.merge(holder.statistics)
        assert_same(*map(summary, wholes))

    def test_a_copy_with_several_sources_carries_on_bit_for_bit(self):
        envs = [
            aow.NormalizeRewardWrapper(Holder(seed).env) for seed in range(0, 30, 10)
        ]
        for _ in range(7):
            for env in envs:
                env.step(np.zeros(2))
                envs[0].reward_statistics.merge(env.reward_statistics)
                envs[0].observation_statistics.merge(env.observation_statistics)
        envs[0].step(np.zeros(2))
        pair = envs[0], pickle.loads(pickle.dumps(envs[0]))
        assert_same(*([x.step(np.zeros(2)) for _ in range(15)] for x in pair))


if __name__ == '__main__':
    absltest.main()
