"""Our wrappers beside Acme's own, on the stack where all of Acme imports."""

import collections
import functools
import pickle
import subprocess
import sys

import acme
import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from acme import wrappers as theirs
from acme.testing import fakes
from acme.wrappers import mujoco
from dm_control import suite
from dm_env import specs, test_utils

import acme_obs_wrappers as aow
import helpers
import reference
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, lists

ARRAYS = {
    'a': specs.Array((3,), np.float64),
    'b': [specs.Array((4, 4, 3), np.uint8), specs.Array((2, 2), np.int64)],
    'c': helpers.Pair(specs.Array((2,), bool), specs.Array((2,), np.float32)),
}


def walker():
    return suite.load('walker', 'walk', task_kwargs={'random': 0, 'time_limit': 0.2})


def arrays(**arguments):
    return testing.FakeEnvironment(ARRAYS, specs.DiscreteArray(2), **arguments)


def bits(nest):
    values = (np.asarray(x) for _, x in reference.leaves(nest) if x is not None)
    return [(x.shape, x.dtype, x.tobytes()) for x in values]


class SameAsAcmeTest(parameterized.TestCase):
    @parameterized.parameters(
        ('FrameStackingWrapper', walker, {}),
        ('FrameStackingWrapper', arrays, {'num_frames': 1}),
        ('FrameStackingWrapper', arrays, {'num_frames': 3}),
        ('FrameStackingWrapper', arrays, {'num_frames': 3, 'flatten': True}),
        ('SinglePrecisionWrapper', walker, {}),
        ('SinglePrecisionWrapper', arrays, {}),
        ('ActionRepeatWrapper', walker, {'num_repeats': 3}),
        ('ActionRepeatWrapper', arrays, {}),
        ('ActionRepeatWrapper', arrays, {'num_repeats': 4}),
        (
            'ActionRepeatWrapper',
            functools.partial(arrays, reward_spec=specs.Array((2,), 'f8')),
            {'num_repeats': 4},
        ),
    )
    def test_bit_for_bit(self, name, make, arguments):
        ours, acmes = (getattr(x, name)(make(), **arguments) for x in (aow, theirs))
        action = ours.action_spec().generate_value()
        for _ in range(3):
            got, wanted = ours.reset(), acmes.reset()
            self.assertEqual(bits(got), bits(wanted))
            while not got.last():
                got, wanted = ours.step(action), acmes.step(action)
                self.assertEqual(bits(got), bits(wanted))
        self.assertEqual(
            acme.make_environment_spec(ours), acme.make_environment_spec(acmes)
        )

    def test_frame_stacker(self):
        ours, acmes = (
            aow.FrameStacker(3, True),
            theirs.frame_stacking.FrameStacker(3, True),
        )
        for frame in np.random.default_rng(0).random((5, 2, 3)):
            self.assertEqual(bits(ours.step(frame)), bits(acmes.step(frame)))

    def test_sorted_flattening_is_acmes_concatenation(self):
        ours = aow.FlattenObservationWrapper(walker(), sort_keys=True)
        acmes = theirs.ConcatObservationWrapper(walker())
        self.assertEqual(bits(ours.reset()), bits(acmes.reset()))
        self.assertEqual(ours.observation_spec(), acmes.observation_spec())


