"""A fake Gym task that renders."""

import collections

import gymnasium
import numpy as np
from gymnasium import spaces


class Drawn(gymnasium.Env):
    """Its image shows its position, which starts by chance and moves at each step.

    It draws from a generator that no reset seeds, and reuses its image, as some do.
    """

    metadata = {'render_modes': ['rgb_array', 'human'], 'render_fps': 50}
    observation_space = spaces.Dict(position=spaces.Box(0, 999, (1,), np.float64))
    action_space = spaces.Discrete(2)

    def __init__(self, render_mode='rgb_array', length=4, shape=(16, 32, 3)):
        self.render_mode, self.length = render_mode, length
        self.random, self.calls = np.random.default_rng(3), collections.Counter()
        self.screen = np.zeros(shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.calls['reset'] += 1
        self.position = self.random.integers(5) + self.np_random.integers(5)
        self.steps = 0
        return {'position': np.float64([self.position])}, {}

    def step(self, action):
        self.position, self.steps = self.position + 1, self.steps + 1
        observation = {'position': np.float64([self.position])}
        return observation, 1.0, self.steps == self.length, False, {}

    def render(self):
        self.calls['render'] += 1
        self.screen[...] = picture(self.position, self.screen.shape)
        return self.screen


def picture(position, shape=(16, 32, 3)):
    """What the task shows at a position."""
    return ((8 * position + np.indices(shape).sum(0)) % 256).astype(np.uint8)
