"""No frame crosses an episode boundary, whatever goes wrong and wherever."""

import copy
import pickle
import threading
from concurrent import futures

import dm_env
import hypothesis
from absl.testing import absltest, parameterized
from hypothesis import stateful
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import helpers
import reference
import strategies
from acme_obs_wrappers import testing
from helpers import FLOAT, Forwarding, Scripted, observe


class World(testing.FakeEnvironment):
    """Counts its episodes, and can restart unannounced or send a bad observation."""

    episode, is_poisoned, has_sent_last = 0, False, False
    resets_another_chain = False

    def reset(self):
        self.episode += 1
        return self._send(super().reset())

    def step(self, action):
        return self._send(super().step(action))

    def cut_short(self):
        self._steps_left = 0

    def _send(self, timestep):
        self.has_sent_last = timestep.last()
        if self.resets_another_chain:
            aow.StepLimitWrapper(testing.FakeEnvironment(FLOAT)).reset()
        if self.is_poisoned:
            return timestep._replace(observation=reference.POISON)
        return timestep


def in_worker(call, *arguments):
    with futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(call, *arguments).result()


class Threaded(aow.EnvironmentWrapper):
    """Someone else's wrapper, which calls the inner chain in a worker thread."""

    def reset(self):
        return in_worker(self._environment.reset)

    def step(self, action):
        return in_worker(self._environment.step, action)


class Gate(aow.EnvironmentWrapper):
    """Someone else's wrapper, which fails once, before or after an inner call."""

    def __init__(self, environment, sees_first):
        super().__init__(environment)
        self.fault = None  # (when, how many calls to let by first, the error's class)
        self.sees_first = sees_first  # Whether a wrapper of ours is further in.

    def _maybe_fail(self, now):
        if self.fault and self.fault[0] == now:
            when, wait, error = self.fault
            self.fault = (when, wait - 1, error) if wait else None
            if not wait:
                raise error('On purpose')

    def reset(self):
        self._maybe_fail('before')
        timestep = self._environment.reset()
        self._maybe_fail('after')
        return timestep

    def step(self, action):
        self._maybe_fail('before')
        timestep = self._environment.step(action)
        # Nobody can know of a boundary that is lost before any wrapper of ours sees it.
        if self.sees_first or timestep.mid():
            self._maybe_fail('after')
        return timestep


