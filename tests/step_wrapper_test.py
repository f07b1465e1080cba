"""Tests of the base for wrappers that control steps."""

import collections
import copy
import dataclasses
import gc
import weakref

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, Scripted, assert_same, observe

FIRST, MID, LAST = dm_env.StepType
VECTOR = specs.Array((2,), float)


class Logging(aow.StepWrapper):
    """Notes the observation of each timestep that a hook sees."""

    def __init__(self, environment, repeats=1):
        self.log = []
        super().__init__(environment, repeats=repeats)

    def begin_episode(self, timestep):
        self.log.append(('begin', timestep.observation))
        return timestep

    def take_step(self, step, action):
        for _ in range(self._arguments['repeats']):
            try:
                timestep = step(action)
            except Exception:  # A restart must get past this.
                self.log.append('failed')
                raise
            self.log.append(('step', timestep.observation))
        return timestep


def hooked(inner, **hooks):
    return type('Hooked', (aow.StepWrapper,), hooks)(inner)


class NoOps(aow.StepWrapper):
    def begin_episode(self, timestep):
        later = self.environment.step(np.zeros(2))
        return timestep._replace(observation=later.observation)


class NoOpsTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return NoOps(environment)

    def test_skips_a_step_however_the_episode_starts(self):
        env = NoOps(Scripted(FLOAT, [1, 2, 3], [4, 5, 6]))
        self.assertEqual(observe(env, 4), [2, 3, 5, 6])

    def test_the_mixin_excuses_no_other_step(self):
        class Eager(aow.StepWrapper):
            def reset(self):
                first = super().reset()
                self.environment.step(np.zeros(2))
                return first

        case = helpers.contract_case(Eager)('test_makes_no_calls_of_its_own')
        self.assertRaisesRegex(AssertionError, "'reset', 'step'", case.debug)


@dataclasses.dataclass(frozen=True)
class Record:
    step_type: int
    reward: float
    discount: float
    observation: float
    extra: str


