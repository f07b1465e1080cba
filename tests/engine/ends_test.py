"""An episode's end reaches every step wrapper: inward too, and through any other."""

import copy
import pickle
from unittest import mock

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import _chains, testing
from acme_obs_wrappers._engine import episodes
from helpers import FLOAT, Cutting, Forwarding, Scripted, assert_same

FIRST, MID, LAST = dm_env.StepType
ACTION = np.zeros(2)


def fake(length=9, **options):
    return testing.FakeEnvironment(FLOAT, episode_length=length, **options)


BEGIN, STEP, FINAL, DROPPED = 'begin', 'step', 'final step', 'dropped step'
END, END_WITH_GAP = 'end', 'end, with a step lost'


class Watching(aow.StepWrapper):
    """Logs each call of its hooks."""

    def __init__(self, environment):
        self.log = []
        super().__init__(environment)

    def begin_episode(self, timestep):
        self.log.append(BEGIN)
        return timestep

    def take_step(self, step, action):
        kind = DROPPED if self.is_dropped_step else STEP
        self.log.append(FINAL if self.is_final_step else kind)
        return step(action)

    def end_episode(self):
        self.log.append(END if self.has_seen_every_step else END_WITH_GAP)


class Skipping(Watching):
    """Takes every move for illegal, and so never steps the inner environment."""

    def take_step(self, step, action):
        return super().take_step(lambda _: dm_env.transition(-1.0, 0.0), action)


class Catching(aow.StepWrapper):
    """Turns the simulator's error into a termination."""

    def take_step(self, step, action):
        try:
            return step(action)
        except ArithmeticError:
            return dm_env.termination(0.0, 0.0)


class Diverging(testing.FakeEnvironment):
    """Raises at its third step."""

    def step(self, action):
        if self.tick == 3:
            raise ArithmeticError
        return super().step(action)


def limited(steps):
    return lambda env: aow.StepLimitWrapper(env, steps)


def splitting(env):
    return Cutting(env, after=2, splits=True)


class Failing(aow.EnvironmentWrapper):
    """Someone else's wrapper, which loses the timestep of one call."""

    def step(self, action):
        timestep = super().step(action)
        self._arguments['calls'] -= 1
        if not self._arguments['calls']:
            raise OSError('On purpose')
        return timestep


class Switching(dm_env.Environment):
    """Someone else's wrapper, which plays the first of some tasks."""

    def __init__(self, *tasks):
        self.tasks = tasks

    def reset(self):
        return self.tasks[0].reset()

    def step(self, action):
        return self.tasks[0].step(action)

    def observation_spec(self):
        return self.tasks[0].observation_spec()

    def action_spec(self):
        return self.tasks[0].action_spec()


def play(env, steps):
    return [env.step(ACTION) for _ in range(steps)]