class MixingTest(parameterized.TestCase):
    @parameterized.parameters(
        'acme.wrappers, acme_obs_wrappers', 'acme_obs_wrappers, acme.wrappers'
    )
    def test_isinstance_in_either_import_order(self, modules):
        code = f"""if True:
            import {modules}
            from acme.testing import fakes
            fake = fakes.ContinuousEnvironment()
            env = acme_obs_wrappers.FrameStackingWrapper(fake)
            print(isinstance(env, acme.wrappers.EnvironmentWrapper))
        """
        self.assertEqual(
            subprocess.check_output([sys.executable, '-c', code]), b'True\n'
        )

    @parameterized.product(
        fake=[fakes.ContinuousEnvironment, fakes.DiscreteEnvironment],
        wrap_all=[theirs.wrap_all, aow.wrap_all],
    )
    def test_a_mixed_chain_runs_in_acmes_loop(self, fake, wrap_all):
        env = wrap_all(
            fake(episode_length=50),
            [
                aow.CopyGuardWrapper,
                functools.partial(theirs.StepLimitWrapper, step_limit=6),
                functools.partial(aow.ActionRepeatWrapper, num_repeats=2),
                theirs.ObservationActionRewardWrapper,
                functools.partial(aow.FrameStackingWrapper, keys='observation'),
                aow.SinglePrecisionWrapperFloat,
            ],
        )
        spec = acme.make_environment_spec(env)
        self.assertEqual(spec.observations.observation.shape[-1], 4)
        actor = fakes.Actor(spec)  # It validates all that it observes.
        loop = acme.EnvironmentLoop(env, actor, logger=acme.utils.loggers.NoOpLogger())
        loop.run(num_episodes=2)
        self.assertEqual(actor.num_updates, 6)

    def test_the_mixin_catches_what_dm_envs_misses(self):
        class DmEnvCase(test_utils.EnvironmentTestMixin, absltest.TestCase):
            def make_object_under_test(self):
                return theirs.FrameStackingWrapper(arrays(reuse_buffers=True))

        self.assertEqual(helpers.failures(DmEnvCase), {})
        failed = helpers.failures(helpers.contract_case(theirs.FrameStackingWrapper))
        self.assertIn('test_step_after_last_forgets_the_last_episode', failed)
        self.assertIn('test_copies_what_it_remembers', failed)
        self.assertNotIn('test_reset_forgets_the_last_episode', failed)


def stacked(module, spec, *episodes, **arguments):
    return module.FrameStackingWrapper(Scripted(spec, *episodes), 3, **arguments)


def cast(module, spec, *episodes, **arguments):
    return module.SinglePrecisionWrapper(Scripted(spec, *episodes, **arguments))


def reused_buffer(module):
    buffer = np.array(1.0)
    env = stacked(module, FLOAT, [buffer, buffer])
    env.reset()
    buffer[...] = 2
    return env.step(None).observation.tolist()


def changed_spec(module):
    env = stacked(module, FLOAT, [np.ones(2)])
    env.environment.spec = specs.Array((2,), float)
    env.reset()
    return env.observation_spec().shape


def action_inside(module, action):
    spec = specs.BoundedArray((1,), float, -0.1, 0.1)
    env = cast(module, FLOAT, [0.0, 0.0], action_spec=spec)
    env.reset()
    env.step(action(env.action_spec()))
    inside = np.asarray(env.actions[-1])
    return inside.dtype.name, inside.item() <= 0.1


def repeated(module, *episodes, **arguments):
    env = module.ActionRepeatWrapper(Scripted(FLOAT, *episodes, **arguments), 2)
    env.reset()
    return env


def second_step(env):
    env.step(None)
    return env.step(None)


def scaled(module, spec, action):
    """What the inner environment gets of an action."""
    env = module.CanonicalSpecWrapper(Scripted(FLOAT, [0, 0], action_spec=spec))
    env.action_spec(), env.reset(), env.step(action)
    return env.actions[-1]


def restarted(wrap, action):
    """The timestep of the step after LAST."""
    env = wrap(Scripted(FLOAT, [1.0, 2.0], [3.0], action_spec=UNIT))
    env.reset(), env.step(np.ones(1))
    return env.step(action)


def joined(module, spec, *names):
    frame = {key: leaf.generate_value() for key, leaf in spec.items()}
    return module.ConcatObservationWrapper(Scripted(spec, [frame]), *names)


def narrow_sum(module):
    inner = Scripted(FLOAT, range(4), reward_spec=specs.Array((1,), 'f4'))
    for i, reward in enumerate([2**24, 1, 1], 1):
        inner.timesteps[i] = inner.timesteps[i]._replace(reward=np.float32([reward]))
    env = module.ActionRepeatWrapper(inner, 3)
    env.reset()
    return env.step(0).reward.item()


def overwritten_action(module):
    env, action = (
        module.ObservationActionRewardWrapper(
            Scripted(FLOAT, [0, 0], action_spec=UNIT)
        ),
        np.ones(1),
    )
    env.reset()
    shown = env.step(action).observation.action
    action[0] = 0
    return shown.item()


def limited(module, limit, count, length=9):
    env = module.StepLimitWrapper(
        testing.FakeEnvironment(FLOAT, episode_length=length), limit
    )
    env.reset()
    return ''.join(env.step(np.zeros(2)).step_type.name[0] for _ in range(count))


def extra_field(module):
    class Extended(
        collections.namedtuple('Fields', [*dm_env.TimeStep._fields, 'note'])
    ):
        pass

    inner = Scripted(FLOAT, [0, 0, 0])
    inner.timesteps = [Extended(*x, 'kept') for x in inner.timesteps]
    env = module.StepLimitWrapper(inner, 1)
    env.reset()
    return hasattr(env.step(None), 'note')


