"""Tests of the core itself: transforms, states, and restoring them."""

import pickle
import types

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, Pair, Scripted, assert_same, lists, observe

VECTOR = specs.Array((2,), float)


class Made(aow.TransformWrapper):
    def make_transforms(self, inner):
        return self._arguments['make'](inner)


class Counting(aow.TransformWrapper):
    """Replaces each leaf with how many values it has had."""

    def __init__(self, environment, role='observation', lasting=True):
        super().__init__(environment, role=role, lasting=lasting)

    def make_transforms(self, inner):
        role, lasting = self._arguments['role'], self._arguments['lasting']

        def count(leaf):
            return transforms.stateful(
                leaf, FLOAT, lambda n, _: (n + 1, n + 1), 0, lasting=lasting
            )

        return {role: inner[role].map(count)}


class TwoCounts(aow.TransformWrapper):
    """Observes the timesteps of this episode, and of all."""

    def make_transforms(self, inner):
        (leaf,) = inner['observation'].leaves
        states = [transforms.State(leaf, 0, lasting=x) for x in (False, True)]

        def count(_):
            for state in states:
                state.value += 1
            return np.array([state.value for state in states], float)

        return {'observation': transforms.Transform(VECTOR, count, states)}


class Metres(specs.Array):
    """A spec that does not survive pickling, as it comes back as an `Array`."""


class Measured(testing.FakeEnvironment):
    def observation_spec(self):
        return types.MappingProxyType({'a': Metres((), float), 'b': Metres((), float)})


def restored_over(env, inner):
    twin = type(env).__new__(type(env))
    twin.__setstate__({**env.__getstate__(), 'environment': inner})
    return twin


class StatesTest(parameterized.TestCase):
    @parameterized.parameters((True, 5), (False, 1))
    def test_a_state_pickled_after_last(self, lasting, wanted):
        env = Counting(Scripted(FLOAT, [0] * 4, [0]), lasting=lasting)
        self.assertEqual(observe(env, 4)[-1], 4)
        self.assertEqual(pickle.loads(pickle.dumps(env)).reset().observation, wanted)

    def test_a_lasting_state_stays_with_its_leaf_as_the_specs_change(self):
        inner = testing.FakeEnvironment({'a': FLOAT, 'b': FLOAT, 'c': FLOAT})
        env = Counting(inner)
        catalog.play(env, 3)
        inner._specs['observation'] = {'d': FLOAT, 'c': VECTOR, 'a': FLOAT}
        self.assertEqual(env.reset().observation, {'d': 1, 'c': 1, 'a': 4})

    def test_a_leaf_may_have_several_states(self):
        env = TwoCounts(Scripted(FLOAT, [0, 0], [0, 0, 0]))
        self.assertEqual(lists(env, 2), [[1, 1], [2, 2]])
        for wanted in [1, 3], [2, 4], [3, 5]:
            env = pickle.loads(pickle.dumps(env))
            self.assertEqual(env.step(None).observation.tolist(), wanted)

    def test_a_remembered_action_cannot_be_none_mid_episode(self):
        env = Counting(Scripted(FLOAT, [0, 0], [0]), 'action')
        env.reset()
        self.assertRaisesRegex(ValueError, 'action: .*got None', env.step, None)
        self.assertEmpty(env.actions)
        self.assertEqual([env.step(x).first() for x in (0, None)], [False, True])

    def test_an_ignored_action_is_not_counted(self):
        env = Counting(Scripted(FLOAT, [0, 0], [0], [0, 0]), 'action')
        for _ in range(5):
            env.step(0)
        self.assertEqual(env.actions, [1, 1, 2, 2])  # The third step was a reset.

    def test_the_reward_of_a_refused_step_is_not_counted(self):
        env = Counting(Scripted([FLOAT], [[0], [0], 'bad'], [[0], [0]]), 'reward')
        observe(env, 2)
        self.assertRaises(ValueError, env.step, None)
        self.assertEqual([env.step(None).reward for _ in range(2)], [None, 2])

    def test_an_update_that_returns_one_array_raises(self):
        (leaf,) = transforms.Nest(specs.Array((2,), float)).leaves
        made = transforms.stateful(leaf, FLOAT, lambda state, value: value)
        self.assertRaisesRegex(TypeError, r'\(state, result\)', made.apply, np.ones(2))

    def test_a_state_cannot_have_a_dynamic_shape(self):
        env = Counting(Scripted(specs.Array((0,), float), [[1.0]]))
        self.assertRaisesRegex(ValueError, 'shape is dynamic', env.reset)

    def test_an_update_may_keep_and_edit_its_value(self):
        def update(previous, value):
            value += previous
            return value, value

        def make(inner):
            (leaf,) = inner['observation'].leaves
            return {'observation': transforms.stateful(leaf, VECTOR, update, 0)}

        frame = np.ones(2)
        got = observe(Made(Scripted(VECTOR, [frame] * 3), make=make), 3)
        assert_same([frame, *got], [np.full(2, x) for x in (1.0, 1.0, 2.0, 3.0)])


