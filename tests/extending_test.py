"""Wrappers as a user would write them, on public names alone.

Many are those of the manual and of examples/. Those that are not step wrappers run the
contract in tests/slow.
"""

import pickle

import numpy as np
from absl.testing import absltest
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing, transforms
from example_files import example
from helpers import FLOAT, Scripted, assert_same, lists, observe

MANUAL = {
    **vars(example('custom_wrappers')),
    **helpers.run_page(helpers.ROOT / 'docs' / 'extending.md'),
}
FallWrapperTest = MANUAL['FallWrapperTest']


class ChapterWrapperTest(testing.WrapperContractMixin, absltest.TestCase):
    splits_episodes = True

    def make_wrapper(self, environment):
        return MANUAL['ChapterWrapper'](environment)


class NoiseWrapper(aow.TransformWrapper):
    """Adds seeded Gaussian noise to observations."""

    def __init__(self, environment, scale, seed, keys=None):
        super().__init__(environment, scale=scale, seed=seed, keys=keys)

    def make_transforms(self, inner):
        scale, seed, keys = map(self._arguments.get, ('scale', 'seed', 'keys'))

        def update(random, value):
            return random, value + random.normal(0, scale, value.shape)

        def add_noise(leaf):
            random = np.random.default_rng([seed, *leaf.label.encode()])
            spec = specs.Array(leaf.shape, np.float64, leaf.spec.name)
            return transforms.stateful(leaf, spec, update, random, lasting=True)

        return {'observation': inner['observation'].map(add_noise, keys)}


class ActionDelayWrapper(aow.TransformWrapper):
    """Takes each action some steps late."""

    def __init__(self, environment, steps=1):
        super().__init__(environment, steps=steps)

    def make_transforms(self, inner):
        def update(queue, action):
            queue.append(action)
            return queue, queue.pop(0)

        def delay(leaf):
            queue = [leaf.spec.generate_value()] * self._arguments['steps']
            return transforms.stateful(leaf, leaf.spec, update, queue)

        return {'action': inner['action'].map(delay)}


class RewardScaleWrapper(aow.TransformWrapper):
    """Multiplies rewards."""

    def __init__(self, environment, scale):
        super().__init__(environment, scale=scale)

    def make_transforms(self, inner):
        scale = self._arguments['scale']

        def multiply(leaf):
            spec = specs.Array(leaf.shape, np.float64, leaf.spec.name)
            return transforms.stateless(leaf, spec, lambda x: x.astype(float) * scale)

        return {'reward': inner['reward'].map(multiply)}


class PreviousActionWrapper(aow.TransformWrapper):
    """Observes the previous action."""

    def make_transforms(self, inner):
        (leaf,), rest = inner['action'].leaves, inner['observation'].drop()
        previous = transforms.State(leaf, leaf.spec.generate_value())

        def note(action):
            previous.value = leaf.read(action).copy()
            return action

        def extend(observation):
            return rest.apply(observation), previous.value.copy()

        return {
            'action': transforms.Transform(leaf.spec, note, [previous]),
            'observation': transforms.Transform((rest.spec, leaf.spec), extend),
        }


class StickyActionsWrapper(aow.StepWrapper):
    """Sometimes takes the previous action in place of the new one."""

    def __init__(self, environment, chance, seed):
        self._random = np.random.default_rng(seed)
        super().__init__(environment, chance=chance, seed=seed)

    def begin_episode(self, timestep):
        self._previous = None
        return timestep

    def take_step(self, step, action):
        sticks = self._random.random() < self._arguments['chance']
        if sticks and self._previous is not None:
            action = self._previous
        timestep = step(action)
        self._previous = action
        return timestep


class StepCountWrapper(aow.StepWrapper):
    """Counts the steps of all episodes."""

    total_steps = 0

    def take_step(self, step, action):
        timestep = step(action)
        self.total_steps += 1
        return timestep


StickyTest = helpers.contract_case(lambda env: StickyActionsWrapper(env, 0.5, seed=1))
BonusTest = helpers.contract_case(MANUAL['BonusWrapper'])
ResignTest = helpers.contract_case(MANUAL['ResignWrapper'])
StepCountTest = helpers.contract_case(StepCountWrapper)


