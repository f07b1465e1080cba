"""Trains Stable-Baselines3's PPO on a dm_control task, and saves a video of it.

`./run ppo` sets it up. It prints the mean return before and after training.
"""

from __future__ import annotations

import contextlib
import ctypes.util
import functools
import os

if ctypes.util.find_library('OSMesa'):
    os.environ.setdefault('MUJOCO_GL', 'osmesa')

# PyTorch's GPU builds load triton when the first optimiser is made. If dm_control has
# loaded OSMesa by then, their two copies of LLVM clash, and the process crashes.
with contextlib.suppress(ImportError):
    import triton  # noqa: F401

# Before dm_control too: some of PyTorch's own libraries can clash in the same way.
import torch
from stable_baselines3 import PPO
from stable_baselines3.common import vec_env

# isort: split
import dm_env
from absl import app, flags
from dm_control import suite

import acme_obs_wrappers as aow
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter

_TASK = flags.DEFINE_string('task', 'walker-stand', 'A suite task: domain-task.')
_STEPS = flags.DEFINE_integer('num_steps', 100_000, 'Actions to take.', lower_bound=1)
_EPISODES = flags.DEFINE_integer('num_episodes', 10, 'To evaluate on.', lower_bound=1)
_SEED = flags.DEFINE_integer('seed', 0, 'Seeds tasks and networks.', lower_bound=0)
_VIDEOS = flags.DEFINE_string('videos', 'videos', 'Where to save the video.')

flags.register_validator(
    'task',
    lambda task: tuple(task.split('-', 1)) in suite.ALL_TASKS and 'lqr' not in task,
    'must be a suite task with bounded actions, such as walker-walk',
)

NUM_ENVS = 8


def make_chain(seed: int) -> dm_env.Environment:
    """One float32 vector, actions in [-1, 1], and a repeat of 4."""
    env = suite.load(*_TASK.value.split('-', 1), task_kwargs={'random': seed})
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, 4), clip=True)
    return aow.SinglePrecisionWrapperFloat(aow.FlattenObservationWrapper(env))


def mean_return(model: PPO, env: dm_env.Environment, num_episodes: int) -> float:
    """Plays episodes with no exploration."""
    normalize = model.get_vec_normalize_env().normalize_obs
    with aow.EpisodeStatisticsWrapper(env, num_episodes) as env:
        for _ in range(num_episodes):
            timestep = env.reset()
            while not timestep.last():
                observation = normalize(timestep.observation)
                timestep = env.step(model.predict(observation, deterministic=True)[0])
        return env.get_statistics()['return']


def main(_: list[str]) -> None:
    """Evaluates, trains, and evaluates again from the same starts."""
    torch.set_num_threads(1)  # More only slow down networks this small.
    episodes, unseen = _EPISODES.value, _SEED.value + NUM_ENVS
    # Built first, so that a lack of OpenGL shows before training and not after it.
    recorded = aow.VideoRecorderWrapper(
        make_chain(unseen), _VIDEOS.value, record_every=episodes
    )
    aow.lower_render_quality(recorded, 'plain')
    recorded.physics.render(1, 1)

    make = functools.partial(GymnasiumAdapter.from_factory, make_chain)
    envs = vec_env.VecNormalize(vec_env.DummyVecEnv([make] * NUM_ENVS))
    # It seeds the environments with `seed`, `seed + 1` and so on.
    model = PPO(
        'MlpPolicy', envs, n_steps=256, batch_size=128, seed=_SEED.value, device='cpu'
    )
    print(f'Return before: {mean_return(model, make_chain(unseen), episodes):.1f}')
    model.learn(_STEPS.value, progress_bar=True)
    envs.close()
    print(f'Return after: {mean_return(model, recorded, episodes):.1f}')
    print(f'The video is in {os.path.abspath(_VIDEOS.value)}')


if __name__ == '__main__':
    app.run(main)
