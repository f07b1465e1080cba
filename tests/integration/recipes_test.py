"""The recipes, as they stand in the manual, against dm_control's wrappers and NumPy."""

import collections
import functools
import pickle

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import helpers
import reference
import simulators
from simulators import assert_twins, composed, needs_rendering, suite_task

# isort: split
from dm_control import manipulation, suite
from dm_control.suite.wrappers import action_scale, pixels


@functools.cache
def recipes():
    return helpers.run_page(helpers.ROOT / 'docs' / 'recipes.md')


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


def quadruped():
    """A task whose action bounds are not ±1."""
    return suite.load('quadruped', 'walk', task_kwargs={'random': 7})


def scaled(env):
    return action_scale.Wrapper(env, -1.0, 1.0)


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
        env = recipes()['acme_baseline']('quadruped', 'walk', 7)
        self.assert_alike(env, twin)
        env.step(np.full(12, 5, np.float32))
        helpers.assert_same(env.physics.data.ctrl, quadruped().action_spec().maximum)

    def test_tdmpc_state(self):
        twin = Twin(scaled(quadruped()), lambda seen: vector(seen[-1].values()), 2)
        self.assert_alike(recipes()['tdmpc_state']('quadruped', 'walk', 7), twin)
        endless = recipes()['tdmpc_state']('lqr', 'lqr_2_1', 7)
        timesteps = [endless.step(np.float32([1e-9])) for _ in range(502)]
        self.assertEqual([x.step_type for x in timesteps], [0, *[1] * 499, 2, 0])

    @parameterized.parameters(
        ('quadruped', 'walk', 2), ('walker', 'walk', 0), ('reach', 'duplo', None)
    )
    @needs_rendering
    def test_drq_v2(self, domain, task, camera):
        env = recipes()['drq_v2'](domain, task, 7)
        if camera is None:
            twin, key = manipulation.load('reach_duplo_vision', 7), 'front_close'
        else:
            view = {'height': 84, 'width': 84, 'camera_id': camera}
            twin = suite.load(domain, task, task_kwargs={'random': 7})
            twin, key = pixels.Wrapper(twin, render_kwargs=view), 'pixels'

        def build(seen):
            frames = [x[key].reshape(84, 84, 3) for x in last_three(seen)]
            return np.concatenate(frames, axis=-1).transpose(2, 0, 1)

        twin, random = Twin(scaled(twin), build, 2), np.random.default_rng(0)
        for _ in range(4):
            action = np.float32(random.uniform(-1, 1, env.action_spec().shape))
            with simulators.counting_renders() as renders:
                got = env.step(action)
            self.assertLen(renders, 1)
            wanted = twin.step(action.astype(float))
            previous = (
                (0 * action, np.float32(0)) if got.first() else (action, got.reward)
            )
            helpers.assert_same(
                got, wanted._replace(observation=aow.OAR(wanted.observation, *previous))
            )

    @parameterized.parameters('acme_baseline', 'tdmpc_state', 'drq_v2')
    @needs_rendering
    def test_pickles(self, name):
        env = recipes()[name]('quadruped', 'walk', 7)
        env.reset()
        twin, action = pickle.loads(pickle.dumps(env)), np.full(12, 0.5, np.float32)
        helpers.assert_same(
            [twin.reset(), twin.step(action)], [env.reset(), env.step(action)]
        )

    @needs_rendering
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

    @parameterized.parameters(simulators.manipulation_task, simulators.rodent_task)
    @needs_rendering
    def test_blind(self, make_task):
        def build(seen):
            return collections.OrderedDict(
                (key, x[0].astype(np.float32) if x.dtype == float else x[0])
                for key, x in seen[-1].items()
                if x.size and x.dtype != np.uint8
            )

        bare = composed(make_task(), steps=9)
        spec, twin, random = (
            bare.action_spec(),
            Twin(bare, build),
            np.random.default_rng(0),
        )
        low, high = spec.minimum, spec.maximum
        env = recipes()['blind'](make_task(), random_state=7)
        for _ in range(3):
            action = np.float32(random.uniform(-2, 2, spec.shape))
            with simulators.counting_renders() as renders:
                got = env.step(action)
            self.assertEmpty(renders)
            # It scales in float32, as flybody does, so the twin gets its result.
            taken = np.array(env.physics.data.ctrl if got.mid() else low)
            if got.mid():
                wanted = low + (np.clip(action, -1, 1) + 1) / 2 * (high - low)
                np.testing.assert_allclose(spec.validate(taken), wanted, atol=1e-6)
            helpers.assert_same(got, twin.step(taken))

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
        env = pickle.loads(pickle.dumps(env))
        assert_twins(env, Twin(suite_task(steps=30), build), episodes=1)
