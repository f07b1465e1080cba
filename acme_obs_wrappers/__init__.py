"""Observation wrappers for Acme and dm_control that are never silently wrong."""

import sys

from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper
from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper
from acme_obs_wrappers.adapters.atari import AtariWrapper
from acme_obs_wrappers.adapters.extended_time_step import (
    ExtendedTimeStep,
    ExtendedTimeStepWrapper,
)
from acme_obs_wrappers.adapters.gym_wrapper import GymAtariAdapter, GymWrapper
from acme_obs_wrappers.base import EnvironmentWrapper, wrap_all
from acme_obs_wrappers.copy_guard import CopyGuardWrapper
from acme_obs_wrappers.episodes.noop_starts import NoopStartsWrapper
from acme_obs_wrappers.episodes.statistics import EpisodeStatisticsWrapper
from acme_obs_wrappers.episodes.step_limit import StepLimitWrapper
from acme_obs_wrappers.frame_stacking import (
    FillBehavior,
    FrameStacker,
    FrameStackingWrapper,
)
from acme_obs_wrappers.images.layout import ImageLayoutWrapper
from acme_obs_wrappers.images.mujoco_pixels import MujocoPixelWrapper
from acme_obs_wrappers.images.render_quality import lower_render_quality
from acme_obs_wrappers.images.video_recorder import VideoRecorderWrapper
from acme_obs_wrappers.observations.action_reward import (
    OAR,
    ObservationActionRewardWrapper,
)
from acme_obs_wrappers.observations.buffer import ObservationBufferWrapper
from acme_obs_wrappers.observations.concatenate import ConcatObservationWrapper
from acme_obs_wrappers.observations.expand_scalars import (
    ExpandScalarObservationShapesWrapper,
)
from acme_obs_wrappers.observations.flatten import FlattenObservationWrapper
from acme_obs_wrappers.observations.select import SelectObservationsWrapper
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper, disable_cameras
from acme_obs_wrappers.rewards.delay import DelayedRewardWrapper
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transform_wrapper import ObservationWrapper, TransformWrapper

__all__ = [
    'OAR',
    'ActionRepeatWrapper',
    'AtariWrapper',
    'CanonicalSpecWrapper',
    'ConcatObservationWrapper',
    'CopyGuardWrapper',
    'DelayedRewardWrapper',
    'EnvironmentWrapper',
    'EpisodeStatisticsWrapper',
    'ExpandScalarObservationShapesWrapper',
    'ExtendedTimeStep',
    'ExtendedTimeStepWrapper',
    'FillBehavior',
    'FlattenObservationWrapper',
    'FrameStacker',
    'FrameStackingWrapper',
    'GymAtariAdapter',
    'GymWrapper',
    'ImageLayoutWrapper',
    'MujocoPixelWrapper',
    'NoopStartsWrapper',
    'ObservationActionRewardWrapper',
    'ObservationBufferWrapper',
    'ObservationWrapper',
    'RemoveVisionWrapper',
    'SelectObservationsWrapper',
    'SinglePrecisionWrapper',
    'SinglePrecisionWrapperFloat',
    'StepLimitWrapper',
    'StepWrapper',
    'TransformWrapper',
    'VideoRecorderWrapper',
    'disable_cameras',
    'lower_render_quality',
    'wrap_all',
]

# Modules under the names that earlier pickles know them by. A cloudpickle of a script's
# subclass has the first, and one that keeps a `Leaf`, `Nest` or `State` has the others.
for _old, _new in {
    '_observation_wrapper': 'transform_wrapper',
    '_core.asking': '_dm_control.asking',
    '_core.bounds': '_arrays.bounds',
    '_core.casting': '_arrays.casting',
    '_core.containers': '_arrays.containers',
    '_core.leaf': '_arrays.leaf',
    '_core.nests': '_arrays.nests',
}.items():
    sys.modules[f'{__name__}.{_old}'] = sys.modules[f'{__name__}.{_new}']
