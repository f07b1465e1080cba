"""Fake Gym environments, and a comparison of our Atari chain with Acme's."""

import collections

import gymnasium
import numpy as np
from gymnasium import spaces

import acme_files
import acme_obs_wrappers as aow
import helpers

# Each option of AtariWrapper, and the settings of Acme's launchers.
LAUNCHER = {'to_float': True, 'max_episode_len': 108_000}
ONE_RGB_FRAME = {**LAUNCHER, 'num_stacked_frames': 1, 'grayscaling': False}
OPTIONS = {
    'defaults': {},
    'clipped': {'max_abs_reward': 0.5},
    'no_limits': {'max_abs_reward': 0, 'max_episode_len': np.inf},
    'oblong': {'scale_dims': (31, 200)},
    'unscaled': {'scale_dims': None, 'max_episode_len': 0},
    'no_repeat': {'action_repeats': 1, 'pooled_frames': 1},
    'unpooled': {'pooled_frames': 1},
    'all_pooled': {'action_repeats': 5, 'pooled_frames': 5},
    'life_loss': {'zero_discount_on_life_loss': True},
    'lives': {'expose_lives_observation': True},
    'two_stacked': {'num_stacked_frames': 2},
    'flattened': {'flatten_frame_stack': True},
    'limited': {'max_episode_len': 41, 'zero_discount_on_life_loss': True},
    'colour': {'grayscaling': False},
    'dqn': LAUNCHER,
    'r2d2': {**ONE_RGB_FRAME, 'flatten_frame_stack': True},
    'muzero': {**ONE_RGB_FRAME, 'to_float': False, 'zero_discount_on_life_loss': True},
}


class Sampling(gymnasium.Env):
    """Observes seeded samples of a space, and keeps the actions that it gets."""

    def __init__(self, observation_space=None, action_space=None, length=3):
        self.observation_space = observation_space or spaces.Box(0, 1, (2,))
        self.action_space = action_space or spaces.Discrete(3)
        self.length, self.ending = length, (True, False)
        self.seeds, self.actions, self.shown = [], [], []

    def observe(self):
        self.shown.append(self.observation_space.sample())
        return self.shown[-1]

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.steps = 0
        return self.observe(), {'steps': 0}

    def step(self, action):
        self.actions.append(action)
        self.steps += 1
        ending = self.ending if self.steps == self.length else (False, False)
        return self.observe(), self.steps, *ending, {'steps': self.steps}


class Game(gymnasium.Env):
    """Stands in for ALE. Patches of any colours appear, and lives come and go."""

    def __init__(self, shape=(21, 16), length=50, truncates=False, reuses=False):
        self.observation_space = spaces.Box(0, 255, (*shape, 3), np.uint8)
        self.action_space = spaces.Discrete(4)
        self.length, self.truncates, self.reuses = length, truncates, reuses
        self.random = np.random.default_rng(0)
        self.screen = np.zeros((*shape, 3), np.uint8)
        self.actions = []

    @property
    def ale(self):
        return self

    def lives(self):
        return 9 - self.frame // 7 + 2 * (self.frame // 22)

    def draw(self):
        if self.frame % 30 < 20:  # The rest of the time it stands still.
            size = len(self.screen)
            top, height = (
                self.random.integers(size),
                self.random.choice([1, 1, 3, size]),
            )
            patch = self.screen[top : top + height, self.frame % 3 :]
            patch[...] = self.random.integers(256, size=patch.shape)
        return self.screen if self.reuses else self.screen.copy()

    def reset(self, *, seed=None, options=None):
        self.frame = 0
        return self.draw(), {}

    def step(self, action):
        self.actions.append(action)
        self.frame += 1
        reward, ends = self.random.normal() * action, self.frame == self.length
        ending = ends and not self.truncates, ends and self.truncates
        return self.draw(), reward, *ending, {'frame': self.frame}


class Cartridge(Game):
    """A game that names its actions, counts its frames, and may skip some."""

    def __init__(self, frameskip=1, names=('NOOP', 'FIRE', 'RIGHT', 'LEFT'), **options):
        super().__init__(**options)
        self._frameskip, self.names, self.frame = frameskip, names, 0

    def get_action_meanings(self):
        return list(self.names)

    def getEpisodeFrameNumber(self):
        return self.frame

    def step(self, action):
        return skip(super().step, action, self._frameskip)


def skip(step, action, count):
    """Takes up to `count` of a Gym environment's steps as one."""
    total = 0.0
    for _ in range(count):
        observation, reward, terminated, truncated, info = step(action)
        total += reward
        if terminated or truncated:
            break
    return observation, total, terminated, truncated, info


class Skipping(gymnasium.Wrapper):
    def step(self, action):
        return skip(self.env.step, action, 4)


class AsGame(aow.EnvironmentWrapper):
    """Lets a `FakeEnvironment` pass for a game, whose lives come and go."""

    unwrapped = ale = property(lambda self: self)

    def get_action_meanings(self):
        return ['NOOP', 'FIRE', 'RIGHT']

    def lives(self):
        return 2 - self.tick // 7 % 2


def atari(game, seed=None, **options):
    return aow.AtariWrapper(aow.GymAtariAdapter(game, seed=seed), **options)


def assert_plays_as_acme(make, options, steps, ours=atari, acmes=acme_files.atari):
    """Compares every spec and field, and counts each (step type, discount) seen."""
    env, options = ours(make(), 1, **options), dict(options)
    flatten = options.pop('flatten_frame_stack', False)  # Acme's releases lack it.
    twin, seen = acmes(make(), 1, **options), collections.Counter()
    for role in 'observation', 'action', 'reward', 'discount':
        got, wanted = (getattr(x, f'{role}_spec')() for x in (env, twin))
        if flatten and role == 'observation':
            wanted = wanted.replace(shape=_merged(wanted.generate_value()).shape)
        assert repr(got) == repr(wanted), (got, wanted)
    for action in np.random.default_rng(0).integers(
        env.action_spec().num_values, size=steps
    ):
        got, wanted = env.step(action), twin.step(action)
        observation = wanted.observation
        if flatten:
            observation = _merged(observation)
        if options.get('expose_lives_observation'):  # Acme's int breaks its own spec.
            observation = observation[0], float(observation[1])
        helpers.assert_same(got, wanted._replace(observation=observation))
        seen[got.step_type.name, got.discount] += 1
    helpers.assert_same(env.raw_observation, twin.raw_observation)
    return seen


def _merged(stack):
    return stack.reshape(*stack.shape[:-2], -1)
