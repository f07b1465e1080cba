"""Tests of the Gymnasium adapter on fakes. Real tasks are in the integration tests."""

import collections
import copy
import importlib
import pickle
import sys
import types
from unittest import mock

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs
from gymnasium import spaces

import acme_obs_wrappers as aow
from acme_obs_wrappers import gymnasium_adapter, testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import FLOAT, Pair, Scripted, Simulated, assert_same

SPEC = collections.OrderedDict(
    z=specs.BoundedArray((2,), 'f4', [0, -1], 9),
    a=[specs.Array((), 'u1'), specs.Array((1,), bool)],
    m=Pair(specs.DiscreteArray(3), FLOAT),
)


class GymnasiumAdapterTest(parameterized.TestCase):
    def test_spaces_keep_bounds_dtypes_and_key_order(self):
        env = GymnasiumAdapter(testing.FakeEnvironment(SPEC, SPEC))
        for space, dtype in (env.observation_space, 'i4'), (env.action_space, 'i8'):
            self.assertEqual(list(space), ['z', 'a', 'm'])
            self.assertEqual(space['z'], spaces.Box(np.float32([0, -1]), 9, (2,), 'f4'))
            boxes = spaces.Box(0, 255, (), 'u1'), spaces.Box(0, 1, (1,), bool)
            self.assertEqual(space['a'], spaces.Tuple(boxes))
            index, number = space['m'].values()
            self.assertEqual(
                (type(index), index.n, index.dtype), (spaces.Discrete, 3, dtype)
            )
            self.assertEqual(number, spaces.Box(-np.inf, np.inf, (), 'f8'))

    @parameterized.parameters(
        *(specs.DiscreteArray(3, x) for x in ('i1', 'u1', 'i4', 'i8')),
        specs.DiscreteArray(256, 'u1'),
        *(specs.Array((2,), x) for x in ('?', 'u1', 'i4', 'f2', 'f4', 'f8')),
        specs.BoundedArray((2,), 'i8', -3, 3),
    )
    def test_samples_and_observations_are_in_their_spaces(self, spec):
        env = GymnasiumAdapter(testing.FakeEnvironment(spec, spec))
        self.assertIn(env.reset()[0], env.observation_space)
        for _ in range(5):
            self.assertIn(action := env.action_space.sample(), env.action_space)
            self.assertIn(env.step(action)[0], env.observation_space)
            self.assertEqual(env.environment.last_action.tolist(), action.tolist())
        batch = gymnasium.vector.utils.batch_space(env.action_space, 2)
        self.assertIn(batch.sample(), batch)

    def test_the_chains_attributes_are_reached_through_gymnasiums_wrappers(self):
        inner = Scripted(FLOAT)
        inner.physics, inner.metadata = object(), None
        adapter = GymnasiumAdapter(aow.StepLimitWrapper(inner))
        for env in adapter, gymnasium.Wrapper(adapter):
            self.assertIs(env.get_wrapper_attr('physics'), inner.physics)
            self.assertEqual(env.get_wrapper_attr('metadata'), adapter.metadata)
            self.assertRaisesRegex(AttributeError, 'task', env.get_wrapper_attr, 'task')
        found = map(adapter.has_wrapper_attr, ['physics', 'action_space', 'task'])
        self.assertEqual(list(found), [True, True, False])

    def test_values_go_both_ways_and_share_nothing(self):
        inner = testing.FakeEnvironment(SPEC, SPEC, reuse_buffers=True)
        env, twin = GymnasiumAdapter(inner), testing.FakeEnvironment(SPEC)
        action = {'m': {'right': 1, 'left': 2}, 'a': (7, [True]), 'z': [1, 2]}
        got = [env.reset()[0], env.step(action)[0], env.step(action)[0]]
        for observation in got:
            z, a, m = twin.step(np.zeros(2)).observation.values()
            assert_same(observation, {'z': z, 'a': tuple(a), 'm': m._asdict()})
            self.assertIn(observation, env.observation_space)
        wanted = collections.OrderedDict(
            z=np.float32([1, 2]),
            a=[np.uint8(7), np.array([True])],
            m=Pair(np.int32(2), 1.0),
        )
        assert_same(inner.last_action, wanted)

    @parameterized.parameters(
        (0.0, True, False), (1.0, False, True), (0.5, False, True)
    )
    def test_the_discount_at_last_tells_the_two_ends_apart(self, discount, *ends):
        env = GymnasiumAdapter(Scripted(FLOAT, [1, 2, 3], reward=4, discount=discount))
        self.assertEqual(env.reset(), (1, {}))
        self.assertEqual(env.step(0), (2, 4, False, False, {'discount': discount}))
        last = env.step(0)
        self.assertEqual(last, (3, 4, *ends, {'discount': discount}))
        self.assertEqual(list(map(type, last[1:4])), [float, bool, bool])

    def test_never_steps_across_episodes(self):
        inner = Scripted(FLOAT, [1, 2], [3], [4])
        env = GymnasiumAdapter(inner)
        self.assertRaises(gymnasium.error.ResetNeeded, env.step, 0)
        env.reset(), env.step(0)
        self.assertRaises(gymnasium.error.ResetNeeded, env.step, 0)
        env.reset()
        self.assertRaisesRegex(ValueError, 'FIRST with no LAST', env.step, 0)

    def test_a_bad_action_is_named_and_goes_no_further(self):
        inner = Scripted(FLOAT, [1, 2], action_spec={'a': specs.Array((2,), float)})
        env = GymnasiumAdapter(inner)
        env.reset()
        self.assertRaisesRegex(
            ValueError, "action 'a': expected shape", env.step, {'a': 1}
        )
        self.assertRaisesRegex(ValueError, 'action: expected a dict', env.step, [1, 1])
        self.assertEqual(inner.actions, [])

    def test_render_kwargs_may_be_a_config(self):
        view = {'height': 2, 'width': 3, 'camera_id': 1}
        config = types.SimpleNamespace(items=view.items)  # No Mapping, as a ConfigDict.
        env = GymnasiumAdapter(
            Simulated(FLOAT), render_mode='rgb_array', render_kwargs=config
        )
        assert_same(env.render(), env.environment.physics.render(**view))

    @parameterized.parameters('depth', 'segmentation')
    def test_rgb_array_is_for_colour_alone(self, name):
        with self.assertRaisesRegex(ValueError, f'for colour, and not {name}'):
            GymnasiumAdapter(
                Simulated(FLOAT), render_mode='rgb_array', render_kwargs={name: True}
            )

    def test_sets_an_attribute_on_the_simulator(self):
        env = GymnasiumAdapter(
            aow.StepLimitWrapper(inner := testing.FakeEnvironment(FLOAT))
        )
        env.set_wrapper_attr('tick', 7)
        self.assertEqual((inner.tick, env.get_wrapper_attr('tick')), (7, 7))

    def test_renders_only_if_asked(self):
        self.assertIsNone(GymnasiumAdapter(Simulated(FLOAT)).render())
        view = {'height': 2, 'width': 3, 'camera_id': 1}
        env = GymnasiumAdapter(
            Simulated(FLOAT), render_mode='rgb_array', render_kwargs=view
        )
        env.reset()
        assert_same(env.render(), env.environment.physics.render(**view))

    def test_copies_carry_on(self):
        env = GymnasiumAdapter(aow.FrameStackingWrapper(testing.FakeEnvironment(SPEC)))
        env.reset()
        twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
        assert_same([x.step([0, 0]) for x in twins], [env.step([0, 0])] * 2)

    def test_a_copy_does_not_ask_for_specs_which_may_run_the_task(self):
        env = GymnasiumAdapter(testing.FakeEnvironment(SPEC))
        env.reset()
        twin = copy.deepcopy(env)
        twin.environment.observation_spec = mock.Mock(side_effect=AssertionError)
        assert_same(twin.step([0, 0]), env.step([0, 0]))

    def test_closes_the_environment_once(self):
        with mock.patch.object(dm_env.Environment, 'close') as close:
            with GymnasiumAdapter(Scripted(FLOAT)) as env:
                env.close()
            close.assert_called_once()

    @parameterized.parameters(
        ({'spec': {'t': specs.StringArray(())}}, "observation 't': .*no space"),
        ({'spec': {'t': specs.Array((-1,), float)}}, "'t': its shape .* varies"),
        ({'action_spec': [specs.Array((), 'c8')]}, r'action\[0\]: .*no space'),
        ({'reward_spec': [FLOAT] * 2}, 'reward: Gymnasium takes one number'),
        ({'discount_spec': specs.Array((2,), float)}, 'discount: .*one number'),
    )
    def test_specs_with_no_space(self, all_specs, message):
        inner = Scripted(**{'spec': FLOAT, **all_specs})
        self.assertRaisesRegex(ValueError, message, GymnasiumAdapter, inner)

    def test_bad_arguments(self):
        with self.assertRaisesRegex(ValueError, "'rgb_array' or None"):
            GymnasiumAdapter(Scripted(FLOAT), render_mode='human')
        self.assertRaisesRegex(
            TypeError, 'must be a dm_env', GymnasiumAdapter, 'walker'
        )

    @parameterized.parameters('render_mode', 'render_kwargs')
    def test_a_rendering_argument_of_the_wrong_type(self, name):
        with self.assertRaisesRegex(TypeError, f'{name} must be'):
            GymnasiumAdapter(Scripted(FLOAT), **{name: 3})

    def test_says_what_to_install(self):
        with mock.patch.dict(sys.modules, gymnasium=None):
            del sys.modules[gymnasium_adapter.__name__]
            del sys.modules[GymnasiumAdapter.__module__]
            with self.assertRaisesRegex(ImportError, 'pip install gymnasium'):
                importlib.import_module(gymnasium_adapter.__name__)


if __name__ == '__main__':
    absltest.main()
