"""The quick recipes, as they stand in examples/, against dm_control's and NumPy."""

import collections
import pickle

import numpy as np
from absl.testing import parameterized

import helpers
import reference
from acme_obs_wrappers import testing
from example_files import example
from recipe_twins import Twin, scaled, vector
from simulators import assert_twins, suite_task

# isort: split
from dm_control import suite


def quadruped():
    """A task whose action bounds are not ±1."""
    return suite.load('quadruped', 'walk', task_kwargs={'random': 7})


class RecipesTest(parameterized.TestCase):
    def assert_alike(self, env, twin):
        spec, random = env.action_spec(), np.random.default_rng(0)
        helpers.assert_spec(spec, type(spec), spec.shape, np.float32, -1, 1)
        for _ in range(4):
            action = np.float32(random.uniform(-1, 1, spec.shape))
            helpers.assert_same(env.step(action), twin.step(action.astype(float)))

    def test_acme_baseline(self):
        twin = Twin(
            scaled(quadruped()),
            lambda seen: vector(seen[-1][k] for k in sorted(seen[-1])),
        )
        env = example('control_recipes').acme_baseline('quadruped', 'walk', 7)
        self.assert_alike(env, twin)
        env.step(np.full(12, 5, np.float32))
        helpers.assert_same(env.physics.data.ctrl, quadruped().action_spec().maximum)

    def test_acme_baseline_pickles(self):
        env = example('control_recipes').acme_baseline('quadruped', 'walk', 7)
        env.reset()
        testing.assert_same(env, pickle.loads(pickle.dumps(env)), max_steps=2)

    def test_late_sensors(self):
        # The first episode's delays, one for each sample, from the recipe's generator.
        random = np.random.default_rng(5)
        arrivals = sorted((t + random.integers(1, 4), t) for t in range(0, 32, 2))

        def build(seen):
            arrived = [0, 0] + [t for at, t in arrivals if at < len(seen)]
            velocity = np.mean([seen[t]['velocity'] for t in arrived[-2:]], axis=0)
            result = collections.OrderedDict(seen[-1], velocity=velocity)
            return reference.map_leaves(np.float32, result)

        env = example('control_recipes').late_sensors(suite_task(steps=30), seed=5)
        env = pickle.loads(pickle.dumps(env))
        assert_twins(env, Twin(suite_task(steps=30), build), episodes=1)
