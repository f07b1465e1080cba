"""The machinery that our wrappers share, and with it most of the contract.

A wrapper turns the inner specs into a `Plan`: its own specs, and one function for
each part of a timestep. The plan is made again only when the inner specs change, so
a step does no more than call those functions.
"""

from __future__ import annotations

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _nest, _selection, base
from acme_obs_wrappers._leaf import Function, Leaf, Place

PICKLE_FORMAT = 1
# Looked up once, as they are used on every step.
_MID = dm_env.StepType.MID
_TimeStep = dm_env.TimeStep
_new_tuple = tuple.__new__


class Part:
    """What a wrapper makes of the observation, reward, discount or action."""

    def __init__(self, spec: Any, convert: Function) -> None:
        self.layout = _nest.parse(spec, Place('result'))
        self.convert = convert

    @classmethod
    def by_leaf(
        cls,
        layout: _nest.Layout,
        changes: Mapping[Leaf, tuple[specs.Array, Function]],
        dropped: Collection[Leaf] = (),
    ) -> Part:
        """Gives some leaves a new spec and a function, drops some, keeps the rest."""
        spec = layout.unflatten(
            changes[x][0] if x in changes else x.spec for x in layout.leaves
        )
        functions = {leaf: function for leaf, (_, function) in changes.items()}
        return cls(layout.mapper({}, dropped)(spec), layout.mapper(functions, dropped))

    def spec(self) -> Any:
        """The spec, in fresh containers: callers are known to edit them."""
        return self.layout.unflatten(leaf.spec for leaf in self.layout.leaves)


class Memory(Protocol):
    """What a wrapper remembers of one leaf. Only `commit` moves it on a step."""

    def clear(self) -> None:
        """Forgets the episode."""

    def commit(self) -> None:
        """Keeps the latest frame, now that every leaf has been accepted."""

    def save(self) -> Any:
        """Returns the contents as plain data. This is part of the pickle format."""

    def restore(self, saved: Any) -> None:
        """Takes back what `save` returned."""


class Plan:
    """Everything a wrapper derives from the inner specs. It is never pickled."""

    def __init__(self, memories: Sequence[Memory] = (), **parts: Part) -> None:
        self.memories = memories
        self.parts = parts
        functions = {role: part.convert for role, part in parts.items()}
        self.observation = functions['observation']
        self.reward = functions.get('reward')
        self.discount = functions.get('discount')
        self.layouts: dict[str, _nest.Layout] = {}  # Of the inner specs.