class ValuesTest(absltest.TestCase):
    def test_a_fall_is_penalized_once_under_a_spec_that_holds_it(self):
        bounded = specs.BoundedArray((), np.float32, 1, 1)
        inner = testing.FakeEnvironment({'height': FLOAT}, reward_spec=bounded)
        env = MANUAL['PenalizedFallWrapper'](inner, height=1e6, patience=2)
        rewards = [env.step(np.zeros(2)).reward for _ in range(5)]
        self.assertEqual(rewards, [None, 1, -9, None, 1])
        testing.check_environment(env)

    def test_smoothing_starts_afresh_in_each_episode(self):
        env = MANUAL['SmoothingWrapper'](Scripted(FLOAT, [8, 0, 2], [4, 8]), 0.25)
        self.assertEqual(lists(env, 5), [8, 6, 5, 4, 5])

    def test_the_fade_runs_on_through_episodes_errors_and_pickles(self):
        inner = Scripted([FLOAT], [[0]] * 3, [[0], 'bad', [0], [0], [0]], reward=5.0)
        env = MANUAL['FadingWrapper'](inner, 1, 4)
        got = [env.step(None).reward for _ in range(4)]
        self.assertRaises(ValueError, env.step, None)
        env = pickle.loads(pickle.dumps(env))
        got += [env.step(None).reward for _ in range(3)]
        self.assertEqual(got, [None, 5, 4, None, 3, 2, 1])

    def test_noise_runs_on_through_episodes_errors_and_pickles(self):
        frames = [{'a': 1.0, 'b': 1.0}] * 2
        inner = Scripted(
            {'a': FLOAT, 'b': FLOAT}, frames, [frames[0], {'a': 1.0, 'b': 'x'}], frames
        )
        env = NoiseWrapper(inner, 0.5, seed=3)
        got = observe(env, 3)
        self.assertRaises(ValueError, env.step, None)
        got += observe(pickle.loads(pickle.dumps(env)), 2)
        for key in 'ab':
            random = np.random.default_rng([3, *f"observation '{key}'".encode()])
            assert_same(np.array([x[key] for x in got]), 1 + random.normal(0, 0.5, 5))

    def test_no_delayed_action_crosses_an_episode(self):
        env = ActionDelayWrapper(Scripted(FLOAT, range(4), range(4), range(4)), 2)
        env.reset()
        for action in 1, 2, 3, 4, 5, 6:
            env.step(action)
        self.assertEqual(env.actions, [0, 0, 1, 0, 0])
        rest = env.timesteps[1:]  # From the FIRST of the third episode.
        env.environment.timesteps = []
        self.assertRaises(IndexError, env.reset)
        env.environment.timesteps = rest
        self.assertTrue(env.step(7).first())
        env.step(8)
        self.assertEqual(env.actions[5:], [0])

    def test_a_fall_terminates_and_the_next_step_resets(self):
        heights = [{'height': x} for x in (1, 0, 1, 0, 0, 'never reached')]
        inner = Scripted({'height': FLOAT}, heights, heights[:3], reward=3.0)
        del inner.timesteps[5]
        env = MANUAL['FallWrapper'](inner, patience=2)
        self.assertEqual(
            [env.step(x)[:3] for x in 'abcdefg'],
            [(0, None, None), *[(1, 3, 1)] * 3, (2, 3, 0), (0, None, None), (1, 3, 1)],
        )
        self.assertEqual(inner.actions, [*'bcdeg'])

    def test_actions_stick_within_an_episode_alone(self):
        env = StickyActionsWrapper(Scripted(FLOAT, range(7), range(7)), 0.6, seed=2)
        action, sticks = np.zeros(()), np.random.default_rng(2).random(12) < 0.6
        for i in range(14):
            action[...] = i
            env.step(action)
        wanted = []
        for given, stuck in zip([*range(1, 7), *range(8, 14)], sticks):
            wanted.append(wanted[-1] if stuck and given not in (1, 8) else given)
        self.assertTrue(sticks[6])  # It would cross into the second episode.
        self.assertEqual(env.actions, wanted)

    def test_the_bonus_comes_at_last(self):
        spec = specs.BoundedArray((), float, 0, 1)
        env = MANUAL['BonusWrapper'](
            Scripted(FLOAT, range(3), reward=1.0, reward_spec=spec)
        )
        self.assertEqual([env.step(None).reward for _ in range(3)], [None, 1, 11])
        helpers.assert_spec(env.reward_spec(), specs.Array, (), float)

    def test_resigning_tells_the_bonus_and_the_count_further_in(self):
        reward = specs.BoundedArray((), float, 1, 1)
        env = testing.FakeEnvironment(FLOAT, reward_spec=reward)
        env = aow.wrap_all(
            env, [MANUAL[f'{x}Wrapper'] for x in ('Bonus', 'Count', 'Resign')]
        )
        env.reset()
        self.assertEqual(env.step(np.ones(2)).reward, 11)
        self.assertEqual(env.num_episodes, 1)

    def test_steps_are_counted_across_episodes_errors_and_pickles(self):
        env = StepCountWrapper(Scripted([FLOAT], [[0]] * 3, [[0], 'bad', [0]]))
        observe(env, 4)
        self.assertRaises(ValueError, env.step, None)
        env = pickle.loads(pickle.dumps(env))
        env.step(None)
        self.assertEqual(env.total_steps, 3)

    def test_rewards_are_scaled(self):
        spec = [specs.DiscreteArray(9), FLOAT]
        env = RewardScaleWrapper(
            Scripted(FLOAT, [0, 0], reward=[3, 4], reward_spec=spec), 0.5
        )
        self.assertIsNone(env.reset().reward)
        assert_same(env.step(None).reward, [1.5, 2.0])

    def test_the_previous_action(self):
        env = PreviousActionWrapper(testing.FakeEnvironment(FLOAT, episode_length=1))
        got = [env.step([0.5, 0.25]).observation[1].tolist() for _ in range(3)]
        self.assertEqual(got, [[-1, -1], [0.5, 0.25], [-1, -1]])


if __name__ == '__main__':
    absltest.main()