class EndsTest(parameterized.TestCase):
    @parameterized.parameters(
        ([], [BEGIN, STEP, STEP, STEP, END, BEGIN, STEP]),
        ([limited(2)], [BEGIN, STEP, FINAL, END] * 2),
        ([limited(3)], [BEGIN, STEP, STEP, FINAL, END, BEGIN, STEP]),
        ([Forwarding, limited(2)], [BEGIN, STEP, FINAL, END] * 2),
        ([limited(2), limited(2)], [BEGIN, STEP, FINAL, END] * 2),
        (
            [Forwarding, aow.FrameStackingWrapper, lambda env: Cutting(env, after=2)],
            [BEGIN, STEP, STEP, END] * 2,
        ),
        (
            [lambda env: aow.ActionRepeatWrapper(env, 2), limited(1)],
            [BEGIN, STEP, FINAL, END] * 3,
        ),
        (
            [lambda env: aow.NoopStartsWrapper(env, 0, 1, noop_min=1)],
            [BEGIN, DROPPED, STEP, STEP, END] * 2,
        ),
        ([splitting], [BEGIN, STEP, STEP, STEP, END, BEGIN]),
    )
    def test_each_episode_ends_once(self, wrappers, wanted):
        inner = Watching(fake(3))
        play(aow.wrap_all(inner, wrappers), 6)
        self.assertEqual(inner.log, wanted)

    def test_a_cut_ends_the_episodes_from_the_inside_out_as_a_last_does(self):
        class Named(aow.StepWrapper):
            def end_episode(self):
                ended.append(self._arguments['name'])

        for length, limit in (2, 9), (9, 2):
            ended = []
            env = Named(Named(fake(length), name='inner'), name='middle')
            env = aow.StepLimitWrapper(Named(Forwarding(env), name='outer'), limit)
            play(env, 3)
            self.assertEqual(ended, ['inner', 'middle', 'outer'])

    def test_the_end_reaches_a_wrapper_that_skips_its_step_and_those_inside(self):
        skipping = Skipping(inner := Watching(fake()))
        play(aow.StepLimitWrapper(Forwarding(skipping), 2), 3)
        self.assertEqual(skipping.log, [BEGIN, STEP, FINAL, END])
        self.assertEqual(inner.log, [BEGIN, END])

    def test_the_end_reaches_wrappers_whose_error_was_caught_further_out(self):
        reward = specs.BoundedArray((), float, 1, 1)
        inner = Watching(Diverging(FLOAT, reward_spec=reward))
        env = Catching(aow.EpisodeStatisticsWrapper(inner))
        self.assertTrue(play(env, 4)[-1].last())
        self.assertEqual(inner.log, [BEGIN, STEP, STEP, STEP, END])
        self.assertEqual(env.get_statistics(), {'return': 2, 'length': 2})

    def test_a_delay_does_not_lose_its_rewards_silently_to_a_caught_error(self):
        env = Catching(aow.DelayedRewardWrapper(Diverging(FLOAT), None))
        with self.assertRaisesRegex(ValueError, 'Put DelayedRewardWrapper outside'):
            play(env, 4)

    def test_the_end_reaches_a_task_that_was_built_at_the_reset(self):
        class Rebuilding(aow.EnvironmentWrapper):
            def reset(self):
                self._environment = Watching(fake())
                return self._environment.reset()

        env = aow.StepLimitWrapper(Rebuilding(fake()), 1)
        for _ in range(2):
            play(env, 2)
            self.assertEqual(env.log, [BEGIN, FINAL, END])

    def test_a_chain_is_walked_once_for_each_episode(self):
        env = aow.ActionRepeatWrapper(Watching(simulator := fake(99)), 4)
        env = aow.StepLimitWrapper(aow.FrameStackingWrapper(Forwarding(env)), 5)
        with mock.patch.object(_chains, 'reachable', wraps=_chains.reachable) as walk:
            env.reset()
            starts = [call.args[0] for call in walk.call_args_list]
            self.assertEqual(sum(x is simulator for x in starts), 1)
            with mock.patch.object(_chains, 'links') as other_walk:
                self.assertTrue(play(env, 5)[-1].last())
            self.assertEqual((walk.call_count, other_walk.call_count), (len(starts), 0))

    def test_the_end_reaches_the_task_that_was_played_among_several(self):
        played, idle = Watching(fake()), Watching(fake())
        idle.reset()
        beside = Forwarding(played)
        beside.reference = idle
        for wrapper in Switching(played, idle), beside:
            played.log = []
            env = aow.StepLimitWrapper(wrapper, 2)
            env.reset(), play(env, 2)
            self.assertEqual(
                (played.log, idle.log), ([BEGIN, STEP, FINAL, END], [BEGIN])
            )

    def test_a_simulator_may_point_back_at_its_chain(self):
        inner = Watching(simulator := fake())
        simulator.chain = env = Watching(aow.StepLimitWrapper(inner, 2))
        play(env, 3)
        self.assertEqual(
            (inner.log, env.log), ([BEGIN, STEP, FINAL, END], [BEGIN, STEP, STEP, END])
        )

    def test_the_seeding_hook_is_not_taken_for_the_function(self):
        with self.assertRaisesRegex(TypeError, r'reseed\(env, seed\)'):
            aow.StepLimitWrapper(fake()).reseed(0)

    def test_reset_clears_a_flag_that_was_left_set(self):
        env = aow.StepLimitWrapper(inner := Watching(fake()), 9)
        episodes.of(inner).is_final_step = episodes.of(inner).is_dropped_step = True
        env.reset(), play(env, 1)
        self.assertEqual(inner.log, [BEGIN, STEP])

    def test_an_episode_that_reset_abandons_does_not_end(self):
        env = Watching(Watching(fake()))
        play(env, 2), env.reset()
        self.assertEqual(
            (env.log, env.environment.log), ([BEGIN, STEP, BEGIN], [BEGIN, STEP, BEGIN])
        )

    def test_a_final_step_is_no_last_inside_and_is_over_even_if_it_fails(self):
        inner = Watching(fake())
        env = aow.StepLimitWrapper(Failing(inner, calls=1), 1)
        env.reset()
        self.assertRaises(OSError, env.step, ACTION)
        self.assertEqual((inner.log, inner.is_final_step), ([BEGIN, FINAL], False))
        self.assertEqual([x.step(ACTION)[0] for x in (inner, env)], [MID, FIRST])

    def test_a_delay_recovers_from_a_final_step_that_was_lost(self):
        env = limited(2)(Failing(aow.DelayedRewardWrapper(fake(), None), calls=2))
        play(env, 2)
        self.assertRaises(OSError, env.step, ACTION)
        self.assertEqual([x.step_type for x in play(env, 3)], [FIRST, MID, LAST])

    @parameterized.parameters(lambda env: env, aow.TransformWrapper)
    def test_a_last_that_is_refused_ends_the_episode_all_the_same(self, wrap):
        env = Watching(wrap(Scripted([FLOAT], [[0], 'bad'])))
        env.reset()
        self.assertRaises(ValueError, env.step, 0)
        self.assertEqual(env.log, [BEGIN, STEP, END_WITH_GAP])

    @parameterized.parameters(
        (
            lambda env: aow.ActionRepeatWrapper(Failing(env, calls=3), 4),
            ACTION,
            END_WITH_GAP,
        ),
        (lambda env: Failing(env, calls=1), ACTION, END_WITH_GAP),
        (aow.CanonicalSpecWrapper, np.zeros(3), END),
        (aow.StepWrapper, np.zeros(3), END),
    )
    def test_knows_whether_an_error_ate_a_step(self, wrap, action, wanted):
        env = Watching(wrap(fake(5)))
        env.reset()
        self.assertRaises((OSError, ValueError), env.step, action)
        env = pickle.loads(pickle.dumps(env))
        while not env.step(ACTION).last():
            pass
        self.assertEqual(env.log[-1], wanted)


