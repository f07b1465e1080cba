"""Draws nests of specs, and links of a chain, each with its naive twin."""

import collections
import functools
import operator
import re

import hypothesis
import numpy as np
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import helpers
import reference
from acme_obs_wrappers import transforms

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
IMAGES = st.builds(
    lambda shape, dtype, top: (
        specs.Array(shape, dtype)
        if top is None
        else specs.BoundedArray(shape, dtype, 2, top)
    ),
    st.sampled_from([(4, 5, 3), (2, 5, 4, 3)]),
    st.sampled_from(['u1', 'u1', 'f4', 'f8']),
    st.sampled_from([None, 99]),
)
NESTS = st.one_of(
    st.fixed_dictionaries({'z': LEAVES, 'eye': IMAGES}),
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


def _is_float(leaf):
    return leaf.dtype.kind == 'f'


def _is_image(leaf):
    """Bytes or floats, with no two neighbouring axes both longer than a side."""
    shape = leaf.shape
    if len(shape) < 2 or 0 in shape or not (_is_float(leaf) or leaf.dtype == 'u1'):
        return False
    return max(map(min, shape, shape[1:])) == min(_sides(leaf))


def _sides(leaf):
    return leaf.shape if len(leaf.shape) == 2 else leaf.shape[-3:-1]


def _in_order(make, naive, refused=(), may_refuse=()):
    """Makes our wrapper, which must be refused just where the chain has such traits."""
    traits = reference.traits(naive)
    try:
        wrapper = make()
    except ValueError as error:
        if not re.search('inside|outside', str(error)) or not traits & {
            *refused,
            *may_refuse,
        }:
            raise
        hypothesis.reject()
    assert not traits & set(refused), f'{wrapper} should have been refused'
    return wrapper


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
        reference.cast(
            naive, spec, {**table, **dtypes}, scale, chosen, env.action_spec()
        ),
    )


def remove_vision(draw, env, naive):
    keys, dropped = _choose(draw, env.observation_spec())
    kept = {path for path, _ in reference.leaves(env.observation_spec())} - dropped
    hypothesis.assume(kept)
    return aow.RemoveVisionWrapper(env, keys), reference.select(naive, kept)


def guard(draw, env, naive):
    return aow.CopyGuardWrapper(
        env, read_only=draw(st.booleans())
    ), reference.observing(naive, lambda x: x)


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
    make = functools.partial(aow.ImageLayoutWrapper, env, keys)
    wrapper = _in_order(make, naive, may_refuse=['stacks'])
    return wrapper, reference.channels_first(naive, chosen)


def _image_reader(make, naive):
    return _in_order(
        make, naive, ['moves channels'], may_refuse=['stacks', 'drops channels']
    )


def resize(draw, env, naive):
    keys, chosen = _choose(draw, env.observation_spec(), _is_image)
    size = draw(st.tuples(st.integers(1, 7), st.integers(1, 7)))
    method = draw(st.sampled_from(['nearest', 'box', 'bilinear', 'bicubic', 'lanczos']))
    make = functools.partial(aow.ResizeImageWrapper, env, size, keys, method=method)
    return _image_reader(make, naive), reference.resize(naive, *size, method, chosen)


def grayscale(draw, env, naive):
    keys, chosen = _choose(
        draw,
        env.observation_spec(),
        lambda x: _is_image(x) and x.shape[2:][-1:] == (3,),
    )
    keep_dim = draw(st.booleans())
    make = functools.partial(
        aow.GrayscaleWrapper, env, keys, method='gymnasium', keep_dim=keep_dim
    )
    return _image_reader(make, naive), reference.grayscale(naive, keep_dim, chosen)


def crop(draw, env, naive):
    spec = env.observation_spec()
    keys, chosen = _choose(draw, spec, _is_image)
    room = np.min([_sides(x) for p, x in reference.leaves(spec) if p in chosen], axis=0)
    box = {}
    for start, length, side in zip(('top', 'left'), ('height', 'width'), room.tolist()):
        box[start] = draw(st.integers(0, side - 1))
        box[length] = draw(st.integers(1, side - box[start]))
    make = functools.partial(aow.CropImageWrapper, env, keys, **box)
    return _image_reader(make, naive), reference.crop(naive, **box, chosen=chosen)


