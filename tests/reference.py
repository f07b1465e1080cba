"""Slow and obvious versions of the wrappers, which share no code with them.

Each keeps a copy of the whole episode, and works every timestep out afresh. `chosen`
is a collection of exact paths, or None for all leaves.
"""

import collections
import copy
import itertools
from collections.abc import Mapping

import dm_env
import numpy as np
from dm_env import specs
from PIL import Image

TO_FLOAT = {'float64': 'float32', 'int64': 'float32', 'uint8': 'float32'}
NARROW = {'float64': 'float32', 'int64': 'int32'}


def _items(nest, path):
    """(key, path) for each item of a container, or None for a leaf."""
    prefix = f'{path}/' if path else ''
    if isinstance(nest, Mapping):
        return [(key, prefix + key) for key in nest]
    if hasattr(nest, '_fields'):
        return [(i, prefix + field) for i, field in enumerate(nest._fields)]
    if isinstance(nest, (list, tuple)):
        return [(i, path) for i in range(len(nest))]
    return None


def _like(nest, items):
    if isinstance(nest, Mapping):
        return type(nest)(items)
    if not hasattr(nest, '_fields'):
        return type(nest)(items.values())
    if len(items) == len(nest):
        return type(nest)(*items.values())
    return {nest._fields[i]: item for i, item in items.items()}


def map_leaves(function, *nests, chosen=None, path=''):
    """Maps the chosen leaves. The others are taken from the last nest."""
    items = _items(nests[0], path)
    if items is None:
        return function(*nests) if chosen is None or path in chosen else nests[-1]
    return _like(
        nests[0],
        {
            key: map_leaves(function, *(x[key] for x in nests), chosen=chosen, path=at)
            for key, at in items
        },
    )


def leaves(nest, path='', sort=False):
    """(path, leaf) for each leaf."""
    items = _items(nest, path)
    if items is None:
        return [(path, nest)]
    items = sorted(items) if sort else items
    return [pair for key, at in items for pair in leaves(nest[key], at, sort)]


def _keep(nest, kept, path=''):
    items = _items(nest, path)
    if items is None:
        return nest
    result = {}
    for key, at in items:
        paths = [p for p, _ in leaves(nest[key], at)]
        holds_a_place = at == path and _items(nest[key], at) is not None
        if not paths or holds_a_place or any(p in kept for p in paths):
            result[key] = _keep(nest[key], kept, at)
    return _like(nest, result)


POISON = 'An observation that fits no spec'


class Link:
    """Knows by the fake at the bottom, where it counts them, which episode it is in.

    A subclass defines `_reset` and `_step`. With no episode under way, `step` resets.
    """

    trait = None  # What it does that rules out some links further out.
    is_final = False  # Whether this step is the last, by a cut further out.
    is_over = True  # Only a link that just changes values joins a running episode.

    def __init__(self, env):
        self._env, self._began_in = env, object()

    def reset(self):
        self.is_over = True
        return self._note(self._reset())

    def step(self, action):
        if self.is_over:
            return self.reset()
        try:
            return self._note(self._step(action))
        except BaseException:
            self.is_over = (
                self.episode != self._began_in
                or getattr(self.links[-1]._env, 'has_sent_last', False)
                or any(link.is_over for link in self.links)
            )
            raise

    def _note(self, timestep):
        self.is_over, self._began_in = timestep.last(), self.episode
        return timestep

    @property
    def episode(self):
        return getattr(self._env, 'episode', None)

    @property
    def links(self):
        """This link, and all those further in."""
        return [self, *getattr(self._env, 'links', [])]

    def end(self):
        """Hears of a cut further out."""

    def step_inner(self, action, is_final):
        """Steps, and tells all links further in whether that ends the episode."""
        before = [(link, link.is_final) for link in self.links[1:]]
        try:
            for link, _ in before:
                link.is_final = is_final
            return _refuse_poison(self._env.step(action))
        finally:
            for link, was_final in before:
                link.is_final = was_final


def traits(env):
    return {link.trait for link in getattr(env, 'links', [])}


def _with_trait(link, trait):
    link.trait = trait
    return link


def _refuse_poison(timestep):
    if timestep.observation is POISON:
        raise ValueError(POISON)
    return timestep


