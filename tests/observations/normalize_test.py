"""Tests of normalising observations."""

import copy
import gc
import pickle
import weakref

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, assert_spec, observe

ACTION = np.zeros(2)


def fake(**more):
    spec = {'x': specs.BoundedArray((3,), 'f4', 1, 99, 'x'), 'y': FLOAT, **more}
    return testing.FakeEnvironment(spec, episode_length=4)


def summary(statistics):
    return [statistics.count, statistics.mean, statistics.variance]


class NormalizeObservationWrapperTest(parameterized.TestCase):
    def test_each_observation_counts_toward_its_own_result(self):
        other = specs.Array((2,), 'u1')
        env, plain = aow.NormalizeObservationWrapper(fake(z=other)), fake(z=other)
        seen = []
        for _ in range(12):
            seen.append(plain.step(ACTION).observation)
            got = env.step(ACTION).observation
            assert_same(got['z'], seen[-1]['z'])
            for key in 'xy':
                rows = np.array([x[key] for x in seen], float)
                wanted = (rows[-1] - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-8)
                np.testing.assert_allclose(got[key], wanted, atol=1e-6)
                self.assertEqual(got[key].dtype, seen[-1][key].dtype)
        assert_spec(env.observation_spec()['x'], specs.Array, (3,), 'f4')
        self.assertEqual(env.observation_spec()['x'].name, 'x')

    def test_evaluation_follows_training_and_adds_nothing(self):
        statistics = aow.RunningStatistics(FLOAT, clip=5)
        training = aow.NormalizeObservationWrapper(Scripted(FLOAT, [1, 5]), statistics)
        evaluation = aow.NormalizeObservationWrapper(
            Scripted(FLOAT, [7, 99]), training.statistics, frozen=True
        )
        observe(training, 2)
        np.testing.assert_allclose(observe(evaluation, 2), [2, 5])
        assert_same(summary(statistics), [2, 3.0, 4.0])
        assert_spec(evaluation.observation_spec(), specs.BoundedArray, (), 'f8', -5, 5)

    def test_frozen_statistics_need_a_sample_by_their_first_use(self):
        training = aow.NormalizeObservationWrapper(Scripted(FLOAT, [1, 5]))
        stale = copy.deepcopy(training.statistics)
        evaluation = aow.NormalizeObservationWrapper(
            Scripted(FLOAT, [7], [7]), stale, frozen=True
        )
        observe(training, 2)
        self.assertRaisesRegex(ValueError, 'need a sample.*merge', evaluation.reset)
        self.assertRaisesRegex(ValueError, 'need a sample', stale.normalize, 7)
        stale.merge(training.statistics)
        self.assertAlmostEqual(evaluation.reset().observation, 2)

    @parameterized.parameters('u1', 'u2', 'i2', 'i4', 'i8', 'bool')
    def test_the_advice_for_other_numbers_works(self, dtype):
        env = testing.FakeEnvironment({'depth': specs.Array((4, 4), dtype)})
        with self.assertRaisesRegex(ValueError, "'depth': expected floats") as caught:
            aow.NormalizeObservationWrapper(env)
        advice = str(caught.exception).partition('Cast it first with ')[2]
        env = aow.NormalizeObservationWrapper(eval(advice, vars(aow), {'env': env}))
        assert_same(env.reset().observation, {'depth': np.zeros((4, 4), 'f4')})

    @parameterized.parameters(specs.DiscreteArray(3), specs.StringArray(()))
    def test_no_cast_is_advised_where_none_would_work(self, spec):
        self.assertRaisesRegex(ValueError, 'Choose', aow.RunningStatistics, spec)

    def test_a_failed_step_leaves_no_trace_in_shared_statistics(self):
        one = aow.NormalizeObservationWrapper(Scripted(FLOAT, [0, np.inf, 2, 3]))
        other = aow.NormalizeObservationWrapper(Scripted(FLOAT, [1]), one.statistics)
        one.reset()
        other.reset()
        self.assertRaisesRegex(ValueError, 'observation: .*infinite', one.step, None)
        one.step(None)
        self.assertAlmostEqual(one.step(None).observation, 1.5 / 1.25**0.5)
        assert_same(summary(one.statistics), [4, 1.5, 1.25])

    @parameterized.parameters(True, False)
    def test_keeps_what_another_adds_during_its_step(self, fails):
        class Interrupted(aow.NormalizeObservationWrapper):
            def make_transforms(self, inner):
                made = super().make_transforms(inner)['observation']

                def apply(value):
                    result = made.apply(value)
                    statistics.update(10)
                    return 1 / 0 if fails else result

                return {
                    'observation': aow.transforms.Transform(FLOAT, apply, made.states)
                }

        statistics = aow.RunningStatistics(FLOAT)
        env = Interrupted(Scripted(FLOAT, [2]), statistics)
        if fails:
            self.assertRaises(ZeroDivisionError, env.reset)
        else:
            env.reset()
        assert_same(summary(statistics), [1, 10.0, 0.0] if fails else [2, 6.0, 16.0])

    @parameterized.parameters(copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)))
    def test_chains_that_are_copied_together_still_share(self, copier):
        training = aow.NormalizeObservationWrapper(fake())
        evaluation = aow.NormalizeObservationWrapper(
            fake(), training.statistics, frozen=True
        )
        training.reset()
        twins = copier((training, evaluation))
        self.assertIs(twins[0].statistics, twins[1].statistics)
        got = [env.step(ACTION).observation for env in twins]
        self.assertEqual(training.statistics.count, 1)
        assert_same(got, [x.step(ACTION).observation for x in (training, evaluation)])

    def test_specs_that_change_never_cost_the_statistics(self):
        inner = fake(z=specs.Array((2,), 'u1'))
        env, spec = aow.NormalizeObservationWrapper(inner), inner.observation_spec()
        env.reset()
        spec.update(z=specs.Array((5,), 'u1'), x=specs.Array((3,), 'f8'))
        self.assertEqual(env.reset().observation['x'].dtype, np.float64)
        before, spec['y'] = summary(env.statistics), specs.Array((2,), 'f8')
        self.assertRaisesRegex(ValueError, r"'y' has shape \(\) in them", env.reset)
        assert_same(summary(env.statistics), before)
        spec['y'] = FLOAT
        env.reset()
        self.assertEqual(env.statistics.count, 3)

    def test_carries_on_from_a_chain_that_it_replaces(self):
        earlier, env = (aow.NormalizeObservationWrapper(fake()) for _ in range(2))
        earlier.reset()
        own = copy.deepcopy(earlier.statistics)
        frozen = aow.NormalizeObservationWrapper(fake(), own, frozen=True)
        for x in env, frozen:
            x.carry_on_from(earlier)
            x.reset()
        self.assertIs(env.statistics, earlier.statistics)
        self.assertIs(frozen.statistics, earlier.statistics)
        self.assertEqual(earlier.statistics.count, 2)

    def test_the_statistics_keep_no_environment_alive(self):
        gc.disable()
        self.addCleanup(gc.enable)
        env = aow.NormalizeRewardWrapper(aow.NormalizeObservationWrapper(fake()))
        env.reset()
        statistics, inner = env.environment.statistics, weakref.ref(env.environment)
        del env
        self.assertEqual((inner(), statistics.count), (None, 1))

    @parameterized.parameters(
        ({'frozen': True}, ValueError, 'frozen=True needs statistics'),
        ({'frozen': 1}, TypeError, 'frozen must be True or False'),
        ({'statistics': 'a.npz'}, TypeError, 'statistics must be'),
        ({'statistics': aow.RunningStatistics({'y': FLOAT})}, ValueError, "'x' has no"),
    )
    def test_bad_arguments(self, arguments, error, message):
        with self.assertRaisesRegex(error, message):
            aow.NormalizeObservationWrapper(fake(), **arguments)


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    has_lasting_state = True

    def make_wrapper(self, environment):
        return aow.NormalizeObservationWrapper(environment)


class FrozenContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_observation_spec(self):
        """The mixin grows the other leaves, but none whose bounds have its shape."""
        spec = super().make_observation_spec()
        spec['position'] = specs.BoundedArray((3,), 'f8', [1, 2, 3], 99)
        spec['empty'] = specs.BoundedArray((0,), 'f8', [], [])
        return spec

    def make_wrapper(self, environment):
        source = testing.FakeEnvironment(environment.observation_spec())
        statistics = aow.RunningStatistics(source.observation_spec())
        for _ in range(3):
            statistics.update(source.reset().observation)
        return aow.NormalizeObservationWrapper(environment, statistics, frozen=True)


if __name__ == '__main__':
    absltest.main()
