"""Suite tasks whose spec dm_control cannot infer, as ALOHA's, under every wrapper."""

import collections

import numpy as np
from absl.testing import absltest, parameterized
from dm_control import mujoco
from dm_control.rl import control
from dm_control.suite import base
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import Forwarding, Pair, assert_same

MODEL = """<mujoco><worldbody><body><joint name="j" type="slide"/><geom size="1"/>
</body></worldbody><actuator><motor joint="j" ctrlrange="-1 1" ctrllimited="true"/>
</actuator></mujoco>"""
IMAGE = specs.Array((2, 2, 3), np.uint8)


class Nested(base.Task):
    """Observes what the catalog's wrappers need, and a dict of images, with noise."""

    def get_observation(self, physics):
        image = self.random.randint(256, size=IMAGE.shape).astype(np.uint8)
        return collections.OrderedDict(
            position=np.repeat(physics.data.qpos, 3),
            height=physics.time(),  # A Python float, which has no shape either.
            pixels=image,
            count=self.random.randint(9, size=2),
            images={'top': image // 2, 'angle': image // 3},
        )

    def get_reward(self, physics):
        return float(physics.data.qpos[0])


class Declared(Nested):
    """The same task, with its spec written out."""

    def observation_spec(self, physics):
        return collections.OrderedDict(
            position=specs.Array((3,), float),
            height=specs.Array((), float),
            pixels=IMAGE,
            count=specs.Array((2,), int),
            images={'top': IMAGE, 'angle': IMAGE},
        )


class Observing(Nested):
    def get_observation(self, physics):
        return self.observation


class Timed(aow.EnvironmentWrapper):
    """Someone else's wrapper, which adds to the spec."""

    def observation_spec(self):
        return {**self._environment.observation_spec(), 'time': specs.Array((), float)}


def load(task=Nested):
    physics = mujoco.Physics.from_xml_string(MODEL)
    return control.Environment(physics, task(random=0), time_limit=0.01)


def observing(observation):
    env = load(Observing)
    env.task.observation = observation
    return env


class NestedObservationsTest(parameterized.TestCase):
    def test_dm_control_cannot_infer_the_spec_before_or_after(self):
        env = load()
        self.assertRaises(AttributeError, env.observation_spec)
        aow.StepLimitWrapper(env, 3).reset()
        self.assertRaises(AttributeError, env.observation_spec)

    @parameterized.parameters(
        x for x in catalog.WRAPPERS if not x.startswith(('pixels', 'video'))
    )
    def test_a_wrapper_acts_as_if_the_spec_were_declared(self, name):
        got, wanted = (catalog.WRAPPERS[name](load(x)) for x in (Nested, Declared))
        assert_same(catalog.play(got, 14), catalog.play(wanted, 14))

    @parameterized.parameters(lambda x: x, Forwarding, aow.EnvironmentWrapper)
    def test_a_limit_and_a_repeat_give_the_bare_tasks_observations(self, between):
        env = aow.StepLimitWrapper(aow.ActionRepeatWrapper(between(load()), 2), 2)
        bare = load()
        for _ in range(2):
            assert_same(env.step([1]).observation, bare.reset().observation)
            for _ in range(2):
                wanted = [bare.step([1]) for _ in range(2)][-1]
                assert_same(env.step([1]).observation, wanted.observation)

    def test_an_action_need_not_fit_the_actuators(self):
        class Gripping(Nested):  # As in ALOHA, whose 14 numbers drive 16 actuators.
            def before_step(self, action, physics):
                super().before_step(action[0] - action[1], physics)

        env = aow.StepLimitWrapper(aow.ActionRepeatWrapper(load(Gripping), 2), 2)
        bare = load()
        env.reset()
        bare.reset()
        bare.step([1])
        assert_same(env.step(np.array([3, 2])).observation, bare.step([1]).observation)

    def test_a_wrapper_in_between_still_changes_the_spec(self):
        spec = aow.StepLimitWrapper(Timed(load()), 3).observation_spec()
        self.assertEqual(list(spec)[-2:], ['images', 'time'])

    def test_the_tools_and_the_adapter_take_it(self):
        self.assertIn('images/top', aow.describe(load()))
        testing.check_environment(aow.CopyGuardWrapper(load()))
        observation, _ = GymnasiumAdapter(load()).reset()
        assert_same(observation['images'], load().reset().observation['images'])

    @parameterized.named_parameters(
        ('an_int', 3, specs.Array((), int)),
        ('a_list', [1.5, 2], specs.Array((2,), float)),
        ('text', 'open it', specs.StringArray(())),
        (
            'arrays',
            [np.ones(1), np.ones(2)],
            [specs.Array((n,), float) for n in (1, 2)],
        ),
        ('a_record', Pair(1.0, True), Pair(*(specs.Array((), x) for x in 'd?'))),
        ('a_deep_dict', {'a': {'b': 0.5}}, {'a': {'b': specs.Array((), float)}}),
        ('an_empty_dict', {}, {}),
    )
    def test_other_values_that_have_no_shape(self, value, spec):
        env = aow.StepLimitWrapper(observing({'x': value}), 1)
        for _ in range(3):
            self.assertEqual(env.observation_spec()['x'], spec)
            assert_same(env.step([0]).observation['x'], value)

    def test_a_bare_array(self):
        env = aow.FrameStackingWrapper(observing(np.ones(1)), 2)
        self.assertEqual(env.reset().observation.tolist(), [[0, 1]])

    @parameterized.parameters(lambda x: x, Forwarding)
    def test_a_nested_spec_is_followed_when_it_changes(self, between):
        inner = observing({'images': {'top': np.ones(2)}})
        env = aow.FrameStackingWrapper(between(inner), 3)
        inner.task.observation = {'images': {'top': np.ones(4)}}
        self.assertEqual(env.reset().observation['images']['top'].shape, (4, 3))
        self.assertEqual(env.observation_spec()['images']['top'].shape, (4, 3))

    def test_the_tasks_own_error_reaches_the_caller(self):
        with self.assertRaisesRegex(AttributeError, "no attribute 'observation'"):
            aow.StepLimitWrapper(load(Observing), 3)


if __name__ == '__main__':
    absltest.main()