class _Replay(Link):
    """Computes each timestep from the list of the episode's inner timesteps."""

    is_over = False

    def __init__(self, env, compute, act=lambda action: action):
        super().__init__(env)
        self._compute, self._act = compute, act
        self._seen, self._seen_in, self.action = [], None, None

    def _next(self, timestep):
        if timestep.first() or self.episode != self._seen_in:
            self._seen, self._seen_in = [], self.episode
        self._seen.append(copy.deepcopy(_refuse_poison(timestep)))
        return self._compute(self._seen)

    def _reset(self):
        self._seen = []
        return self._next(self._env.reset())

    def _step(self, action):
        self.action = copy.deepcopy(action)
        return self._next(self._env.step(self._act(action)))


def observing(env, function):
    """Applies a function to each observation."""
    return _Replay(
        env, lambda ts: ts[-1]._replace(observation=function(ts[-1].observation))
    )


def editing(env, role, function):
    """Applies a function to each leaf of the observation, or of the reward."""

    def compute(episode):
        if (value := getattr(episode[-1], role)) is None:
            return episode[-1]
        return episode[-1]._replace(**{role: map_leaves(function, value)})

    return _Replay(env, compute)


def _over_frames(env, function, chosen):
    def compute(episode):
        observation = map_leaves(
            lambda *frames: function([np.asarray(x) for x in frames]),
            *(timestep.observation for timestep in episode),
            chosen=chosen,
        )
        return episode[-1]._replace(observation=observation)

    return _Replay(env, compute)


def _pad(frames, first, fill, count):
    if fill == 'zeros':
        blank = [type(x)() for x in first.flat] if first.dtype == object else None
        first = (
            np.zeros_like(first)
            if blank is None
            else np.reshape(np.array(blank, object), first.shape)
        )
    return ([first] * count + frames)[-count:]


def stack(env, count, fill='zeros', axis=-1, join=None, chosen=None):
    """`join` is None, 'flatten' or 'concatenate'."""

    def function(frames):
        frames = _pad(frames, frames[0], fill, count)
        shape = frames[0].shape
        if join == 'concatenate' and shape:
            return np.concatenate(frames, axis)
        if join == 'flatten' and shape:
            return np.stack(frames, -1).reshape((*shape[:-1], shape[-1] * count))
        return np.stack(frames, axis)

    return _with_trait(_over_frames(env, function, chosen), 'stacks')


def buffer(env, size, interval=1, delay=0, fill='zeros', aggregator=None, chosen=None):
    """A buffer of 1 is stripped, unless it is aggregated."""

    def function(frames):
        arrived = [frames[t] for t in range(0, len(frames) - delay, interval)]
        result = np.stack(_pad(arrived, frames[0], fill, size))
        if aggregator:
            return getattr(np, aggregator)(result, axis=0)
        return result[0, ...] if size == 1 else result

    return _with_trait(_over_frames(env, function, chosen), 'stacks')


def cast(env, spec, table, scale=False, chosen=None, action_spec=None):
    """`spec` tells which observations are indices."""

    def by_table(value, table=table):
        value = np.asarray(value)
        return value.astype(table.get(value.dtype.name, value.dtype))

    def observation(leaf_spec, value):
        if isinstance(leaf_spec, specs.DiscreteArray):
            return by_table(value, NARROW)
        return by_table(value / 255 if scale and value.dtype == np.uint8 else value)

    def compute(episode):
        step_type, reward, discount, value = episode[-1]
        if not step_type.first():
            reward, discount = map_leaves(by_table, (reward, discount))
        value = map_leaves(observation, spec, value, chosen=chosen)
        return dm_env.TimeStep(step_type, reward, discount, value)

    def act(action):
        if action_spec is None:
            return action
        return map_leaves(
            lambda leaf, x: np.asarray(x, leaf.dtype), action_spec, action
        )

    return _Replay(env, compute, act)


def select(env, kept):
    return observing(env, lambda nest: _keep(nest, kept))


def flatten(env, chosen=None, into=None, sort=False):
    def function(nest):
        pairs = leaves(nest, sort=sort)
        parts = [np.ravel(x) for p, x in pairs if chosen is None or p in chosen]
        if into is None:
            return np.concatenate(parts)
        rest = _keep(nest, [p for p, _ in pairs if chosen and p not in chosen])
        return type(nest)({**rest, into: np.concatenate(parts)})

    return observing(env, function)


def _each(env, function, chosen=None):
    return _over_frames(env, lambda frames: function(frames[-1]), chosen)


def expand_scalars(env):
    return _each(env, lambda x: x if x.shape else x.reshape(1))