class Chains(stateful.RuleBasedStateMachine):
    """Does the same to a drawn chain of ours and to its naive twin."""

    @stateful.initialize(
        data=st.data(),
        spec=strategies.NESTS,
        links=st.lists(
            st.sampled_from(
                strategies.LINKS + [strategies.stack] * 6 + strategies.STEP_LINKS
            ),
            min_size=1,
            max_size=4,
        ),
    )
    def build(self, data, spec, links):
        arguments = dict(
            action_spec=strategies.ACTION,
            reward_spec=data.draw(strategies.REWARDS),
            episode_length=data.draw(st.integers(1, 9)),
        )
        # Each list has the world, then the gate before each link.
        self.ours, self.naive = ([World({'in': spec}, **arguments)] for _ in range(2))
        self.env, self.twin = self.ours[0], self.naive[0]
        self.env.resets_another_chain = data.draw(st.booleans())
        for i, link in enumerate(links):
            if data.draw(st.sampled_from([False, False, True])):
                self.env = Threaded(self.env)
            self.ours.append(Gate(self.env, i > 0))
            self.naive.append(Gate(self.twin, i > 0))
            self.env, self.twin = link(data.draw, self.ours[-1], self.naive[-1])
        hypothesis.note(repr(self.env))
        self.episode_of_agent = None  # Of the latest timestep, unless that was LAST.

    def call(self, data, method):
        action = strategies.action(data.draw, self.env.action_spec())
        outcomes = []
        for env in self.env, self.twin:
            try:
                outcomes.append(env.reset() if method == 'reset' else env.step(action))
            except (KeyboardInterrupt, OSError, ValueError) as error:
                assert not vars(error), 'Something was written onto the exception'
                outcomes.append(error)
        got, wanted = outcomes
        if isinstance(wanted, BaseException):
            assert type(got) is type(wanted), outcomes
        else:
            assert not isinstance(got, BaseException), got
            strategies.assert_twins(self.env, got, wanted)
            episode = self.ours[0].episode
            assert got.first() or episode == self.episode_of_agent, 'No FIRST came'
            self.episode_of_agent = None if got.last() else episode
        helpers.assert_same(self.ours[0].last_action, self.naive[0].last_action)

    @stateful.rule(data=st.data(), count=st.integers(1, 3))
    def step(self, data, count):
        for _ in range(count):
            self.call(data, 'step')

    @stateful.rule(data=st.data())
    def reset(self, data):
        self.call(data, 'reset')

    @stateful.rule(
        copier=st.sampled_from([copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
    )
    def copy(self, copier):
        self.env, self.ours = copier((self.env, self.ours))

    @stateful.rule(
        data=st.data(),
        method=st.sampled_from(['step', 'step', 'reset']),
        restarts=st.booleans(),
        fault=st.none()
        | st.tuples(
            st.sampled_from(['before', 'after', 'after']),
            st.sampled_from([0, 0, 1]),
            st.sampled_from([KeyboardInterrupt, OSError, ValueError]),
        ),
    )
    def go_wrong(self, data, method, restarts, fault):
        """With no fault at a gate, the world sends what our innermost must refuse."""
        where = data.draw(st.integers(1, len(self.ours) - 1))
        for parts in self.ours, self.naive:
            parts[0].is_poisoned, parts[where].fault = not fault, fault
            if restarts:
                parts[0].cut_short()
        self.call(data, method)
        for parts in self.ours, self.naive:
            parts[0].is_poisoned, parts[where].fault = False, None
        self.call(data, 'step')


ChainsTest = Chains.TestCase
ChainsTest.settings = hypothesis.settings(  # tests/slow draws more.
    strategies.SETTINGS, max_examples=50, stateful_step_count=10
)


class Script(Scripted):
    """`step` gives or raises the next of `timesteps`. `reset` skips any MID or LAST."""

    def step(self, action):
        if isinstance(timestep := self.timesteps.pop(0), BaseException):
            raise timestep
        return timestep

    def reset(self):
        while not (timestep := self.step(None)).first():
            pass
        return timestep


def script(*steps, spec=FLOAT):
    """An environment that gives (step type, observation) pairs, or raises."""
    env = Script(spec)
    env.timesteps = [
        x if isinstance(x, BaseException) else dm_env.TimeStep(x[0], 0.0, 1.0, x[1])
        for x in steps
    ]
    return env


FIRST, MID, LAST = dm_env.StepType
# The rest of an episode whose FIRST was lost, and then the next episode.
REST = (MID, 5), (FIRST, 10)
REMEMBERING = {
    'stack': lambda env: aow.FrameStackingWrapper(env, 3),
    'buffer': lambda env: aow.ObservationBufferWrapper(env, buffer_size=3),
    'random_buffer': lambda env: aow.ObservationBufferWrapper(
        env, buffer_size=3, delay=int
    ),
}


class Opaque(dm_env.Environment):
    """Someone else's wrapper, which forwards nothing and turns errors into its own."""

    def __init__(self, env):
        self.reset, self.observation_spec = env.reset, env.observation_spec
        self._step = env.step

    reset = observation_spec = action_spec = None

    def step(self, action):
        try:
            return self._step(action)
        except ValueError:
            raise ValueError('Refused') from None


class Bypassing(aow.TransformWrapper):
    """A subclass whose `step` goes round the base."""

    def step(self, action):
        return self._environment.step(action)


@parameterized.named_parameters(REMEMBERING.items())
class BoundariesTest(parameterized.TestCase):
    def assert_starts_afresh(self, env):
        step_type, *_, observation = env.step(None)
        self.assertEqual((step_type, observation.tolist()), (FIRST, [0, 0, 10]))

    def test_a_failed_reset_ends_the_episode(self, wrap):
        for error in OSError(), KeyboardInterrupt():
            env = wrap(script((FIRST, 1), (MID, 2), error, *REST))
            observe(env, 2)
            self.assertRaises(type(error), env.reset)
            self.assert_starts_afresh(env)

    def test_a_first_that_is_refused_further_in_ends_it(self, wrap):
        for between in (
            lambda x: x,
            aow.EnvironmentWrapper,
            Opaque,
            Threaded,
            Bypassing,
            lambda x: Forwarding(Forwarding(x)),
        ):
            inner = script((FIRST, 1), (MID, 2), (FIRST, 1e300), *REST)
            env = wrap(between(aow.SinglePrecisionWrapper(inner)))
            observe(env, 2)
            self.assertRaises(ValueError, env.step, None)
            self.assert_starts_afresh(env)

    def test_so_does_a_first_that_someone_elses_wrapper_loses(self, wrap):
        for start in [(FIRST, 1)], [(FIRST, 1), (MID, 2)]:
            gate = Gate(aow.TransformWrapper(script(*start, (FIRST, 3), *REST)), True)
            observe(env := wrap(gate), len(start))
            gate.fault = 'after', 0, OSError
            self.assertRaises(OSError, env.step, None)
            self.assert_starts_afresh(env)

    def test_a_first_comes_after_an_error_as_the_next_episode_begins(self, wrap):
        inner = script((FIRST, 1), (LAST, 2), (FIRST, 3), *REST)
        observe(env := wrap(gate := Gate(inner, False)), 2)
        gate.fault = 'after', 0, OSError
        self.assertRaises(OSError, env.step, None)
        self.assert_starts_afresh(env)

    def test_a_new_wrapper_carries_on_with_a_running_episode(self, wrap):
        inner = script((FIRST, 1), (MID, 2), (MID, 3))
        inner.reset()
        env = wrap(inner)
        for each in pickle.loads(pickle.dumps(env)), env:
            timestep = [each.step(None) for _ in range(2)][-1]
            self.assertTrue(timestep.mid())
            self.assertEqual(timestep.observation.tolist(), [0, 2, 3])

    def test_someone_elses_wrapper_gets_a_reset_after_last(self, wrap):
        gate = Gate(script((FIRST, 1), (LAST, 2), (FIRST, 10)), False)
        observe(env := wrap(gate), 2)
        gate.step = None
        self.assert_starts_afresh(env)

    def test_a_failed_reset_within_a_subclasss_step_ends_it(self, wrap):
        class Restarting(aow.TransformWrapper):
            def step(self, action):
                timestep = super().step(action)
                return (
                    self.environment.reset() if timestep.observation == 3 else timestep
                )

        inner = script((FIRST, 1), (MID, 2), (MID, 3), (FIRST, 1e300), *REST)
        env = wrap(Restarting(aow.SinglePrecisionWrapper(inner)))
        observe(env, 2)
        self.assertRaises(ValueError, env.step, None)
        self.assert_starts_afresh(env)

    def test_so_does_a_refused_last_though_the_restart_fails_too(self, wrap):
        inner = script((FIRST, 1), (MID, 2), (LAST, 3), OSError(), *REST)
        inner.timesteps[2] = inner.timesteps[2]._replace(reward='no number')
        env = wrap(aow.ActionRepeatWrapper(inner))
        observe(env, 2)
        self.assertRaises(ValueError, env.step, None)
        self.assertRaises(OSError, env.step, None)
        self.assert_starts_afresh(env)

    def test_a_refused_mid_does_not(self, wrap):
        inner = script(
            (FIRST, 1), (MID, 2), (MID, 1e300), KeyboardInterrupt(), (MID, 10)
        )
        env = wrap(aow.SinglePrecisionWrapper(inner))
        observe(env, 2)
        self.assertRaises(ValueError, env.step, None)
        self.assertRaises(KeyboardInterrupt, env.step, None)
        self.assertEqual(env.step(None).observation.tolist(), [1, 2, 10])

    def test_nor_does_a_boundary_in_a_chain_that_the_simulator_holds(self, wrap):
        for between, bad in (aow.SinglePrecisionWrapper, 1e300), (Threaded, 'bad'):
            inner = script((FIRST, 1), (MID, 2), (MID, bad), (MID, 3))
            inner.other, step = wrap(testing.FakeEnvironment(FLOAT)), inner.step
            inner.step = lambda x, inner=inner, step=step: (
                inner.other.reset() and step(x)
            )
            env = wrap(between(inner))
            observe(env, 2)
            self.assertRaises(ValueError, env.step, None)
            self.assertEqual(env.step(None).observation.tolist(), [1, 2, 3])

    def test_a_copy_counts_its_own_boundaries(self, wrap):
        inner = script((FIRST, 1), (MID, 2), (FIRST, 1e300), (MID, 10), (FIRST, 10))
        env = wrap(Threaded(aow.SinglePrecisionWrapper(inner)))
        observe(env, 2)
        for twin in copy.deepcopy(env), pickle.loads(pickle.dumps(env)):
            self.assertRaises(ValueError, twin.step, None)
            self.assert_starts_afresh(twin)
        del inner.timesteps[0]
        self.assertEqual(env.step(None).observation.tolist(), [1, 2, 10])

    def test_nor_does_a_boundary_in_another_thread(self, wrap):
        inner = script((FIRST, 1), (MID, 2), (MID, 10))
        env, other = wrap(inner), wrap(script((FIRST, 1)))
        observe(env, 2)

        def fail(action):
            thread = threading.Thread(target=other.reset)
            thread.start()
            thread.join()
            raise OSError

        inner.step = fail
        self.assertRaises(OSError, env.step, None)
        del inner.step
        self.assertEqual(env.step(None).observation.tolist(), [1, 2, 10])


if __name__ == '__main__':
    absltest.main()
