"""Shows that `WrapperContractMixin` catches planted bugs, and passes sound wrappers."""

import unittest

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing, transforms


class Sound(aow.EnvironmentWrapper):
    """Written without our helpers: adds the previous height to each height."""

    def __init__(self, environment):
        super().__init__(environment)
        self.previous = 0.0

    def reset(self):
        return self.convert(super().reset())

    def step(self, action):
        return self.convert(super().step(action))

    def convert(self, timestep):
        self.refuse_batches(timestep)
        observation = self.arrange(timestep.observation)
        previous = 0.0 if self.forgets(timestep) else self.previous
        self.previous = self.remember(observation['height'])
        observation['height'] = self.add(previous, observation['height'])
        return timestep._replace(observation=observation)

    def refuse_batches(self, timestep):
        if np.ndim(timestep.step_type):
            raise ValueError('batched')

    def arrange(self, observation):
        spec = self.environment.observation_spec()
        if strays := set(spec) ^ set(observation):
            raise ValueError(strays)
        return {key: observation[key] for key in spec}

    def forgets(self, timestep):
        return timestep.first()

    def remember(self, height):
        return height.copy()

    def add(self, previous, height):
        return np.array(previous + height)


class LiesAboutDtype(Sound):
    def add(self, previous, height):
        return np.float32(previous + height)


class KeepsValueOrder(Sound):
    def arrange(self, observation):
        super().arrange(observation)
        return dict(observation)


