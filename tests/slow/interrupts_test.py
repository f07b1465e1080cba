"""Interrupts a step at each line of the package in turn."""

import itertools
import sys

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
from boundaries_test import FIRST, MID, REMEMBERING, script
from helpers import FLOAT, observe


@parameterized.named_parameters(REMEMBERING.items())
class InterruptsTest(parameterized.TestCase):
    def test_an_interrupt_at_any_line_leaves_no_wrong_frame(self, wrap):
        allowed = {
            MID: [[1, 2, 10], [2, 5, 10], [0, 0, 10]],
            FIRST: [[0, 5, 10], [0, 0, 10]],
        }
        for step_type, inside in itertools.product(
            allowed,
            [aow.SinglePrecisionWrapper, aow.ActionRepeatWrapper, aow.StepLimitWrapper],
        ):
            for line in itertools.count():
                steps = (FIRST, 1), (MID, 2), (step_type, 5), (MID, 10)
                inner = script(*((t, [x, x]) for t, x in steps), spec=[FLOAT] * 2)
                env = wrap(inside(inner))
                observe(env, 2)
                if not interrupt(lambda env=env: env.step(None), line):
                    break
                if len(inner.timesteps) == 1:  # Otherwise the step was never taken.
                    left, right = np.array(env.step(None).observation).tolist()
                    self.assertEqual(left, right)
                    self.assertIn(left, allowed[step_type], (inside, line))
            self.assertGreater(line, 50)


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