def channels_first(env, chosen=None):
    link = _each(env, lambda x: np.einsum('...hwc->...chw', x), chosen)
    return _with_trait(link, 'moves channels')


def _over_planes(env, function, chosen):
    """Applies a function to each (H, W) plane of each image."""

    def planes(x):
        if x.ndim == 2:
            return function(x)
        axis = -1 if x.ndim == 3 else 0
        return np.stack([planes(part) for part in np.moveaxis(x, axis, 0)], axis)

    return _each(env, planes, chosen)


def resize(env, height, width, method, chosen=None):
    """For Pillow's methods."""
    code = getattr(getattr(Image, 'Resampling', Image), method.upper())

    def function(plane):
        image = Image.fromarray(plane.astype('f4' if plane.dtype.kind == 'f' else 'u1'))
        return np.array(image.resize((width, height), code), plane.dtype)

    return _over_planes(env, function, chosen)


def crop(env, top, left, height, width, chosen=None):
    return _over_planes(env, lambda x: x[top:, left:][:height, :width], chosen)


def grayscale(env, keep_dim, chosen=None):
    """With Gymnasium's weights."""

    def function(image):
        weighted = image.astype(float) * [0.2125, 0.7154, 0.0721]
        return weighted.sum(-1, keepdims=keep_dim).astype(image.dtype)

    link = _each(env, function, chosen)
    return _with_trait(link, None if keep_dim else 'drops channels')


def _rewarding(env, function):
    """`function` takes a leaf's rewards of this episode, in float64, and its number."""

    def compute(episode):
        if episode[-1].first():
            return episode[-1]
        numbers = itertools.count()

        def reward(*values):
            dtype = np.asarray(values[0]).dtype
            result = function(np.array(values, float), next(numbers))
            return np.asarray(result, dtype if dtype.kind == 'f' else float)

        rewards = [timestep.reward for timestep in episode if not timestep.first()]
        return episode[-1]._replace(reward=map_leaves(reward, *rewards))

    return _Replay(env, compute)


def scale_reward(env, scale):
    return _rewarding(env, lambda rewards, _: rewards[-1] * scale)


def clip_reward(env, low, high):
    return _rewarding(env, lambda rewards, _: np.clip(rewards[-1], low, high))


def _deviation(samples):
    has_moved = (np.array(samples) != samples[0]).any(axis=0)
    return np.where(has_moved, np.sqrt(np.var(samples, axis=0) + 1e-8), 1)


def normalize_reward(env, gamma):
    returns = collections.defaultdict(list)

    def function(rewards, number):
        terms = (gamma**age * x for age, x in enumerate(rewards[::-1]))
        returns[number].append(sum(terms))
        return rewards[-1] / _deviation(returns[number])

    return _rewarding(env, function)


def normalize(env, clip=np.inf, chosen=None):
    seen = []

    def standardize(*values):
        if (dtype := np.asarray(values[-1]).dtype).kind != 'f':
            return values[-1]
        samples = np.array(values, float)
        result = (samples[-1] - samples.mean(axis=0)) / _deviation(samples)
        return np.asarray(np.clip(result, -clip, clip), dtype)

    def function(observation):
        seen.append(observation)
        return map_leaves(standardize, *seen, chosen=chosen)

    return observing(env, function)


def _sum(*values):
    return sum(np.asarray(value, float) for value in values)


def delay(env, period):
    def compute(episode):
        if episode[-1].first():
            return episode[-1]
        rewards = [timestep.reward for timestep in episode if not timestep.first()]
        owed = len(rewards) if period is None else (len(rewards) - 1) % period + 1
        is_due = owed == period or episode[-1].last() or link.is_final

        def pay(*values):
            return np.asarray(_sum(*values) * is_due, np.asarray(values[0]).dtype)

        return episode[-1]._replace(reward=map_leaves(pay, *rewards[-owed:]))

    link = _with_trait(_Replay(env, compute), None if period == 1 else 'holds')
    link.is_over = True
    return link


def canonical(env, action_spec, clip=False):
    def scale(leaf, action):
        if leaf.dtype.kind != 'f' or not hasattr(leaf, 'minimum'):
            return action
        action = np.asarray(np.clip(action, -1, 1) if clip else action, leaf.dtype)
        low, high = leaf.minimum, leaf.maximum
        result = np.asarray(low + (high - low) * ((action + 1) / 2), leaf.dtype)
        result = np.where(action < 1, np.minimum(result, high), result)
        return np.where(action == 1, high, result)

    return _Replay(env, lambda x: x[-1], lambda x: map_leaves(scale, action_spec, x))


