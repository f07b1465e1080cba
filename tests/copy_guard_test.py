"""Tests of the copy guard."""

import collections
import dataclasses
import threading

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from helpers import FLOAT, Scripted, assert_same

VECTOR = specs.Array((2,), float)


class CopyGuardWrapperTest(parameterized.TestCase):
    def test_cures_a_simulator_that_reuses_its_buffers(self):
        def make(reuse):
            return testing.FakeEnvironment(
                [{'x': VECTOR, 'text': specs.StringArray((1,))}],
                None,
                [VECTOR, FLOAT],
                VECTOR,
                reuse_buffers=reuse,
            )

        env = aow.CopyGuardWrapper(make(True))
        kept = [env.step(np.full(2, -1.0)) for _ in range(15)]
        assert_same(kept, catalog.play(make(False), 15))

    def test_copies_are_c_contiguous(self):
        image = np.arange(6.0).reshape(2, 3)
        for view in image[::-1], image.T, np.broadcast_to(1.0, (2, 3)):
            env = aow.CopyGuardWrapper(Scripted(specs.Array(view.shape, float), [view]))
            result = env.reset().observation
            assert_same(result, view)
            self.assertTrue(result.flags.c_contiguous and result.flags.writeable)

    def test_mutable_items_are_copied(self):
        item = bytearray(b'a')
        frame = np.array([None, b'b'], object)
        frame[0] = item
        env = aow.CopyGuardWrapper(Scripted(specs.Array((2,), object), [frame]))
        result = env.reset().observation
        item[0] = 0
        self.assertEqual(result.tolist(), [b'a', b'b'])

    @parameterized.parameters(
        (FLOAT, 1.5, np.float64(1.5)),
        (specs.Array((), 'f4'), 1.5, np.float32(1.5)),
        (specs.Array((2,), 'f4'), np.ones(2), np.ones(2, 'f4')),
        (VECTOR, [1, 2], np.array([1.0, 2.0])),
        (specs.Array((0,), 'u1'), memoryview(b'ab'), np.uint8([97, 98])),
    )
    def test_takes_anything_array_like(self, spec, value, wanted):
        assert_same(
            aow.CopyGuardWrapper(Scripted(spec, [value])).reset().observation, wanted
        )

    def test_what_cannot_change_passes_as_it_is(self):
        spec, frame = [FLOAT, FLOAT, specs.Array((), bool)], [1.5, None, True]
        got = aow.CopyGuardWrapper(Scripted(spec, [frame])).reset().observation
        self.assertEqual(list(map(type, got)), list(map(type, frame)))

    def test_the_items_of_an_action_are_copied_too(self):
        env, action = aow.CopyGuardWrapper(Scripted(FLOAT, [0])), np.array([{'n': 1}])
        env.step(action)
        action[0]['n'] = 2
        self.assertEqual(env.actions[0].tolist(), [{'n': 1}])

    def test_read_only_spares_the_inner_arrays(self):
        frame = np.ones(2)
        inner = Scripted(VECTOR, [frame, frame], reward=frame, reward_spec=VECTOR)
        env = aow.CopyGuardWrapper(inner, read_only=True)
        env.reset()
        timestep = env.step(None)
        self.assertFalse(
            timestep.observation.flags.writeable or timestep.reward.flags.writeable
        )
        self.assertTrue(frame.flags.writeable)

    @parameterized.parameters((True, 1), (False, 9))
    def test_actions(self, copy_actions, wanted):
        inner = Scripted(FLOAT, [0, 0, 0])
        env = aow.CopyGuardWrapper(inner, copy_actions=copy_actions)
        action = np.ones(1)
        env.reset()
        env.step(action)
        env.step({'nested': [action]})
        action[0] = 9
        self.assertEqual(
            [inner.actions[0][0], inner.actions[1]['nested'][0][0]], [wanted] * 2
        )

    @parameterized.parameters(False, True)
    def test_fields_with_no_spec_are_copied(self, read_only):
        kind = collections.namedtuple(
            'Extended', [*dm_env.TimeStep._fields, 'action', 'info']
        )
        step_type, action, info = np.array(0), np.ones((2, 2)).T, {'x': [np.ones(1)]}
        inner = Scripted(FLOAT)
        inner.timesteps = [kind(step_type, None, None, 0.0, action, info)] * 2
        env = aow.CopyGuardWrapper(inner, read_only=read_only)
        got = env.reset(), env.step(None)
        step_type[...] = action[...] = info['x'][0][...] = 2
        for timestep in got:
            assert_same(
                timestep, kind(0, None, None, 0.0, np.ones((2, 2)), {'x': [np.ones(1)]})
            )
            self.assertTrue(timestep.action.flags.c_contiguous)
            self.assertEqual(timestep.action.flags.writeable, not read_only)

    def test_the_fields_of_a_dataclass_are_copied(self):
        kind = dataclasses.make_dataclass(
            'Record', [*dm_env.TimeStep._fields, 'action']
        )
        inner, action = Scripted(FLOAT), np.ones(1)
        inner.timesteps = [kind(*dm_env.restart(0.0), action)]
        got = aow.CopyGuardWrapper(inner).reset()
        action[0] = 2
        self.assertEqual(got.action.tolist(), [1])

    def test_a_field_that_cannot_be_copied_passes(self):
        kind = collections.namedtuple('Extended', [*dm_env.TimeStep._fields, 'lock'])
        inner, lock = Scripted(FLOAT), threading.Lock()
        inner.timesteps = [kind(*dm_env.restart(0.0), lock)]
        self.assertIs(aow.CopyGuardWrapper(inner).reset().lock, lock)

    def test_a_wrong_shape_is_refused(self):
        env = aow.CopyGuardWrapper(Scripted({'x': VECTOR}, [{'x': np.ones(3)}]))
        self.assertRaisesRegex(
            ValueError, r"'x': expected shape \(2,\), got \(3,\)", env.reset
        )


if __name__ == '__main__':
    absltest.main()
