"""The tools over whole episodes, and on composer's cameras."""

import functools

from absl.testing import parameterized

import acme_obs_wrappers as aow
import helpers
import simulators
from acme_chains import acmes, baseline
from acme_obs_wrappers import testing
from recorded import record
from simulators import needs_rendering, suite_task


class Faulty(aow.EnvironmentWrapper):
    """From its 20th step on, scales the action or nudges the simulator."""

    def __init__(self, env, gain=1.0, nudge=0.0):
        super().__init__(env)
        self.gain, self.nudge, self.steps = gain, nudge, 0

    def step(self, action):
        self.steps += 1
        if self.steps >= 20:
            action = action * self.gain
            self.physics.data.qvel[-1] += self.nudge
        return self.environment.step(action)


class ResyncTest(parameterized.TestCase):
    TOLERANCE = {'rtol': 1e-4, 'atol': 1e-4}

    def pair(self, domain, **fault):
        theirs, ours = (suite_task(domain, steps=1000) for _ in 'ab')
        return baseline(acmes(), theirs), baseline(aow, Faulty(ours, **fault))

    @parameterized.parameters('walker', 'quadruped')
    def test_with_resync_ours_is_acmes_over_a_whole_episode(self, domain):
        envs = self.pair(domain)
        testing.assert_same(*envs, num_episodes=1, resync=True, **self.TOLERANCE)
        self.assertEqual(envs[1].steps, 1000)

    def test_without_it_they_drift_apart_and_it_says_why(self):
        wanted = r'step \d\d+, .*\n.*control .* step 1, by [.\d]+e-0[78].*resync=True'
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(*self.pair('walker'), **self.TOLERANCE)

    @parameterized.product(
        [
            {'fault': {'gain': 0.99}, 'field': 'control', 'why': 'To allow for'},
            {
                'fault': {'nudge': 0.5},
                'field': '(observation|reward)',
                'why': r"The simulators' control .* step 1, by [.\d]+e-0[78]",
            },
        ],
        domain=['walker', 'quadruped'],
    )
    def test_resync_hides_no_real_fault(self, domain, fault, field, why):
        wanted = f'^The {field} .* at step 20, .*\n{why}'
        with self.assertRaisesRegex(AssertionError, wanted):
            envs = self.pair(domain, **fault)
            testing.assert_same(*envs, resync=True, **self.TOLERANCE)


class ComposerTest(parameterized.TestCase):
    @needs_rendering
    def test_a_composers_camera_is_found_and_stays_on_in_like(self):
        like = simulators.composed(simulators.manipulation_task(), steps=1)
        episode, live = record(aow.RemoveVisionWrapper, like)
        wrap = functools.partial(aow.RemoveVisionWrapper, stop_rendering=True)
        helpers.assert_same(aow.replay(wrap, episode, like=like), live)
        self.assertTrue(like.task.observables['front_close'].enabled)
