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
from acme_obs_wrappers._dm_control import asking, rendering
from acme_obs_wrappers.adapters import (
    _carry_over,
    _gymnasium_views,
    gym_wrapper,
    seeding,
)
from acme_obs_wrappers.images import _gym_images

try:
    import gymnasium

    from acme_obs_wrappers.adapters import _goals
    from acme_obs_wrappers.adapters._gymnasium_spaces import Parts, is_same
except ImportError as error:
    raise ImportError(
        'GymnasiumAdapter needs the `gymnasium` extra of acme_obs_wrappers: '
        'pip install gymnasium'
    ) from error

__all__ = ['GymnasiumAdapter']

FIRST, MID, _ = StepType
_CACHES = ('_links', '_gym', '_parts', '_renderer', '_uses_global_generator')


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

    If the chain has a `GymWrapper` at its bottom, the adapter also has these of the Gym
    task's:

    - Its space for each leaf that no wrapper changed. A cast to int32 does not change a
      `MultiDiscrete`. A changed leaf is a `Box`, or a `Text` that may be empty.
    - A copy of its latest `info`. Under a repeat, that is the last inner step's. The
      task's own `discount` key is left as it is.
    - Its images and metadata. Give the mode, size and camera to `gymnasium.make`.
    - Its attributes, also as `env.unwrapped.gravity`. An assignment reaches the owner.
      The adapter has no `spec`, since that would make the task without your wrappers.
    - Its `compute_reward`, `compute_terminated` and `compute_truncated`. They raise
      `ValueError` if one of our wrappers changes the goals, and the first does so too
      if one changes the rewards.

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
        checks.environment(environment)
        self.environment = environment
        self.render_mode, self._view = _gymnasium_views.choose(
            environment, self._gym, render_mode, render_kwargs
        )
        ask = asking.Asker(environment).ask
        self._specs = {role: ask(role) for role in asking.ROLES}
        self._task_spaces = {
            role: getattr(self._gym, f'{role}_space')
            for role in (('observation', 'action') if self._gym else ())
        }
        self.observation_space = self._parts.observation.space
        self.action_space = self._parts.action.space
        metadata = _gymnasium_views.metadata(self._links, self._gym)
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
        with the global generators seeded, as `reset` describes. So is the first chain
        of any kind, since only that chain shows whether there is a Gym task.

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
        # 31 bits leave `make` room to add to it, within what `RandomState` takes.
        first = (
            secrets.randbits(31) if seed is None else checks.integer('seed', seed, 0)
        )
        with seeding.global_generators(states := seeding.seeded_states(first)):
            chain = make(first)
        self = cls(chain, render_mode=render_mode, render_kwargs=render_kwargs)
        self._make, self._global_states = make, None if self._gym else states
        seeding.seed_links(self._links, first)
        return self

    @functools.cached_property
    def _links(self) -> list[Any]:
        return list(gym_wrapper.links_to_task(self.environment))

    @functools.cached_property
    def _gym(self) -> gym_wrapper.GymWrapper | None:
        bottom = self._links[-1]
        return bottom if isinstance(bottom, gym_wrapper.GymWrapper) else None

    @functools.cached_property
    def _parts(self) -> Parts:
        return Parts(self._specs, self._task_spaces, self._links)

    @functools.cached_property
    def _uses_global_generator(self) -> bool:
        return seeding.uses_global_generator(self._links)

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
        if options and not self._gym:
            raise ValueError(f'Only a Gym task takes options, got {options!r}')
        super().reset(seed=seed)
        self._in_episode = False
        if seed is not None:
            self._global_states = None if self._gym else seeding.seeded_states(seed)
            if self._make:
                self._rebuild(self._make, seed)
            else:
                seeding.check(self._links, seeds_globals=not self._gym)
            seeding.seed_links(self._links, seed)
        elif self._make and self._is_closed:
            raise ValueError('The chain is closed: give reset() a seed to build one')
        if options:
            seeding.forget_splits(self._links)
        gym = self._gym
        with gym._with_options(options) if gym else self._seeded_globals():
            timestep = self.environment.reset()
        self._is_closed = False  # The reset may have opened something again.
        observation = self._parts.observation.outward(timestep.observation)
        self._in_episode = True
        return observation, (gym and gym.get_info()) or {}

    def _seeded_globals(self) -> contextlib.AbstractContextManager[None]:
        if self._global_states is None:
            return contextlib.nullcontext()
        return seeding.global_generators(self._global_states)

    def _rebuild(self, make: Callable[[int], dm_env.Environment], seed: int) -> None:
        GymnasiumAdapter.close(self)  # A subclass's may close more than the chain.
        with self._seeded_globals():
            chain = make(seed)
        new = GymnasiumAdapter(chain)
        for role in 'observation', 'action':
            now, before = (getattr(x._parts, role).space for x in (new, self))
            if not is_same(now, before):
                new.close()
                raise ValueError(
                    f'make({seed}) changed the {role} space from {before} to {now}'
                )
        for name, value in self._settings.items():
            if name not in base.SETTINGS:
                new.set_wrapper_attr(name, value, force=False)
        _carry_over.carry_over(self._links, new._links)
        # Statistics may have learned more since they were assigned.
        for name in self._settings.keys() & base.SETTINGS:
            new.set_wrapper_attr(name, self.get_wrapper_attr(name), force=False)
        self.environment, self._is_closed = new.environment, False
        self._specs, self._parts = new._specs, new._parts
        self._links, self._gym = new._links, new._gym

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes a step."""
        if not self._in_episode:
            raise gymnasium.error.ResetNeeded('No episode is under way: call reset()')
        parts, gym = self._parts, self._gym
        action = parts.action.inward(action)
        if self._global_states and self._uses_global_generator:
            with self._seeded_globals():
                timestep = self.environment.step(action)
        else:
            timestep = self.environment.step(action)
        step_type = timestep.step_type
        if step_type != MID:
            self._in_episode = False
            if step_type == FIRST:
                raise ValueError(
                    'step() gave FIRST with no LAST before it: call reset()'
                )
        reward = parts.reward(timestep.reward)
        discount = parts.discount(timestep.discount)
        terminated = truncated = False
        if step_type != MID:
            terminated = discount == 0
            truncated = not terminated or bool(gym and gym._is_truncated)
        info = (gym and gym.get_info()) or {}
        info.setdefault('discount', discount)
        observation = parts.observation.outward(timestep.observation)
        return observation, reward, terminated, truncated, info

    def render(self) -> Any:
        """Returns a Gym task's image, or else the camera's. With no mode it is None."""
        if not self.render_mode:
            return None
        if self._view is None:
            return _gym_images.render(self._gym)
        return self._renderer.render()

    def close(self) -> None:
        """Closes the dm_env, unless it is closed: composer cannot be closed twice."""
        if not self._is_closed:
            self._is_closed = True
            vars(self).pop('_renderer', None)  # It holds the OpenGL context.
            self.environment.close()

    def has_wrapper_attr(self, name: str) -> bool:
        """Whether the adapter or its chain has an attribute."""
        return self._owner(name) is not None or hasattr(self.environment, name)

    def get_wrapper_attr(self, name: str) -> Any:
        """Returns an attribute of the adapter, or else of its chain."""
        owner = self._owner(name)
        value = getattr(self.environment if owner is None else owner, name)
        return value if owner is self else _goals.guarded(name, value, self._links)

    def set_wrapper_attr(self, name: str, value: Any, *, force: bool = True) -> bool:
        """Sets an attribute on the outermost layer that has it, and says if it did.

        If none has it, `force` sets it on the adapter.
        """
        if name == 'render_mode' and self._view is None and self._gym:
            # The adapter's mode only mirrors the task's.
            self._gym._convert.layers[-1].render_mode = value
        owner = self._owner(name)
        if owner is None or owner is self:
            if is_set := force or owner is self:
                object.__setattr__(self, name, value)
            return is_set
        setattr(owner, name, value)
        if self._make:
            self._settings[name] = value
        return True

    def _owner(self, name: str) -> Any:
        layers = self, *self._links, *(self._gym._convert.layers if self._gym else ())
        return next((x for x in layers if base.owns(x, name)), None)

    # Gym's users reach a task's attributes as `env.unwrapped.gravity`.

    def __getattr__(self, name: str) -> Any:
        if name in base.SETTINGS or (
            name[:1] != '_' and vars(self).get('_task_spaces')
        ):
            return self.get_wrapper_attr(name)
        raise AttributeError(f'{type(self).__name__} has no attribute {name!r}')

    def __setattr__(self, name: str, value: Any) -> None:
        # A subclass's own attribute may have the name of one of the task's.
        is_public = name[:1] != '_' and type(self) is GymnasiumAdapter
        is_built = is_public and '_is_closed' in vars(self)
        if is_built and (self._gym or name in base.SETTINGS):
            self.set_wrapper_attr(name, value)
        else:
            super().__setattr__(name, value)

    @property
    def np_random(self) -> np.random.Generator:
        """A Gym task's generator, or else one that `reset` seeds and nothing uses."""
        return getattr(self._gym, 'np_random', None) or super().np_random

    @np_random.setter
    def np_random(self, value: np.random.Generator) -> None:
        if self._gym:
            self._gym._environment.np_random = value
        else:
            self._np_random, self._np_random_seed = value, -1

    def __getstate__(self) -> dict[str, Any]:
        attributes = {k: x for k, x in vars(self).items() if k not in _CACHES}
        return {'format': _migrations.FORMAT, 'attributes': attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.upgrade(state, type(self))['attributes'])
