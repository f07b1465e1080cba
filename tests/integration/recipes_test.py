"""The recipes, as they stand in the manual, against plain NumPy on real tasks."""

import collections
import functools

import numpy as np
from absl.testing import parameterized

import helpers
import reference
import simulators
from simulators import assert_twins, composed, needs_rendering, suite_task


@functools.cache
def recipes():
    return simulators.run_page(simulators.ROOT / 'docs' / 'recipes.md')


class Twin:
    """Builds each observation from the raw ones of the episode so far."""

    def __init__(self, env, build, repeat=1, look=lambda observation: observation):
        self._env, self._build, self._look = reference.Repeat(env, repeat), build, look

    def step(self, action):
        timestep = self._env.step(action)
        if timestep.first():
            self._seen = []
        else:
            timestep = timestep._replace(
                reward=np.float32(timestep.reward),
                discount=np.float32(timestep.discount),
            )
        self._seen.append(self._look(timestep.observation))
        return timestep._replace(observation=self._build(self._seen))


def last_three(frames):
    return ([frames[0]] * 2 + frames)[-3:]


def vector(arrays):
    return np.concatenate([np.ravel(x) for x in arrays]).astype(np.float32)


@needs_rendering  # The page loads a vision task as it runs.
class RecipesTest(parameterized.TestCase):
    @parameterized.parameters((True, (9, 84, 84)), (False, (84, 84, 9)))
    def test_drq_pixels(self, channels_first, shape):
        def build(frames):
            joined = np.concatenate(last_three(frames), axis=-1)
            return joined.transpose(2, 0, 1) if channels_first else joined

        raw = suite_task(steps=7)
        twin = Twin(raw, build, 2, lambda _: raw.physics.render(84, 84, camera_id=0))
        env = recipes()['drq_pixels'](suite_task(steps=7), channels_first)
        result = assert_twins(env, twin, episodes=1).observation
        self.assertEqual((result.shape, result.dtype), (shape, np.uint8))
        self.assertTrue(result.flags.c_contiguous)
        with simulators.counting_renders() as renders:
            env.step(np.zeros(6, np.float32))
        self.assertEqual(len(renders), 1)

    def test_tdmpc_state(self):
        twin = Twin(suite_task(), lambda seen: vector(seen[-1].values()), 2)
        assert_twins(recipes()['tdmpc_state'](suite_task()), twin)

    def test_pixels_and_state(self):
        def build(seen):
            frames = [x['front_close'][0].transpose(2, 0, 1) for x in last_three(seen)]
            state = vector(x for key, x in seen[-1].items() if key != 'front_close')
            return collections.OrderedDict(
                front_close=np.concatenate(frames), state=state
            )

        env = recipes()['pixels_and_state'](composed(simulators.manipulation_task()))
        assert_twins(
            env, Twin(composed(simulators.manipulation_task()), build), episodes=1
        )

    def test_blind_rodent(self):
        def build(seen):
            return collections.OrderedDict(
                (key, x[0].astype(np.float32))
                for key, x in seen[-1].items()
                if x.size and 'camera' not in key
            )

        blind = recipes()['blind']
        with simulators.counting_renders() as renders:
            env = blind(simulators.rodent_task(), time_limit=0.05, random_state=7)
            got = [env.step(np.zeros(38, np.float32)) for _ in range(5)]
        self.assertEqual(len(renders), 0)
        self.assertNotIn('walker/sensors_force', got[0].observation)
        twin = Twin(composed(simulators.rodent_task()), build)
        helpers.assert_same(got, [twin.step(np.zeros(38)) for _ in range(5)])

    def test_late_sensors(self):
        # The first episode's delays, one for each sample, from the recipe's generator.
        random = np.random.default_rng(5)
        arrivals = sorted((t + random.integers(1, 4), t) for t in range(0, 32, 2))

        def build(seen):
            arrived = [0, 0] + [t for at, t in arrivals if at < len(seen)]
            velocity = np.mean([seen[t]['velocity'] for t in arrived[-2:]], axis=0)
            result = collections.OrderedDict(seen[-1], velocity=velocity)
            return reference.map_leaves(np.float32, result)

        env = recipes()['late_sensors'](suite_task(steps=30), seed=5)
        assert_twins(env, Twin(suite_task(steps=30), build), episodes=1)
