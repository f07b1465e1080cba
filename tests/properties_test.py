"""Drawn nests, specs, options and chains, against the naive reference."""

import collections
import pickle
import struct

import hypothesis
import numpy as np
from absl.testing import absltest
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import helpers
import reference
from acme_obs_wrappers import testing

SETTINGS = hypothesis.settings(
    max_examples=200,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
SHAPES = st.sampled_from(
    [(), (1,), (3,), (0,), (2, 2), (2, 0), (2, 3, 2), (1, 2, 3, 1)]
)
NUMBERS = st.sampled_from(['f8', 'f8', 'f8', 'f4', 'f2', 'i8', 'i4', 'u1'])
FILLS = st.sampled_from(aow.FillBehavior)


@st.composite
def bounded_specs(draw):
    shape, dtype = draw(SHAPES), np.dtype(draw(NUMBERS))
    low = draw(st.integers(0 if dtype.kind == 'u' else -20, 20))
    if draw(st.booleans()):
        low = low + np.arange(int(np.prod(shape))).reshape(shape)
    low = low * (0.1 if dtype.kind == 'f' else 1)
    return specs.BoundedArray(shape, dtype, low, low + draw(st.integers(0, 9)), 'name')


LEAVES = st.one_of(
    st.builds(specs.Array, SHAPES, NUMBERS),
    bounded_specs(),
    st.builds(specs.DiscreteArray, st.integers(1, 5), st.sampled_from(['i8', 'u1'])),
    st.builds(specs.Array, SHAPES, st.sampled_from(['?', 'U2', 'S2', 'O'])),
    st.builds(specs.StringArray, SHAPES, st.sampled_from([str, bytes])),
)


def _containers(children):
    keys = st.sampled_from(['z', 'a', 'pixels', 'arm/joint', 'm', 'k', 'b', 'y'])
    dicts = st.dictionaries(keys, children, min_size=1, max_size=4)
    return st.one_of(
        dicts,
        dicts.map(collections.OrderedDict),
        st.lists(children, min_size=1, max_size=2),
        st.tuples(children, children),
        st.builds(helpers.Pair, children, children),
    )


# Many small float64 leaves take a path of their own through the casters.
MANY_DOUBLES = st.lists(
    st.builds(specs.Array, SHAPES, st.just('f8')), min_size=6, max_size=8
)
NESTS = st.one_of(
    st.recursive(LEAVES, _containers, max_leaves=6),
    _containers(LEAVES),
    st.builds(lambda xs, x: dict(zip('zapixelsm', [x, *xs])), MANY_DOUBLES, LEAVES),
)


def _choose(draw, spec, suits=lambda leaf: True):
    """Draws keys under which all leaves suit: (keys, the paths they take)."""
    pairs = reference.leaves(spec)

    def under(key):
        return [(p, x) for p, x in pairs if p == key or p.startswith(f'{key}/')]

    options = sorted({p for p, _ in pairs if all(suits(x) for _, x in under(p))})
    hypothesis.assume(options)
    keys = draw(st.lists(st.sampled_from(options), min_size=1, max_size=9))
    return keys, {p for key in keys for p, _ in under(key)}


def _selection(draw, spec, suits=lambda leaf: True):
    """Draws `keys`, `exclude` or neither: (arguments, the paths that they choose)."""
    pairs = reference.leaves(spec)
    everything = {path for path, _ in pairs}
    how = draw(st.sampled_from(['all', 'exclude', 'keys']))
    if how == 'keys' or not all(suits(leaf) for _, leaf in pairs):
        keys, chosen = _choose(draw, spec, suits)
        return {'keys': keys}, chosen
    if how == 'exclude':
        keys, chosen = _choose(draw, spec)
        if chosen != everything:
            return {'exclude': keys}, everything - chosen
    return {}, everything


def _is_number(leaf):
    return leaf.dtype.kind in 'biuf'


# Each takes (draw, our environment, the naive one), and wraps both alike.
def stack(draw, env, naive):
    count, fill = draw(st.integers(1, 4)), draw(FILLS)
    join = draw(st.sampled_from([None, 'flatten', 'concatenate']))
    arguments, chosen = _selection(draw, env.observation_spec())
    rank = min(
        len(x.shape) for p, x in reference.leaves(env.observation_spec()) if p in chosen
    )
    axes = max(rank, 1) if join else rank + 1
    axis = -1 if join == 'flatten' else draw(st.integers(-axes, axes - 1))
    arguments.update({join: True} if join else {}, fill_behavior=fill, axis=axis)
    return (
        aow.FrameStackingWrapper(env, count, **arguments),
        reference.stack(naive, count, fill.value, axis, join, chosen),
    )


def cast(draw, env, naive):
    spec = env.observation_spec()
    arguments, chosen = _selection(draw, spec)
    dtypes = draw(st.sampled_from([{}, {'int64': 'int16'}, {'bool': 'float32'}]))
    if draw(st.booleans()):
        wrapper, table = aow.SinglePrecisionWrapper, reference.NARROW
    else:
        wrapper, table = aow.SinglePrecisionWrapperFloat, reference.TO_FLOAT
        arguments['scale_uint8'] = draw(st.booleans())
    scale = arguments.get('scale_uint8')
    return (
        wrapper(env, dtypes=dtypes, **arguments),
        reference.cast(naive, spec, {**table, **dtypes}, scale, chosen),
    )


def remove_vision(draw, env, naive):
    keys, dropped = _choose(draw, env.observation_spec())
    kept = {path for path, _ in reference.leaves(env.observation_spec())} - dropped
    hypothesis.assume(kept)
    return aow.RemoveVisionWrapper(env, keys), reference.select(naive, kept)


def guard(draw, env, naive):
    return aow.CopyGuardWrapper(env, read_only=draw(st.booleans())), naive


def select(draw, env, naive):
    arguments, chosen = _selection(draw, env.observation_spec())
    return aow.SelectObservationsWrapper(env, **arguments), reference.select(
        naive, chosen
    )


def flatten(draw, env, naive):
    spec, sort = env.observation_spec(), draw(st.booleans())
    arguments, chosen = _selection(draw, spec, _is_number)
    has_room = isinstance(spec, dict) and 'state' not in spec
    into = 'state' if has_room and draw(st.booleans()) else None
    return (
        aow.FlattenObservationWrapper(env, into=into, sort_keys=sort, **arguments),
        reference.flatten(naive, chosen, into, sort),
    )


def image_layout(draw, env, naive):
    keys, chosen = _choose(draw, env.observation_spec(), lambda x: len(x.shape) > 2)
    return aow.ImageLayoutWrapper(env, keys), reference.channels_first(naive, chosen)


def buffer(draw, env, naive):
    size, interval, delay = (draw(st.integers(low, 3)) for low in (1, 1, 0))
    fill = draw(FILLS)
    aggregator = draw(st.sampled_from([None, None, 'min', 'max', 'median', 'sum']))
    arguments, chosen = _selection(
        draw,
        env.observation_spec(),
        lambda x: not aggregator or (x.dtype.kind in 'if' and 0 not in x.shape),
    )
    wrapper = aow.ObservationBufferWrapper(
        env,
        buffer_size=size,
        update_interval=interval,
        delay=delay,
        aggregator=aggregator,
        fill_behavior=fill,
        strip_singleton_buffer_dim=not aggregator,
        **arguments,
    )
    return wrapper, reference.buffer(
        naive, size, interval, delay, fill.value, aggregator, chosen
    )


def repeat(draw, env, naive):
    count = draw(st.integers(1, 3))
    return aow.ActionRepeatWrapper(env, count), reference.Repeat(naive, count)


LINKS = [
    stack,
    cast,
    remove_vision,
    guard,
    select,
    flatten,
    image_layout,
    buffer,
    repeat,
]
REWARDS = st.sampled_from(
    [None, specs.BoundedArray((), 'f8', 0.1, 0.7), [specs.Array((2,), 'f8')] * 2]
)


def _check_chain(draw, links, spec):
    arguments = dict(
        action_spec=specs.DiscreteArray(2),
        reward_spec=draw(REWARDS),
        episode_length=draw(st.integers(1, 7)),
    )
    env = testing.FakeEnvironment(spec, reuse_buffers=draw(st.booleans()), **arguments)
    naive = testing.FakeEnvironment(spec, **arguments)
    for link in links:
        env, naive = link(draw, env, naive)
    hypothesis.note(repr(env))
    calls = st.sampled_from(['step'] * 8 + ['reset', 'pickle'])
    for call in draw(st.lists(calls, min_size=8, max_size=14)):
        if call == 'pickle':
            env = pickle.loads(pickle.dumps(env))
        got, wanted = (
            x.reset() if call == 'reset' else x.step(np.int32(1)) for x in (env, naive)
        )
        helpers.assert_same(got, wanted)
        pairs = [(env.observation_spec(), got.observation)]
        if not got.first():
            pairs += [
                (env.reward_spec(), got.reward),
                (env.discount_spec(), got.discount),
            ]
        for pair in pairs:
            reference.map_leaves(lambda leaf, value: leaf.validate(value), *pair)


class PropertiesTest(absltest.TestCase):
    def test_each_wrapper_alone(self):
        @hypothesis.settings(SETTINGS, max_examples=40)
        @hypothesis.given(data=st.data(), spec=NESTS)
        def check(link, data, spec):
            _check_chain(data.draw, [link], spec)

        for link in LINKS:
            check(link)

    @SETTINGS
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
