"""Keeps dm_control from computing observations that nobody will read.

A gate belongs to one simulator. `skip` tells it what is unread, for the length of one
call. If a step whose observation was skipped turns out to begin or end an episode,
`complete` returns the timestep that the simulator would have given.
"""

from __future__ import annotations

import functools
import operator
import sys
import weakref
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]
from dm_env import TimeStep

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import cameras, opengl, rendering
from acme_obs_wrappers._dm_control.cameras import Address

_TASK_METHODS = frozenset(
    {'before_step', 'after_step', 'get_reward', 'get_observation', 'get_termination'}
)


def find(environment: Any) -> SuiteGate | CameraGate | None:
    """Returns the gate of one of dm_control's own environments, but of no subclass."""
    if type(environment).__module__ == _chains.SUITE:
        task, physics = environment.task, environment.physics
        methods = (getattr(task, name, None) for name in _TASK_METHODS)
        # Anyone else's code may draw random numbers, or read the observation.
        if all(map(_is_stock, (type(task), type(physics), *methods))):
            return SuiteGate(task, physics)
    elif type(environment).__module__ == _chains.COMPOSER:
        updater = getattr(environment, '_observation_updater', None)
        if isinstance(updater, CameraGate):
            return updater
        can_renew = hasattr(environment, '_make_observation_updater')
        if can_renew and hasattr(updater, '_observables'):
            return CameraGate(environment)
    return None


def _is_stock(code: Any) -> bool:
    is_wrapped = hasattr(code, '__wrapped__')
    return getattr(code, '__module__', '').startswith('dm_control.') and not is_wrapped


class SuiteGate:
    """Skips a suite task's `get_observation`, which only reads the physics."""

    def __init__(self, task: Any, physics: Any) -> None:
        self._attributes = vars(task)
        # Someone may replace a method of the task at any time.
        self._is_unpatched = functools.partial(_TASK_METHODS.isdisjoint, vars(task))
        self._observe = functools.partial(task.get_observation, physics)
        self._stand_in = stand_in = functools.cache(self._observe)
        self._skipped = lambda physics: stand_in()

    def skip(self, dropped: Collection[Address], is_early: bool) -> None:
        if self._attributes.get('get_observation') is self._skipped:
            del self._attributes['get_observation']
        if is_early and self._is_unpatched():
            self._attributes['get_observation'] = self._skipped

    def complete(self, timestep: TimeStep) -> TimeStep:
        if not self._is_unpatched():  # Nothing was skipped.
            return timestep
        observation = self._observe()
        if timestep.observation is not self._stand_in():  # By `flat_observation`.
            observation = sys.modules[_chains.SUITE].flatten_observation(observation)
        return timestep._replace(observation=observation)


class CameraGate:
    """Takes the place of composer's updater of observations, and skips its cameras.

    Only the updater's own calls are skipped, key by key. Whatever else calls the same
    camera, such as a reward, gets the true image.

    Attributes:
        dropped: The cameras that nobody reads during this call.
        is_early: Whether none is read, unless the step begins or ends an episode.
        missing: For each camera whose latest value is a blank, what renders its image.
    """

    def __init__(self, environment: Any) -> None:
        self._updater = environment._observation_updater
        self._make_updater: Any = weakref.WeakMethod(
            environment._make_observation_updater
        )
        self.missing: dict[Address, Callable[[], Any]] = {}
        self.skip((), False)
        environment._observation_updater = self
        environment._make_observation_updater = self._renew

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, '_updater'), name)

    def skip(self, dropped: Collection[Address], is_early: bool) -> None:
        self.dropped, self.is_early = dropped, is_early

    def complete(self, timestep: TimeStep) -> TimeStep:
        self._fill(timestep.observation)
        return timestep

    def reset(self, physics: Any, random_state: Any) -> None:
        """Has the updater begin an episode, with a stand-in for each camera."""
        self.missing.clear()

        def gated(address: Address, found: Any) -> Any:
            is_plain = cameras.shows_only_the_present(found)
            return _Camera(found, address, self) if is_plain else found

        originals = self._updater._observables
        try:
            self._updater._observables = tree.map_structure_with_path(gated, originals)
            self._updater.reset(physics, random_state)
        finally:
            self._updater._observables = originals

    def get_observation(self) -> Any:
        """Fills in any blanks, which composer repeats after a physics error."""
        observation = self._updater.get_observation()
        if not self.is_early:
            self._fill(observation)
        return observation

    def _renew(self) -> CameraGate:
        self._updater = self._make_updater()()
        return self

    def _fill(self, observation: Any) -> None:
        for address, render in self.missing.items():
            if address not in self.dropped:
                image = functools.reduce(operator.getitem, address, observation)
                image[...] = np.reshape(render(), image.shape)


class _Camera:
    """Stands in for a camera, and gives a blank while its gate says to skip it."""

    def __init__(self, camera: Any, address: Address, gate: CameraGate) -> None:
        self._camera, self._address = camera, address
        self._gate = weakref.proxy(gate)  # Its updater keeps us, so avoid a cycle.

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, '_camera'), name)

    def observation_callable(self, physics: Any, random_state: Any) -> Any:
        camera, address, gate = self._camera, self._address, self._gate
        render, spec = camera.observation_callable(physics), camera.array_spec
        blank, scene = np.zeros(spec.shape, spec.dtype), _Scene(physics)
        set_up = camera.observation_callable(scene)

        def observe() -> Any:
            gate.missing.pop(address, None)
            if camera.aggregator:  # Composer reads this option anew at each step.
                return render()
            if address in gate.dropped:
                gate.missing[address] = render
                return blank
            if not (gate.is_early or scene.camera):
                return render()
            set_up()
            if not gate.is_early:
                return scene.draw().reshape(spec.shape)
            gate.missing[address] = scene.draw
            return blank

        return observe if rendering.has_stock_render(physics) else render


class _Scene:
    """Stands in for a physics, and splits its `render` into setting up and drawing.

    Composer observes before it asks for the reward, which may move a target. So a scene
    that may have to be drawn later must be set up now, which is cheap.

    Attributes:
        camera: dm_control's camera, once there is one. Building it takes milliseconds.
    """

    def __init__(self, physics: Any) -> None:
        self._physics = physics
        self.camera: Any = None

    def render(self, height: int, width: int, camera_id: Any, **options: Any) -> int:
        kind = sys.modules['dm_control.mujoco.engine'].Camera
        if not (self.camera and opengl.is_offscreen(self._physics.contexts)):
            self.camera = kind(self._physics, height, width, camera_id)
            self.camera.update = lambda scene_option: None  # Its `render` calls this.
        kind.update(self.camera, options.get('scene_option'))
        self.draw = functools.partial(self.camera.render, **options)
        return 0
