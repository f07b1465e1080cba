"""Hands inward what a wrapper discards, so that nothing further in computes it.

A wrapper says so for the length of its own inner call. The message stops at any
layer that is not known to ignore the values, such as a subclass.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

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
_T = TypeVar('_T')


def _our_name(layer: Any) -> str | None:
    return type(layer).__name__ if _chains.is_ours(type(layer)) else None


class Skipper:
    """One wrapper's part in skipping.

    Attributes:
        own: The inner leaves that the wrapper itself drops.
        is_repeat: Whether the wrapper leaves its own early steps unread.
        dropped: The leaves that are dropped further out, during this call.
        is_early: Whether the whole observation is unread for now, if it is a MID's.
    """

    def __init__(self) -> None:
        self.own = self.dropped = _NOTHING
        self.is_early = self.is_repeat = False
        self._environment: Any = None  # The one that `_gate` was looked for in.
        self._gate: gates.SuiteGate | gates.CameraGate | _Layer | None = None

    def plan(self, wrapper: Any, pipeline: Pipeline) -> None:
        """Works out what a wrapper discards, for the present specs."""
        self.is_repeat = _our_name(wrapper) == _REPEATING
        if _our_name(wrapper) in _DROPPING:
            dropped = pipeline.changed_leaves('observation')
            self.own = frozenset(leaf.place.keys for leaf in dropped)
        if self.is_repeat:  # Composer's gate must be in place as an episode begins.
            self.hand_inward(wrapper._environment, self.dropped, False)

    def is_unread(self, addresses: Collection[Address]) -> bool:
        """Whether nobody reads these leaves of the timestep that is being made."""
        return self.is_early or self.dropped.issuperset(addresses)

    def call(
        self, environment: Any, is_early: bool, call: Callable[..., _T], *arguments: Any
    ) -> _T:
        """Calls a function while the inner environment skips what is unread."""
        was_early = self.is_early
        try:
            dropped = self.own | self.dropped if self.own else self.dropped
            self.hand_inward(environment, dropped, is_early)
            result = call(*arguments)
            self.hand_inward(environment, self.dropped, was_early and self.is_early)
        except BaseException:  # Unlike `finally`, this also repairs an interrupted one.
            self.hand_inward(environment, self.dropped, False)
            raise
        return result

    def hand_inward(
        self, environment: Any, dropped: frozenset[Address], is_early: bool
    ) -> None:
        """Tells the inner environment what is unread from now on."""
        self.is_early = is_early
        if environment is not self._environment:
            is_ours = _our_name(environment) in _PASSING
            self._gate = _Layer(environment) if is_ours else gates.find(environment)
            self._environment = environment
        if self._gate:
            own = environment.__dict__
            if ('step' in own or 'reset' in own) and _is_spied(own):
                self._gate = None
            else:
                self._gate.skip(dropped, is_early)

    def at_boundary(self, environment: Any, timestep: Any) -> Any:
        """Observes a FIRST or a LAST after all, as either is always read."""
        if self.is_early:
            self.hand_inward(environment, self.own | self.dropped, False)
            timestep = self._gate.complete(timestep) if self._gate else timestep
        self._environment = None  # Someone may change the task between episodes.
        return timestep


class _Layer:
    """One of our own wrappers, as a gate."""

    def __init__(self, wrapper: Any) -> None:
        self._wrapper, self._skipper = wrapper, wrapper._engine_runner.skipper

    def skip(self, dropped: frozenset[Address], is_early: bool) -> None:
        self._skipper.dropped = dropped
        self._skipper.hand_inward(self._wrapper._environment, dropped, is_early)

    def complete(self, timestep: Any) -> Any:
        return timestep  # Its own engine has seen to that.


def _is_spied(attributes: Mapping[str, Any]) -> bool:
    """Whether a method has been replaced by something other than `profile`'s timer."""
    methods = (attributes[x] for x in ('step', 'reset') if x in attributes)
    return any(getattr(x, 'reads_no_observation', None) is not True for x in methods)