def with_action_and_reward(env, action_spec, reward_spec, join, zero_first=False):
    """`join` takes the observation, the action and the reward."""

    def blank(leaf):
        lowest = 0 if zero_first else getattr(leaf, 'minimum', 0)
        if np.isinf(lowest).any():
            lowest = np.where(np.isinf(lowest), np.minimum(leaf.maximum, 0), lowest)
        return np.full(leaf.shape, lowest, leaf.dtype)

    def compute(episode):
        timestep = episode[-1]
        if timestep.first():
            action, reward = map_leaves(blank, (action_spec, reward_spec))
        else:
            action, reward = link.action, timestep.reward
        return timestep._replace(observation=join(timestep.observation, action, reward))

    link = _with_trait(_Replay(env, compute), 'shows rewards')
    return link


class Cut(Link):
    """Ends the episode where `cuts(steps, action)` holds, and announces a `limit`."""

    def __init__(self, env, cuts, limit=None):
        super().__init__(env)
        self._cuts, self._limit = cuts, limit

    def _reset(self):
        self._steps = 0
        return _refuse_poison(self._env.reset())

    def _step(self, action):
        is_final = self._steps + 1 == self._limit
        self.is_over = is_final  # If the step fails, the LAST is lost with it.
        timestep = self.step_inner(action, is_final or self.is_final)
        self._steps = 0 if timestep.first() else self._steps + 1
        if not (timestep.mid() and self._cuts(self._steps, action)):
            return timestep
        for link in self.links:
            link.is_over = True
            link.end()
        return timestep._replace(step_type=dm_env.StepType.LAST)


class Repeat(Link):
    """For a single discount."""

    def __init__(self, env, count):
        super().__init__(env)
        self._count = count

    def _reset(self):
        return _refuse_poison(self._env.reset())

    def _step(self, action):
        timesteps = []
        while len(timesteps) < self._count and all(x.mid() for x in timesteps):
            is_final = self.is_final and len(timesteps) + 1 == self._count
            timesteps.append(copy.deepcopy(self.step_inner(action, is_final)))
        if timesteps[-1].first():
            return timesteps[-1]
        weights = [1.0]
        for timestep in timesteps:
            weights.append(weights[-1] * np.float64(timestep.discount))

        def total(*rewards):
            result = sum(_sum(x) * weight for x, weight in zip(rewards, weights))
            return np.asarray(result, np.asarray(rewards[0]).dtype)

        return timesteps[-1]._replace(
            reward=map_leaves(total, *(timestep.reward for timestep in timesteps)),
            discount=np.asarray(weights[-1], np.asarray(timesteps[0].discount).dtype),
        )


class NoopStarts(Link):
    """Takes a fixed number of no-ops."""

    def __init__(self, env, noop, count):
        super().__init__(env)
        self._noop, self._count = noop, count

    def _start(self, timestep):
        if not _refuse_poison(timestep).first():
            return timestep
        for _ in range(self._count):
            timestep = self._env.step(self._noop)
            if timestep.last():
                timestep = self._env.reset()
        return dm_env.restart(timestep.observation)

    def _reset(self):
        return self._start(self._env.reset())

    def _step(self, action):
        return self._start(self._env.step(action))


class Statistics(Link):
    """Keeps the episodes that it saw whole."""

    def __init__(self, env, count):
        super().__init__(env)
        self._count, self._rewards, self._finished = count, None, []

    def _reset(self):
        return self._watch(self._env.reset)

    def _step(self, action):
        return self._watch(lambda: self._env.step(action))

    def _watch(self, call):
        rewards, self._rewards = self._rewards, None  # An error spoils the episode.
        timestep = _refuse_poison(call())
        if timestep.first():
            self._rewards = []
        elif rewards is not None:
            self._rewards = [*rewards, copy.deepcopy(timestep.reward)]
        if timestep.last():
            self.end()
        return timestep

    def end(self):
        if self._rewards:
            self._finished.append(self._rewards)
        self._rewards = None

    def get_statistics(self):
        if not (episodes := self._finished[-self._count :]):
            raise ValueError('No episode has finished')
        returns = [map_leaves(_sum, *rewards) for rewards in episodes]
        return {
            'return': map_leaves(lambda *x: np.mean(x, axis=0), *returns),
            'length': np.mean([len(rewards) for rewards in episodes]),
        }
