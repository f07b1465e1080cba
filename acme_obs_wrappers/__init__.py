"""Observation wrappers for Acme and dm_control that are never silently wrong."""

from acme_obs_wrappers import (
    _migrations,
    action_repeat,
    atari_wrapper,
    canonical_spec,
    concatenate_observations,
    delayed_reward,
    expand_scalar_observation_shapes,
    gym_wrapper,
    mujoco,
    noop_starts,
    observation_action_reward,
    step_limit,
)
from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper
from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper
from acme_obs_wrappers.adapters.atari import AtariWrapper
from acme_obs_wrappers.adapters.extended_time_step import (
    ExtendedTimeStep,
    ExtendedTimeStepWrapper,
)
from acme_obs_wrappers.adapters.gym_wrapper import GymAtariAdapter, GymWrapper
from acme_obs_wrappers.adapters.seeding import reseed
from acme_obs_wrappers.base import EnvironmentWrapper, wrap_all
from acme_obs_wrappers.copy_guard import CopyGuardWrapper
from acme_obs_wrappers.episodes.episodic_life import EpisodicLifeWrapper
from acme_obs_wrappers.episodes.fire_starts import FireStartsWrapper
from acme_obs_wrappers.episodes.noop_starts import NoopStartsWrapper
from acme_obs_wrappers.episodes.statistics import EpisodeStatisticsWrapper
from acme_obs_wrappers.episodes.step_limit import StepLimitWrapper
from acme_obs_wrappers.frame_stacking import (
    FillBehavior,
    FrameStacker,
    FrameStackingWrapper,
)
from acme_obs_wrappers.images.crop import CropImageWrapper
from acme_obs_wrappers.images.grayscale import GrayscaleWrapper
from acme_obs_wrappers.images.gym_pixels import GymPixelWrapper
from acme_obs_wrappers.images.layout import ImageLayoutWrapper
from acme_obs_wrappers.images.mujoco_pixels import MujocoPixelWrapper
from acme_obs_wrappers.images.render_quality import lower_render_quality
from acme_obs_wrappers.images.resize import ResizeImageWrapper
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
from acme_obs_wrappers.observations.normalize import NormalizeObservationWrapper
from acme_obs_wrappers.observations.running_statistics import RunningStatistics
from acme_obs_wrappers.observations.select import SelectObservationsWrapper
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper, disable_cameras
from acme_obs_wrappers.rewards.clip import ClipRewardWrapper
from acme_obs_wrappers.rewards.delay import DelayedRewardWrapper
from acme_obs_wrappers.rewards.normalize import NormalizeRewardWrapper
from acme_obs_wrappers.rewards.scale import ScaleRewardWrapper
from acme_obs_wrappers.single_precision import (
    SinglePrecisionWrapper,
    SinglePrecisionWrapperFloat,
)
from acme_obs_wrappers.step_wrapper import StepWrapper
from acme_obs_wrappers.tools.description import describe
from acme_obs_wrappers.tools.profiling import Profile, ProfileRow, profile
from acme_obs_wrappers.tools.replaying import replay
from acme_obs_wrappers.transform_wrapper import ObservationWrapper, TransformWrapper

__all__ = [
    'OAR',
    'ActionRepeatWrapper',
    'AtariWrapper',
    'CanonicalSpecWrapper',
    'ClipRewardWrapper',
    'ConcatObservationWrapper',
    'CopyGuardWrapper',
    'CropImageWrapper',
    'DelayedRewardWrapper',
    'EnvironmentWrapper',
    'EpisodeStatisticsWrapper',
    'EpisodicLifeWrapper',
    'ExpandScalarObservationShapesWrapper',
    'ExtendedTimeStep',
    'ExtendedTimeStepWrapper',
    'FillBehavior',
    'FireStartsWrapper',
    'FlattenObservationWrapper',
    'FrameStacker',
    'FrameStackingWrapper',
    'GrayscaleWrapper',
    'GymAtariAdapter',
    'GymPixelWrapper',
    'GymWrapper',
    'ImageLayoutWrapper',
    'MujocoPixelWrapper',
    'NoopStartsWrapper',
    'NormalizeObservationWrapper',
    'NormalizeRewardWrapper',
    'ObservationActionRewardWrapper',
    'ObservationBufferWrapper',
    'ObservationWrapper',
    'Profile',
    'ProfileRow',
    'RemoveVisionWrapper',
    'ResizeImageWrapper',
    'RunningStatistics',
    'ScaleRewardWrapper',
    'SelectObservationsWrapper',
    'SinglePrecisionWrapper',
    'SinglePrecisionWrapperFloat',
    'StepLimitWrapper',
    'StepWrapper',
    'TransformWrapper',
    'VideoRecorderWrapper',
    'action_repeat',
    'atari_wrapper',
    'canonical_spec',
    'concatenate_observations',
    'delayed_reward',
    'describe',
    'disable_cameras',
    'expand_scalar_observation_shapes',
    'gym_wrapper',
    'lower_render_quality',
    'mujoco',
    'noop_starts',
    'observation_action_reward',
    'profile',
    'replay',
    'reseed',
    'step_limit',
    'wrap_all',
]

_migrations.alias_old_names()
