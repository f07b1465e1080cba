"""Tests of `reseed` on fakes. Real tasks are in the integration and slow tests."""

import functools
import random

import dm_env
import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing, transforms
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from gym_fakes import Game
from gym_tasks import Robot
from helpers import FLOAT, Forwarding, assert_same


class Deaf(aow.ObservationWrapper):
    """Adds noise, and has no hook."""

    def __init__(self, environment):
        self.random = np.random.RandomState()
        super().__init__(environment)

    def transform(self, spec):
        generator = self.random
        return spec, lambda x: x + generator.normal(size=x.shape)


class Noise(Deaf):
    def reseed(self, seed):
        self.random.seed(seed)


class Splitting(aow.StepWrapper):
    def take_step(self, step, action):
        return self.split_episode(step(action))


class Agent:
    def __init__(self):
        self.random, self.logged = np.random.default_rng(), []

    def log(self, value):
        self.logged.append(value)

    __call__ = log


class HiddenNoise(aow.TransformWrapper):
    """Keeps a generator in no attribute, but in its transform's function or state."""

    def make_transforms(self, inner):
        generator, (leaf,) = random.Random(), inner['observation'].leaves
        if self._arguments['in_state']:
            made = transforms.stateful(
                leaf, leaf.spec, lambda r, x: (r, x + r.random()), generator
            )
        else:
            made = transforms.stateless(
                leaf, leaf.spec, lambda x: x + generator.random()
            )
        return {'observation': inner['observation'].map(lambda _: made)}


def play(env, seed):
    aow.reseed(env, seed)
    return [env.reset(), *(env.step([1, 2]) for _ in range(20))]


class ReseedTest(parameterized.TestCase):
    def test_a_gym_task_gets_the_seed_itself(self):
        env, bare = aow.GymWrapper(Robot(), seed=1), Robot()
        aow.reseed(Forwarding(aow.CopyGuardWrapper(env)), 2**40)
        wanted = [bare.reset(seed=2**40)[0], bare.reset()[0]]
        assert_same([env.reset().observation for _ in range(2)], wanted)

    def test_hooks_follow_through_anyones_wrappers(self):
        env = aow.NoopStartsWrapper(aow.GymWrapper(Robot(length=9)), noop_max=7)
        env = Noise(Forwarding(env))
        first, other, again = (play(env, x) for x in (1, 2, 1))
        assert_same(again, first)
        self.assertRaises(AssertionError, assert_same, other, first)

    def test_no_op_starts_repeat_through_the_adapter(self):
        game = aow.NoopStartsWrapper(aow.GymAtariAdapter(Game()))
        env = GymnasiumAdapter(aow.AtariWrapper(game))
        starts = [env.reset(seed=x)[1]['frame'] for x in (1, 2, 1)]
        self.assertEqual(
            starts, [np.random.RandomState(x).randint(31) for x in (1, 2, 1)]
        )

    @parameterized.parameters({'seed': 1}, {'options': {'offset': 100}})
    def test_a_split_episode_does_not_go_on(self, **arguments):
        env, bare = GymnasiumAdapter(Splitting(aow.GymWrapper(Robot()))), Robot()
        env.reset(seed=0), bare.reset(seed=0)
        assert_same(env.step([0, 0])[0], bare.step(0)[0])
        assert_same(env.reset(**arguments)[0], bare.reset(**arguments)[0])

    @parameterized.parameters(Deaf, lambda x: Noise(Deaf(x)), lambda x: Deaf(Noise(x)))
    def test_refuses_a_generator_that_no_hook_seeds_and_changes_nothing(self, wrap):
        env = wrap(inner := aow.GymWrapper(Robot(), seed=3))
        with self.assertRaisesRegex(ValueError, 'RandomState of its own.*from_factory'):
            aow.reseed(env, 1)
        assert_same(inner.reset().observation, Robot().reset(seed=3)[0])

    @parameterized.parameters(
        functools.partial(HiddenNoise, in_state=False),
        functools.partial(HiddenNoise, in_state=True),
        functools.partial(
            aow.ObservationBufferWrapper,
            delay=functools.partial(random.Random().randint, 0, 2),
        ),
    )
    def test_raises_for_a_generator_in_a_transform_or_an_argument(self, wrap):
        env = wrap(aow.GymWrapper(Robot()))
        self.assertRaisesRegex(ValueError, 'Random of its own', aow.reseed, env, 1)

    @parameterized.parameters(
        lambda agent: agent.log,
        lambda agent: agent,
        lambda agent: [agent.log],
        lambda agent: functools.partial(Agent.log, agent),
        lambda agent: lambda value: agent.log(value),
    )
    def test_a_callback_into_an_agent_with_a_generator_is_no_obstacle(self, hold):
        callback = hold(Agent())
        inner = aow.StepWrapper(aow.GymWrapper(Robot()), callback=callback)
        chain = Forwarding(inner)
        chain.callback = callback
        env = GymnasiumAdapter(chain)
        assert_same(
            [env.reset(seed=0)[0] for _ in 'ab'], [Robot().reset(seed=0)[0]] * 2
        )

    def test_does_not_read_long_data_and_ends_in_a_cycle(self):
        class Data(list):
            def __iter__(self):
                raise AssertionError('The data was read')

        env = Forwarding(aow.GymWrapper(Robot()))
        env.data, env.cycle = Data([{}] * 101), []
        env.cycle.append(env.cycle)
        assert_same(play(env, 0)[0].observation, Robot().reset(seed=0)[0])

    def test_raises_for_a_global_generator_around_a_gym_task(self):
        env = Forwarding(aow.GymWrapper(Robot()))
        env.noise = random.random
        with self.assertRaisesRegex(ValueError, 'uses a global generator'):
            GymnasiumAdapter(env).reset(seed=0)

    def test_a_gym_task_may_hold_generators_but_replaces_the_one_that_it_lent(self):
        env = Forwarding(inner := aow.GymWrapper(task := Robot()))
        task.spare = random.Random()
        assert_same(play(env, 1), play(inner, 1))
        env.random = task.np_random
        self.assertRaisesRegex(ValueError, 'Generator of its own', aow.reseed, env, 1)

    def test_an_unknown_simulator_gets_a_warning_and_the_hooks_their_seed(self):
        env = Noise(testing.FakeEnvironment(FLOAT))
        for call in aow.reseed, lambda x, seed: GymnasiumAdapter(x).reset(seed=seed):
            with self.assertWarnsRegex(UserWarning, 'Cannot seed Fake') as caught:
                call(env, 4)
            self.assertEqual(caught.filename, __file__)
        self.assertEqual(
            env.random.normal(), np.random.RandomState(4).normal(size=2)[1]
        )

    def test_refuses_an_unknown_simulator_that_holds_a_generator(self):
        env = testing.FakeEnvironment(FLOAT)
        env.random = np.random.default_rng()
        self.assertRaisesRegex(ValueError, 'Generator of its own', aow.reseed, env, 0)

    @parameterized.parameters(
        (aow.GymWrapper(Robot()), -1, ValueError, 'seed must be at least 0'),
        (aow.GymWrapper(Robot()), None, TypeError, 'seed must be an integer'),
        (dm_env.Environment, 0, TypeError, 'must be a dm_env'),
    )
    def test_bad_arguments(self, env, seed, error, message):
        self.assertRaisesRegex(error, message, aow.reseed, env, seed)


if __name__ == '__main__':
    absltest.main()
