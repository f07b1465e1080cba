"""dm_control's tasks for Stable-Baselines3, and in batches for anyone else.

Shimmy, Gymnasium's own adapter for dm_control, rejects every Acme wrapper. An `_env`
alias gets past that, but Shimmy then seeds the wrapper, and composer never sees the
seed. So use `GymnasiumAdapter`.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any

# PyTorch's GPU builds load triton when the first optimiser is made. If dm_control has
# loaded OSMesa by then, their two copies of LLVM clash, and the process crashes.
with contextlib.suppress(ImportError):
    import triton  # noqa: F401

import gymnasium
from dm_control import suite

import acme_obs_wrappers as aow
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


def make_sb3(domain: str, task: str) -> GymnasiumAdapter:
    """Observes one float32 vector: Stable-Baselines3 crashes on a shape of ()."""
    env = suite.load(domain, task)
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, 2), clip=True)
    env = aow.SinglePrecisionWrapperFloat(aow.FlattenObservationWrapper(env))
    # The default, free camera stands still, and loses a cheetah within 5 m.
    view = {'camera_id': 0}
    return GymnasiumAdapter(env, render_mode='rgb_array', render_kwargs=view)


def train_ppo(domain: str, task: str, num_steps: int, **options: Any) -> Any:
    """Trains PPO on two copies of a task, and returns the model."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env

    envs = make_vec_env(functools.partial(make_sb3, domain, task), n_envs=2)
    return PPO('MlpPolicy', envs, seed=0, **options).learn(num_steps)


def make_batch(domain: str, task: str, size: int) -> gymnasium.vector.VectorEnv:
    """Runs each copy of a task in its own process. `reset(seed=0)` seeds 0, 1, ...

    The workers are spawned, because an OpenGL context does not survive a fork.
    """
    make = functools.partial(make_sb3, domain, task)
    return gymnasium.vector.AsyncVectorEnv([make] * size, context='spawn')
