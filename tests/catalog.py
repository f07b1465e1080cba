"""One or more set-ups of each wrapper, for the contract and the pickle fixtures."""

import collections
import copy
from functools import partial

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing

FIRST = aow.FillBehavior.FIRST


def chain(env, repeat=2):
    """Nearly every wrapper at once."""
    env = aow.ActionRepeatWrapper(aow.CopyGuardWrapper(env), repeat)
    env = aow.ImageLayoutWrapper(env, 'pixels')
    env = aow.ObservationBufferWrapper(env, exclude='pixels', delay=2)
    env = aow.FlattenObservationWrapper(env, exclude='pixels', into='state')
    env = aow.FrameStackingWrapper(aow.SinglePrecisionWrapperFloat(env), 3)
    return aow.SelectObservationsWrapper(aow.RemoveVisionWrapper(env), unwrap=True)


WRAPPERS = {
    'action_repeat': partial(aow.ActionRepeatWrapper, num_repeats=2),
    'buffer': partial(
        aow.ObservationBufferWrapper, buffer_size=3, update_interval=2, delay=3
    ),
    'buffer_mean': partial(
        aow.ObservationBufferWrapper,
        buffer_size=3,
        aggregator='mean',
        fill_behavior=FIRST,
    ),
    'cast': aow.SinglePrecisionWrapper,
    'cast_float': aow.SinglePrecisionWrapperFloat,
    'cast_scaled': partial(
        aow.SinglePrecisionWrapperFloat,
        exclude='height',
        dtypes={np.int64: np.int16},
        scale_uint8=True,
        on_overflow='saturate',
    ),
    'chain': chain,
    'copy_guard': aow.CopyGuardWrapper,
    'copy_guard_read_only': partial(aow.CopyGuardWrapper, read_only=True),
    'flatten': partial(aow.FlattenObservationWrapper, sort_keys=True),
    'flatten_into': partial(
        aow.FlattenObservationWrapper, exclude='pixels', into='state'
    ),
    'image_layout': partial(aow.ImageLayoutWrapper, keys='pixels'),
    'remove_vision': aow.RemoveVisionWrapper,
    'select': partial(aow.SelectObservationsWrapper, exclude='count', drop_empty=True),
    'select_unwrap': partial(
        aow.SelectObservationsWrapper, keys='position', unwrap=True
    ),
    'stack': aow.FrameStackingWrapper,
    'stack_concatenated': partial(
        aow.FrameStackingWrapper, num_frames=3, axis=0, concatenate=True, keys='p*'
    ),
    'stack_flattened': partial(
        aow.FrameStackingWrapper, flatten=True, fill_behavior=FIRST
    ),
}


def fake():
    """A fake that suits every entry of `WRAPPERS`."""
    spec = collections.OrderedDict(
        position=specs.BoundedArray((3,), np.float64, 1, 99),
        height=specs.Array((), np.float64),
        pixels=specs.Array((2, 2, 3), np.uint8),
        count=specs.Array((2,), np.int64),
    )
    return testing.FakeEnvironment(spec, episode_length=12)


def play(env, steps):
    """Copies of the timesteps of some steps, with no call of `reset`."""
    action = env.action_spec().generate_value()
    return [copy.deepcopy(env.step(action)) for _ in range(steps)]