class HookTest(parameterized.TestCase):
    def test_only_the_specs_that_it_looks_at_are_asked_for(self):
        inner = Scripted(FLOAT, [0, 0], reward=1.0)
        inner.action_spec = inner.discount_spec = None
        self.assertEqual(observe(Counting(inner, 'reward'), 2), [0, 0])

    @parameterized.product(
        [
            {'given': 'a', 'kept': ('a',)},
            {'given': ['a', 1], 'kept': ('a', 1)},
            {'given': {'a': 'b'}, 'kept': {'a': 'b'}},
            {'given': 3, 'kept': 3},
        ],
        name=['keys', 'exclude'],
    )
    def test_only_strings_and_sequences_become_tuples(self, name, given, kept):
        env = aow.TransformWrapper(Scripted(FLOAT), **{name: given})
        self.assertEqual(env._arguments, {name: kept})

    def test_our_wrappers_take_a_dict_for_its_keys_as_they_are_now(self):
        keys = {'a': 1}
        env = aow.FrameStackingWrapper(Scripted({'a': FLOAT, 'b': FLOAT}), keys=keys)
        keys['b'] = 1
        self.assertEqual(pickle.loads(pickle.dumps(env)).observation_spec()['b'], FLOAT)

    def test_extend_adds_keys_from_the_leaves_that_it_consumes(self):
        nest = transforms.Nest({'a': FLOAT, 'b': FLOAT, 'c': FLOAT})
        a, _, c = nest.leaves
        made = nest.extend({'d': FLOAT}, lambda x: [x[0] - x[1]], [c, a])
        self.assertEqual(list(made.spec), ['b', 'd'])
        assert_same(made.apply({'c': 7, 'b': 2, 'a': 1}), {'b': 2, 'd': 6})

    def test_the_inner_specs_are_a_mapping(self):
        seen = []
        Made(
            Scripted(FLOAT),
            make=lambda inner: seen.append((len(inner), list(inner))) or {},
        )
        self.assertEqual(seen, [(4, ['observation', 'action', 'reward', 'discount'])])

    def test_an_action_is_checked_on_both_sides(self):
        def make(inner):
            (leaf,) = inner['action'].leaves
            return {'action': transforms.stateless(leaf, VECTOR, np.prod)}

        env = Made(
            Scripted(FLOAT, [0, 0], action_spec=specs.DiscreteArray(9)), make=make
        )
        env.reset()
        self.assertRaisesRegex(
            ValueError, r'^action: expected shape \(2,\)', env.step, 1
        )
        with self.assertRaisesRegex(ValueError, '^transformed action: expected int32'):
            env.step([0.5, 1])
        env.step([2, 3])
        self.assertEqual((env.action_spec(), env.actions), (VECTOR, [6]))
        self.assertIs(type(env.actions[0]), np.int32)

    @parameterized.parameters(
        (lambda x: x['observations'], KeyError, "'observations' is not one of"),
        (lambda x: {'rewards': x['reward'].drop()}, TypeError, "got 'rewards'"),
        (lambda x: {'reward': abs}, TypeError, 'to a Transform'),
        (
            lambda x: x['reward'].map(lambda leaf: int('x')),
            ValueError,
            '^reward: invalid',
        ),
        (
            lambda x: x['reward'].map(lambda leaf: leaf.read('x')),
            ValueError,
            '^reward: exp',
        ),
        (lambda x: x['action'].map(abs, 'arm'), ValueError, "'arm' matches no action"),
        (
            lambda x: transforms.stateless(x['reward'].leaves[0], float, abs),
            TypeError,
            'transformed reward: expected a dm_env spec',
        ),
    )
    def test_slips_are_named(self, make, error, message):
        self.assertRaisesRegex(error, message, Made, Scripted(FLOAT), make=make)

    @parameterized.parameters((1.0, 0.0), (0.0, 1.0), ([0.0], 0.0))
    def test_only_composers_two_zeros_are_filled_in(self, reward, discount):
        inner = Scripted(
            FLOAT, [0, 0], reward=reward, discount=discount, reward_spec=VECTOR
        )
        env = aow.CopyGuardWrapper(inner)
        self.assertRaisesRegex(ValueError, 'reward: expected shape', observe, env, 2)

    def test_and_only_at_last(self):
        env = aow.CopyGuardWrapper(
            Scripted(FLOAT, [0] * 3, discount=0.0, reward_spec=VECTOR)
        )
        self.assertRaisesRegex(ValueError, 'reward: expected shape', observe, env, 2)

    def test_composers_two_zeros_fill_every_leaf_of_another_form(self):
        for spec, wanted in (
            (VECTOR, np.zeros(2)),
            (specs.Array((), 'f4'), np.float32(0)),
            ([FLOAT], [0.0]),
        ):
            env = aow.TransformWrapper(
                Scripted(FLOAT, [0, 0], discount=0.0, reward_spec=spec)
            )
            env.reset()
            last = env.step(None)
            assert_same(last.reward, wanted)
            self.assertIs(type(last.discount), float)

    def test_a_batch_is_named(self):
        for step_type in np.ones(2, int), np.zeros(1, int):
            inner = Scripted(FLOAT, [0])
            inner.timesteps[0] = inner.timesteps[0]._replace(step_type=step_type)
            message = rf'^Counting does not take batched .* shape \({len(step_type)},\)'
            self.assertRaisesRegex(ValueError, message, Counting(inner).reset)

    def test_what_is_no_timestep_is_named(self):
        fields = dict.fromkeys(['step_type', 'reward', 'discount', 'observation'], 0)
        for thing in types.SimpleNamespace(**fields), Pair(0, 0):
            inner = Scripted(FLOAT)
            inner.timesteps = [thing]
            message = f'expected a timestep.*got a {type(thing).__name__}'
            self.assertRaisesRegex(ValueError, message, Counting(inner).reset)

    def test_what_is_no_environment_is_named(self):
        for thing in None, Scripted:
            self.assertRaisesRegex(TypeError, 'must be a dm_env', Counting, thing)

    def test_a_bad_spec_of_its_own_is_named(self):
        def make(inner):
            return {'reward': transforms.Transform(float, abs)}

        self.assertRaisesRegex(
            TypeError, '^reward: exp', Made, Scripted(FLOAT), make=make
        )

    def test_the_inner_environment_may_be_replaced(self):
        env = aow.SinglePrecisionWrapper(aow.FrameStackingWrapper(Scripted(FLOAT)))
        env.environment._environment = Scripted(VECTOR, [[1, 2]], action_spec=VECTOR)
        self.assertEqual(env.reset().observation.shape, (2, 4))
        self.assertEqual(env.action_spec().shape, (2,))

    def test_an_environment_need_not_have_reward_specs(self):
        script = Scripted(FLOAT, [1, 2], discount=0.0)
        names = 'reset', 'step', 'observation_spec'
        inner = types.SimpleNamespace(**{x: getattr(script, x) for x in names})
        self.assertEqual(
            observe(aow.FrameStackingWrapper(inner, 2), 2)[1].tolist(), [1, 2]
        )