class StepWrapperTest(parameterized.TestCase):
    def test_each_episode_begins_once_and_step_never_gives_first(self):
        inner = Scripted(FLOAT, [1, 2], [3], [4], [5, 6])
        env = Logging(inner)
        calls = [
            env.step,
            env.step,
            env.step,
            lambda _: env.reset(),
            env.step,
            env.step,
        ]
        self.assertEqual(
            [call(None).step_type for call in calls],
            [FIRST, LAST, FIRST, FIRST, FIRST, LAST],
        )
        begins = [('begin', x) for x in (3, 4, 5)]
        self.assertEqual(env.log, [('begin', 1), ('step', 2), *begins, ('step', 6)])

    def test_around_a_running_episode_it_starts_a_new_one(self):
        inner = testing.FakeEnvironment(FLOAT)
        inner.reset()
        env = Logging(inner, repeats=2)
        first = env.step('ignored')
        self.assertEqual((first.step_type, inner.last_action), (FIRST, None))
        self.assertEqual(env.log, [('begin', first.observation)])

    def test_a_reset_takes_no_step_whatever_it_gives(self):
        inner = Scripted(FLOAT, [1, 2, 3])
        del inner.timesteps[0]
        env = Logging(inner, repeats=2)
        self.assertEqual((env.reset().observation, env.log), (2, [('begin', 2)]))

    def test_hooks_see_no_timestep_that_is_refused(self):
        env = Logging(Scripted([FLOAT], ['bad'], [[1], 'bad', [2]]))
        for is_bad in True, False, True, False:
            if is_bad:
                self.assertRaisesRegex(ValueError, 'expected a list', env.step, None)
            else:
                env.step(None)
        self.assertEqual(env.log, [('begin', [1]), 'failed', ('step', [2])])

    def test_another_episode_begins_when_a_transform_refuses_a_first(self):
        class Checking(Logging):
            def make_transforms(self, inner):
                (leaf,) = inner['observation'].leaves
                return {'observation': transforms.stateless(leaf, FLOAT, abs)}

        env = Checking(Scripted(FLOAT, ['bad'], [2]))
        self.assertRaises(ValueError, env.reset)
        for twin in copy.deepcopy(env), env:
            self.assertEqual(twin.step(None), (FIRST, None, None, 2))
            self.assertEqual(twin.log, [('begin', 'bad'), ('begin', 2)])

    def test_hooks_see_specs_that_have_been_followed(self):
        def begin_episode(self, timestep):
            shapes.append(self.inner_specs['action'].spec.shape)
            return timestep

        shapes, inner = [], Scripted(FLOAT, [0], [0])
        env = hooked(inner, begin_episode=begin_episode)
        env.reset()
        inner.other_specs['action_spec'] = VECTOR
        env.reset()
        self.assertEqual(shapes, [(), (2,)])

    def test_hooks_see_composers_zeros_filled_in(self):
        def take_step(self, step, action):
            timestep = step(action)
            return timestep._replace(reward=[timestep.reward[0] + 1])

        inner = Scripted(FLOAT, [0, 0], discount=0.0, reward_spec=[FLOAT])
        env = hooked(inner, take_step=take_step)
        env.reset()
        self.assertEqual(env.step(None).reward, [1])

    def test_a_hook_may_edit_its_containers_and_its_action(self):
        def take_step(self, step, action):
            action['a'] += 1
            timestep = step(action)
            action['a'] += 1
            timestep.observation['x'] = 9
            return timestep

        frame, action = {'x': 1}, {'a': np.zeros(2)}
        env = hooked(Scripted({'x': FLOAT}, [frame] * 2), take_step=take_step)
        env.reset()
        self.assertEqual(env.step(action).observation, {'x': 9})
        assert_same(
            [frame, action, *env.actions],
            [{'x': 1}, {'a': np.zeros(2)}, {'a': np.ones(2)}],
        )

    def test_an_action_of_another_class_stays_itself(self):
        env, action = aow.StepWrapper(Scripted(FLOAT, [0, 0, 0])), object()
        env.reset()
        env.step(action), env.step(range(2))
        self.assertIs(env.actions[0], action)
        self.assertEqual(env.actions[1], range(2))  # A container, and so a copy.

    def test_an_action_is_copied_without_its_constructor(self):
        class Move(dict):
            def __init__(self, speed, turn=0.0):
                super().__init__(speed=speed, turn=turn)

        for action in Move(np.ones(2), 2.0), Record(0, 0, 0, np.ones(2), ''):
            env = aow.StepWrapper(Scripted(FLOAT, [0, 0]))
            env.reset()
            env.step(action)
            self.assertEqual(repr(env.actions), repr([action]))
            self.assertIsNot(env.actions[0], action)

    @parameterized.parameters(
        aow.StepWrapper,
        aow.ActionRepeatWrapper,
        aow.DelayedRewardWrapper,
        aow.EpisodeStatisticsWrapper,
        aow.ExtendedTimeStepWrapper,
        aow.StepLimitWrapper,
    )
    def test_a_hooks_own_reward_and_discount_fit_their_specs(self, base):
        class Paying(base):
            def take_step(self, step, action):
                timestep = super().take_step(step, 0)
                return dm_env.termination(pay.pop(0), timestep.observation)

        pay = [0.1, [1, 2]]
        env = Paying(aow.SinglePrecisionWrapper(Scripted(FLOAT, [0, 0], [0, 0])))
        env.reset()
        assert_same(env.step(0)[1:3], (np.float32(0.1), np.float32(0)))
        env.reset()
        self.assertRaisesRegex(ValueError, 'reward: expected shape', env.step, 0)

    def test_they_fit_the_spec_that_the_wrapper_shows(self):
        class Paying(aow.ActionRepeatWrapper):
            def take_step(self, step, action):
                return super().take_step(step, action)._replace(reward=np.float32(0.5))

        env = Paying(Scripted(FLOAT, [0, 0], reward_spec=specs.Array((), int)))
        env.reset()
        assert_same(env.step(0).reward, np.float64(0.5))

    def test_an_episode_begins_with_first_even_if_the_inner_reset_gives_mid(self):
        inner = Scripted(FLOAT, [1, 2, 3])
        inner.reset()
        env = aow.StepWrapper(inner)
        self.assertEqual([env.step(0)[::3] for _ in 'ab'], [(FIRST, 2), (LAST, 3)])

    def test_transforms_run_around_the_hooks(self):
        def make_transforms(self, inner):
            return {
                role: transforms.stateless(inner[role].leaves[0], FLOAT, np.square)
                for role in ('action', 'reward')
            }

        def take_step(self, step, action):
            return step(action + 1)._replace(reward=5.0)

        inner = Scripted(FLOAT, [0, 0])
        env = hooked(inner, make_transforms=make_transforms, take_step=take_step)
        env.reset()
        self.assertEqual((env.step(3.0).reward, inner.actions), (25, [10]))

    def test_a_timestep_keeps_its_class_and_extra_fields(self):
        def take_step(self, step, action):
            timestep = step(action)
            assert timestep.step_type is MID
            return dm_env.termination(7.0, timestep.observation)

        inner = Scripted(FLOAT)
        inner.timesteps = [Record(0, None, None, 1, 'a'), Record(1, 0.0, 1.0, 2, 'b')]
        env = hooked(inner, take_step=take_step)
        self.assertIs(type(env.reset().step_type), int)
        self.assertEqual(env.step(None), Record(LAST, 7.0, 0.0, 2, 'b'))

    def test_a_hook_may_return_a_class_of_its_own(self):
        longer = collections.namedtuple('Longer', [*dm_env.TimeStep._fields, 'action'])
        env = hooked(
            Scripted(FLOAT, [0, 1]), take_step=lambda _, step, x: longer(*step(x), x)
        )
        env.reset()
        assert_same(env.step(4), longer(LAST, 0.0, 1.0, 1, 4))

    def test_a_subclass_that_edits_in_reset_and_in_step_edits_a_first_once(self):
        class Negating(aow.StepLimitWrapper):
            def reset(self):
                return negated(super().reset())

            def step(self, action):
                return negated(super().step(action))

        def negated(timestep):
            return timestep._replace(observation=-timestep.observation)

        env = Negating(Scripted(FLOAT, [1, 2], [3, 4]), 1)
        self.assertEqual(observe(env, 2), [-1, -2])
        for twin in copy.deepcopy(env), env:
            self.assertEqual(twin.step('ignored'), (FIRST, None, None, -3))

    @parameterized.parameters(aow.StepLimitWrapper, aow.ActionRepeatWrapper)
    def test_a_subclass_may_override_step(self, kind):
        class Twice(kind):
            def step(self, action):
                return super().step(action + 1)._replace(reward='own')

        env = Twice(Scripted(FLOAT, range(9)), 2)
        env.reset()
        self.assertEqual((env.step(1).reward, env.actions[-1]), ('own', 2))

    @parameterized.parameters(
        ({'begin_episode': lambda *_: None}, r'\w\.begin_episode must return a time'),
        (
            {'begin_episode': lambda _, x: x._replace(step_type=LAST)},
            'must return FIRST',
        ),
        ({'take_step': lambda *_: None}, r'\w\.take_step must return a timestep'),
        ({'take_step': lambda *_: 3}, 'expected a timestep.*int'),
        ({'take_step': lambda *_: dm_env.restart(0)}, 'MID or LAST, got FIRST'),
        ({'take_step': lambda _, step, x: step(x) and step(x)}, 'after the episode'),
        (
            {'take_step': lambda _, step, x: step(x)._replace(step_type=MID)},
            'must return LAST',
        ),
    )
    def test_slips_are_named(self, hooks, message):
        env = hooked(Scripted(FLOAT, [0, 1], [2]), **hooks)
        self.assertRaisesRegex(ValueError, message, observe, env, 2)

    def test_inner_specs_are_for_the_hooks_and_never_another_wrappers(self):
        inner = aow.StepWrapper(Scripted(FLOAT))
        with self.assertRaisesRegex(ValueError, 'use its argument'):
            hooked(inner, make_transforms=lambda self, _: self.inner_specs and {})

    def test_no_cycle_keeps_a_chain_alive(self):
        gc.disable()
        self.addCleanup(gc.enable)
        inner = testing.FakeEnvironment(FLOAT, episode_length=2)
        env = aow.SinglePrecisionWrapper(aow.ActionRepeatWrapper(inner, 2))
        env.reset()
        env.step(np.zeros(2))
        env.step('ignored')
        inner._steps_left = 0
        env.step(np.zeros(2))
        alive = weakref.ref(inner)
        del env, inner
        self.assertIsNone(alive())


if __name__ == '__main__':
    absltest.main()
