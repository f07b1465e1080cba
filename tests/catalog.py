"""One or more set-ups of each wrapper, for the contract and the pickle fixtures."""

import collections
import copy
import tempfile
from functools import partial

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
import reference
from acme_obs_wrappers import testing, transforms

FIRST = aow.FillBehavior.FIRST
VIDEOS = tempfile.TemporaryDirectory()


def chain(env, repeat=2):
    """Nearly every wrapper at once."""
    env = aow.ActionRepeatWrapper(aow.CopyGuardWrapper(env), repeat)
    env = aow.ImageLayoutWrapper(env, 'pixels')
    env = aow.ObservationBufferWrapper(env, exclude='pixels', delay=2)
    env = aow.FlattenObservationWrapper(env, exclude='pixels', into='state')
    env = aow.FrameStackingWrapper(aow.SinglePrecisionWrapperFloat(env), 3)
    return aow.SelectObservationsWrapper(aow.RemoveVisionWrapper(env), unwrap=True)


def pixels(env, **arguments):
    """Renders a picture of the tick, where the fake has no physics of its own."""
    if isinstance(env, testing.FakeEnvironment) and not hasattr(env, 'physics'):
        env.physics, env.renders = helpers.Physics(env), 0
    return aow.MujocoPixelWrapper(env, height=2, width=3, **arguments)


def random_buffer(env):
    delay = partial(np.random.Generator.integers, np.random.default_rng(0), 4)
    return aow.ObservationBufferWrapper(env, buffer_size=2, delay=delay)


class Keeping(aow.TransformWrapper):
    """A user's wrapper, whose attributes hold what `make_transforms` works with."""

    def make_transforms(self, inner):
        self.rewards, self.leaf = inner['reward'], inner['observation'].leaves[0]
        self.state = transforms.State(self.leaf)
        return {}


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
    'buffer_random': random_buffer,
    'canonical': partial(aow.CanonicalSpecWrapper, clip=True),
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
    'concat': partial(aow.ConcatObservationWrapper, name_filter=['position', 'count']),
    'copy_guard': aow.CopyGuardWrapper,
    'copy_guard_read_only': partial(aow.CopyGuardWrapper, read_only=True),
    'clip_reward': partial(aow.ClipRewardWrapper, minimum=-2),
    'crop': partial(
        aow.CropImageWrapper, keys='pixels', top=1, left=0, height=1, width=2
    ),
    'delayed_reward': partial(aow.DelayedRewardWrapper, accumulation_period=3),
    'episode_statistics': partial(aow.EpisodeStatisticsWrapper, deque_size=2),
    'expand_scalars': aow.ExpandScalarObservationShapesWrapper,
    'flatten': partial(aow.FlattenObservationWrapper, sort_keys=True),
    'flatten_into': partial(
        aow.FlattenObservationWrapper, exclude='pixels', into='state'
    ),
    'grayscale': partial(aow.GrayscaleWrapper, keys='pixels', method='gymnasium'),
    'image_layout': partial(aow.ImageLayoutWrapper, keys='pixels'),
    'normalize_observation': aow.NormalizeObservationWrapper,
    'normalize_reward': aow.NormalizeRewardWrapper,
    'oar': aow.ObservationActionRewardWrapper,
    'oar_merged': partial(
        aow.ObservationActionRewardWrapper, merge=True, zero_first=True
    ),
    'pixels': pixels,
    'pixels_into': partial(pixels, into='image'),
    'remove_vision': aow.RemoveVisionWrapper,
    'resize': partial(
        aow.ResizeImageWrapper, size=(4, 6), keys='pixels', method='nearest'
    ),
    'scale_reward': partial(aow.ScaleRewardWrapper, scale=0.5),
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
    'step_limit': partial(aow.StepLimitWrapper, step_limit=7),
    'step_wrapper': aow.StepWrapper,
    'transform_wrapper': aow.TransformWrapper,
    'video': partial(
        aow.VideoRecorderWrapper, directory=VIDEOS.name, key='pixels', record_every=1000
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
    return helpers.Simulated(spec, episode_length=12)


# The first set-up of each class.
MAIN = sorted({type(WRAPPERS[x](fake())): x for x in reversed(WRAPPERS)}.values())


def contract_case(name):
    """The contract for one set-up, as a TestCase class."""
    is_writable = name != 'copy_guard_read_only'
    return helpers.contract_case(
        WRAPPERS[name],
        returns_writable_arrays=is_writable,
        has_lasting_state=name.startswith('normalize'),
    )


def play(env, steps):
    """Copies of the timesteps of some steps, with no call of `reset`."""
    action = reference.map_leaves(lambda x: x.generate_value(), env.action_spec())
    return [copy.deepcopy(env.step(action)) for _ in range(steps)]
