"""Shows any chain as a `gymnasium.Env`. It needs the `gymnasium` extra."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import dm_env
import numpy.typing as npt
from dm_env import StepType, specs

from acme_obs_wrappers import _chains, _migrations, checks
from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._dm_control import asking, rendering, seeding, simulators
from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper

try:
    import gymnasium

    from acme_obs_wrappers.adapters._gymnasium_spaces import Part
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
    # Set by `from_factory` alone.
    _make: Callable[[int], dm_env.Environment] | None = None
    _stream: dict[str, Any]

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

    @classmethod
    def from_factory(
        cls,
        make: Callable[[int], dm_env.Environment],
        *,
        seed: int = 0,
        render_mode: str | None = None,
        render_kwargs: Mapping[str, Any] | None = None,
    ) -> GymnasiumAdapter:
        """Adapts a chain that each `reset(seed=...)` closes and builds anew.

        While the chain is built or reset, draws on NumPy's global generator come from
        the seed too, and leave that generator as it was.

        Args:
            make: Takes a seed, and returns a new chain, always with the same specs. It
                must hand that seed to the task, which nothing else then seeds.
            seed: The seed of the first chain.
            render_mode: As for the class.
            render_kwargs: As for the class.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: As for the class, or `seed` is negative.
        """
        if not callable(make):
            raise TypeError(f'make must be a function of a seed, got {make!r}')
        seed = checks.integer('seed', seed, minimum=0)
        stream = seeding.new_stream(seed)
        with seeding.as_global(stream):
            self = cls(make(seed), render_mode=render_mode, render_kwargs=render_kwargs)
        self._make, self._stream = make, stream
        return self

    @functools.cached_property
    def _parts(self) -> dict[str, Part]:
        return {role: Part(spec, role) for role, spec in self._specs.items()}

    @functools.cached_property
    def _renderer(self) -> rendering.Renderer:
        return rendering.Renderer(self.environment, self._view)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Starts an episode, and warns if it sees that a seed may not repeat it."""
        super().reset(seed=seed)
        self._in_episode = False
        if self._make is not None:
            if seed is not None:
                self._rebuild(self._make, seed)
            elif self._is_closed:
                raise ValueError(
                    'The chain is closed: give reset() a seed to build one'
                )
            with seeding.as_global(self._stream):
                timestep = self.environment.reset()
        elif seed is not None:
            timestep = _seeded_reset(self.environment, seed)
        else:
            timestep = self.environment.reset()
        observation = self._parts['observation'].outward(timestep.observation)
        self._in_episode = True
        return observation, {}

    def _rebuild(self, make: Callable[[int], dm_env.Environment], seed: int) -> None:
        GymnasiumAdapter.close(self)  # A subclass's may close more than the chain.
        self._stream = seeding.new_stream(seed)
        with seeding.as_global(self._stream):
            new = GymnasiumAdapter(make(seed))
        for role in 'observation', 'action':
            now, before = (x._parts[role].space() for x in (new, self))
            if now != before:
                new.close()
                raise ValueError(
                    f'make({seed}) changed the {role} space from {before} to {now}'
                )
        self.environment, self._is_closed = new.environment, False
        self._specs, self._parts = new._specs, new._parts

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

    def has_wrapper_attr(self, name: str) -> bool:
        """Whether the adapter or its chain has an attribute."""
        return hasattr(self, name) or hasattr(self.environment, name)

    def get_wrapper_attr(self, name: str) -> Any:
        """Returns an attribute of the adapter, or else of its chain."""
        return getattr(self if hasattr(self, name) else self.environment, name)

    def close(self) -> None:
        """Closes the dm_env, once: composer cannot be closed twice."""
        if not self._is_closed:
            self._is_closed = True
            vars(self).pop('_renderer', None)  # It holds the OpenGL context.
            self.environment.close()

    def __getstate__(self) -> dict[str, Any]:
        attributes = {
            k: x for k, x in vars(self).items() if k not in ('_parts', '_renderer')
        }
        return {'format': _migrations.FORMAT, 'attributes': attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_migrations.upgrade(state, type(self))['attributes'])


def _seeded_reset(environment: dm_env.Environment, seed: int) -> dm_env.TimeStep:
    reasons, before = seeding.reseed(environment, seed), seeding.global_state()
    timestep = environment.reset()
    if seeding.global_state() != before:
        reasons.append("its reset draws on NumPy's global generator")
    if reasons:
        warnings.warn(
            f'Cannot seed {environment!r}: {", and ".join(reasons)}. To repeat its '
            'episodes, build it with GymnasiumAdapter.from_factory',
            stacklevel=3,
        )
    return timestep


def _check_view(options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise TypeError(f'render_kwargs must be a dict, got {options!r}')
    rest = dict(options)
    defaults = {'height': 240, 'width': 320, 'camera_id': -1}  # As in `physics.render`.
    view = rendering.check_view(*(rest.pop(k, x) for k, x in defaults.items()))
    return {**view, **rendering.check_options(rest)}


def _frame_rate(environment: Any) -> dict[str, float]:
    """The metadata by which Gymnasium's recorders play in real time."""
    if (simulator := simulators.simulator(environment)) is None:
        return {}
    interval = simulator.control_timestep()
    for link in _chains.links(environment):
        if isinstance(link, ActionRepeatWrapper):
            interval *= link._arguments['num_repeats']
    return {'render_fps': 1 / interval}