class RestoringTest(parameterized.TestCase):
    @parameterized.parameters(testing.FakeEnvironment, Measured)
    def test_history_goes_by_path(self, kind):
        env = aow.FrameStackingWrapper(kind({'a': FLOAT, 'b': FLOAT}), 2)
        first = env.reset().observation
        swapped = Scripted({'b': FLOAT, 'a': FLOAT}, [{}, {'b': 2.0, 'a': 1.0}])
        swapped.reset()
        got = restored_over(env, swapped).step(None).observation
        self.assertEqual(
            {key: x.tolist() for key, x in got.items()},
            {'a': [first['a'][1], 1], 'b': [first['b'][1], 2]},
        )

    @parameterized.product(
        kind=[testing.FakeEnvironment, Measured],
        spec=[{'a': FLOAT, 'b': VECTOR}, {'a': FLOAT, 'c': FLOAT}],
    )
    def test_history_that_no_longer_fits_is_refused_until_a_reset(self, kind, spec):
        env = aow.FrameStackingWrapper(kind({'a': FLOAT, 'b': FLOAT}), 2)
        env.reset()
        inner = testing.FakeEnvironment(spec)
        inner.reset()
        twin = restored_over(env, inner)
        for _ in range(2):
            self.assertRaisesRegex(ValueError, r'\bb\b', twin.step, np.zeros(2))
        self.assertEqual(twin.reset().observation['a'][0], 0)
        self.assertEqual(list(twin.observation_spec()), list(spec))

    def test_a_misfit_names_the_leaf_and_both_forms(self):
        env = aow.FrameStackingWrapper(Measured({'a': FLOAT, 'b': FLOAT}), 2)
        env.reset()
        twin = restored_over(env, testing.FakeEnvironment({'a': FLOAT, 'b': VECTOR}))
        message = r': observation/b was .*\(\), .*, not .*\(2,\), .* Call reset'
        for call in twin.reward_spec, twin.discount_spec:
            self.assertRaisesRegex(ValueError, message, call)

    def test_specs_that_do_not_pickle_are_asked_for_again(self):
        env = aow.FrameStackingWrapper(Measured({'a': FLOAT, 'b': FLOAT}), 2)
        env.reset()
        twin = pickle.loads(pickle.dumps(env))
        self.assertIsInstance(twin.observation_spec()['a'], Metres)
        assert_same(twin.step(np.zeros(2)), env.step(np.zeros(2)))

    @parameterized.parameters({}, {'format': 2, 'after_last': True})
    def test_a_copy_made_after_last_ignores_the_next_action(self, **earlier):
        env = aow.SinglePrecisionWrapper(Scripted(FLOAT, [1, 2], [3]))
        observe(env, 2)
        twin = type(env).__new__(type(env))
        twin.__setstate__({**env.__getstate__(), **earlier})
        self.assertTrue(twin.step('anything').first())

    def test_a_copy_made_between_episodes_is_still_between_them(self):
        inner = Scripted(FLOAT, [1, 2], [0, 3])
        del inner.timesteps[2]
        env = aow.FrameStackingWrapper(inner, 2)
        observe(env, 2)
        inner.spec = specs.Array((), 'f4')
        twin = pickle.loads(pickle.dumps(env))
        assert_same(twin.step(None).observation, np.float32([0, 3]))

    @parameterized.parameters(1, 2)
    def test_an_argument_added_since_gets_its_default(self, version):
        env = aow.FrameStackingWrapper(catalog.fake(), 3)
        state = {**env.__getstate__(), 'format': version}
        state['arguments'] = dict(state['arguments'])
        del state['arguments']['fill_behavior']
        twin = type(env).__new__(type(env))
        twin.__setstate__(pickle.loads(pickle.dumps(state)))
        self.assertEqual(twin._arguments, env._arguments)
        assert_same(twin.reset(), env.reset())

    @parameterized.parameters(1, 2)
    def test_a_parameter_that_a_subclass_keeps_to_itself_does_not(self, version):
        class Mine(aow.FrameStackingWrapper):
            def __init__(self, environment, gain=2):
                self.gain = gain
                super().__init__(environment)

        env, twin = Mine(catalog.fake(), gain=5), Mine.__new__(Mine)
        twin.__setstate__({**env.__getstate__(), 'format': version})
        self.assertEqual((twin.gain, repr(twin)), (5, repr(env)))


class UndoTest(absltest.TestCase):
    def test_a_step_that_fails_mid_episode_leaves_no_trace_in_a_state(self):
        class Counting(aow.TransformWrapper):
            def make_transforms(self, inner):
                def add_up(leaf):
                    return transforms.stateful(
                        leaf, FLOAT, lambda x, y: (x + y,) * 2, 0
                    )

                return {'observation': inner['observation'].map(add_up)}

        env = Counting(Scripted([FLOAT] * 2, [[1, 1], [10, 'bad'], [2, 2], [3, 3]]))
        env.reset()
        self.assertRaises(ValueError, env.step, None)
        self.assertEqual(env.step(None).observation, [3, 3])

    def test_a_transform_with_no_function_still_checks_and_copies_containers(self):
        class Renaming(aow.TransformWrapper):
            def make_transforms(self, inner):
                spec = {'x': FLOAT.replace(name='x')}
                return {'observation': transforms.Transform(spec)}

        frame = {'x': 1}
        env = Renaming(Scripted({'x': FLOAT}, [frame, {'y': 2}]))
        self.assertIsNot(env.reset().observation, frame)
        self.assertRaisesRegex(ValueError, "missing \\['x'\\]", env.step, None)


if __name__ == '__main__':
    absltest.main()
