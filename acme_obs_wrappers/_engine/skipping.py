"""Hands inward what a wrapper discards, so that nothing further in computes it.

A wrapper says so for the length of its own inner call. The message stops at any
layer that is not known to ignore the values, such as a subclass.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Set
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
        self.own = self.dropped = frozenset[Address]()
        self.is_early = self.is_repeat = False
        self._environment: Any = None  # The one that `_gate` was looked for in.
        self._gate: gates.SuiteGate | gates.CameraGate | None = None

    def plan(self, wrapper: Any, pipeline: Pipeline) -> None:
        """Works out what a wrapper discards, for the present specs."""
        self.is_repeat = _our_name(wrapper) == _REPEATING
        if _our_name(wrapper) in _DROPPING:
            dropped = pipeline.changed_leaves('observation')
            self.own = frozenset(leaf.place.keys for leaf in dropped)
        if self.is_repeat:  # Composer's gate must be in place as an episode begins.
            self.hand_inward(wrapper, self.dropped, False)

    def is_unread(self, addresses: Collection[Address]) -> bool:
        """Whether nobody reads these leaves of the timestep that is being made."""
        return self.is_early or self.dropped.issuperset(addresses)

    def call(self, wrapper: Any, function: Callable[..., _T], *arguments: Any) -> _T:
        """Calls a function while the inner environment skips what is discarded."""
        was_early = self.is_early
        try:
            is_early = was_early or self.is_repeat
            self.hand_inward(wrapper, self.own | self.dropped, is_early)
            result = function(*arguments)
            self.hand_inward(wrapper, self.dropped, was_early and self.is_early)
        except BaseException:  # Unlike `finally`, this also repairs an interrupted one.
            self.hand_inward(wrapper, self.dropped, False)
            raise
        return result

    def at_boundary(self, wrapper: Any, timestep: Any) -> Any:
        """Observes a FIRST or a LAST after all, as either is always read."""
        if self.is_early:
            self.hand_inward(wrapper, self.own | self.dropped, False)
            timestep = self._gate.complete(timestep) if self._gate else timestep
        self._environment = None  # Someone may change the task between episodes.
        return timestep

    def hand_inward(self, wrapper: Any, dropped: Set[Address], is_early: bool) -> None:
        """Tells the inner environment what is unread from now on."""
        self.is_early, inner = is_early, wrapper._environment
        if inner is not self._environment:
            self._gate, self._environment = gates.find(inner), inner
        if self._gate and not _is_spied(inner):
            self._gate.skip(dropped, is_early)
            return
        self._gate = None
        if _our_name(inner) in _PASSING and not _is_spied(inner):
            skipper = inner._engine_runner.skipper
            skipper.dropped = dropped
            skipper.hand_inward(inner, dropped, is_early)


def _is_spied(layer: Any) -> bool:
    """Whether a method has been replaced by something other than `profile`'s timer."""
    if 'step' not in (own := layer.__dict__) and 'reset' not in own:
        return False
    methods = (own[x] for x in ('step', 'reset') if x in own)
    return any(getattr(x, 'reads_no_observation', None) is not True for x in methods)
