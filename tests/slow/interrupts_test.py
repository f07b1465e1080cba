"""Interrupts a step at each line of the package in turn."""

import contextlib
import itertools
import sys

import numpy as np
from absl.testing import parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing
from boundaries_test import FIRST, LAST, MID, REMEMBERING, script
from ends_test import ACTION, BEGIN, END, FINAL, STEP, Watching, fake, play
from helpers import FLOAT, observe

INSIDE = [aow.SinglePrecisionWrapper, aow.ActionRepeatWrapper, aow.StepLimitWrapper]


class InterruptsTest(parameterized.TestCase):
    @parameterized.product(wrap=[*REMEMBERING.values()], inside=INSIDE)
    def test_an_interrupt_at_any_line_leaves_no_wrong_frame(self, wrap, inside):
        afresh = FIRST, [0, 0, 20]
        allowed = {
            MID: [(MID, [1, 2, 10]), (MID, [2, 5, 10]), afresh],
            FIRST: [afresh],  # The caller has seen no FIRST of the episode of 5 and 10.
            LAST: [afresh],
        }
        for step_type, outcomes in allowed.items():
            for line in itertools.count():
                steps = (FIRST, 1), (MID, 2), (step_type, 5), (MID, 10), (FIRST, 20)
                inner = script(*((t, [x, x]) for t, x in steps), spec=[FLOAT] * 2)
                env = wrap(inside(inner))
                observe(env, 2)
                if not interrupt(lambda env=env: env.step(None), line):
                    break
                if len(inner.timesteps) == 2:  # Otherwise the step was never taken.
                    timestep = env.step(None)
                    left, right = np.array(timestep.observation).tolist()
                    self.assertEqual(left, right)
                    self.assertIn((timestep.step_type, left), outcomes, line)
            self.assertGreater(line, 30)

    @parameterized.parameters(0, 1, 2)  # The reset, a step, and the final step.
    def test_nothing_outlasts_a_reset(self, calls_before):
        for line in itertools.count():
            env = aow.ActionRepeatWrapper(inner := Watching(fake()), 2)
            env = aow.StepLimitWrapper(helpers.Forwarding(env), 2)
            play(env, calls_before)
            if not interrupt(lambda env=env: env.step(ACTION), line):
                break
            self.assertFalse(inner.is_final_step or inner.is_dropped_step, line)
            inner.log.clear()
            env.reset(), play(env, 2)
            self.assertEqual(inner.log, [BEGIN, STEP, STEP, STEP, FINAL, END], line)
        self.assertGreater(line, 100)

    def test_an_episode_with_a_lost_step_is_never_counted(self):
        for line in itertools.count():
            inner = testing.FakeEnvironment(
                [FLOAT, specs.Array((), 'f')], episode_length=6
            )
            inner = aow.ActionRepeatWrapper(
                aow.SelectObservationsWrapper(inner, '0'), 2
            )
            env = aow.EpisodeStatisticsWrapper(inner)
            env.reset()
            if not interrupt(lambda env=env: env.step(ACTION), line):
                break
            while env.step(ACTION).mid():
                pass
            with contextlib.suppress(ValueError):  # No episode has been counted.
                self.assertEqual(env.get_statistics()['length'], 3, line)
        self.assertGreater(line, 100)


def interrupt(call, line):
    """Interrupts a call at so many lines into our package. Returns whether it did."""
    lines = itertools.count()

    def trace(frame, event, _):
        if not frame.f_globals['__name__'].startswith('acme_obs_wrappers'):
            return None
        if event == 'line' and next(lines) == line:
            raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(before)
    return False
