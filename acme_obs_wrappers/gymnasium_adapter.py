"""Shows any chain as a `gymnasium.Env`. It needs the `gymnasium` extra."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
import numpy.typing as npt
from dm_env import StepType, specs

from acme_obs_wrappers._arrays import bounds, casting, checks, containers
from acme_obs_wrappers._arrays.leaf import fresh, size
from acme_obs_wrappers._dm_control import asking, chains, rendering, seeding
from acme_obs_wrappers.action_repeat import ActionRepeatWrapper
from acme_obs_wrappers.transforms import Leaf, Nest

try:
    import gymnasium
    from gymnasium import spaces
except ImportError as error:
    raise ImportError(
        'GymnasiumAdapter needs the `gymnasium` extra of acme_obs_wrappers: '
        'pip install gymnasium'
    ) from error

__all__ = ['GymnasiumAdapter']


class GymnasiumAdapter(gymnasium.Env[Any, Any]):
    """A `gymnasium.Env` around a dm_env, whose specs must not change.

    Mappings and namedtuples become dicts, and lists become tuples. LAST is `terminated`
    if its discount is 0, and otherwise `truncated`. `info` holds each step's discount.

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
            render_mode: 'rgb_array' or None.
            render_kwargs: Arguments for `physics.render`, such as `camera_id`.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: Gymnasium has no space for a spec, or a rendering argument is
                not allowed.
        """
        checks.environment(environment)
        checks.choice('render_mode', render_mode, ['rgb_array', None])
        self.environment, self.render_mode = environment, render_mode
        self._view = _check_view(render_kwargs or {})
        if render_mode:
            rendering.check_camera(environment, self._view)
        self._specs = dict(
            zip(asking.ROLES, map(asking.Asker(environment).ask, asking.ROLES))
        )
        for role in 'reward', 'discount':
            spec = self._specs[role]
            if not (
                isinstance(spec, specs.Array)
                and spec.shape in ((), (1,))
                and casting.is_real(spec.dtype)
            ):
                raise ValueError(f'{role}: Gymnasium takes one number, got {spec!r}')
        self.observation_space = self._parts['observation'].space()
        self.action_space = self._parts['action'].space()
        self.metadata = {**self.metadata, **_frame_rate(environment)}
        self._in_episode = self._is_closed = False

    @functools.cached_property
    def _parts(self) -> dict[str, _Part]:
        return {role: _Part(spec, role) for role, spec in self._specs.items()}

    @functools.cached_property
    def _renderer(self) -> rendering.Renderer:
        return rendering.Renderer(self.environment, self._view)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode, after seeding the task's own generator if given a seed."""
        super().reset(seed=seed)
        if seed is not None and not seeding.reseed(self.environment, seed):
            warnings.warn(
                f'Cannot seed {self.environment!r}: it is no suite or composer task. '
                'Seed it as you build it',
                stacklevel=2,
            )
        self._in_episode = False
        observation = self._parts['observation'].outward(
            self.environment.reset().observation
        )
        self._in_episode = True
        return observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Takes a step."""
        if not self._in_episode:
            raise gymnasium.error.ResetNeeded('No episode is under way: call reset()')
        parts = self._parts
        timestep = self.environment.step(parts['action'].inward(action))
        self._in_episode = bool(timestep.step_type == StepType.MID)
        if timestep.step_type == StepType.FIRST:
            raise ValueError('step() gave FIRST with no LAST before it: call reset()')
        reward = float(parts['reward'].outward(timestep.reward).item())
        discount = float(parts['discount'].outward(timestep.discount).item())
        terminated = not self._in_episode and discount == 0
        truncated = not self._in_episode and not terminated
        observation = parts['observation'].outward(timestep.observation)
        return observation, reward, terminated, truncated, {'discount': discount}

    def render(self) -> npt.NDArray[Any] | None:
        """Returns an image under `render_mode='rgb_array'`, and otherwise None."""
        return self._renderer.render() if self.render_mode else None

    def close(self) -> None:
        """Closes the dm_env, once: composer cannot be closed twice."""
        if not self._is_closed:
            self._is_closed = True
            self.environment.close()

    def __getstate__(self) -> dict[str, Any]:
        return {k: x for k, x in vars(self).items() if k not in ('_parts', '_renderer')}


class _Part:
    """One of the dm_env's nests, and the same in Gymnasium's containers."""

    def __init__(self, spec: Any, role: str) -> None:
        self._inner = Nest(spec, role)
        self._outer = Nest(_rebuilt(spec, dict, tuple), role)

    def space(self) -> spaces.Space[Any]:
        nest = self._outer.unflatten(map(_space, self._inner.leaves))
        result: spaces.Space[Any] = _rebuilt(nest, spaces.Dict, spaces.Tuple)
        return result

    def outward(self, nest: Any) -> Any:
        values = map(_read, self._inner.leaves, self._inner.flatten(nest))
        return self._outer.unflatten(values)

    def inward(self, nest: Any) -> Any:
        values = map(_read, self._inner.leaves, self._outer.flatten(nest))
        return self._inner.unflatten(values)


def _rebuilt(nest: Any, make_dict: Any, make_tuple: Any) -> Any:
    if isinstance(nest, (specs.Array, spaces.Space)):
        return nest
    items = {
        k: _rebuilt(x, make_dict, make_tuple)
        for k, x in containers.by_key(nest).items()
    }
    if containers.is_named(nest):
        return make_dict(list(items.items()))  # Given a dict, Gymnasium would sort it.
    return make_tuple(list(items.values()))


def _read(leaf: Leaf, value: Any) -> Any:
    array = fresh(leaf.read(value))
    return array[()] if isinstance(leaf.spec, specs.DiscreteArray) else array


def _space(leaf: Leaf) -> spaces.Space[Any]:
    if isinstance(leaf.spec, specs.DiscreteArray):
        space: spaces.Space[Any] = spaces.Discrete(leaf.spec.num_values)
        space.dtype = leaf.dtype  # Not an argument before Gymnasium 1.2.
        return space
    if not casting.is_real(leaf.dtype):
        raise ValueError(
            f'{leaf.label}: Gymnasium has no space for dtype {leaf.dtype}. Drop it'
        )
    size(leaf)  # Nor for a dynamic shape.
    low, high = (
        np.broadcast_to(x, leaf.shape).astype(leaf.dtype)
        for x in bounds.of(leaf.spec) or bounds.widest(leaf.dtype)
    )
    return spaces.Box(low, high, leaf.shape, leaf.dtype.type)


def _check_view(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise TypeError(f'render_kwargs must be a dict, got {options!r}')
    rest = dict(options)
    defaults = {'height': 240, 'width': 320, 'camera_id': -1}  # As in `physics.render`.
    view = rendering.check_view(*(rest.pop(k, x) for k, x in defaults.items()))
    return {**view, **rendering.check_options(rest)}


def _frame_rate(environment: Any) -> dict[str, float]:
    """The metadata by which Gymnasium's recorders play in real time."""
    if (simulator := chains.simulator(environment)) is None:
        return {}
    interval = simulator.control_timestep()
    for link in chains.links(environment):
        if isinstance(link, ActionRepeatWrapper):
            interval *= link._arguments['num_repeats']
    return {'render_fps': 1 / interval}
