"""Hands inward what a wrapper discards, so that nothing further in computes it.

The word travels with each call, from a wrapper to its inner environment. It stops at
any layer that is not known to ignore the values, such as a subclass.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from dm_env import StepType

from acme_obs_wrappers import _chains
from acme_obs_wrappers._dm_control import gates
from acme_obs_wrappers._dm_control.cameras import Address
from acme_obs_wrappers._engine.pipeline import Pipeline

# These do not read an observation that they leave out.
_DROPPING = {'MujocoPixelWrapper', 'RemoveVisionWrapper', 'SelectObservationsWrapper'}
# This does not read the observation of an `early_step`, unless the episode ends there.
_REPEATING = 'ActionRepeatWrapper'
# These remember no observation, move no leaf to another key, use a leaf for nothing but
# that same leaf, and end an episode only by `final_step`.
_PASSING = {
    *_DROPPING,
    _REPEATING,
    'CanonicalSpecWrapper',
    'ClipRewardWrapper',
    'CopyGuardWrapper',
    'CropImageWrapper',
    'DelayedRewardWrapper',
    'EpisodeStatisticsWrapper',
    'ExpandScalarObservationShapesWrapper',
    'GrayscaleWrapper',
    'ImageLayoutWrapper',
    'NoopStartsWrapper',
    'NormalizeRewardWrapper',
    'ResizeImageWrapper',
    'ScaleRewardWrapper',
    'SinglePrecisionWrapper',
    'SinglePrecisionWrapperFloat',
    'StepLimitWrapper',
}
_NOTHING: frozenset[Address] = frozenset()


def _our_name(layer: Any) -> str | None:
    return type(layer).__name__ if _chains.is_ours(type(layer)) else None


class Skipper:
    """One wrapper's part in skipping. To the wrapper further out, it is a gate.

    Attributes:
        own: The inner leaves that the wrapper itself drops.
        dropped: The leaves that are dropped further out, during this call.
        is_early: Whether this call's whole observation is unread if it is a MID.
        is_repeat: Whether the wrapper's own early steps are so.
    """

    def __init__(self) -> None:
        self.own = self.dropped = _NOTHING
        self.is_early = self.is_repeat = False
        self._environment = self._gate = None

    def plan(self, wrapper: Any, pipeline: Pipeline) -> None:
        """Works out what a wrapper discards, for the present specs."""
        self.is_repeat = _our_name(wrapper) == _REPEATING
        if _our_name(wrapper) in _DROPPING:  # A leaf that passes keeps its very spec.
            kept = {id(x.spec) for x in pipeline.outer['observation'].leaves}
            leaves = pipeline.inner['observation'].leaves
            self.own = frozenset(x.place.keys for x in leaves if id(x.spec) not in kept)

    def is_unread(self, addresses: Collection[Address]) -> bool:
        """Whether nobody reads these leaves of the timestep that is being made."""
        return self.is_early or self.dropped.issuperset(addresses)

    def skip(self, dropped: frozenset[Address], is_early: bool) -> None:
        self.dropped, self.is_early = dropped, is_early

    def complete(self, timestep: Any, dropped: Collection[Address]) -> Any:
        return timestep  # The engine clears `is_early` as soon as it sees no MID.

    def call(self, environment: Any, name: str, *arguments: Any) -> Any:
        """Calls the inner environment's `step` or `reset`, which skips what it can."""
        method = getattr(environment, name)
        if not (self.is_early or self.dropped or self.own):
            return method(*arguments)
        if name == 'reset' or environment is not self._environment:
            self._environment, self._gate = environment, _find_gate(environment)
        gate: Any = self._gate
        if gate is None or (
            name in vars(environment)  # Someone has replaced the method, as a spy does.
            and getattr(method, 'reads_no_observation', None) is not True
        ):
            return method(*arguments)
        dropped = self.own | self.dropped
        try:
            gate.skip(dropped, self.is_early)
            timestep = method(*arguments)
            gate.skip(_NOTHING, False)
        except (
            BaseException
        ):  # Unlike `finally`, it also repairs an interrupted `skip`.
            gate.skip(_NOTHING, False)
            raise
        if self.is_early and timestep.step_type is not StepType.MID:
            return gate.complete(timestep, dropped)
        return timestep


def _find_gate(environment: Any) -> Any:
    if _our_name(environment) in _PASSING:
        return environment._engine_runner.skipper
    return gates.find(environment)
