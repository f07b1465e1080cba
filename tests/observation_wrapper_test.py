"""Tests of the base class for users' wrappers."""

import copy
import pickle

import numpy as np
from absl.testing import absltest
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same, observe

VECTOR = specs.Array((2,), 'f4')


class Apply(aow.ObservationWrapper):
    def transform(self, spec):
        return spec, self._arguments['function']


class ContractTest(testing.WrapperContractMixin, absltest.TestCase):
    def make_wrapper(self, environment):
        return Apply(environment, function=np.negative, keys=['height', 'count'])


class ObservationWrapperTest(absltest.TestCase):
    def apply(self, function):
        self.frame = np.float32([1, 2])
        return (
            Apply(Scripted({'x': VECTOR}, [{'x': self.frame}]), function=function)
            .reset()
            .observation['x']
        )

    def test_the_result_is_made_to_fit_the_spec(self):
        assert_same(self.apply(lambda x: [3, 4]), np.float32([3, 4]))

    def test_a_view_is_copied(self):
        self.assertFalse(np.shares_memory(self.apply(np.flip), self.frame))

    def test_a_result_of_the_wrong_shape_is_refused(self):
        with self.assertRaisesRegex(
            ValueError, "transformed observation 'x': expected"
        ):
            self.apply(np.sum)

    def test_the_inner_array_cannot_be_changed(self):
        self.assertRaisesRegex(ValueError, 'read-only', self.apply, lambda x: x.fill(0))
        self.assertTrue(self.frame.flags.writeable)

    def test_exclude(self):
        inner = Scripted({'a': FLOAT, 'b': FLOAT}, [{'a': 1.0, 'b': 2.0}])
        got = Apply(inner, function=np.negative, exclude='a').reset().observation
        self.assertEqual(got, {'a': 1, 'b': -2})
        self.assertIsInstance(got['b'], np.ndarray)

    def test_dynamic_shapes_pass(self):
        frames = [np.ones((n, 2)) for n in (0, 3)]
        env = Apply(Scripted(specs.Array((0, 2), float), frames), function=np.negative)
        assert_same(observe(env, 2), [-x for x in frames])

    def test_a_subclass_that_skips_init_is_refused(self):
        class Skipping(Apply):
            def __init__(self, environment):
                self._environment = environment

        for inner in Scripted(FLOAT, [1]), aow.StepWrapper(Scripted(FLOAT, [1])):
            for call in Skipping(inner).reset, Skipping(inner).observation_spec:
                self.assertRaisesRegex(TypeError, r'Skipping must call super\(\)', call)

    def test_a_subclass_may_use_any_likely_name_for_its_own(self):
        names = (
            '_state _states _specs _run _transforms _inner _step _trials _repeat _find'
        )
        for base in aow.TransformWrapper, aow.StepWrapper:
            mine = type('Mine', (base,), dict.fromkeys(names.split(), 'mine'))
            assert_same(*(catalog.play(x(catalog.fake()), 15) for x in (mine, base)))

    def test_a_copy_calls_transform_as_it_is_made(self):
        class Scale(aow.ObservationWrapper):
            gain = 2

            def transform(self, spec):
                gain = self.gain
                return spec, lambda x: gain * x

        env = Scale(Scripted(VECTOR, [[1, 2]]))
        twin = copy.deepcopy(env)
        env.gain = twin.gain = 5
        assert_same(twin.reset(), env.reset())

    def test_attributes_of_a_subclass_are_pickled(self):
        env = Apply(catalog.fake(), function=np.negative)
        env.note = 'kept'
        self.assertEqual(pickle.loads(pickle.dumps(env)).note, 'kept')


if __name__ == '__main__':
    absltest.main()