class KeepsItsFirstSpec(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        self.spec = dict(environment.observation_spec())

    def observation_spec(self):
        return self.spec


class LeaksOnReset(Sound):
    ended = True

    def forgets(self, timestep):
        ended, self.ended = self.ended, timestep.last()
        return ended


class LeaksOnStep(Sound):
    def forgets(self, timestep):
        return False

    def reset(self):
        timestep = self.environment.reset()
        self.previous = 0.0
        return self.convert(timestep)


class LeaksActions(Sound):
    action = 0.0

    def step(self, action):
        self.action = self.action if action is None else action[0]
        return super().step(action)

    def add(self, previous, height):
        return super().add(previous, height + self.action)


class ResetsToLook(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        environment.reset()


class ResetsAfterLast(Sound):
    def step(self, action):
        timestep = super().step(action)
        if timestep.last():
            self.environment.reset()
        return timestep


class AliasesInput(Sound):
    def remember(self, height):
        return height


class AliasesOutput(Sound):
    def add(self, previous, height):
        self.previous = super().add(previous, height)
        return self.previous


class MutatesValues(Sound):
    def add(self, previous, height):
        height += previous
        return height


class MutatesSpec(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        environment.observation_spec().pop('pixels')


class ReusesContainer(Sound):
    def arrange(self, observation):
        super().arrange(observation)
        return observation


class ReturnsReadOnly(Sound):
    def add(self, previous, height):
        return np.broadcast_to(previous + height, ())


class ReturnsStrided(Sound):
    def arrange(self, observation):
        return {**super().arrange(observation), 'pixels': observation['pixels'][::-1]}


class PicklesNoHistory(Sound):
    def __getstate__(self):
        return {**vars(self), 'previous': 0.0}


class ForgetsAtAnyReset(Sound):
    """Sound too: a reset that fails may end the episode."""

    def reset(self):
        self.previous = 0.0
        return super().reset()


class HalvesAtAFailedReset(Sound):
    def reset(self):
        self.previous = self.previous / 2
        return super().reset()


class LeaksWithNoLast(ForgetsAtAnyReset):
    ended = True

    def forgets(self, timestep):
        ended, self.ended = self.ended, timestep.last()
        return ended and timestep.first()


class LeaksAfterTruncation(ForgetsAtAnyReset):
    was_truncated = False

    def forgets(self, timestep):
        was, self.was_truncated = (
            self.was_truncated,
            timestep.last() and timestep.discount > 0,
        )
        return timestep.first() and not was


class LeaksAfterTwoResets(Sound):
    was_first = False

    def forgets(self, timestep):
        was, self.was_first = self.was_first, timestep.first()
        return timestep.first() and not was


class HidesTheFirstAfterAnError(Sound):
    has_failed = False

    def step(self, action):
        had_failed, self.has_failed = self.has_failed, True
        timestep = super().step(action)
        self.has_failed = False
        return (
            super().step(np.zeros(2)) if had_failed and timestep.first() else timestep
        )


class RestartsAfterABadKey(Sound):
    def step(self, action):
        try:
            return super().step(action)
        except ValueError:
            self.environment._steps_left = 0
            self.previous = 0.0
            raise


class RemembersABatch(Sound):
    def refuse_batches(self, timestep):
        if np.ndim(timestep.step_type):
            self.previous = 0.0
        super().refuse_batches(timestep)


class SwallowsErrors(Sound):
    def reset(self):
        try:
            return super().reset()
        except OSError:
            self.environment.error = None
            return super().reset()


class Respecced(Sound):
    """Sound: it maps one leaf to a spec of its own."""

    key, dtype, bounds = 'position', np.float64, (2, 198)

    def observation_spec(self):
        spec = dict(self.environment.observation_spec())
        arguments = spec[self.key].shape, self.dtype, *self.bounds
        return {**spec, self.key: specs.BoundedArray(*arguments)}

    def arrange(self, observation):
        return {
            **super().arrange(observation),
            self.key: self.map(observation[self.key]),
        }

    def map(self, value):
        return 2 * value


class MaximumTooLow(Respecced):
    bounds = 2, 24


class MinimumTooHigh(Respecced):
    bounds = 2.0001, 198


class Differences(Respecced):
    bounds = -98, 98

    def map(self, value):
        return value - np.roll(value, 1)


class DifferencesTooNarrow(Differences):
    bounds = -50, 50


class Scaled(Respecced):
    key, bounds = 'pixels', (0, 1)

    def map(self, value):
        return value / 255


class ScaledByHalfTheRange(Scaled):
    def map(self, value):
        return value / 127


class Narrowed(Respecced):
    """Sound: it refuses what does not fit."""

    key, dtype, bounds = 'count', np.int32, (-(2**31), 2**31 - 1)

    def map(self, value):
        if np.any(value.astype(self.dtype) != value):
            raise ValueError('count is too large')
        return value.astype(self.dtype)


class Saturated(Narrowed):
    def map(self, value):
        return np.clip(value, *self.bounds).astype(self.dtype)


class Parity(Narrowed):
    def map(self, value):
        return (value % 2).astype(self.dtype)


class Remainder(Narrowed):
    def map(self, value):
        return (value % 1024 + value % 256).astype(self.dtype)


class LowByte(Narrowed):
    def map(self, value):
        return (value % 256).astype(self.dtype)


class WrapsToAByte(Narrowed):
    dtype, bounds = np.uint8, (0, 255)

    def map(self, value):
        return value.astype(self.dtype)


class TurnsTheSignOnTheWay(Scaled):
    bounds = -np.inf, np.inf

    def map(self, value):
        return value.astype(np.int8).astype(float)


class ShortTable(Scaled):
    def map(self, value):
        return np.linspace(0, 1, 128)[value]


class NoisyActions(Sound):
    """Sound: it draws before the inner step, as it must."""

    def __init__(self, environment):
        super().__init__(environment)
        self.random = np.random.default_rng(0)

    def step(self, action):
        noise = self.random.normal(0, 0.1, 2)
        return super().step(None if action is None else np.clip(action + noise, -1, 1))


class Wraps(Narrowed):
    def map(self, value):
        return value.astype(self.dtype)


class WrapsOnTheWay(Narrowed):
    dtype, bounds = np.float64, (-np.inf, np.inf)

    def map(self, value):
        return value.astype(np.int16) / 2


class TurnsTheSign(Wraps):
    key, dtype, bounds = 'pixels', np.int8, (-128, 127)


class Acting(Sound):
    """Sound: it halves a smoothed action, and observes it with the last reward."""

    limit = 2

    def __init__(self, environment):
        super().__init__(environment)
        self.action, self.reward = np.zeros(2), 0.0

    def action_spec(self):
        return specs.BoundedArray((2,), float, -self.limit, self.limit)

    def observation_spec(self):
        more = {'action': self.action_spec(), 'reward': helpers.FLOAT}
        return {**self.environment.observation_spec(), **more}

    def reward_spec(self):
        return specs.BoundedArray((), float, -1, 1)

    def reset(self):
        return self.extend(Sound.reset(self), None)

    def step(self, action):
        inner = None if action is None else self.scale(action)
        return self.extend(Sound.step(self, inner), action)

    def scale(self, action):
        return (action + self.action) / 4

    def extend(self, timestep, action):
        if timestep.first():
            self.start(action)
        else:
            self.action, self.reward = self.keep(action), float(timestep.reward)
            timestep = timestep._replace(reward=self.clip(timestep.reward))
        more = {'action': self.show(action), 'reward': self.reward}
        return timestep._replace(observation={**timestep.observation, **more})

    def start(self, action):
        self.action, self.reward = np.zeros(2), 0.0

    def keep(self, action):
        return action.copy()

    def show(self, action):
        return self.action.copy()

    def clip(self, reward):
        return np.clip(reward, -1, 1)


class ActionBoundsTooWide(Acting):
    limit = 2.001


class RewardBoundsTooNarrow(Acting):
    def clip(self, reward):
        return reward / 10


class EditsTheAction(Acting):
    def scale(self, action):
        return super().scale(np.negative(action, out=action))


class ReusesItsAction(Acting):
    def scale(self, action):
        buffer = vars(self).setdefault('buffer', np.zeros(2))
        return np.divide(action + self.action, 4, out=buffer)


class KeepsTheCallersAction(Acting):
    def keep(self, action):
        return action


class ShowsTheCallersAction(Acting):
    def show(self, action):
        return action if self.reward else super().show(action)


class ShowsItsOwnAction(Acting):
    def show(self, action):
        return self.action


class ShowsTheIgnoredAction(Acting):
    def start(self, action):
        self.action, self.reward = np.zeros(2) if action is None else action.copy(), 0.0


class LeaksTheReward(Acting):
    def start(self, action):
        self.action = np.zeros(2)


class LeaksIntoTheInnerAction(Acting):
    last = np.zeros(2)

    def start(self, action):
        self.last = self.action
        super().start(action)

    def scale(self, action):
        return (action + self.last) / 4


class MovesOnBeforeTheStep(Acting):
    def scale(self, action):
        result, self.action = super().scale(action), action.copy()
        return result


class NeedsAnAction(Acting):
    def step(self, action):
        return self.extend(Sound.step(self, self.scale(action)), action)


class NeedsAReset(Sound):
    def __init__(self, environment):
        aow.EnvironmentWrapper.__init__(self, environment)

    def reset(self):
        self.previous = 0.0
        return super().reset()

    def forgets(self, timestep):
        return timestep.first() and 'previous' in vars(self)


class EditsTheActionSpec(Sound):
    def __init__(self, environment):
        super().__init__(environment)
        environment.action_spec()._maximum = np.array(0.5)


class NamesNoKey(Sound):
    def arrange(self, observation):
        if set(observation) != set(self.environment.observation_spec()):
            raise ValueError('bad observation')
        return super().arrange(observation)


class RefusesBatchesInOtherWords(Sound):
    def refuse_batches(self, timestep):
        if np.ndim(timestep.step_type):
            raise TypeError('one environment at a time, please')


class IgnoresExtraKeys(Sound):
    def arrange(self, observation):
        return {key: observation[key] for key in self.observation_spec()}


class TakesBatches(Sound):
    def refuse_batches(self, timestep):
        pass


class ForwardsDunders(Sound):
    def __getattr__(self, name):
        return getattr(object.__getattribute__(self, '_environment'), name)


class NeverCloses(Sound):
    def close(self):
        pass


class HidesTheChain(Sound):
    __repr__ = object.__repr__


SOUND = [
    Sound,
    ForgetsAtAnyReset,
    Respecced,
    Differences,
    Scaled,
    Narrowed,
    Saturated,
    Parity,
    Remainder,
    LowByte,
    NoisyActions,
    Acting,
    RefusesBatchesInOtherWords,
]


class LosesWhatItHolds(aow.StepWrapper):
    def take_step(self, step, action):
        timestep = step(action)
        return timestep._replace(reward=float(timestep.last()))


class NeedsNotice(aow.StepWrapper):
    is_paid = False

    def take_step(self, step, action):
        timestep = step(action)
        self.is_paid = timestep.last() or self.is_final_step
        return timestep._replace(reward=float(self.is_paid))


class PaysTwice(NeedsNotice):
    def end_episode(self):
        if not self.is_paid:
            raise ValueError('Too late')


class EndsOutsideItsHooks(aow.StepWrapper):
    def step(self, action):
        timestep = super().step(action)
        return timestep._replace(step_type=2) if timestep.mid() else timestep


class AnnouncesAnEndThatNeverComes(aow.StepWrapper):
    def take_step(self, step, action):
        return self.final_step(step, action)


def splits(environment):
    return helpers.Cutting(environment, after=3, splits=True)


class NeverResumes(helpers.Cutting):
    def __init__(self, environment):
        super().__init__(environment, after=3, splits=True)

    def reset(self):
        super().reset()
        return super().reset()


SplitsTest = helpers.contract_case(splits, splits_episodes=True)
ScreenAndLivesTest = helpers.contract_case(
    lambda env: aow.FrameStackingWrapper(env, 2),
    make_observation_spec=lambda _: (specs.Array((3, 2, 3), np.uint8), helpers.FLOAT),
)
BareArrayTest = helpers.contract_case(
    aow.StepWrapper, make_observation_spec=lambda _: specs.Array((2,), float)
)
# For each case, the bugs that it must catch, and what its report must name.
CAUGHT_BY = {
    'test_timesteps_fit_specs_and_protocol': {
        LiesAboutDtype: "'height'",
        ShowsTheCallersAction: "'action'.*the caller's action",
    },
    'test_specs_hold_at_the_inner_limits': {
        MaximumTooLow: r"'position' \(timestep 1\)",
        MinimumTooHigh: "'position'",
        DifferencesTooNarrow: "'position'",
        ScaledByHalfTheRange: "'pixels'",
        ShortTable: "'pixels'.*IndexError",
        RewardBoundsTooNarrow: 'reward',
    },
    'test_actions_at_the_bounds_are_valid_inside': {
        ActionBoundsTooWide: 'inner action'
    },
    'test_integers_do_not_wrap': {
        Wraps: "'count'",
        WrapsToAByte: "'count'",
        TurnsTheSignOnTheWay: "'pixels' turns 255 into -1",
        WrapsOnTheWay: "'count'",
        TurnsTheSign: "'pixels' turns 255 into -1",
    },
    'test_leaves_meet_specs_by_key': {KeepsValueOrder: 'observation differs'},
    'test_specs_follow_the_inner_ones': {KeepsItsFirstSpec: "'position'"},
    'test_reset_forgets_the_last_episode': {
        LeaksOnReset: "'height'.*after a MID",
        LeaksActions: "'height'",
        LeaksAfterTwoResets: "'height'.*after a FIRST",
        LeaksTheReward: "'reward'",
        LeaksIntoTheInnerAction: 'inner action',
    },
    'test_step_after_last_forgets_the_last_episode': {
        LeaksOnStep: "'height'",
        LeaksWithNoLast: "'height'.*after a MID",
        LeaksAfterTruncation: "'height'.*after a truncation",
        ShowsTheIgnoredAction: r"'action'.*step\(action\)",
        NeedsAnAction: 'raised TypeError',
        HidesTheFirstAfterAnError: 'step gave no FIRST',
    },
    'test_step_starts_the_first_episode': {NeedsAReset: 'raised AttributeError'},
    'test_makes_no_calls_of_its_own': {
        ResetsToLook: 'construction',
        ResetsAfterLast: r"step\(\) made .*'reset'",
    },
    'test_copies_what_it_remembers': {AliasesInput: "'height'"},
    'test_callers_may_overwrite_what_they_get': {
        AliasesOutput: "'height'",
        ShowsItsOwnAction: 'inner action',
    },
    'test_callers_may_overwrite_their_actions': {KeepsTheCallersAction: 'inner action'},
    'test_leaves_actions_alone': {
        EditsTheAction: 'action was edited',
        ReusesItsAction: 'inner action changed',
    },
    'test_leaves_the_inner_environment_alone': {
        MutatesValues: "'height'",
        MutatesSpec: 'observation spec',
        EditsTheActionSpec: 'action spec',
    },
    'test_returns_fresh_containers_and_plain_arrays': {
        ReusesContainer: 'observation is the inner container',
        ReturnsReadOnly: "'height' is read-only",
        ReturnsStrided: "'pixels' is not C-contiguous",
    },
    'test_copies_carry_on_identically': {PicklesNoHistory: "'height'"},
    'test_inner_errors_leave_history_intact': {
        HalvesAtAFailedReset: "'height'",
        MovesOnBeforeTheStep: 'inner action',
        SwallowsErrors: 'swallowed',
    },
    'test_names_a_missing_or_extra_key': {
        RestartsAfterABadKey: "'height' differs after",
        IgnoresExtraKeys: "'stray' was accepted",
        NamesNoKey: "'empty' omits it",
    },
    'test_refuses_batched_timesteps': {
        TakesBatches: 'step_type.*by accident',
        RemembersABatch: "'height' differs after",
    },
    'test_forwards_attributes': {ForwardsDunders: '__private__'},
    'test_closes_the_inner_environment': {NeverCloses: 'close'},
    'test_repr_shows_the_chain': {HidesTheChain: 'FakeEnv|Spy'},
    'test_an_end_further_out_is_like_the_simulators_own': {
        LosesWhatItHolds: 'reward differs under a step limit',
        NeedsNotice: 'reward differs under an unannounced end',
        PaysTwice: 'reward differs under a repeat in a limit',
    },
    'test_a_step_wrapper_ends_episodes_through_its_hooks': {
        EndsOutsideItsHooks: r'LAST made the calls \[\]',
        AnnouncesAnEndThatNeverComes: 'MID made the calls .*final_step',
    },
    'test_a_split_goes_on_until_a_second_reset': {splits: 'without splits_episodes'},
}
BUGS = [(x, case, name) for case, bugs in CAUGHT_BY.items() for x, name in bugs.items()]


class MixinTest(parameterized.TestCase):
    @parameterized.named_parameters((bug[0].__name__, *bug) for bug in BUGS)
    def test_catches(self, wrapper, case, name):
        report = rf'(?s)^The wrapper breaks the contract: .*({name}).*\nRemedy: \w'
        with self.assertRaisesRegex(AssertionError, report):
            getattr(helpers.contract_case(wrapper)(case), case)()

    def test_every_case_and_every_wrapper_is_in_a_table(self):
        cases = {x for x in dir(testing.WrapperContractMixin) if x.startswith('test')}
        self.assertEqual(cases, set(CAUGHT_BY))
        planted = {
            x
            for x in globals().values()
            if isinstance(x, type) and issubclass(x, Sound)
        }
        self.assertContainsSubset(planted, {*SOUND, *(bug[0] for bug in BUGS)})

    @parameterized.parameters(
        (Sound, 'no episode was split'), (NeverResumes, 'number 1 after a split')
    )
    def test_a_wrapper_that_is_said_to_split_must_resume(self, wrapper, finding):
        case = helpers.contract_case(wrapper, splits_episodes=True)()
        with self.assertRaisesRegex(AssertionError, finding):
            case.test_a_split_goes_on_until_a_second_reset()

    def test_lasting_state_must_last(self):
        case = helpers.contract_case(Sound, has_lasting_state=True)()
        with self.assertRaisesRegex(AssertionError, 'despite has_lasting_state'):
            case.test_reset_forgets_the_last_episode()

    def test_a_state_that_is_not_listed_gets_the_right_advice(self):
        class Forgetful(aow.TransformWrapper):
            def make_transforms(self, inner):
                def add_up(leaf):
                    made = transforms.stateful(
                        leaf, leaf.spec, lambda x, y: (y, x + y), 0
                    )
                    return transforms.Transform(made.spec, made.apply)

                return {'observation': inner['observation'].map(add_up, 'height')}

        case = helpers.contract_case(Forgetful)()
        with self.assertRaisesRegex(AssertionError, 'list each State') as caught:
            case.test_reset_forgets_the_last_episode()
        self.assertNotIn('has_lasting_state', str(caught.exception))

    def test_skips_what_it_cannot_test(self):
        spec = {'make_observation_spec': lambda _: {'height': helpers.FLOAT}}
        with self.assertRaisesRegex(unittest.SkipTest, 'no array that can grow'):
            helpers.contract_case(Sound, **spec)().test_specs_follow_the_inner_ones()


if __name__ == '__main__':
    absltest.main()
