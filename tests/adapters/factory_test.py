"""Tests of `GymnasiumAdapter.from_factory` on fakes."""
# ruff: noqa: NPY002

import copy
import pathlib
import pickle
import pickletools
import random
import tempfile
import threading
import time
from concurrent import futures

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing, transforms
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from gym_tasks import Robot
from helpers import FLOAT, Forwarding, Scripted, Simulated, assert_same


class Drawing(Simulated):
    """Starts at its seed's tick, and uses the global generators, as mazes do."""

    def __init__(self, seed, spec=FLOAT):
        super().__init__(spec, seed=seed % 100)
        self.draws, self.closes = [np.random.random(), random.random()], 0

    def reset(self):
        self.draws += np.random.random(), random.random()
        return super().reset()

    def close(self):
        self.closes += 1


def play(env, **options):
    return [env.reset(**options), env.step([0, 0]), env.reset(), env.environment.draws]


class FromFactoryTest(parameterized.TestCase):
    def test_a_seed_closes_the_chain_and_builds_another(self):
        env = GymnasiumAdapter.from_factory(Drawing, seed=0)
        first, space = env.environment, env.action_space
        for options, seed in ({}, 0), ({'seed': 5}, 5), ({'seed': 0}, 0):
            twin = testing.FakeEnvironment(FLOAT, seed=seed)
            wanted = [twin.reset(), twin.step(np.zeros(2)), twin.reset()]
            got = play(env, **options)[:3]
            self.assertEqual([x[0] for x in got], [x.observation for x in wanted])
        self.assertIs(env.action_space, space)
        self.assertEqual((first.closes, env.environment.closes), (1, 0))
        env.close()
        self.assertEqual((first.closes, env.environment.closes), (1, 1))

    def test_global_draws_come_from_the_seed(self):
        env = GymnasiumAdapter.from_factory(Drawing, seed=2**70)
        wanted, other = play(env), play(env, seed=1)
        assert_same(play(env, seed=2**70), wanted)
        task = np.random.RandomState(1).random(3)  # Nor are they a seeded task's.
        self.assertLen({*wanted[-1], *other[-1], *task, random.Random(1).random()}, 16)

    def test_the_global_generator_carries_on_as_if_nothing_had_drawn(self):
        np.random.seed(4), random.seed(4)
        env = GymnasiumAdapter.from_factory(Drawing)
        got = [np.random.normal()]
        play(env, seed=1)
        got.append(np.random.normal())
        self.assertRaises(
            ZeroDivisionError, env.from_factory, lambda _: Drawing(0) and 1 / 0
        )
        got.append(np.random.normal())
        self.assertEqual(got, list(np.random.RandomState(4).normal(size=3)))
        self.assertEqual(random.getstate(), random.Random(4).getstate())

    def test_with_no_seed_each_adapter_draws_its_own(self):
        def make(seed):
            return aow.GymWrapper(Robot(), seed=0)

        np.random.seed(0)
        starts = {GymnasiumAdapter.from_factory(make).reset()[0][0] for _ in range(3)}
        self.assertLen(starts, 3)

    def test_seeds_a_chain_whose_make_ignores_the_seed(self):
        env = GymnasiumAdapter.from_factory(lambda _: aow.GymWrapper(Robot()), seed=2)
        got = [env.reset()[0], env.reset(seed=1)[0]]
        assert_same(got, [Robot().reset(seed=x)[0] for x in (2, 1)])

    def test_make_is_trusted_with_other_generators_and_called_once_for_each_seed(self):
        seeds = []

        def make(seed):
            seeds.append(seed)
            env = Forwarding(aow.GymWrapper(Robot()))
            env.random = np.random.default_rng(seed)
            return env

        env = GymnasiumAdapter.from_factory(make, seed=7)
        env.reset(), env.reset(seed=1), env.reset()
        self.assertEqual(seeds, [7, 1])
        wanted = np.random.default_rng(1).random()
        self.assertEqual(env.environment.random.random(), wanted)

    @parameterized.product(
        generator=['numpy', 'python'],
        adapt=[GymnasiumAdapter.from_factory, lambda make: GymnasiumAdapter(make(0))],
    )
    def test_a_gym_task_that_seeds_a_global_generator_has_its_bare_values(
        self, generator, adapt
    ):
        module = {'numpy': np.random, 'python': random}[generator]

        class SeedsGlobally(Robot):
            def reset(self, *, seed=None, options=None):
                if seed is not None:
                    module.seed(seed)
                return super().reset(seed=seed)

            def observe(self):
                return np.full(2, module.random())

        def observations(env):
            steps = [env.reset(seed=3), env.step([0, 0]), env.reset(), env.step([0, 0])]
            return [x[0] for x in steps]

        env = adapt(lambda _: aow.GymWrapper(SeedsGlobally()))
        wanted = observations(SeedsGlobally())
        assert_same([observations(env), observations(env)], [wanted, wanted])

    def test_gym_tasks_are_rebuilt_and_reset_in_parallel(self):
        both_have_come = threading.Barrier(2, timeout=10)

        class Meeting(Robot):
            def reset(self, **arguments):
                both_have_come.wait()
                return super().reset(**arguments)

        def make(seed):
            if seed:
                both_have_come.wait()
            return aow.GymWrapper(Meeting())

        envs = [GymnasiumAdapter.from_factory(make, seed=0) for _ in range(2)]
        with futures.ThreadPoolExecutor(2) as pool:
            got = list(pool.map(lambda env: env.reset(seed=1)[0], envs))
        assert_same(got, [Robot().reset(seed=1)[0]] * 2)

    def test_threads_that_reset_at_once_each_get_their_own_global_draws(self):
        class Slow(Drawing):
            def reset(self):
                time.sleep(0.01)  # Lets the other thread run.
                return super().reset()

        def draws(seed):
            return play(GymnasiumAdapter.from_factory(Slow, seed=seed))[-1]

        with futures.ThreadPoolExecutor(2) as pool:
            self.assertEqual(list(pool.map(draws, [1, 2])), [draws(1), draws(2)])

    @parameterized.parameters('make', 'reset')
    def test_seeds_global_draws_by_a_name_that_was_bound_earlier(self, where):
        uniform = np.random.uniform

        def make(_):
            env = Scripted(FLOAT, [uniform() if where == 'make' else 0])
            if where == 'reset':
                env.reset = lambda: dm_env.restart(uniform())
            return env

        env, twin = (GymnasiumAdapter.from_factory(make, seed=1) for _ in range(2))
        starts = [env.reset()[0], *(twin.reset(seed=x)[0] for x in (1, 2, 1))]
        self.assertEqual([x == starts[0] for x in starts], [True, True, False, True])

    def test_what_wrappers_keep_passes_to_the_new_chain(self):
        folder = pathlib.Path(self.enter_context(tempfile.TemporaryDirectory()))

        def make(_):
            env = aow.GymWrapper(Robot([2], 2, 'rgb_array'))
            env = aow.VideoRecorderWrapper(env, folder, record_every=100)
            env = aow.EpisodeStatisticsWrapper(env, 9, flags='is_success')
            return aow.NormalizeObservationWrapper(env)

        env, returns = GymnasiumAdapter.from_factory(make), []
        for seed in range(5):
            env.reset(seed=seed)
            returns.append(sum(env.step([0, 0])[1] for _ in range(2)))
        env.reset(seed=0)
        self.assertLen(list(folder.iterdir()), 1)
        self.assertEqual(env.get_wrapper_attr('statistics').count, 5 * 3 + 1)
        got = env.get_wrapper_attr('get_statistics')()
        self.assertAlmostEqual(got['return'], np.mean(returns))
        self.assertEqual(got['is_success_once'], 1)

    def test_wrappers_of_one_class_each_carry_on_from_their_own(self):
        def make(_):
            inner = aow.EpisodeStatisticsWrapper(aow.GymWrapper(Robot(length=1)))
            return aow.EpisodeStatisticsWrapper(aow.ScaleRewardWrapper(inner, 10))

        env = GymnasiumAdapter.from_factory(make, seed=0)
        env.reset()
        reward = env.step([0, 0])[1]
        env.reset(seed=1)
        outer, inner = env.environment, env.environment.environment.environment
        self.assertAlmostEqual(outer.get_statistics()['return'], reward)
        self.assertAlmostEqual(inner.get_statistics()['return'], reward / 10)

    def test_a_lasting_state_passes_on_unless_it_holds_a_generator(self):
        def make(seed):
            class Keeping(aow.TransformWrapper):
                def make_transforms(self, inner):
                    def keep(leaf):
                        initial, update = {
                            'count': (0, lambda n, _: (n + 1, n)),
                            'noise': (
                                random.Random(seed),
                                lambda r, _: (r, r.random()),
                            ),
                        }[leaf.path]
                        return transforms.stateful(
                            leaf, FLOAT, update, initial, lasting=True
                        )

                    return {'observation': inner['observation'].map(keep)}

            return Keeping(testing.FakeEnvironment({'count': FLOAT, 'noise': FLOAT}))

        env = GymnasiumAdapter.from_factory(make)
        for count in range(3):
            wanted = {'count': count, 'noise': random.Random(1).random()}
            self.assertEqual(env.reset(seed=1)[0], wanted)

    def test_an_attribute_that_was_set_passes_on(self):
        env = GymnasiumAdapter.from_factory(lambda _: aow.GymWrapper(Robot()))
        env.set_wrapper_attr('gravity', 1)
        env.reset(seed=0)
        self.assertEqual(env.environment.environment.gravity, 1)

    def test_a_render_mode_that_was_set_passes_on(self):
        env = GymnasiumAdapter.from_factory(lambda _: aow.GymWrapper(Robot()))
        env.render_mode = 'rgb_array'
        env.reset(seed=0)
        task = env.environment.environment
        self.assertEqual((env.render_mode, task.render_mode), ('rgb_array',) * 2)
        assert_same(env.render(), task.render())

    def test_renders_the_new_chain(self):
        view = {'height': 2, 'width': 3, 'camera_id': 1}
        env = GymnasiumAdapter.from_factory(
            Drawing, render_mode='rgb_array', render_kwargs=view
        )
        for seed in 1, 9:
            env.reset(seed=seed)
            assert_same(env.render(), env.get_wrapper_attr('physics').render(**view))

    def test_copies_carry_on_and_build_anew(self):
        env = GymnasiumAdapter.from_factory(Drawing, seed=3)
        env.reset()
        stored = pickle.dumps(env)
        twins = [copy.deepcopy(env), pickle.loads(stored)]
        for options in {}, {'seed': 7}:
            assert_same([play(x, **options) for x in twins], [play(env, **options)] * 2)
        for _, text, _ in pickletools.genops(stored):
            self.assertNotIn('acme_obs_wrappers._', str(text))

    @parameterized.parameters(
        (lambda: 1 / 0, ZeroDivisionError, 'zero'),
        (lambda: Drawing(1, FLOAT.replace(dtype='f4')), ValueError, 'changed the obs'),
        (lambda: None, TypeError, 'must be a dm_env'),
        (
            lambda: Drawing(1, {'a': FLOAT}),
            ValueError,
            r'make\(1\) changed the observation',
        ),
    )
    def test_after_a_bad_build_only_a_seed_goes_on(self, bad, error, message):
        env = GymnasiumAdapter.from_factory(
            lambda x: bad() if x == 1 else Drawing(x), seed=0
        )
        first, wanted = env.environment, play(env)
        self.assertRaisesRegex(error, message, env.reset, seed=1)
        self.assertRaises(gymnasium.error.ResetNeeded, env.step, [0, 0])
        self.assertRaisesRegex(ValueError, 'closed: give reset', env.reset)
        assert_same(play(env, seed=0), wanted)
        self.assertEqual(first.closes, 1)

    @parameterized.parameters(
        (Scripted(FLOAT), 0, TypeError, 'make must be a function'),
        (Drawing, '1', TypeError, 'seed must be an integer'),
        (Drawing, -1, ValueError, 'seed must be at least 0'),
    )
    def test_bad_arguments(self, make, seed, error, message):
        with self.assertRaisesRegex(error, message):
            GymnasiumAdapter.from_factory(make, seed=seed)


if __name__ == '__main__':
    absltest.main()
