"""Makes a dm_env of a Gymnasium or Gym environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, TimeStep, specs

from acme_obs_wrappers import _chains, _migrations, base, checks
from acme_obs_wrappers._arrays import containers, timesteps
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.adapters import _gym_spaces
from acme_obs_wrappers.adapters._gym_spaces import Converter, gym_layers, is_gyms

__all__ = ['GymAtariAdapter', 'GymWrapper']

FIRST, MID, LAST = StepType
_SCALARS = (float, int, str, np.number, np.bool_, type(None))


class GymWrapper(base.EnvironmentWrapper):
    """Turns a Gymnasium or Gym environment into a dm_env, for our wrappers or Acme.

    It takes Gym's old API too. An episode that is `terminated` ends with discount 0.
    One that is only `truncated` ends with discount 1, as does old Gym's
    `TimeLimit.truncated`.

        Gym's space                         Spec
        Box, MultiBinary, MultiDiscrete     BoundedArray
        Discrete                            DiscreteArray, or BoundedArray with a start
        Text, or any space of strings       StringArray
        Dict, Tuple                         A dict or a tuple of specs

    Observations are converted to their spec's dtype. Those that have it are not copied.
    Actions are copied, and converted to their space's dtype. An action outside its
    space raises `ValueError`, except under a `Box`, whose bounds are left to the task.

    An attribute that the wrapper lacks is looked for on each of Gym's wrappers, and
    then on the task. `render()` is among those.

    An `EzPickle`, such as an Atari game or a MuJoCo task of Gymnasium's, would start
    again in a copy. So copying or pickling one raises `TypeError`.

    Example:
        >>> import gymnasium
        >>> import acme_obs_wrappers as aow
        >>> env = aow.GymWrapper(gymnasium.make('CartPole-v1'), seed=0)
        >>> env.reset().observation.shape, env.action_spec().num_values
        ((4,), 2)
        >>> float(env.step(1).reward), env.gravity
        (1.0, 9.8)
    """

    _environment: Any
    _has_fixed_layers = True  # So the engine need not search them at each reset.

    def __init__(self, environment: Any, *, seed: int | None = None) -> None:
        """Wraps an environment.

        Args:
            environment: One Gym environment, whose spaces do not change.
            seed: Seeds the first reset. Later episodes follow from it.

        Raises:
            TypeError: `environment` is not a single Gym environment, or `seed` is not
                an integer.
            ValueError: dm_env has no spec for one of its spaces, or the environment
                resets itself within the step that ends an episode.
        """
        _check_environment(environment)
        seed = None if seed is None else checks.integer('seed', seed, minimum=0)
        super().__init__(environment, seed=seed)
        self._next_seed = seed  # `reseed` sets it too.
        self._options: dict[str, Any] | None = None
        self._info: dict[str, Any] | None = None
        self._flag_counts: dict[str, int] = {}
        self._reset_next_step, self._is_truncated = True, False
        self._converter: Converter | None = Converter(environment)

    def __getattr__(self, name: str) -> Any:
        if not name.startswith('_'):  # Since Gymnasium 1.0, wrappers forward nothing.
            layers = self._convert.layers
            with contextlib.suppress(AttributeError):
                # If no layer has it, the task may forward it to a simulator.
                return getattr(base.owner_of(name, layers, layers[-1]), name)
        return super().__getattr__(name)

    @property
    def _convert(self) -> Converter:
        # A copy makes its own late, as its task may be empty within `__setstate__`.
        self._converter = self._converter or Converter(self._environment)
        return self._converter

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode. The one before is over, even if this fails."""
        self._reset_next_step = True
        observation, self._info = self._convert.reset(self._next_seed, self._options)
        self._next_seed = None
        observation = self._convert.observation(observation)
        self._reset_next_step = self._is_truncated = False
        return TimeStep(FIRST, None, None, observation)

    def _reset_for_rendering(self) -> None:
        """Resets the task so that it can render. The next reset still gets the seed."""
        self._convert.reset(self._next_seed, None)

    @contextlib.contextmanager
    def _with_options(self, options: dict[str, Any] | None) -> Iterator[None]:
        """Passes options to each reset in a block, as no-op starts may reset twice."""
        self._options = options
        try:
            yield
        finally:
            self._options = None

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if none is under way."""
        if self._reset_next_step:
            return self.reset()
        convert = self._converter or self._convert
        result = self._environment.step(convert.action(action))
        observation, reward, terminated, truncated, info = _gym_spaces.split_step(
            result
        )
        self._note_step(info, done := bool(terminated or truncated), bool(truncated))
        reward, discount = convert.reward(reward), 0.0 if terminated else 1.0
        observation = convert.observation(observation)
        return timesteps.make((LAST if done else MID, reward, discount, observation))

    def _note_step(self, info: Any, is_last: bool, is_truncated: bool = False) -> None:
        """Records a step. `AtariWrapper` calls it for frames that it plays directly."""
        self._info, self._reset_next_step = info, is_last
        self._is_truncated = is_truncated
        for name in self._flag_counts:
            self._flag_counts[name] += bool(self.get_flag(name))

    def get_info(self) -> dict[str, Any] | None:
        """Returns the info of the latest step or reset, or None if there was none.

        The dict is a copy, as are the arrays and containers in it.
        """
        if self._info is None:
            return None
        info = dict(self._info)
        for key, value in info.items():
            if not isinstance(value, _SCALARS) and containers.is_data(value):
                info[key] = copy_of(value)
        return info

    def get_flag(self, name: str) -> bool | None:
        """Returns whether a key of the latest info is true, or None if it is absent.

        Raises:
            ValueError: Its value is not one bool or number.
        """
        if (value := (self._info or {}).get(name)) is None:
            return None
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in 'biuf' or np.isnan(array):
            raise ValueError(
                f'info[{name!r}]: a flag must be one number, got {value!r}'
            )
        return bool(array.item())

    def count_flag(self, name: str) -> int:
        """Returns on how many steps a flag was true, since the first call for it.

        That includes steps that a repeat further out does not show.
        """
        return self._flag_counts.setdefault(name, 0)

    def observation_spec(self) -> Any:
        """Describes the observation space."""
        return self._convert.observations.spec

    def action_spec(self) -> Any:
        """Describes the action space."""
        return self._convert.actions.spec

    # Gym has no space for either.
    reward_spec = dm_env.Environment.reward_spec
    discount_spec = dm_env.Environment.discount_spec

    def __getstate__(self) -> dict[str, Any]:
        # Adapters between Gym's APIs hold a task too, and are not Gym's wrappers.
        for layer in _chains.reachable(self._environment):
            if is_gyms(layer, '.utils', 'EzPickle'):
                raise TypeError(
                    f'Cannot copy or pickle {type(layer).__name__}: as an EzPickle it '
                    'would start again. Pass on a function that makes the chain'
                )
        attributes = {**vars(self), '_converter': None}
        return {'format': _migrations.FORMAT, 'attributes': attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.upgrade(state, type(self))['attributes'])


class GymAtariAdapter(GymWrapper):
    """Turns an Atari game into a dm_env, in the form that `AtariWrapper` takes.

    The observation is `(screen, lives)`, and the action is a list of one.

    Example:
        >>> import gymnasium
        >>> import acme_obs_wrappers as aow
        >>> env = aow.GymAtariAdapter(gymnasium.make('ale_py:ALE/Breakout-v5'))
        >>> screen, lives = env.reset().observation
        >>> screen.shape, int(lives)
        ((210, 160, 3), 5)
    """

    def __init__(self, environment: Any, *, seed: int | None = None) -> None:
        """Wraps a game.

        Args:
            environment: One of ale-py's environments, from `gymnasium.make`.
            seed: Seeds the first reset. Later episodes follow from it.

        Raises:
            TypeError: `environment` is not an Atari game, or `seed` is not an integer.
        """
        super().__init__(environment, seed=seed)
        self._game = gym_layers(environment)[-1]
        if not hasattr(self._game, 'ale'):
            raise TypeError(f'environment must be an Atari game, got {environment!r}')

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        screen = super().reset().observation
        return TimeStep(FIRST, None, None, self._with_lives(screen))

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if none is under way."""
        if self._reset_next_step:
            return self.reset()
        try:
            (action,) = action
        except (TypeError, ValueError):
            raise ValueError(
                f'action: expected a list of one action, got {action!r}'
            ) from None
        if isinstance(action, np.ndarray) and action.shape == (1,):
            action = action[0]  # As Acme's AtariWrapper hands it on.
        step_type, reward, discount, screen = super().step(action)
        return TimeStep(step_type, float(reward), discount, self._with_lives(screen))

    def _with_lives(self, screen: Any) -> tuple[Any, np.float64]:
        return screen, np.float64(self._game.ale.lives())

    def observation_spec(self) -> Any:
        """Describes the screen and the number of lives."""
        return super().observation_spec(), specs.Array((), np.float64, 'lives')

    def action_spec(self) -> Any:
        """Describes the list of one action."""
        return [super().action_spec()]


def _check_environment(value: Any) -> None:
    layers = gym_layers(value)
    if any(is_gyms(x, '.vector', 'VectorEnv') for x in layers):
        raise TypeError(
            f'{type(value).__name__} is a vector environment. Wrap each of its '
            'environments instead'
        )
    has_spaces = hasattr(value, 'observation_space') and hasattr(value, 'action_space')
    if isinstance(value, (type, dm_env.Environment)) or not has_spaces:
        raise TypeError(f'environment must be a Gym environment, got {value!r}')
    if any(is_gyms(x, '.wrappers', 'AutoResetWrapper') for x in layers):
        raise ValueError(
            "Under AutoResetWrapper, an episode's last step shows the next episode. "
            'Make the environment without autoreset=True: a dm_env restarts by itself'
        )


def links_to_task(environment: Any) -> Iterator[Any]:
    """A chain's dm_envs from the outside in, as far as any `GymWrapper`."""
    for link in _chains.links(environment):
        yield link
        if isinstance(link, GymWrapper):
            return
