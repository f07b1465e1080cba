"""Users' subclasses, for the pickle fixtures. Each release must be able to run them."""

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing, transforms


def make(seed, length=12):
    """A factory that pickles."""
    spec = specs.Array((2,), float)
    return testing.FakeEnvironment(spec, episode_length=length, seed=seed)


class Counting(aow.DelayedRewardWrapper):
    """Has an attribute of its own, under a mangled name."""

    def __init__(self, environment):
        self.__total = 0
        super().__init__(environment, 3)

    def take_step(self, step, action):
        timestep = super().take_step(step, action)
        self.__total += 1
        return timestep._replace(reward=timestep.reward + self.__total)


class Squared(aow.ActionRepeatWrapper):
    """Replaces `make_transforms` whole."""

    def make_transforms(self, inner):
        (leaf,), spec = inner['reward'].leaves, specs.Array((), float)
        return {'reward': transforms.stateless(leaf, spec, np.square)}


class Reporting(aow.EpisodeStatisticsWrapper):
    """Pays the mean return so far, so that its timesteps show its statistics."""

    def step(self, action):
        timestep = super().step(action)
        if timestep.last():
            statistics = self.get_statistics()
            return timestep._replace(
                reward=(statistics['return'], statistics['length'])
            )
        return timestep


class KeepingAll(aow.TransformWrapper):
    """Keeps the specs of an observation that is a dict."""

    def make_transforms(self, inner):
        self.observations = inner['observation']
        return {}
