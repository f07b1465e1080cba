"""An episode's end reaches every step wrapper: inward too, and through any other."""

import copy
import pickle

import dm_env
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Forwarding, Scripted, assert_same

FIRST, MID, LAST = dm_env.StepType
ACTION = np.zeros(2)


def fake(length=9, **options):
    return testing.FakeEnvironment(FLOAT, episode_length=length, **options)


class Watching(aow.StepWrapper):
    """Logs 'B' and 'E' for a beginning and an end, and '.', 'F' or 'D' for a step."""

    log = ''

    def begin_episode(self, timestep):
        self.log += 'B'
        return timestep

    def take_step(self, step, action):
        self.log += 'F' if self.is_final_step else 'D' if self.is_dropped_step else '.'
        return step(action)

    def end_episode(self):
        self.log += 'E' if self.has_seen_every_step else 'e'


class Ending(Watching):
    """Ends each episode at its second step, unannounced or by a split."""

    def take_step(self, step, action):
        timestep = super().take_step(step, action)
        if self.log[-3:-2] != 'B':
            return timestep
        if self._arguments.get('splits'):
            return self.split_episode(timestep)
        return timestep._replace(step_type=LAST)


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
        (lambda env: env, 'B...EB.'),
        (lambda env: aow.StepLimitWrapper(env, 2), 'B.FEB.FE'),
        (lambda env: aow.StepLimitWrapper(env, 3), 'B..FEB.'),
        (lambda env: aow.StepLimitWrapper(Forwarding(env), 2), 'B.FEB.FE'),
        (lambda env: aow.StepLimitWrapper(aow.StepLimitWrapper(env, 2), 2), 'B.FEB.FE'),
        (lambda env: Ending(aow.FrameStackingWrapper(Forwarding(env))), 'B..EB..E'),
        (
            lambda env: aow.StepLimitWrapper(aow.ActionRepeatWrapper(env, 2), 1),
            'B.FE' * 3,
        ),
        (lambda env: aow.NoopStartsWrapper(env, 0, 1, noop_min=1), 'BD..EBD..E'),
        (lambda env: Ending(env, splits=True), 'B...EB'),
    )
    def test_each_episode_ends_once(self, wrap, wanted):
        inner = Watching(fake(3))
        play(wrap(inner), 6)
        self.assertEqual(inner.log, wanted)

    def test_the_end_reaches_the_task_that_was_played_among_several(self):
        played, idle = Watching(fake()), Watching(fake())
        idle.reset()
        beside = Forwarding(played)
        beside.reference = idle
        for wrapper in Switching(played, idle), beside:
            played.log = ''
            env = aow.StepLimitWrapper(wrapper, 2)
            env.reset(), play(env, 2)
            self.assertEqual((played.log, idle.log), ('B.FE', 'B'))

    def test_a_simulator_may_point_back_at_its_chain(self):
        inner = Watching(simulator := fake())
        simulator.chain = env = Watching(aow.StepLimitWrapper(inner, 2))
        play(env, 3)
        self.assertEqual((inner.log, env.log), ('B.FE', 'B..E'))

    def test_the_seeding_hook_is_not_taken_for_the_function(self):
        with self.assertRaisesRegex(TypeError, r'reseed\(env, seed\)'):
            aow.StepLimitWrapper(fake()).reseed(0)

    def test_an_episode_that_reset_abandons_does_not_end(self):
        env = Watching(Watching(fake()))
        play(env, 2), env.reset()
        self.assertEqual((env.log, env.environment.log), ('B.B', 'B.B'))

    def test_a_final_step_is_no_last_inside_and_is_over_even_if_it_fails(self):
        inner = Watching(fake())
        env = aow.StepLimitWrapper(Failing(inner, calls=1), 1)
        env.reset()
        self.assertRaises(OSError, env.step, ACTION)
        self.assertEqual((inner.log, inner.is_final_step), ('BF', False))
        self.assertEqual([x.step(ACTION)[0] for x in (inner, env)], [MID, LAST])

    @parameterized.parameters(lambda env: env, aow.TransformWrapper)
    def test_a_last_that_is_refused_ends_the_episode_all_the_same(self, wrap):
        env = Watching(wrap(Scripted([FLOAT], [[0], 'bad'])))
        env.reset()
        self.assertRaises(ValueError, env.step, 0)
        self.assertEqual(env.log, 'B.e')

    @parameterized.parameters(
        (lambda env: aow.ActionRepeatWrapper(Failing(env, calls=3), 4), ACTION, 'e'),
        (lambda env: Failing(env, calls=1), ACTION, 'e'),
        (aow.CanonicalSpecWrapper, np.zeros(3), 'E'),
        (aow.StepWrapper, np.zeros(3), 'E'),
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
        env, twin = Ending(fake(reuse_buffers=True), splits=True), play(fake(), 4)
        last = play(env, 3)[-1]
        assert_same(last, twin[2]._replace(step_type=LAST))
        last.observation[...] = 0
        for each in copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env:
            assert_same(resume(each), dm_env.restart(twin[2].observation))
            assert_same(each.step(ACTION), twin[3])
            self.assertEqual(each.log, 'B..EB.')

    def test_a_hooks_later_edit_is_not_made_twice(self):
        def shifted(timestep):
            return timestep._replace(observation=timestep.observation + 100)

        class Shifting(Ending):
            def begin_episode(self, timestep):
                return shifted(super().begin_episode(timestep))

            def take_step(self, step, action):
                return shifted(super().take_step(step, action))

        last, first = play(Shifting(fake(), splits=True), 4)[2:]
        assert_same(first, dm_env.restart(last.observation))

    def test_a_second_reset_starts_afresh(self):
        env = Ending(inner := Watching(fake()), splits=True)
        play(env, 3), env.reset(), env.reset()
        self.assertEqual((env.log, inner.log), ('B..EBB', 'B..B'))

    def test_an_end_from_further_in_or_out_is_no_split(self):
        for length, limit, wanted in (2, None, 'B..EB'), (9, 2, 'B.FEB'):
            inner = Watching(fake(length))
            play(aow.StepLimitWrapper(Ending(inner, splits=True), limit), 4)
            self.assertEqual(inner.log, wanted)


if __name__ == '__main__':
    absltest.main()
