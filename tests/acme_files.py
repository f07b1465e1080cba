"""Acme's own Gym and Atari wrappers, run from its installed files.

`import acme.wrappers` fails on most installs, and these files use Gym and names that
NumPy has dropped. So each is run alone, with stand-ins for those imports.
"""

import builtins
import types
from importlib import metadata

import gymnasium
import numpy as np
from dm_env import specs

_numpy = types.ModuleType('numpy')
vars(_numpy).update(vars(np), float=float, product=np.prod)
_wrappers = types.SimpleNamespace()
_types = types.SimpleNamespace(Nest=object, NestedArray=object, NestedSpec=object)
_STAND_INS = {
    'acme': types.SimpleNamespace(specs=specs, types=_types),
    'acme.wrappers': _wrappers,
    'gym': gymnasium,
    'numpy': _numpy,
}


def _load(name):
    def stand_in(name, *rest):
        return _STAND_INS.get(name) or builtins.__import__(name, *rest)

    path = metadata.distribution('dm-acme').locate_file(f'acme/wrappers/{name}.py')
    module = types.ModuleType(f'acme.wrappers.{name}')
    module.__builtins__ = {**vars(builtins), '__import__': stand_in}
    exec(compile(path.read_text(), str(path), 'exec'), vars(module))
    setattr(_wrappers, name, module)
    return module


_load('base')
_load('frame_stacking')
AtariWrapper = _load('atari_wrapper').AtariWrapper
GymWrapper = _load('gym_wrapper').GymWrapper
GymAtariAdapter = _wrappers.gym_wrapper.GymAtariAdapter


class OldApi(gymnasium.Wrapper):
    """A Gymnasium environment as Acme's adapters expect it, seeded at first."""

    def __init__(self, env, seed=None):
        super().__init__(env)
        self.next_seed = seed

    @property
    def ale(self):
        return self.unwrapped.ale

    def reset(self):
        seed, self.next_seed = self.next_seed, None
        return self.env.reset(seed=seed)[0]

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        info['TimeLimit.truncated'] = truncated and not terminated
        return observation, reward, terminated or truncated, info


def atari(game, seed=None, **options):
    """Acme's adapter and wrapper around a Gymnasium game."""
    return AtariWrapper(GymAtariAdapter(OldApi(game, seed)), **options)
