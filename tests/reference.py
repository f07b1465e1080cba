"""Slow and obvious versions of the wrappers, which share no code with them.

Each keeps a copy of the whole episode, and works every timestep out afresh. `chosen`
is a collection of exact paths, or None for all leaves.
"""

import copy
from collections.abc import Mapping

import dm_env
import numpy as np
from dm_env import specs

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
    """Knows by the fake at the bottom, where it counts them, which episode it is in."""

    def __init__(self, env):
        self._env = env

    @property
    def episode(self):
        return getattr(self._env, 'episode', None)


def _refuse_poison(timestep):
    if timestep.observation is POISON:
        raise ValueError(POISON)
    return timestep


class _Replay(Link):
    """Computes each timestep from the list of the episode's inner timesteps."""

    def __init__(self, env, compute, act=lambda action: action):
        super().__init__(env)
        self._compute, self._act = compute, act
        self._seen, self._seen_in, self.action = [], None, None

    def _next(self, timestep):
        if timestep.first() or self.episode != self._seen_in:
            self._seen, self._seen_in = [], self.episode
        self._seen.append(copy.deepcopy(_refuse_poison(timestep)))
        return self._compute(self._seen)

    def reset(self):
        self._seen = []
        return self._next(self._env.reset())

    def step(self, action):
        self.action = copy.deepcopy(action)
        return self._next(self._env.step(self._act(action)))


def observing(env, function):
    """Applies a function to each observation."""
    return _Replay(
        env, lambda ts: ts[-1]._replace(observation=function(ts[-1].observation))
    )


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

    return _over_frames(env, function, chosen)


def buffer(env, size, interval=1, delay=0, fill='zeros', aggregator=None, chosen=None):
    """A buffer of 1 is stripped, unless it is aggregated."""

    def function(frames):
        arrived = [frames[t] for t in range(0, len(frames) - delay, interval)]
        result = np.stack(_pad(arrived, frames[0], fill, size))
        if aggregator:
            return getattr(np, aggregator)(result, axis=0)
        return result[0, ...] if size == 1 else result

    return _over_frames(env, function, chosen)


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


def channels_first(env, chosen=None):
    return _over_frames(env, lambda x: np.einsum('...hwc->...chw', x[-1]), chosen)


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
        return np.full(leaf.shape, lowest, leaf.dtype)

    def compute(episode):
        timestep = episode[-1]
        if timestep.first():
            action, reward = map_leaves(blank, (action_spec, reward_spec))
        else:
            action, reward = link.action, timestep.reward
        return timestep._replace(observation=join(timestep.observation, action, reward))

    link = _Replay(env, compute)
    return link


class Cut(Link):
    """Ends the episode where `cuts(steps, action)` holds."""

    def __init__(self, env, cuts):
        super().__init__(env)
        self._cuts, self._steps, self._steps_in, self._was_cut = cuts, 0, None, False

    def reset(self):
        self._steps = 0
        timestep = _refuse_poison(self._env.reset())
        self._was_cut = False
        return timestep

    def step(self, action):
        if self._was_cut:
            return self.reset()
        timestep = _refuse_poison(self._env.step(action))
        if timestep.first() or self.episode != self._steps_in:
            self._steps, self._steps_in = 0, self.episode
        self._steps += not timestep.first()
        self._was_cut = timestep.mid() and self._cuts(self._steps, action)
        if self._was_cut:
            return timestep._replace(step_type=dm_env.StepType.LAST)
        return timestep


class Repeat(Link):
    """For a single discount."""

    def __init__(self, env, count):
        super().__init__(env)
        self._count = count

    def reset(self):
        return _refuse_poison(self._env.reset())

    def step(self, action):
        timesteps = []
        while len(timesteps) < self._count and all(x.mid() for x in timesteps):
            timesteps.append(copy.deepcopy(_refuse_poison(self._env.step(action))))
        if timesteps[-1].first():
            return timesteps[-1]
        weights = [1.0]
        for timestep in timesteps:
            weights.append(weights[-1] * timestep.discount)

        def total(*rewards):
            result = sum(reward * weight for reward, weight in zip(rewards, weights))
            return np.asarray(result, np.asarray(rewards[0]).dtype)

        return timesteps[-1]._replace(
            reward=map_leaves(total, *(timestep.reward for timestep in timesteps)),
            discount=np.asarray(weights[-1], np.asarray(timesteps[0].discount).dtype),
        )
