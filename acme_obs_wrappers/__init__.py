"""Observation wrappers for Acme and dm_control that are never silently wrong."""

from acme_obs_wrappers.base import EnvironmentWrapper, wrap_all
from acme_obs_wrappers.copy_guard import CopyGuardWrapper
from acme_obs_wrappers.frame_stacking import (
    FillBehavior,
    FrameStacker,
    FrameStackingWrapper,
)
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper, disable_cameras
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)

__all__ = [
    'CopyGuardWrapper',
    'EnvironmentWrapper',
    'FillBehavior',
    'FrameStacker',
    'FrameStackingWrapper',
    'RemoveVisionWrapper',
    'SinglePrecisionWrapper',
    'SinglePrecisionWrapperFloat',
    'disable_cameras',
    'wrap_all',
]
