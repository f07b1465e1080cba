"""Plays a chain live, and records both its ends as `replay` takes and gives them."""

import copy

import numpy as np

import acme_obs_wrappers as aow


def each(function, *nests):
    """Maps over the leaves of nests."""
    first = nests[0]
    if isinstance(first, dict):
        return type(first)({k: each(function, *(x[k] for x in nests)) for k in first})
    if not isinstance(first, (list, tuple)):
        return function(*nests)
    items = [each(function, *row) for row in zip(*nests)]
    return first._make(items) if hasattr(first, '_make') else type(first)(items)


class Recorder(aow.EnvironmentWrapper):
    """Keeps copies of all that passes."""

    def reset(self):
        timestep = self.environment.reset()
        self.rows = {'observation': [copy.deepcopy(timestep.observation)]}
        return timestep

    def step(self, action):
        self.rows.setdefault('action', []).append(copy.deepcopy(action))
        timestep = self.environment.step(action)
        for role in 'reward', 'discount', 'observation':
            value = copy.deepcopy(getattr(timestep, role))
            self.rows.setdefault(role, []).append(value)
        return timestep

    def columns(self):
        return {k: each(lambda *x: np.stack(x), *rows) for k, rows in self.rows.items()}


def without_last_observation(episode):
    """What is left of an episode in the layout 'no_last_observation'."""
    return {**episode, 'observation': each(lambda x: x[:-1], episode['observation'])}


def stacked(env):
    """A chain that shows any shift of the rows, and any frame of another episode."""
    env = aow.ScaleRewardWrapper(aow.ObservationActionRewardWrapper(env), 2.0)
    return aow.FrameStackingWrapper(aow.FlattenObservationWrapper(env), 2)


def played(wrap, env, actions):
    """What an agent on `wrap(env)` sees of one episode, with the given actions."""
    outer = Recorder(wrap(env))
    outer.reset()
    for action in actions:
        outer.step(action)
    return outer.columns()


def record(wrap, env):
    """One episode, as the simulator saw it and as the agent did."""
    outer = Recorder(wrap(inner := Recorder(env)))
    random = np.random.default_rng(0)

    def draw(spec):
        if spec.dtype.kind != 'f':
            return spec.dtype.type(random.integers(spec.minimum, spec.maximum + 1))
        return random.uniform(spec.minimum, spec.maximum, spec.shape).astype(spec.dtype)

    timestep = outer.reset()
    while not timestep.last():
        timestep = outer.step(each(draw, outer.action_spec()))
    return inner.columns(), outer.columns()
