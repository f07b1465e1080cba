"""Observation wrappers for Acme and dm_control that are never silently wrong."""

import sys

from acme_obs_wrappers.action_repeat import ActionRepeatWrapper
from acme_obs_wrappers.atari_wrapper import AtariWrapper
from acme_obs_wrappers.base import EnvironmentWrapper, wrap_all
from acme_obs_wrappers.canonical_spec import CanonicalSpecWrapper
from acme_obs_wrappers.concatenate_observations import ConcatObservationWrapper
from acme_obs_wrappers.copy_guard import CopyGuardWrapper
from acme_obs_wrappers.delayed_reward import DelayedRewardWrapper
from acme_obs_wrappers.episode_statistics import EpisodeStatisticsWrapper
from acme_obs_wrappers.expand_scalar_observation_shapes import (
    ExpandScalarObservationShapesWrapper,
)
from acme_obs_wrappers.extended_time_step import (
    ExtendedTimeStep,
    ExtendedTimeStepWrapper,
)
from acme_obs_wrappers.flatten_observation import FlattenObservationWrapper
from acme_obs_wrappers.frame_stacking import (
    FillBehavior,
    FrameStacker,
    FrameStackingWrapper,
)
from acme_obs_wrappers.gym_wrapper import GymAtariAdapter, GymWrapper
from acme_obs_wrappers.image_layout import ImageLayoutWrapper
from acme_obs_wrappers.mujoco_pixels import MujocoPixelWrapper
from acme_obs_wrappers.noop_starts import NoopStartsWrapper
from acme_obs_wrappers.observation_action_reward import (
    OAR,
    ObservationActionRewardWrapper,
)
from acme_obs_wrappers.observation_buffer import ObservationBufferWrapper
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper, disable_cameras
from acme_obs_wrappers.render_quality import lower_render_quality
from acme_obs_wrappers.select_observations import SelectObservationsWrapper
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)
from acme_obs_wrappers.step_limit import StepLimitWrapper
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.transform_wrapper import ObservationWrapper, TransformWrapper
from acme_obs_wrappers.video_recorder import VideoRecorderWrapper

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
