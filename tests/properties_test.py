"""Drawn nests, specs, options and chains, against the naive reference."""

import pickle
import struct

import hypothesis
import numpy as np
from absl.testing import absltest
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import helpers
import strategies
from acme_obs_wrappers import testing
from strategies import LINKS, NESTS, SETTINGS


def _check_chain(draw, links, spec):
    arguments = dict(
        action_spec=strategies.ACTION,
        reward_spec=draw(strategies.REWARDS),
        episode_length=draw(st.integers(1, 7)),
    )
    env = testing.FakeEnvironment(spec, reuse_buffers=draw(st.booleans()), **arguments)
    naive = bottom = testing.FakeEnvironment(spec, **arguments)
    for link in links:
        env, naive = link(draw, env, naive)
    hypothesis.note(repr(env))
    calls = st.sampled_from(['step'] * 8 + ['reset', 'pickle'])
    for call in draw(st.lists(calls, min_size=8, max_size=14)):
        if call == 'pickle':
            env = pickle.loads(pickle.dumps(env))
        action = strategies.action(draw, env.action_spec())
        got, wanted = (
            x.reset() if call == 'reset' else x.step(action) for x in (env, naive)
        )
        strategies.assert_twins(env, got, wanted)
        helpers.assert_same(env.last_action, bottom.last_action)


def check_each_wrapper_alone(examples):
    @hypothesis.settings(SETTINGS, max_examples=examples)
    @hypothesis.given(data=st.data(), spec=NESTS)
    def check(link, data, spec):
        _check_chain(data.draw, [link], spec)

    for link in LINKS:
        check(link)


class PropertiesTest(absltest.TestCase):
    def test_each_wrapper_alone(self):
        check_each_wrapper_alone(examples=4)  # tests/slow draws more.

    @hypothesis.settings(SETTINGS, max_examples=100)
    @hypothesis.given(
        st.data(), st.lists(st.sampled_from(LINKS), min_size=2, max_size=4), NESTS
    )
    def test_chains_in_any_order(self, data, links, spec):
        _check_chain(data.draw, links, spec)

    @SETTINGS
    @hypothesis.given(
        st.lists(st.floats(-1e38, 1e38), min_size=2, max_size=2), st.booleans()
    )
    def test_actions_at_the_bounds_are_valid_inside(self, bounds, is_pinned):
        low, high = min(bounds), min(bounds) if is_pinned else max(bounds)
        spec = specs.BoundedArray((1,), np.float64, low, high)
        inner = testing.FakeEnvironment(helpers.FLOAT, spec)
        env = aow.SinglePrecisionWrapper(inner)
        env.reset()
        for bound, exact in (
            (env.action_spec().minimum, low),
            (env.action_spec().maximum, high),
        ):
            env.step(np.full(1, bound))
            self.assertBetween(inner.last_action[0], low, high)
            self.assertAlmostEqual(
                inner.last_action[0], exact, delta=abs(exact) * 2e-7 + 2e-45
            )

    @SETTINGS
    @hypothesis.given(
        st.lists(st.floats(), min_size=1, max_size=8),
        st.sampled_from([(), (2,), (300,)]),
    )
    def test_a_float_is_rounded_or_refused(self, numbers, shape):
        spec = [specs.Array(shape, np.float64)] * len(numbers)
        frame = [np.full(shape, x)[()] for x in numbers]
        env = aow.SinglePrecisionWrapper(helpers.Scripted(spec, [frame]))
        try:
            wanted = struct.unpack(
                f'<{len(numbers)}f', struct.pack(f'<{len(numbers)}f', *numbers)
            )
        except OverflowError:
            self.assertRaisesRegex(ValueError, 'overflows float32', env.reset)
        else:
            helpers.assert_same(
                env.reset().observation, [np.full(shape, x, 'f4') for x in wanted]
            )


if __name__ == '__main__':
    absltest.main()
