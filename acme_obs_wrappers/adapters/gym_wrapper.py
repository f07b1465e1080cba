"""Makes a dm_env of a Gymnasium or Gym environment."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, TimeStep, specs

from acme_obs_wrappers import _migrations, base, checks
from acme_obs_wrappers.adapters._gym_spaces import is_gyms, reader, sender, to_spec
from acme_obs_wrappers.transforms import Nest

__all__ = ['GymAtariAdapter', 'GymWrapper']


class GymWrapper(base.EnvironmentWrapper):
    """A dm_env around an environment of Gymnasium's, or of Gym's old or new API.

    An episode that is `terminated` ends with discount 0. One that is only `truncated`
    ends with discount 1.
    """

    _environment: Any

    def __init__(self, environment: Any, *, seed: int | None = None) -> None:
        """Wraps an environment.

        Args:
            environment: One Gym environment, whose spaces do not change.
            seed: Seeds the first reset. Later episodes follow from it.

        Raises:
            TypeError: It is no single Gym environment, or `seed` is no integer.
            ValueError: dm_env has no spec for one of its spaces.
        """
        _check_environment(environment)
        seed = None if seed is None else checks.integer('seed', seed, minimum=0)
        super().__init__(environment, seed=seed)
        self._next_seed = seed
        self._info: dict[str, Any] | None = None
        self._reset_next_step = True
        self._converter: _Converter | None = _Converter(environment)

    @property
    def _convert(self) -> _Converter:
        self._converter = self._converter or _Converter(self._environment)
        return self._converter

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode. The one before is over, even if this fails."""
        self._reset_next_step = True
        result = _reset(self._environment, self._next_seed)
        self._next_seed = None
        observation, self._info = self._convert.first(result)
        self._reset_next_step = False
        return TimeStep(StepType.FIRST, None, None, observation)

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if none is under way."""
        if self._reset_next_step:
            return self.reset()
        convert = self._convert
        result = self._environment.step(convert.action(action))
        if len(result) == 4:  # Before Gym 0.26.
            observation, reward, done, info = result
            terminated = done and not info.get('TimeLimit.truncated')
        else:
            observation, reward, terminated, truncated, info = result
            done = terminated or truncated
        self._note_step(info, bool(done))
        return TimeStep(
            StepType.LAST if done else StepType.MID,
            convert.reward(reward),
            0.0 if terminated else 1.0,
            convert.observation(observation),
        )

    def _note_step(self, info: Any, is_last: bool) -> None:
        """Also hears of the frames that `AtariWrapper` plays on the emulator itself."""
        self._info, self._reset_next_step = info, is_last

    def get_info(self) -> dict[str, Any] | None:
        """Returns the info of the latest step or reset, or None if there was none."""
        return self._info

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
        for layer in gym_layers(self._environment):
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
    """A dm_env around an Atari game, in the form that `AtariWrapper` takes.

    The observation is `(screen, lives)`, and the action is a list of one.
    """

    def __init__(self, environment: Any, *, seed: int | None = None) -> None:
        """Takes the same arguments as `GymWrapper`, with an environment of ale-py's."""
        super().__init__(environment, seed=seed)
        self._game = gym_layers(environment)[-1]
        if not hasattr(self._game, 'ale'):
            raise TypeError(f'environment must be an Atari game, got {environment!r}')

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        screen = super().reset().observation
        return TimeStep(StepType.FIRST, None, None, self._with_lives(screen))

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


class _Converter:
    """An environment's specs, and functions for its values. A copy makes its own."""

    def __init__(self, environment: Any) -> None:
        self.observations = Nest(to_spec(environment.observation_space, 'observation'))
        self.actions = Nest(to_spec(environment.action_space, 'action'), 'action')
        self.observation = reader(self.observations.spec, 'observation')
        self._read_reward = reader(specs.Array((), np.float64), 'reward')
        self.action = sender(environment.action_space)

    def reward(self, value: Any) -> Any:
        """Reads one number, which a task that computes with its action may nest."""
        if type(value) is float:
            return np.float64(value)
        return self._read_reward(np.squeeze(value))

    def first(self, result: Any) -> tuple[Any, Any]:
        """Reads what `reset` gave: the observation and, since Gym 0.26, the info."""
        if _looks_like_a_pair(result):
            try:
                return self.observation(result[0]), result[1]
            except ValueError:
                # No nest fits the spec of its own first part, so this is never a guess.
                if not _looks_like_a_pair(self.observations.spec):
                    raise
        return self.observation(result), None


def _looks_like_a_pair(value: Any) -> bool:
    return (
        isinstance(value, tuple) and len(value) == 2 and isinstance(value[1], Mapping)
    )


def _check_environment(value: Any) -> None:
    if is_gyms(value, '.vector', 'VectorEnv') or (
        is_gyms(value, '', 'Wrapper')
        and is_gyms(value.unwrapped, '.vector', 'VectorEnv')
    ):
        raise TypeError(
            f'{type(value).__name__} is a vector environment. Wrap each of its '
            'environments instead'
        )
    has_spaces = hasattr(value, 'observation_space') and hasattr(value, 'action_space')
    if isinstance(value, (type, dm_env.Environment)) or not has_spaces:
        raise TypeError(f'environment must be a Gym environment, got {value!r}')


def gym_layers(environment: Any) -> list[Any]:
    """Gym's wrappers from the outside in, and then the environment itself."""
    layers = [environment]
    while is_gyms(layers[-1], '', 'Wrapper'):
        layers.append(layers[-1].env)
    return layers


def _reset(environment: Any, seed: int | None) -> Any:
    if seed is None:
        return environment.reset()
    core = gym_layers(environment)[-1]
    # Gym's wrappers take any keyword, so only the core shows which API this is.
    if hasattr(core, 'seed') and 'seed' not in inspect.signature(core.reset).parameters:
        environment.seed(seed)
        return environment.reset()
    return environment.reset(seed=seed)
