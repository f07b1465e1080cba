"""A fake Gym task with all that a trip through a chain could lose, and a comparison."""

import gymnasium
import numpy as np
from gymnasium import spaces

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class Robot(gymnasium.Env):
    """Wanders at random, reuses its info, and succeeds at some given steps."""

    metadata = {'render_modes': ['rgb_array'], 'render_fps': 20}
    gravity = 9.8

    def __init__(self, successes=(), length=6, render_mode=None, actions=None):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = spaces.MultiDiscrete([3, 4]) if actions is None else actions
        self.successes, self.length, self.render_mode = successes, length, render_mode
        self.info, self.closes, self.options = {'log': {'at': np.zeros(2)}}, 0, []

    def observe(self):
        self.info['log']['at'][:] = self.position
        self.info['is_success'] = self.steps in self.successes
        return self.position.copy()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.options.append(options)
        self.steps = 0
        self.position = self.np_random.random(2) + (options or {}).get('offset', 0)
        return self.observe(), self.info

    def step(self, action):
        self.steps += 1
        self.position += self.np_random.random(2) * self.gravity + action
        is_over = self.steps == self.length
        ending = is_over and self.position[0] % 1 < 0.5, is_over
        return self.observe(), self.position.sum(), *ending, self.info

    def render(self):
        return np.full((16, 16, 3), self.position.sum() % 256, np.uint8)

    def close(self):
        self.closes += 1


def trip(task, *wrappers, **options):
    """A task that goes in by one adapter, through wrappers, and out by the other."""
    return GymnasiumAdapter(aow.wrap_all(aow.GymWrapper(task), wrappers), **options)


def assert_as_bare(env, bare, steps, options=None, render_every=1):
    """Plays both over several episodes, and returns the endings that came."""
    assert env.observation_space == bare.observation_space
    assert env.action_space == bare.action_space
    assert (env.render_mode, env.metadata) == (bare.render_mode, bare.metadata)
    bare.action_space.seed(0)
    seeds, is_over, endings = iter([5, None, 6]), True, set()
    for i in range(steps):
        if is_over:
            seed, is_over = next(seeds, None), False
            got, wanted = (x.reset(seed=seed, options=options) for x in (env, bare))
        else:
            action = bare.action_space.sample()
            got, wanted = env.step(action), bare.step(action)
            assert got[-1].pop('discount') == (not wanted[2])
            is_over = any(wanted[2:4])
            endings |= {got[2:4]} - {(False, False)}
        np.testing.assert_equal(got, wanted)
        assert got[0] in bare.observation_space
        if bare.render_mode and not i % render_every:
            helpers.assert_same(env.render(), bare.render())
    return endings
