"""ObservationBufferWrapper against composer's own Updater."""

import collections
import functools

import hypothesis
import numpy as np
from absl.testing import absltest
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import helpers
import simulators
from acme_obs_wrappers import testing

# isort: split
from dm_control.composer import observation

SPEC = collections.OrderedDict(
    z=specs.Array((2, 3), np.float64),
    a=specs.BoundedArray((2,), np.uint8, 0, 200),
    m=specs.Array((1,), np.float32),
)


def spread(buffer):
    return np.ptp(buffer, axis=0)


def newest(buffer):
    return buffer[-1]


newest.preserves_bounds = True


class Reading(observation.observable.Generic):
    array_spec = None


class Composed:
    """Feeds an environment's observations through an Updater."""

    def __init__(self, env, pad, strip, **options):
        self._env, self._latest, observables = env, None, collections.OrderedDict()
        for key, spec in env.observation_spec().items():
            observables[key] = Reading(lambda _, key=key: self._latest[key], **options)
            observables[key].configure(enabled=True, array_spec=spec)
        self.updater = observation.Updater(observables, 1, strip, pad)

    def step(self, action):
        timestep = self._env.step(action)
        self._latest = timestep.observation
        if timestep.first():
            self.updater.reset(None, None)
        else:
            self.updater.prepare_for_next_control_step()
            self.updater.update()
        return timestep._replace(observation=self.updater.get_observation())


def steps(minimum):
    """A fixed number of steps, or the top of a range to draw from."""
    return st.tuples(st.just(minimum), st.integers(minimum, 6), st.booleans())


class UpdaterTest(absltest.TestCase):
    @hypothesis.settings(
        max_examples=200, derandomize=True, database=None, deadline=None
    )
    @hypothesis.given(
        size=st.integers(1, 4),
        interval=steps(1),
        delay=steps(0),
        aggregator=st.sampled_from(
            [None, None, 'min', 'max', 'mean', 'median', 'sum', spread, newest]
        ),
        fill=st.sampled_from(aow.FillBehavior),
        strip=st.booleans(),
        length=st.integers(1, 15),
        seed=st.integers(0, 99),
    )
    def test_same_values_and_specs(
        self, size, interval, delay, aggregator, fill, strip, length, seed
    ):
        def options():
            # One generator behind all draws, so that their order matters too.
            random = np.random.default_rng(seed)
            timings = [
                functools.partial(random.integers, low, high + 1) if is_random else high
                for low, high, is_random in (interval, delay)
            ]
            return dict(
                buffer_size=size,
                update_interval=timings[0],
                delay=timings[1],
                aggregator=aggregator,
            )

        def fake(**arguments):
            return testing.FakeEnvironment(SPEC, episode_length=length, **arguments)

        ours = aow.ObservationBufferWrapper(
            fake(reuse_buffers=True),
            fill_behavior=fill,
            strip_singleton_buffer_dim=strip,
            **options(),
        )
        # Composer would strip a buffer of 1 first, and then reduce the leaf's own axis.
        strip = strip and aggregator is None
        theirs = Composed(fake(), fill is aow.FillBehavior.FIRST, strip, **options())
        for _ in range(25):
            helpers.assert_same(ours.step(np.zeros(2)), theirs.step(np.zeros(2)))
        wanted = theirs.updater.observation_spec()
        if aggregator in ('min', 'max', 'mean', 'median'):
            # Composer means to keep these bounds, but misspells `preserves_bounds`.
            wanted['a'] = specs.BoundedArray(
                wanted['a'].shape, wanted['a'].dtype, 0, 200
            )
        self.assertEqual(ours.observation_spec(), wanted)

    def test_on_a_plain_suite_task(self):
        options = dict(buffer_size=3, update_interval=2, delay=1)
        env = aow.ObservationBufferWrapper(simulators.suite_task(steps=9), **options)
        simulators.assert_twins(
            env, Composed(simulators.suite_task(steps=9), False, True, **options)
        )