def expand_scalars(draw, env, naive):
    wrapper = aow.ExpandScalarObservationShapesWrapper(env)
    return wrapper, reference.expand_scalars(naive)


def scale_reward(draw, env, naive):
    scale = draw(st.sampled_from([0.1, -3, 0]))
    return aow.ScaleRewardWrapper(env, scale), reference.scale_reward(naive, scale)


def clip_reward(draw, env, naive):
    limits = draw(st.sampled_from([(-1, 1), (0.3, 0.4), (-np.inf, 20)]))
    return aow.ClipRewardWrapper(env, *limits), reference.clip_reward(naive, *limits)


def _round(value):
    if (dtype := np.asarray(value).dtype).kind != 'f':
        return value
    return np.asarray(np.round(np.asarray(value, float), 5), dtype)


class Rounding(aow.TransformWrapper):
    """Hides the last digits, in which a running variance differs from NumPy's."""

    def make_transforms(self, inner):
        role = self._arguments['role']
        return {role: inner[role].map(lambda x: transforms.Transform(x.spec, _round))}


def _rounded(role, env, naive):
    return Rounding(env, role=role), reference.editing(naive, role, _round)


def normalize(draw, env, naive):
    spec, clip = env.observation_spec(), draw(st.sampled_from([np.inf, 1]))
    keys, chosen = (
        _choose(draw, spec, _is_float) if draw(st.booleans()) else (None,) * 2
    )
    hypothesis.assume(any(_is_float(leaf) for _, leaf in reference.leaves(spec)))
    statistics = aow.RunningStatistics(spec, keys, clip=clip)
    wrapper = aow.NormalizeObservationWrapper(env, statistics)
    return _rounded('observation', wrapper, reference.normalize(naive, clip, chosen))


def normalize_reward(draw, env, naive):
    # With these, both ways to add up a return round alike where it stands still.
    gamma = draw(st.sampled_from([0, 0.5, 1]))
    wrapper = aow.NormalizeRewardWrapper(env, gamma=gamma)
    return _rounded('reward', wrapper, reference.normalize_reward(naive, gamma))


def delay(draw, env, naive):
    period = draw(st.sampled_from([1, 2, 3, None]))
    make = functools.partial(aow.DelayedRewardWrapper, env, period)
    wrapper = _in_order(make, naive, ['shows rewards'] * (period != 1))
    return wrapper, reference.delay(naive, period)


def noop_starts(draw, env, naive):
    count, noop = draw(st.integers(0, 3)), action(draw, env.action_spec())
    make = functools.partial(aow.NoopStartsWrapper, env, noop, count, noop_min=count)
    wrapper = _in_order(make, naive, ['holds'] * (count > 0))
    return wrapper, reference.NoopStarts(naive, noop, count)


def _with_statistics(env, observation):
    """Adds the mean length, and the sum of the mean returns, or else zeros."""
    try:
        found = env.get_statistics()
    except ValueError:
        return helpers.Pair(observation, np.zeros(2))
    total = sum(np.sum(x) for _, x in reference.leaves(found['return']))
    return helpers.Pair(observation, np.array([found['length'], total]))


class ShowingStatistics(aow.TransformWrapper):
    """Puts the statistics into the observation, where they are compared."""

    def make_transforms(self, inner):
        spec = helpers.Pair(inner['observation'].spec, specs.Array((2,), float))
        show = functools.partial(_with_statistics, self.environment)
        return {'observation': transforms.Transform(spec, show)}


def statistics(draw, env, naive):
    count = draw(st.integers(1, 2))
    twin = reference.Statistics(naive, count)
    return (
        ShowingStatistics(aow.EpisodeStatisticsWrapper(env, count)),
        reference.observing(twin, functools.partial(_with_statistics, twin)),
    )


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
        # A function takes the careful path, and a number the quick one.
        delay=draw(st.sampled_from([delay, functools.partial(int, delay)])),
        aggregator=aggregator,
        fill_behavior=fill,
        **arguments,
    )
    return wrapper, reference.buffer(
        naive, size, interval, delay, fill.value, aggregator, chosen
    )


def repeat(draw, env, naive):
    count = draw(st.integers(1, 3))
    make = functools.partial(aow.ActionRepeatWrapper, env, count)
    wrapper = _in_order(make, naive, ['shows rewards'] * (count > 1))
    return wrapper, reference.Repeat(naive, count)


