"""Replaces `make_env` and the wrappers in TD-MPC2's `envs/dmcontrol.py`.

Keep that file's import of `envs.tasks`, which adds TD-MPC2's own tasks to the suite.
Observations and rewards are exactly TD-MPC2's, once its `TensorWrapper` has turned them
into tensors. These differ:

- `action_space` is float32, as the agent's actions are, and not float64.
- A task that ends before 500 steps gives `done`. TD-MPC2 ignores that end.
- `render` takes no size or camera. TD-MPC2 passes none.
"""

from __future__ import annotations

import contextlib
from typing import Any

# PyTorch's GPU builds load triton when the first optimiser is made. If dm_control has
# loaded OSMesa by then, their two copies of LLVM clash, and the process crashes.
with contextlib.suppress(ImportError):
    import triton  # noqa: F401

import gymnasium
from dm_control import suite

import acme_obs_wrappers as aow
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class OldGymApi(gymnasium.Wrapper):
    """TD-MPC2 takes one value from `reset`, and four from `step`."""

    max_episode_steps = 500

    def reset(self) -> Any:
        """Returns the first observation."""
        return self.env.reset()[0]

    def step(self, action: Any) -> tuple[Any, Any, bool, dict[str, bool]]:
        """Returns the observation, the reward, `done` and the info."""
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated or truncated, {'terminated': terminated}


def make_tdmpc2(cfg: Any) -> OldGymApi:
    """Observes one float32 vector, or (9, 64, 64) uint8 if `cfg.obs` is 'rgb'."""
    domain, task = cfg.task.replace('-', '_').split('_', 1)
    domain = {'cup': 'ball_in_cup', 'pointmass': 'point_mass'}.get(domain, domain)
    camera = 2 if domain == 'quadruped' else 0
    env = suite.load(domain, task, task_kwargs={'random': cfg.seed})
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, 2))
    if cfg.obs == 'rgb':
        env = aow.MujocoPixelWrapper(env, height=64, width=64, camera_id=camera)
        env = aow.FrameStackingWrapper(
            aow.ImageLayoutWrapper(env),
            3,
            fill_behavior='first',
            axis=0,
            concatenate=True,
        )
    else:
        env = aow.FlattenObservationWrapper(env)
    env = aow.StepLimitWrapper(aow.SinglePrecisionWrapper(env), 500)
    view = {'height': 384, 'width': 384, 'camera_id': camera}
    return OldGymApi(GymnasiumAdapter(env, render_mode='rgb_array', render_kwargs=view))
