"""The manual's recipes, and what their twins are built from."""

import functools

import numpy as np

import helpers
import reference
import simulators  # noqa: F401 (it skips the tests where dm_control is missing)

# isort: split
from dm_control.suite.wrappers import action_scale


@functools.cache
def recipes(page):
    """The names that a page of the manual defines."""
    return helpers.run_page(helpers.ROOT / 'docs' / f'{page}.md')


class Twin:
    """Builds each observation from the raw ones of the episode so far."""

    def __init__(self, env, build, repeat=1, look=lambda observation: observation):
        self._env, self._build, self._look = reference.Repeat(env, repeat), build, look
        self._bare = env

    @property
    def physics(self):
        return self._bare.physics

    def step(self, action):
        timestep = self._env.step(action)
        if timestep.first():
            self._seen = []
        else:
            timestep = timestep._replace(
                reward=np.float32(timestep.reward),
                discount=np.float32(timestep.discount),
            )
        self._seen.append(self._look(timestep.observation))
        return timestep._replace(observation=self._build(self._seen))


def last_three(frames):
    return ([frames[0]] * 2 + frames)[-3:]


def vector(arrays):
    return np.concatenate([np.ravel(x) for x in arrays]).astype(np.float32)


def scaled(env):
    return action_scale.Wrapper(env, -1.0, 1.0)
