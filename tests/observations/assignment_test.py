"""Tests of assigning to a normaliser's attributes, from anywhere in a chain."""

import dataclasses
import functools
import pickle

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import FLOAT, assert_same

ACTION = np.zeros(2)
BOTH = [aow.NormalizeObservationWrapper, aow.NormalizeRewardWrapper]


def fake(seed=0):
    return testing.FakeEnvironment(FLOAT, seed=seed)


def trained(*samples, **arguments):
    statistics = aow.RunningStatistics(FLOAT, **arguments)
    statistics.update(samples)
    return statistics


def summary(statistics):
    return [statistics.count, statistics.mean, statistics.variance]


def counts(env):
    return env.observation_statistics.count, env.reward_statistics.count


class Plain(aow.TransformWrapper):
    pass


OUTSIDE = [
    (),
    (aow.SinglePrecisionWrapper,),
    (aow.EnvironmentWrapper, aow.StepLimitWrapper),
    (Plain, aow.CopyGuardWrapper),
    (GymnasiumAdapter,),
    (Plain, GymnasiumAdapter),
    (GymnasiumAdapter, aow.GymWrapper, aow.CopyGuardWrapper),
]


class AssignmentTest(parameterized.TestCase):
    @parameterized.product(order=[BOTH, BOTH[::-1]], outside=OUTSIDE)
    def test_reaches_each_normaliser(self, order, outside):
        inner = aow.wrap_all(fake(), order)
        env = aow.wrap_all(inner, outside)
        held = inner.observation_statistics, inner.reward_statistics
        given = trained(1, 3), trained(0, 3, 6)
        env.observation_statistics, env.reward_statistics = given
        assert_same(list(map(summary, held)), [[2, 2.0, 1.0], [3, 3.0, 6.0]])
        for frozen, wanted in (True, (2, 3)), (False, (4, 4)):
            env.frozen = frozen
            env.reset()
            env.step(ACTION)
            self.assertEqual((env.frozen, counts(env)), (frozen, wanted))
        self.assertEqual([x.count for x in given], [2, 3])
        env.statistics = trained(7)
        outermost = held[BOTH.index(order[-1])]
        self.assertIs(env.statistics, outermost)
        assert_same(summary(outermost), [1, 7.0, 0.0])

    def test_takes_effect_in_mid_episode_and_lasts_in_a_copy(self):
        env, twin = aow.CopyGuardWrapper(BOTH[0](fake())), fake()
        env.reset(), twin.reset()
        env.statistics, env.frozen = trained(-2, 2), True
        self.assertIn('frozen=True', repr(env))
        raw = twin.step(ACTION).observation
        for x in pickle.loads(pickle.dumps(env)), env:
            self.assertAlmostEqual(x.step(ACTION).observation, raw / 2, places=6)

    @parameterized.parameters(
        ('statistics', None, TypeError, 'must be a RunningStatistics'),
        ('statistics', trained(1, clip=5), ValueError, 'have clip=5'),
        ('statistics', aow.RunningStatistics({'x': FLOAT}), ValueError, 'other specs'),
        ('frozen', 1, TypeError, 'frozen must be True or False'),
    )
    def test_a_bad_value_changes_nothing(self, name, value, error, message):
        env = aow.CopyGuardWrapper(BOTH[0](fake(), trained(1, 3)))
        self.assertRaisesRegex(error, message, setattr, env, name, value)
        assert_same([env.frozen, *summary(env.statistics)], [False, 2, 2.0, 1.0])

    def test_a_subclass_keeps_its_own_attributes(self):
        class Own(aow.StepWrapper):
            statistics = None

            def __init__(self, environment):
                self.frozen = 'lake'
                super().__init__(environment)

            def begin_episode(self, timestep):
                self.statistics = {'steps': 0}
                return timestep

        inner = BOTH[0](fake())
        env = aow.CopyGuardWrapper(own := Own(inner))
        env.reset()
        self.assertEqual((env.frozen, env.statistics), ('lake', {'steps': 0}))
        env.frozen = 'sea'
        self.assertEqual((own.frozen, inner.frozen), ('sea', False))
        del own.frozen
        self.assertEqual((env.frozen, inner.statistics.count), (False, 1))
        self.assertRaises(AttributeError, delattr, own, 'frozen')

    @parameterized.product(
        base=[aow.EnvironmentWrapper, aow.CopyGuardWrapper, GymnasiumAdapter],
        name=['frozen', 'statistics', 'observation_statistics', 'reward_statistics'],
    )
    def test_a_subclass_never_hides_a_normaliser_silently(self, base, name):
        kind, value = type('Own', (base,), {}), name == 'frozen' or trained(1)
        env = kind(aow.StepLimitWrapper(aow.wrap_all(fake(), BOTH)))
        before = getattr(env, name)
        with self.assertRaisesRegex(AttributeError, f'Normalize.*`{name} = None`'):
            setattr(env, name, value)
        self.assertIs(getattr(env, name), before)
        # With no normaliser the name is free, even if a layer further in has it too.
        setattr(inner := fake(), name, 'inner')
        setattr(env := kind(inner), name, value)
        self.assertEqual((getattr(env, name), getattr(inner, name)), (value, 'inner'))

    def test_a_dataclass_may_have_a_field_of_such_a_name(self):
        @dataclasses.dataclass
        class Own(aow.EnvironmentWrapper):
            frozen: bool
            _environment: object

        env = Own(True, BOTH[0](fake()))
        self.assertEqual((env.frozen, env.environment.frozen), (True, False))

    def test_with_no_normaliser_they_are_ordinary_names(self):
        env = aow.CopyGuardWrapper(fake())
        self.assertFalse(GymnasiumAdapter(env).has_wrapper_attr('frozen'))
        self.assertFalse(hasattr(env, 'statistics'))
        env.statistics = 3
        self.assertEqual(pickle.loads(pickle.dumps(env)).statistics, 3)

    def test_a_vector_environment_syncs(self):
        def make(seed):
            env = GymnasiumAdapter(BOTH[0](fake(seed)))
            return gymnasium.wrappers.RecordEpisodeStatistics(env) if seed else env

        # Before Gymnasium 1.0, `set_attr` stopped at the outermost wrapper.
        seeds = (0, 5) if hasattr(gymnasium.Wrapper, 'set_wrapper_attr') else (0, 0)
        envs = gymnasium.vector.SyncVectorEnv(
            [functools.partial(make, x) for x in seeds]
        )
        envs.reset()
        merged, other = envs.get_attr('statistics')
        envs.set_attr('statistics', merged.merge(other))
        rows = [fake(x).reset().observation for x in seeds]
        for env in envs.envs:
            found = summary(env.unwrapped.environment.statistics)
            np.testing.assert_allclose(found, [2, np.mean(rows), np.var(rows)])


