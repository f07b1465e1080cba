"""Shows that each check of `check_environment` can fail."""

import collections
import cProfile
import enum
import itertools
import tracemalloc

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import FLOAT, Pair, Scripted

FIRST, MID, LAST = dm_env.StepType
SPEC = {'a': specs.BoundedArray((2,), float, 0, 1), 'b': FLOAT}


class Broken(aow.EnvironmentWrapper):
    def __init__(self, edit):
        super().__init__(testing.FakeEnvironment(SPEC))
        self._edit = edit

    def reset(self):
        return self._edit(super().reset())

    def step(self, action):
        return self._edit(super().step(action))


def changing(**changes):
    return lambda x: x._replace(observation={**x.observation, **changes})


def retyping(old, new):
    return lambda x: x._replace(step_type=new) if x.step_type == old else x


def through_a_ring(length):
    ring = itertools.cycle(np.zeros((length, 2)))

    def edit(timestep):
        slot = next(ring)
        slot[:] = timestep.observation['a']
        return changing(a=slot)(timestep)

    return edit


def faults(env, **arguments):
    try:
        testing.check_environment(env, **arguments)
    except AssertionError as error:
        return str(error).split('\n- ')[1:]
    return []


class CheckEnvironmentTest(parameterized.TestCase):
    def test_passes_a_sound_environment(self):
        env = Broken(lambda x: x)
        self.assertEqual(faults(env, num_episodes=3), [])
        self.assertEqual(env.tick, 33)

    def test_leaves_an_endless_episode(self):
        env = testing.FakeEnvironment(SPEC, episode_length=10**9)
        self.assertEqual(faults(env, max_steps=4), [])
        self.assertEqual(env.tick, 10)

    @parameterized.named_parameters(
        ('shape', changing(b=[1.0]), r"'b'.*expected shape \(\), got \(1,\). Correct"),
        ('dtype', changing(b=1), "'b'.*expected dtype float64, got int64"),
        ('bounds', changing(a=[0.0, 2.0]), "'a'.*within bounds"),
        ('nan', changing(a=[0.0, np.nan]), "'a'.*NaN"),
        ('extra', changing(c=1.0), r"'c'\], not dict \['a', 'b'\]. Return the"),
        (
            'order',
            lambda x: x._replace(observation=dict(reversed(x.observation.items()))),
            r"is dict \['b', 'a'\], not dict \['a', 'b'\].*order",
        ),
        (
            'reward',
            lambda x: x if x.first() else x._replace(reward=None),
            'reward .*dtype',
        ),
        (
            'discount',
            lambda x: x if x.first() else x._replace(discount=2.0),
            'discount .*bounds',
        ),
        (
            'first_reward',
            lambda x: x._replace(reward=0.0),
            'reward .*on FIRST.*restart',
        ),
        ('early_last', retyping(MID, LAST), r'step\(\) after LAST.*gave LAST'),
        (
            'raises',
            lambda x: x if x.first() else 1 / 0,
            r'step\(\).*raised Zero.*Accept',
        ),
        ('no_timestep', lambda x: tuple(x), 'no single step type'),
        ('batched', lambda x: x._replace(step_type=np.zeros(2)), 'no single step type'),
        ('shared', changing(a=np.zeros(2)), "'a'.*shares memory.*CopyGuardWrapper"),
        ('changed', through_a_ring(5), "'a'.*changed after.*CopyGuardWrapper"),
    )
    def test_finds_just_the_fault(self, edit, pattern):
        found = faults(Broken(edit))
        self.assertLen(found, 1)
        self.assertRegex(found[0], pattern)

    def test_finds_a_wrong_step_type_from_each_call(self):
        found = faults(
            Broken(
                lambda x: (
                    x._replace(step_type=MID, reward=0.0, discount=1.0)
                    if x.first()
                    else x
                )
            )
        )
        self.assertEqual(
            [x.split(' (')[0] for x in found], ['reset()', 'step() after LAST']
        )
        self.assertRegex(
            faults(Broken(retyping(LAST, FIRST)), max_steps=20)[0],
            r'step\(\) .*gave FIRST',
        )

    def test_finds_the_wrong_container(self):
        for spec, frame in (
            ([FLOAT], (1.0,)),
            ((FLOAT, FLOAT), Pair(1.0, 2.0)),
            (Pair(FLOAT, FLOAT), {'left': 1.0, 'right': 1.0}),
        ):
            found = faults(Scripted(spec, [frame] * 2), num_episodes=1)
            got, wanted = type(frame).__name__, type(spec).__name__
            self.assertRegex(found[0], f'is {got} .*, not {wanted} ')

    def test_takes_a_subclass_of_a_list(self):
        frame = type('Row', (list,), {})([1.0])
        self.assertEqual(faults(Scripted([FLOAT], [frame] * 2), num_episodes=1), [])

    def test_takes_a_dict_whose_keys_are_attributes(self):
        kind = type('Dot', (dict,), {'__getattr__': dict.__getitem__})
        env = Scripted({'a': FLOAT}, [kind(a=0.0), kind(a=1.0)])
        self.assertEqual(faults(env, num_episodes=1), [])

    @parameterized.parameters(
        ('a', np.str_('a')),
        ('a', enum.Enum('Key', {'A': 'a'}, type=str).A),
        (1, np.int64(1)),
    )
    def test_takes_equal_keys_that_print_differently(self, key, other):
        env = Scripted({key: FLOAT}, [{other: 0.0}, {other: 1.0}])
        self.assertEqual(faults(env, num_episodes=1), [])

    def test_takes_another_namedtuple_of_the_same_name_and_fields(self):
        for name, fields, count in (
            ('Pair', 'left right', 0),
            ('Twin', 'left right', 1),
            ('Pair', 'right left', 1),
        ):
            frame = collections.namedtuple(name, fields)(1.0, 2.0)
            found = faults(Scripted(Pair(FLOAT, FLOAT), [frame] * 2), num_episodes=1)
            self.assertLen(found, count)

    def test_sends_a_valid_action_after_last(self):
        class Scaling(aow.EnvironmentWrapper):
            def step(self, action):
                return super().step(action / 2)

        self.assertEqual(faults(Scaling(testing.FakeEnvironment(SPEC))), [])

    def test_finds_the_callers_action_in_a_timestep(self):
        env = Broken(lambda x: x if x.first() else changing(a=env.last_action)(x))
        self.assertRegex(faults(env)[-1], "'a'.*shares memory with the caller's action")

    def test_tells_apart_two_leaves_of_one_path(self):
        pair, reused = specs.Array((2,), float), np.zeros(2)
        frames = [{'a/b': reused, 'a': {'b': np.zeros(2)}} for _ in range(2)]
        env = Scripted({'a/b': pair, 'a': {'b': pair}}, frames)
        self.assertRegex(''.join(faults(env, num_episodes=1)), "'a/b'.*shares memory")

    def test_finds_memory_that_is_shared_across_leaves_and_no_other(self):
        spec = {key: specs.Array((2,), float) for key in 'abc'}
        block = np.zeros(24)
        first = {'a': block[0:4:2], 'b': block[23:3:-10], 'c': block[8:10]}
        for last, wanted in (block[4:6], 0), (block[12:14], 1), (block[2::19], 1):
            second = {'a': block[1:4:2], 'b': block[10:12], 'c': last}
            found = faults(Scripted(spec, [first, second]), num_episodes=1)
            self.assertEqual(
                ["'c'" in x and 'shares' in x for x in found], [True] * wanted
            )

    @parameterized.product(
        nest=[list, lambda x: dict(enumerate(x))], reuse=[False, True]
    )
    def test_work_is_in_proportion_to_the_leaves(self, nest, reuse):
        def calls(count):
            spec = nest([specs.Array((2,), float)] * count)
            env = testing.FakeEnvironment(spec, episode_length=2, reuse_buffers=reuse)
            profile = cProfile.Profile()
            profile.runcall(faults, env, num_episodes=1)
            return sum(entry.callcount for entry in profile.getstats())

        self.assertLess(calls(400) / calls(40), 10.5)

    @parameterized.parameters(
        (specs.Array((2**25,), 'u1'), lambda: np.zeros(2**25, 'u1')),
        (specs.Array((1,), 'u1'), lambda: np.zeros(2**25, 'u1')[:1]),
        (specs.Array((1,), object), lambda: np.array([bytes(2**25)], object)),
    )
    def test_holds_a_bounded_number_of_bytes(self, spec, observe):
        class Large(Scripted):
            def reset(self):
                return dm_env.restart(observe())

            def step(self, action):
                return dm_env.transition(0.0, observe())

        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        self.assertEqual(faults(Large(spec), max_steps=9), [])
        self.assertBetween(tracemalloc.get_traced_memory()[1], 2**27, 2**28 + 4 * 2**25)

    def test_holds_a_dynamic_shape_to_its_bounds(self):
        spec = specs.BoundedArray((0,), float, 0, 1)
        self.assertEqual(
            faults(Scripted(spec, [[0.5], [1.0, 1.0]]), num_episodes=1), []
        )
        self.assertRegex(
            faults(Scripted(spec, [[0.5], [5.0]]), num_episodes=1)[0], 'bounds'
        )

    def test_takes_objects_that_do_not_pickle(self):
        env = Scripted(specs.Array((), object), [lambda: 0, lambda: 1])
        self.assertEqual(faults(env, num_episodes=1), [])

    def test_reports_all_faults_at_once(self):
        found = '\n'.join(faults(Broken(changing(a=np.zeros(3), b=1, c=0))))
        for part in (
            "'c'], not dict",
            'expected shape (2,)',
            'got int64',
            'shares memory',
        ):
            self.assertEqual(found.count(part), 1, found)

    def test_the_remedy_for_reused_buffers_works(self):
        env = testing.FakeEnvironment(SPEC, reuse_buffers=True)
        self.assertNotEmpty(faults(env))
        self.assertEqual(faults(aow.CopyGuardWrapper(env)), [])


if __name__ == '__main__':
    absltest.main()