class SplitTest(parameterized.TestCase):
    @parameterized.parameters(lambda env: env.reset(), lambda env: env.step(None))
    def test_the_same_observation_comes_again_as_first(self, resume):
        env, twin = Watching(splitting(fake(reuse_buffers=True))), play(fake(), 4)
        last = play(env, 3)[-1]
        assert_same(last, twin[2]._replace(step_type=LAST))
        last.observation[...] = 0
        for each in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
            assert_same(resume(each), dm_env.restart(twin[2].observation))
            assert_same(each.step(ACTION), twin[3])
            self.assertEqual(each.log, [BEGIN, STEP, STEP, END, BEGIN, STEP])

    def test_a_hooks_later_edit_is_not_made_twice(self):
        def shifted(timestep):
            return timestep._replace(observation=timestep.observation + 100)

        class Shifting(Cutting):
            def begin_episode(self, timestep):
                return shifted(super().begin_episode(timestep))

            def take_step(self, step, action):
                return shifted(super().take_step(step, action))

        last, first = play(Shifting(fake(), after=2, splits=True), 4)[2:]
        assert_same(first, dm_env.restart(last.observation))

    def test_a_second_reset_starts_afresh(self):
        env = Watching(splitting(inner := Watching(fake())))
        play(env, 3), env.reset(), env.reset()
        self.assertEqual(
            (env.log, inner.log),
            ([BEGIN, STEP, STEP, END, BEGIN, BEGIN], [BEGIN, STEP, STEP, BEGIN]),
        )

    def test_an_end_from_further_in_or_out_is_no_split(self):
        for length, limit, wanted in (
            (2, None, [BEGIN, STEP, STEP, END, BEGIN]),
            (9, 2, [BEGIN, STEP, FINAL, END, BEGIN]),
        ):
            inner = Watching(fake(length))
            play(aow.StepLimitWrapper(splitting(inner), limit), 4)
            self.assertEqual(inner.log, wanted)


if __name__ == '__main__':
    absltest.main()