def rendered(module, inner=None):
    return (mujoco if module is theirs else module).MujocoPixelWrapper(
        inner or walker()
    )


UNIT = specs.BoundedArray((1,), float, 0, 1)
MATRIX = specs.Array((2, 2), float)
# The differences that docs/migrating.md sums up: (probe, Acme's, ours).
DIFFERENCES = {
    'leak': (
        lambda m: lists(stacked(m, FLOAT, [3, 4], [5]), 3)[-1],
        [3, 4, 5],
        [0, 0, 5],
    ),
    'alias': (reused_buffer, [0, 2, 2], [0, 1, 2]),
    'flatten_scalar': (
        lambda m: lists(stacked(m, FLOAT, [1], flatten=True), 1),
        IndexError,
        [[0, 0, 1]],
    ),
    'stack_bounds': (
        lambda m: type(
            stacked(m, specs.BoundedArray((), int, 1, 9)).observation_spec()
        ),
        specs.Array,
        specs.BoundedArray,
    ),
    'strings': (
        lambda m: lists(
            stacked(m, specs.Array((), object), [np.array(b'a', object)]), 1
        ),
        [[0, 0, b'a']],
        [[b'', b'', b'a']],
    ),
    'stack_dtype': (
        lambda m: stacked(m, specs.Array((), 'f4'), [1.0]).reset().observation.dtype,
        'f8',
        'f4',
    ),
    'spec_change': (changed_spec, (3,), (2, 3)),
    'no_frames': (
        lambda m: m.FrameStackingWrapper(Scripted(FLOAT), 0).observation_spec().shape,
        (0,),
        ValueError,
    ),
    'stacker_dtype': (
        lambda m: list(map(m.frame_stacking.FrameStacker(2).step, [0, 0.5]))[
            -1
        ].tolist(),
        [0, 0.5],
        ValueError,
    ),
    'reward_dtype': (
        lambda m: second_step(cast(m, FLOAT, [0.0] * 2, reward=-100)).reward.dtype,
        'i4',
        'f4',
    ),
    'integer_wrap': (
        lambda m: lists(cast(m, specs.Array((), 'i8'), [2**31 + 5]), 1),
        [-2147483643],
        ValueError,
    ),
    'float_overflow': (
        lambda m: lists(cast(m, FLOAT, [1e300]), 1),
        [np.inf],
        ValueError,
    ),
    'cast_bounds': (
        lambda m: (
            cast(m, specs.BoundedArray((), 'i8', 0, 2**63 - 1))
            .observation_spec()
            .maximum
        ),
        -1,
        2**31 - 1,
    ),
    'action_bounds': (
        lambda m: action_inside(m, lambda spec: np.full(1, spec.maximum)),
        ('float32', False),
        ('float64', True),
    ),
    'action_shape': (
        lambda m: action_inside(m, lambda _: 0.0),
        ('float64', True),
        ValueError,
    ),
    'observation_shape': (
        lambda m: lists(cast(m, FLOAT, [np.ones(2)]), 1),
        [[1, 1]],
        ValueError,
    ),
    'list_leaf': (
        lambda m: type(cast(m, specs.Array((1,), float), [[1.0]]).reset().observation),
        list,
        np.ndarray,
    ),
    'key_order': (
        lambda m: list(
            cast(m, {'a': FLOAT, 'b': FLOAT}, [{'b': 0.0, 'a': 0.0}])
            .reset()
            .observation
        ),
        ['b', 'a'],
        ['a', 'b'],
    ),
    'repeat_restart': (
        lambda m: second_step(repeated(m, [0, 1], [2, 3])).first(),
        TypeError,
        True,
    ),
    'repeat_nested': (
        lambda m: (
            repeated(m, [0] * 3, reward=[1.0, 2.0], reward_spec=[FLOAT] * 2)
            .step(None)
            .reward
        ),
        TypeError,
        [2, 4],
    ),
    'repeat_bounds': (
        lambda m: (
            repeated(m, [0], reward_spec=specs.BoundedArray((), float, 0, 1))
            .reward_spec()
            .maximum
        ),
        1,
        2,
    ),
    'repeat_dtype': (
        lambda m: (
            repeated(
                m, [0] * 3, reward=np.float32(1), reward_spec=specs.Array((), 'f4')
            )
            .step(None)
            .reward.dtype
        ),
        'f8',
        'f4',
    ),
    'scale_bound': (
        lambda m: scaled(
            m, specs.BoundedArray((1,), float, -0.1, 0.3), np.ones(1)
        ).item(),
        0.30000000000000004,
        0.3,
    ),
    'scale_dtype': (lambda m: scaled(m, UNIT, np.ones(1, 'f4')).dtype, 'f4', 'f8'),
    'scale_float32': (
        lambda m: scaled(m, UNIT.replace(dtype='f4'), np.ones(1)).dtype,
        'f8',
        'f4',
    ),
    'scale_integer': (lambda m: scaled(m, specs.BoundedArray((), int, 0, 4), 1), 4, 1),
    'scale_clip': (
        lambda m: bool(m.CanonicalSpecWrapper(Scripted(FLOAT), clip=1)),
        True,
        TypeError,
    ),
    'scale_shape': (
        lambda m: scaled(m, UNIT.replace(maximum=[1]), 0.0).tolist(),
        [0.5],
        ValueError,
    ),
    'scale_index': (lambda m: scaled(m, specs.DiscreteArray(3), 2), TypeError, 2),
    'scale_infinite': (
        lambda m: scaled(m, UNIT.replace(maximum=np.inf), np.zeros(1)).item(),
        np.inf,
        ValueError,
    ),
    'scale_restart': (
        lambda m: restarted(m.CanonicalSpecWrapper, None).first(),
        TypeError,
        True,
    ),
    'concat_absent': (
        lambda m: joined(m, {'a': UNIT}, ['a', 'b']).observation_spec().shape,
        (1,),
        ValueError,
    ),
    'scale_no_limit': (
        lambda m: scaled(
            m, UNIT.replace(minimum=-1e10, maximum=1e10), np.ones(1)
        ).item(),
        1e10,
        1,
    ),
    'oar_no_limit': (
        lambda m: (
            m.ObservationActionRewardWrapper(
                Scripted(FLOAT, [0], action_spec=UNIT.replace(minimum=-np.inf))
            )
            .reset()
            .observation.action.item()
        ),
        -np.inf,
        0,
    ),
    'repeat_narrow_sum': (narrow_sum, 2**24, 2**24 + 2),
    'repeat_oar': (
        lambda m: bool(
            m.ActionRepeatWrapper(m.ObservationActionRewardWrapper(Scripted(FLOAT)), 2)
        ),
        True,
        ValueError,
    ),
    'concat_matrix': (
        lambda m: joined(m, {'a': MATRIX}).reset().observation.shape,
        (2, 2),
        ValueError,
    ),
    'concat_bounds': (
        lambda m: joined(m, {'a': UNIT}).observation_spec().maximum.item(),
        np.inf,
        1,
    ),
    'oar_restart': (
        lambda m: restarted(m.ObservationActionRewardWrapper, np.ones(1)).observation[
            1:
        ],
        (1, None),
        (0, 0),
    ),
    'oar_alias': (overwritten_action, 0, 1),
    'limit_restart': (lambda m: limited(m, 2, 4), 'MLLL', 'MLFM'),
    'limit_count': (lambda m: limited(m, 4, 5, length=2), 'MLFLL', 'MLFML'),
    'limit_fields': (extra_field, False, True),
    'limit_elapsed': (
        lambda m: m.StepLimitWrapper(walker(), 5)._elapsed_steps,
        0,
        AttributeError,
    ),
    'limit_zero': (lambda m: limited(m, 0, 1), 'L', ValueError),
    'pixels_strides': (
        lambda m: rendered(m).reset().observation.flags.c_contiguous,
        False,
        True,
    ),
    'pixels_reward_spec': (
        lambda m: rendered(m, aow.SinglePrecisionWrapper(walker())).reward_spec().dtype,
        'f8',
        'f4',
    ),
    'pixels_pickle': (
        lambda m: pickle.loads(pickle.dumps(rendered(m))).reset().first(),
        RecursionError,
        True,
    ),
}


class DifferencesTest(parameterized.TestCase):
    @parameterized.named_parameters((name, *row) for name, row in DIFFERENCES.items())
    def test_differs_on_purpose(self, probe, acmes, ours):
        for module, wanted in (theirs, acmes), (aow, ours):
            if isinstance(wanted, type) and issubclass(wanted, Exception):
                self.assertRaises(wanted, probe, module)
            else:
                self.assertEqual(probe(module), wanted)
