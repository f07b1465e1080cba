"""Wrappers as a user would write them, on public names alone.

The smoothing and the normalisation are those of the manual.
"""

import copy
import pickle

import numpy as np
from absl.testing import absltest
from dm_env import specs

import acme_obs_wrappers as aow
import helpers
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, Scripted, assert_same, lists, observe

MANUAL = helpers.run_page(helpers.ROOT / 'docs' / 'extending.md')
SmoothingWrapperTest = MANUAL['SmoothingWrapperTest']
NormalizeWrapperTest = MANUAL['NormalizeWrapperTest']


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


NoiseTest = helpers.contract_case(lambda env: NoiseWrapper(env, 0.1, seed=3))
DelayTest = helpers.contract_case(lambda env: ActionDelayWrapper(env, 2))
RewardScaleTest = helpers.contract_case(lambda env: RewardScaleWrapper(env, -0.5))
PreviousActionTest = helpers.contract_case(PreviousActionWrapper)


class ValuesTest(absltest.TestCase):
    def test_smoothing_starts_afresh_in_each_episode(self):
        env = MANUAL['SmoothingWrapper'](Scripted(FLOAT, [8, 0, 2], [4, 8]), 0.25)
        self.assertEqual(lists(env, 5), [8, 6, 5, 4, 5])

    def test_normalisation_outlasts_episodes_and_pickles_until_it_is_frozen(self):
        frames = np.array([3.0, 5, 1, 8, 2, 7, 9, 4])
        env = MANUAL['NormalizeWrapper'](Scripted(FLOAT, *frames.reshape(4, 2)))
        got = observe(env, 4)
        env = pickle.loads(pickle.dumps(env))  # Just after a LAST.
        got += [env.step(None).observation]
        env.freeze()
        got += [env.step(None).observation, *observe(copy.deepcopy(env), 2)]
        seen = [frames[: min(i + 1, 5)] for i in range(8)]
        wanted = [
            (x - y.mean()) / np.sqrt(y.var() + 1e-8) for x, y in zip(frames, seen)
        ]
        np.testing.assert_allclose(got, wanted)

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
        self.assertEqual(env.actions[:3] + env.actions[4:], [0, 0, 1, 0, 0])
        rest = env.timesteps
        env.environment.timesteps = []
        self.assertRaises(IndexError, env.reset)
        env.environment.timesteps = rest
        env.step(7)
        self.assertEqual(env.actions[-1], 0)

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
