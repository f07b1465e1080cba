"""Shows any chain as a `gymnasium.Env`. It needs the `gymnasium` extra."""

from __future__ import annotations

import contextlib
import functools
import secrets
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType

from acme_obs_wrappers import _migrations, base, checks
from acme_obs_wrappers._dm_control import rendering
from acme_obs_wrappers.adapters import _gymnasium_views, seeding
from acme_obs_wrappers.images import _gym_images, common

# ruff: noqa: E402
common.import_extra('gymnasium', 'GymnasiumAdapter')  # The next three imports need it.

import gymnasium

from acme_obs_wrappers.adapters._adapted_chain import Chain
from acme_obs_wrappers.adapters._gymnasium_spaces import is_same

__all__ = ['GymnasiumAdapter']

FIRST, MID, _ = StepType
_CACHES = ('_chain', '_renderer')


class GymnasiumAdapter(gymnasium.Env[Any, Any], base.Settings):
    """Turns a chain into a `gymnasium.Env`, as Stable-Baselines3 and CleanRL need.

    The chain's specs must stay the same from episode to episode.

    Spaces keep the specs' bounds and key order. Mappings and namedtuples become dicts,
    and lists become tuples. A `DiscreteArray` action is a `Discrete` of int64.

    LAST is `terminated` if its discount is 0, and otherwise `truncated`. `info` holds
    each step's `discount`. A step with no episode under way raises `ResetNeeded`.

    `get_wrapper_attr('physics')` reads an attribute of the chain, `set_wrapper_attr`
    sets one, and `env.unwrapped.environment` is the chain. `metadata['render_fps']` is
    the real-time rate, and counts our own repeats. Under anyone else's repeat, divide
    it yourself.

    If the chain has a `GymWrapper` at its bottom, the adapter also passes on the
    following from the Gym task:

    - Its space for each leaf that no wrapper changed. A cast to int32 does not change a
      `MultiDiscrete`. A changed leaf is a `Box`, or a `Text` that may be empty.
    - A copy of its latest `info`. Under a repeat, that is the last inner step's. The
      task's own `discount` key is left as it is.
    - Its images and metadata. Give the mode, size and camera to `gymnasium.make`.
    - Its attributes, also as `env.unwrapped.gravity`. An assignment reaches the layer
      that has the attribute. The adapter has no `spec`, since `gymnasium.make` would
      build the task from it without your wrappers.
    - Its `compute_reward`, `compute_terminated` and `compute_truncated`. They raise
      `ValueError` if one of our wrappers changes the goals, and `compute_reward`
      also raises if one changes the rewards.

    Example:
        >>> from dm_control import suite
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
        >>> chain = aow.ConcatObservationWrapper(suite.load('cartpole', 'swingup'))
        >>> env = GymnasiumAdapter(chain)
        >>> observation, info = env.reset(seed=0)
        >>> observation, reward, terminated, truncated, info = env.step([0.5])
        >>> observation.shape, terminated, info
        ((5,), False, {'discount': 1.0})

    Attributes:
        environment: The dm_env.
    """

    metadata: dict[str, Any] = {'render_modes': ['rgb_array']}  # noqa: RUF012

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        render_mode: str | None = None,
        render_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        """Adapts an environment.

        Args:
            environment: Any dm_env with a scalar reward and discount.
            render_mode: 'rgb_array' or None. A Gym task has its own, and needs none.
            render_kwargs: Arguments for `physics.render`, such as `camera_id`.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: Gymnasium has no space for a spec, as for a string that does
                not come from a Gym task, or a rendering argument is not allowed.
        """
        self.environment = environment
        self._chain = chain = Chain(environment)
        self._specs, self._task_spaces = chain.specs, chain.task_spaces
        self.observation_space = chain.spaces['observation']
        self.action_space = chain.spaces['action']
        self.render_mode, self._view = _gymnasium_views.choose(
            environment, chain.gym, render_mode, render_kwargs
        )
        metadata = _gymnasium_views.metadata(environment, chain.gym)
        self.metadata = {**self.metadata, **metadata}
        self._make: Callable[[int], dm_env.Environment] | None = None
        self._settings: dict[str, Any] = {}  # To be set again on each new chain.
        self._global_states: dict[str, Any] | None = None
        self._in_episode = self._is_closed = False

    @classmethod
    def from_factory(
        cls,
        make: Callable[[int], dm_env.Environment],
        *,
        seed: int | None = None,
        render_mode: str | None = None,
        render_kwargs: Mapping[str, Any] | None = None,
    ) -> GymnasiumAdapter:
        """Adapts a chain that each `reset(seed=...)` closes and builds anew.

        That repeats the episodes of a chain for which `reseed` raises, such as a maze.
        Each new chain is also seeded as by `reseed`. A chain with no Gym task is built
        with the global generators seeded, as `reset` describes. The first chain is
        always built that way, because the adapter cannot know beforehand whether it
        has a Gym task.

        What our wrappers keep across episodes, such as statistics, passes to the new
        chain. So does what was set by `set_wrapper_attr`. A wrapper of your own passes
        on its attributes in the `carry_on_from` hook. The adapter pickles if `make` and
        the chain do.

        Args:
            make: Takes a seed, and returns a new chain, always with the same specs. It
                must pass the seed to each generator that `reseed` cannot reach, and to
                a task that uses random numbers as it is built. This is not checked.
            seed: The seed of the first chain. By default a fresh one is drawn.
            render_mode: As for the class.
            render_kwargs: As for the class.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: As for the class; or `seed` is negative.

        Example:
            >>> from dm_control import suite
            >>> from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
            >>> def make(seed):  # This task draws its springs as it is built.
            ...     return suite.load('lqr', 'lqr_2_1', {'random': seed})
            >>> env = GymnasiumAdapter.from_factory(make)
            >>> def springs(seed):
            ...     env.reset(seed=seed)
            ...     return env.get_wrapper_attr('physics').model.jnt_stiffness.tolist()
            >>> springs(1) == springs(1) != springs(2)
            True
        """
        if not callable(make):
            raise TypeError(f'make must be a function of a seed, got {make!r}')
        if seed is None:
            seed = secrets.randbits(31)  # So `make` can add to it, within 32 bits.
        seed = checks.integer('seed', seed, minimum=0)
        with seeding.global_generators(states := seeding.seeded_states(seed)):
            environment = make(seed)
        self = cls(environment, render_mode=render_mode, render_kwargs=render_kwargs)
        self._make, self._global_states = make, None if self._chain.gym else states
        seeding.seed_links(self._chain.links, seed)
        return self

    @functools.cached_property
    def _chain(self) -> Chain:
        # Only a copy gets here. Its dm_env may still be empty within `__setstate__`.
        return Chain(self.environment, self._specs, self._task_spaces)

    @functools.cached_property
    def _renderer(self) -> rendering.Renderer:
        return rendering.Renderer(self.environment, self._view)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode.

        Once it has been given a seed, the adapter resets a chain that has no Gym task
        with NumPy's and Python's global generators in a seeded state, and restores
        them afterwards. It does the same in `step` for the few classes of dm_control's
        that use them there, such as mazes. Another thread that uses a global generator
        meanwhile gets numbers from that state, and changes the episode.

        Args:
            seed: Goes to `reseed`, so that this episode and those after it repeat.
            options: Go to a Gym task's `reset`.

        Raises:
            ValueError: The seed would not repeat the episode, or nothing takes options.
        """
        if seed is not None:
            seed = checks.integer('seed', seed, minimum=0)
        has_gym = self._chain.gym is not None
        if options and not has_gym:
            raise ValueError(f'Only a Gym task takes options, got {options!r}')
        super().reset(seed=seed)
        self._in_episode = False
        if seed is not None:
            self._global_states = None if has_gym else seeding.seeded_states(seed)
            if self._make:
                self._rebuild(self._make, seed)
            else:
                seeding.check(self._chain.links, seeds_globals=not has_gym)
            seeding.seed_links(self._chain.links, seed)
        elif self._make and self._is_closed:
            raise ValueError('The chain is closed: give reset() a seed to build one')
        chain, gym = self._chain, self._chain.gym
        if options:
            seeding.forget_splits(chain.links)
        with gym._with_options(options) if gym else self._seeded_globals():
            timestep = self.environment.reset()
        self._is_closed = False  # The reset may have opened something again.
        observation = chain.read_observation(timestep.observation)
        self._in_episode = True
        return observation, (gym and gym.get_info()) or {}

    def _seeded_globals(self) -> contextlib.AbstractContextManager[None]:
        if self._global_states is None:
            return contextlib.nullcontext()
        return seeding.global_generators(self._global_states)

    def _rebuild(self, make: Callable[[int], dm_env.Environment], seed: int) -> None:
        GymnasiumAdapter.close(self)  # A subclass's may close more than the chain.
        with self._seeded_globals():
            environment = make(seed)
        old, new = self._chain, Chain(environment)
        for role, before in old.spaces.items():
            now = new.spaces[role]
            if not is_same(now, before):
                environment.close()
                raise ValueError(
                    f'make({seed}) changed the {role} space from {before} to {now}'
                )
        new.carry_on_from(old, self._settings)
        self.environment, self._chain, self._is_closed = environment, new, False

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes a step."""
        if not self._in_episode:
            raise gymnasium.error.ResetNeeded('No episode is under way: call reset()')
        chain, gym = self._chain, self._chain.gym
        action = chain.read_action(action)
        if chain.uses_global_generator:
            with self._seeded_globals():
                timestep = self.environment.step(action)
        else:
            timestep = self.environment.step(action)
        if has_ended := bool(timestep.step_type != MID):
            self._in_episode = False
        if timestep.step_type == FIRST:
            raise ValueError('step() gave FIRST with no LAST before it: call reset()')
        reward = chain.read_reward(timestep.reward)
        discount = chain.read_discount(timestep.discount)
        terminated = has_ended and discount == 0
        truncated = has_ended and (not terminated or bool(gym and gym._is_truncated))
        info = (gym and gym.get_info()) or {}
        info.setdefault('discount', discount)
        observation = chain.read_observation(timestep.observation)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        """Returns a Gym task's image, or else the camera's. With no mode it is None."""
        if not self.render_mode:
            return None
        if self._view is None:
            return _gym_images.render(self._chain.gym)
        return self._renderer.render()

    def close(self) -> None:
        """Closes the chain once, because composer raises on a second close."""
        if not self._is_closed:
            self._is_closed = True
            vars(self).pop('_renderer', None)  # It holds the OpenGL context.
            self.environment.close()

    def has_wrapper_attr(self, name: str) -> bool:
        """Whether the adapter or its chain has an attribute."""
        is_owned = any(base.owns(x, name) for x in (self, *self._chain.layers))
        return is_owned or hasattr(self.environment, name)

    def get_wrapper_attr(self, name: str) -> Any:
        """Returns an attribute of the adapter, or else of its chain."""
        return getattr(self, name) if base.owns(self, name) else self._chain.get(name)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Sets an attribute on the outermost layer that has it, and says if it did.

        If none has it, `force` sets it on the adapter.
        """
        is_own = base.owns(self, name)
        mirrors_task = name == 'render_mode' and self._view is None
        is_set = (mirrors_task or not is_own) and self._chain.set(name, value)
        if is_set and self._make:
            self._settings[name] = value
        if is_own or (force and not is_set):
            object.__setattr__(self, name, value)
        return is_set or is_own or force

    # Gym's users reach a task's attributes as `env.unwrapped.gravity`.

    def _forwards(self, name: str) -> bool:
        is_built = name[:1] != '_' and '_is_closed' in vars(self)
        return is_built and (name in base.SETTINGS or bool(self._task_spaces))

    def __getattr__(self, name: str) -> Any:
        if self._forwards(name):
            return self._chain.get(name)
        raise AttributeError(f'{type(self).__name__} has no attribute {name!r}')

    def __setattr__(self, name: str, value: Any) -> None:
        # A subclass's own attribute may have the name of one of the task's.
        if type(self) is GymnasiumAdapter and self._forwards(name):
            self.set_wrapper_attr(name, value)
        else:
            super().__setattr__(name, value)

    @property
    def np_random(self) -> np.random.Generator:
        """A Gym task's generator, or else an unused one for Gymnasium's checker."""
        return getattr(self._chain.gym, 'np_random', None) or super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        if gym := self._chain.gym:
            gym._environment.np_random = value
        else:
            self._np_random, self._np_random_seed = value, -1

    def __getstate__(self) -> dict[str, Any]:
        attributes = {k: x for k, x in vars(self).items() if k not in _CACHES}
        return {'format': _migrations.FORMAT, 'attributes': attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.upgrade(state, type(self))['attributes'])
