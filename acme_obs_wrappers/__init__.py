"""Observation wrappers for Acme and dm_control that are never silently wrong."""

from acme_obs_wrappers._observation_wrapper import ObservationWrapper
from acme_obs_wrappers.action_repeat import ActionRepeatWrapper
from acme_obs_wrappers.base import EnvironmentWrapper, wrap_all
from acme_obs_wrappers.copy_guard import CopyGuardWrapper
from acme_obs_wrappers.flatten_observation import FlattenObservationWrapper
from acme_obs_wrappers.frame_stacking import (
    FillBehavior,
    FrameStacker,
    FrameStackingWrapper,
)
from acme_obs_wrappers.image_layout import ImageLayoutWrapper
from acme_obs_wrappers.observation_buffer import ObservationBufferWrapper
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper, disable_cameras
from acme_obs_wrappers.select_observations import SelectObservationsWrapper
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)

__all__ = [
    'ActionRepeatWrapper',
    'CopyGuardWrapper',
    'EnvironmentWrapper',
    'FillBehavior',
    'FlattenObservationWrapper',
    'FrameStacker',
    'FrameStackingWrapper',
    'ImageLayoutWrapper',
    'ObservationBufferWrapper',
    'ObservationWrapper',
    'RemoveVisionWrapper',
    'SelectObservationsWrapper',
    'SinglePrecisionWrapper',
    'SinglePrecisionWrapperFloat',
    'disable_cameras',
    'wrap_all',
]