class FactoryTest(parameterized.TestCase):
    """Each seeded reset of these adapters builds the chain anew."""

    def adapter(self, wrap):
        env = GymnasiumAdapter.from_factory(lambda seed: wrap(fake(seed)), seed=0)
        env.reset(seed=0)
        return env

    @parameterized.product(kind=BOTH, by_assignment=[False, True])
    def test_a_frozen_chain_has_the_statistics_from_make(self, kind, by_assignment):
        def wrap(env):
            if not by_assignment:
                return kind(env, trained(*checkpoint), frozen=True)
            env = kind(env)
            env.statistics, env.frozen = trained(*checkpoint), True
            return env

        checkpoint = [1, 3]
        env = self.adapter(wrap)
        checkpoint.append(8)
        env.reset(seed=1)
        self.assertEqual((env.statistics.count, env.statistics.mean), (3, 4))

    @parameterized.parameters('default', 'new', 'shared')
    def test_learning_goes_on_from_what_was_assigned(self, given):
        shared = trained()
        make = {'default': lambda: None, 'new': trained, 'shared': lambda: shared}
        env = self.adapter(lambda x: BOTH[0](x, make[given]()))
        held, env.statistics = env.statistics, trained(1, 2, 3, 4)
        for seed in range(3):
            env.reset(seed=seed)
        self.assertIs(env.statistics, held)
        self.assertEqual(held.count, 7)

    @parameterized.parameters(((),), ((1,),))
    def test_what_was_merged_outlasts_what_make_gives(self, samples):
        env = GymnasiumAdapter.from_factory(
            lambda seed: BOTH[0](fake(seed), trained(*samples), frozen=True)
        )
        env.environment.statistics.merge(trained(1, 2, 3))
        for seed in 1, 2:
            env.reset(seed=seed)
            self.assertEqual(env.statistics.count, len(samples) + 3)

    def test_freezing_the_chain_itself_outlasts_a_seeded_reset(self):
        env = self.adapter(BOTH[0])
        env.environment.frozen = True
        for seed in 1, 2:
            env.reset(seed=seed)
            self.assertEqual((env.frozen, env.statistics.count), (True, 1))

    def test_a_chain_that_was_frozen_later_stays_so(self):
        env = self.adapter(lambda x: aow.wrap_all(x, BOTH))
        env.step(ACTION)
        env.frozen = True
        for seed in range(2):
            env.reset(seed=seed)
            env.step(ACTION)
        self.assertEqual(counts(env), (2, 1))

    @parameterized.parameters((True, 3), (False, 6))
    def test_what_was_assigned_outlasts_what_make_gives(self, frozen, count):
        env = self.adapter(lambda x: BOTH[0](x, trained(1), frozen=True))
        env.statistics, env.frozen = trained(1, 2, 3), frozen
        for seed in range(3):
            env.reset(seed=seed)
        self.assertEqual(env.statistics.count, count)


if __name__ == '__main__':
    absltest.main()