class PlannedWrapper(base.EnvironmentWrapper):
    """A wrapper that runs the plan that `_make_plan` returns."""

    # The inner specs that the plan depends on.
    _ROLES: tuple[str, ...] = ('observation',)

    def __init__(self, environment: dm_env.Environment, **arguments: Any) -> None:
        is_class = isinstance(environment, type)
        if is_class or not hasattr(environment, 'observation_spec'):
            raise TypeError(f'environment must be a dm_env, got {environment!r}')
        for name in arguments.keys() & {'keys', 'exclude'}:
            arguments[name] = _selection.patterns(name, arguments[name])
        super().__init__(environment, **arguments)
        self._in_episode = False
        layouts = self._inner_layouts()
        self._check_arguments(layouts['observation'].leaves)
        self._adopt(layouts)

    @abc.abstractmethod
    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> Plan:
        """Returns the plan for the layouts of the inner specs named in `_ROLES`."""

    def _check_arguments(self, leaves: Sequence[Leaf]) -> None:
        """Checks what need hold only at construction."""
        if self._arguments.get('keys') == ():
            raise ValueError('keys is empty, so it selects nothing')
        # Later an excluded leaf may vanish, as a camera does under `stop_rendering`.
        _selection.match(leaves, self._arguments.get('exclude') or (), strict=True)

    def _select(self, leaves: Sequence[Leaf]) -> list[Leaf]:
        """The leaves that `keys` and `exclude` choose, in the spec's order."""
        keys, exclude = self._arguments.get('keys'), self._arguments.get('exclude')
        chosen = _selection.match(leaves, keys, strict=True) if keys else set(leaves)
        chosen -= _selection.match(leaves, exclude or (), strict=False)
        return [leaf for leaf in leaves if leaf in chosen]

    def _inner_spec(self, role: str) -> Any:
        return getattr(self._environment, f'{role}_spec')()

    def _inner_layouts(self) -> dict[str, _nest.Layout]:
        return {r: _nest.parse(self._inner_spec(r), Place(r)) for r in self._ROLES}

    def _adopt(self, layouts: dict[str, _nest.Layout]) -> None:
        self._plan = self._make_plan(layouts)
        self._plan.layouts = layouts

    def _adopt_changed_specs(self) -> None:
        try:
            self._adopt(self._inner_layouts())
        except ValueError as error:
            raise ValueError(
                f'The specs inside {type(self).__name__} changed at this reset, as '
                f'they do under stop_rendering, and no longer suit it: {error}'
            ) from error

    def _follow(self, step_type: Any) -> None:
        """Keeps track of episodes. Ordinary steps within one skip this."""
        if not isinstance(step_type, int) and np.ndim(step_type):
            raise ValueError(
                f'{type(self).__name__} does not take batched timesteps, but step_type '
                f'has shape {np.shape(step_type)}. Wrap each environment of the batch'
            )
        # Whatever comes after LAST is a new episode, even if an error ate its FIRST.
        if step_type == dm_env.StepType.FIRST or not self._in_episode:
            self._in_episode = False
            layouts = self._plan.layouts
            if not all(layouts[r].has_spec(self._inner_spec(r)) for r in layouts):
                self._adopt_changed_specs()
            for memory in self._plan.memories:
                memory.clear()
        self._in_episode = bool(step_type != dm_env.StepType.LAST)

    def _convert(self, timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        step_type = timestep.step_type
        if step_type is not _MID or not self._in_episode:
            self._follow(step_type)
        plan = self._plan
        reward, discount = timestep.reward, timestep.discount
        if plan.reward and reward is not None:
            reward = plan.reward(reward)
        if plan.discount and discount is not None:
            discount = plan.discount(discount)
        observation = plan.observation(timestep.observation)
        for memory in plan.memories:
            memory.commit()
        if type(timestep) is _TimeStep:  # `_replace` takes several times as long.
            return _new_tuple(_TimeStep, (step_type, reward, discount, observation))
        return timestep._replace(
            reward=reward, discount=discount, observation=observation
        )

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        timestep = None
        try:
            timestep = self._environment.reset()
            return self._convert(timestep)
        except Exception as error:
            # If it was a wrapper that refused the timestep, the old episode is over all
            # the same. The wrappers further out can learn that only from the error.
            if timestep is not None or hasattr(error, 'ended_episode'):
                error.ended_episode = True  # type: ignore[attr-defined]
                self._in_episode = False
            raise

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step, or starts an episode if the inner environment does."""
        return self._convert(self._environment.step(action))

    def _spec(self, role: str) -> Any:
        part = self._plan.parts.get(role)
        return part.spec() if part else self._inner_spec(role)

    def observation_spec(self) -> Any:
        """Describes the observations, as of the latest FIRST timestep."""
        return self._spec('observation')

    def action_spec(self) -> Any:
        """Describes the actions."""
        return self._spec('action')

    def reward_spec(self) -> Any:
        """Describes the rewards."""
        return self._spec('reward')

    def discount_spec(self) -> Any:
        """Describes the discounts."""
        return self._spec('discount')

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        memories = attributes.pop('_plan').memories
        return {
            'format': PICKLE_FORMAT,
            'environment': attributes.pop('_environment'),
            'arguments': attributes.pop('_arguments'),
            'in_episode': attributes.pop('_in_episode'),
            'history': [memory.save() for memory in memories if self._in_episode],
            'attributes': attributes,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_format(state)
        self.__dict__.update(state['attributes'])
        self._environment = state['environment']
        self._arguments = state['arguments']
        self._in_episode = state['in_episode']
        self._adopt(self._inner_layouts())
        for memory, saved in zip(self._plan.memories, state['history']):
            memory.restore(saved)


def check_pickle_format(state: Mapping[str, Any]) -> None:
    """Refuses a pickle that this release would misread."""
    if state['format'] > PICKLE_FORMAT:
        raise ValueError(
            f'This pickle has format {state["format"]}, and this release reads up to '
            f'{PICKLE_FORMAT}. Upgrade acme_obs_wrappers'
        )