def canonical(draw, env, naive):
    clip, spec = draw(st.booleans()), env.action_spec()
    return aow.CanonicalSpecWrapper(env, clip), reference.canonical(naive, spec, clip)


def concat(draw, env, naive):
    spec = env.observation_spec()

    def suits(nest):
        leaves = [leaf for _, leaf in reference.leaves(nest)]
        return all(_is_number(leaf) and len(leaf.shape) < 2 for leaf in leaves)

    if suits(spec) and draw(st.booleans()):
        return aow.ConcatObservationWrapper(env), reference.flatten(naive, sort=True)
    hypothesis.assume(isinstance(spec, dict) and any(map(suits, spec.values())))
    options = [key for key in spec if suits(spec[key]) and reference.leaves(spec[key])]
    hypothesis.assume(options)
    names = draw(st.lists(st.sampled_from(options), min_size=1))
    naive = reference.observing(naive, lambda x: {name: x[name] for name in names})
    return aow.ConcatObservationWrapper(env, names), reference.flatten(naive, sort=True)


def action_and_reward(draw, env, naive):
    spec, zero_first = env.observation_spec(), draw(st.booleans())
    merge = (
        isinstance(spec, dict)
        and not {'action', 'reward'} & set(spec)
        and draw(st.booleans())
    )

    def merged(observation, action, reward):
        return type(observation)(observation, action=action, reward=reward)

    return (
        aow.ObservationActionRewardWrapper(env, merge=merge, zero_first=zero_first),
        reference.with_action_and_reward(
            naive,
            env.action_spec(),
            env.reward_spec(),
            merged if merge else aow.OAR,
            zero_first,
        ),
    )


def step_limit(draw, env, naive):
    limit = draw(st.sampled_from([1, 2, 3, 5, None]))
    # Where an error ate the FIRST, a limit of 1 is reached before it can warn a delay.
    if limit == 1 and 'holds' in reference.traits(naive):
        limit = 2
    return aow.StepLimitWrapper(env, limit), reference.Cut(
        naive, lambda steps, _: steps == limit, limit
    )


def resign(draw, env, naive):
    # A delay further in would raise at the cut, as it gets no warning of it.
    hypothesis.assume('holds' not in reference.traits(naive))
    wrapper = helpers.Cutting(env, after=2, when=operator.itemgetter('pick'))
    return wrapper, reference.Cut(naive, lambda n, x: n > 1 and bool(x['pick']))


STEP_LINKS = [repeat, step_limit, resign]


LINKS = [
    canonical,
    concat,
    action_and_reward,
    stack,
    cast,
    remove_vision,
    guard,
    select,
    flatten,
    image_layout,
    resize,
    grayscale,
    crop,
    expand_scalars,
    buffer,
    scale_reward,
    clip_reward,
    normalize,
    normalize_reward,
    delay,
    noop_starts,
    statistics,
    *STEP_LINKS,
]
REWARDS = st.sampled_from(
    [None, specs.BoundedArray((), 'f8', 0.1, 0.7), [specs.Array((2,), 'f8')] * 2]
)


ACTION = {
    'push': specs.BoundedArray((2,), 'f8', [-0.8, 0.1], [1.1, 0.3]),
    'pick': specs.DiscreteArray(2),
}


def action(draw, spec):
    """Draws an action that fits a spec like `ACTION`."""
    share = draw(st.sampled_from([0, 0.3, 0.77, 1]))

    def between_bounds(leaf):
        low, high = leaf.minimum, leaf.maximum
        value = np.asarray(low + share * (high - low), leaf.dtype)
        return np.broadcast_to(np.clip(value, low, high), leaf.shape).copy()

    return reference.map_leaves(between_bounds, spec)


def assert_twins(env, got, wanted):
    """Holds a timestep to its twin and to the specs."""
    helpers.assert_same(got, wanted)
    pairs = [(env.observation_spec(), got.observation)]
    if not got.first():
        pairs += [(env.reward_spec(), got.reward), (env.discount_spec(), got.discount)]
    for pair in pairs:
        reference.map_leaves(lambda leaf, value: leaf.validate(value), *pair)
