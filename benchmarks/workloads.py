"""Real tasks, and stand-ins that replay their observations at almost no cost."""

from __future__ import annotations

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable
from typing import Any

import dm_env
import gymnasium
import numpy as np
import tree
from dm_control import composer, suite
from dm_control.locomotion import arenas, tasks, walkers
from dm_control.manipulation import reach
from dm_control.suite.wrappers import pixels
from dm_env import specs

CAMERA = 'walker/egocentric_camera'


def walker() -> dm_env.Environment:
    """The walker, with 3 leaves."""
    return suite.load('walker', 'walk', task_kwargs={'random': 0})


def walker_pixels() -> dm_env.Environment:
    """The walker as one image, which has negative strides."""
    view = {'height': 84, 'width': 84, 'camera_id': 0}
    return pixels.Wrapper(walker(), render_kwargs=view)


def quadruped() -> dm_env.Environment:
    """The quadruped, with 5 leaves and action bounds that are not ±1."""
    return suite.load('quadruped', 'walk', task_kwargs={'random': 0})


def rodent(camera: bool = True) -> dm_env.Environment:
    """The rodent on a floor, with 15 leaves and a 64x64x3 camera."""
    rat = walkers.Rat(observable_options={'egocentric_camera': {'enabled': camera}})
    task = tasks.GoToTarget(
        rat, arenas.Floor(), physics_timestep=0.001, control_timestep=0.02
    )
    rat.observables.get_observable('target').enabled = False
    return composer.Environment(
        task, random_state=0, strip_singleton_obs_buffer_dim=True
    )


def lasting_rodent() -> dm_env.Environment:
    """Lasts 250 steps. The task would end within ten, as an untrained rodent falls."""
    env = rodent()
    env.task.should_terminate_episode = lambda physics: physics.time() > 4.99
    return env


def manipulation() -> dm_env.Environment:
    """A robot arm with an 84x84x3 camera."""
    return composer.Environment(reach.reach_site_vision(), random_state=0)


@dataclasses.dataclass
class Workload:
    """Observations recorded from a task, which still answers for the specs."""

    task: dm_env.Environment
    frames: list[Any]
    observation_spec: Callable[[], Any]

    def edited(self, edit: Callable[[Any], Any]) -> Workload:
        """The same task, with each observation changed."""
        frames = [edit(frame) for frame in self.frames]
        spec = tree.map_structure(lambda x: specs.Array(x.shape, x.dtype), frames[0])
        return Workload(self.task, frames, lambda: spec)


@functools.cache
def record(make: Callable[..., dm_env.Environment], *arguments: Any) -> Workload:
    """Records a few observations."""
    task = make(*arguments)
    action = np.full(task.action_spec().shape, 0.5)
    frames = [task.step(action).observation for _ in range(7)]
    return Workload(task, frames, task.observation_spec)


def contiguous(frame: Any) -> Any:
    """An observation with its arrays copied in C order."""
    return collections.OrderedDict((key, x.copy()) for key, x in frame.items())


def vector(frame: Any) -> np.ndarray:
    """An observation as one float32 vector, as most Gymnasium tasks give it."""
    return np.concatenate(list(frame.values()), axis=None, dtype=np.float32)


def screen_maker() -> Callable[[Any], np.ndarray]:
    """An edit that puts noise, the size of an Atari screen, in each frame's place."""
    random = np.random.default_rng(0)
    return lambda _: random.integers(256, size=(210, 160, 3), dtype=np.uint8)


class Replay(dm_env.Environment):
    """Cycles through a workload. Its specs take as long to get as the real ones."""

    def __init__(self, workload: Workload, reward_type: type = np.float64) -> None:
        """Prepares the timesteps."""
        self._workload = workload
        self._env = workload.task  # As any wrapper of the task would keep it.
        self.reward_spec = workload.task.reward_spec
        if reward_type is not np.float64:
            self.reward_spec = lambda: specs.Array((), reward_type)
        self.discount_spec = workload.task.discount_spec
        self._first = dm_env.restart(workload.frames[0])
        self._rest = itertools.cycle(
            [dm_env.transition(reward_type(0.5), frame) for frame in workload.frames]
        )

    def reset(self) -> dm_env.TimeStep:
        """Returns the first frame."""
        return self._first

    def step(self, action: Any) -> dm_env.TimeStep:
        """Returns the next frame."""
        return next(self._rest)

    def observation_spec(self) -> Any:
        """Asks the task."""
        return self._workload.observation_spec()

    def action_spec(self) -> Any:
        """Asks the task."""
        return self._workload.task.action_spec()


class GymReplay(gymnasium.Env):
    """The same, for Gymnasium."""

    def __init__(self, workload: Workload) -> None:
        """Prepares the results."""

        def box(spec: specs.Array) -> gymnasium.spaces.Box:
            low, high = (0, 255) if spec.dtype == np.uint8 else (-np.inf, np.inf)
            return gymnasium.spaces.Box(low, high, spec.shape, spec.dtype)

        space = tree.map_structure(box, workload.observation_spec())
        is_dict = isinstance(space, dict)
        self.observation_space = (
            gymnasium.spaces.Dict(list(space.items())) if is_dict else space
        )
        self.action_space = box(workload.task.action_spec())
        self._first = workload.frames[0], {}
        self._rest = itertools.cycle(
            [(x, 0.5, False, False, {}) for x in workload.frames]
        )

    def reset(self, **_: Any) -> tuple[Any, ...]:
        """Returns the first frame."""
        return self._first

    def step(self, action: Any) -> tuple[Any, ...]:
        """Returns the next frame."""
        return next(self._rest)
