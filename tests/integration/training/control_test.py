"""Our control wrappers beside Acme's on real tasks, and our OAR inside Acme."""

import acme
import numpy as np
import reverb
import sonnet as snt
import tensorflow as tf
import tree
from absl.testing import parameterized
from acme import wrappers as theirs
from acme.adders import reverb as adders
from acme.tf.networks import embedding
from acme.wrappers import mujoco, observation_action_reward
from dm_control import composer, suite
from dm_control.manipulation import reach
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing
from helpers import assert_same


def quadruped():
    return suite.load('quadruped', 'walk', task_kwargs={'random': 0, 'time_limit': 0.2})


def arm():
    task = reach.reach_site_features()
    # Composer's arm has one matrix, and Acme concatenates only vectors.
    task.observables['jaco_arm/joints_pos'].enabled = False
    return composer.Environment(task, 0.2, 0, strip_singleton_obs_buffer_dim=True)


def baseline(module, env, clip=True):
    env = module.ConcatObservationWrapper(env)
    return module.SinglePrecisionWrapper(module.CanonicalSpecWrapper(env, clip=clip))


def values(nest):
    """Acme's OAR and ours are two classes of one name, which dm-tree takes as one."""
    return [np.asarray(x) for x in tree.flatten(nest) if x is not None]


class SameAsAcmeTest(parameterized.TestCase):
    @parameterized.product(
        make=[quadruped, arm],
        wrapper=[
            ('CanonicalSpecWrapper',),
            ('CanonicalSpecWrapper', True),
            ('ConcatObservationWrapper',),
            ('ObservationActionRewardWrapper',),
            ('StepLimitWrapper', 3),
            ('StepLimitWrapper',),
        ],
    )
    def test_each_alone_bit_for_bit(self, make, wrapper):
        self.assertFalse(np.all(make().action_spec().maximum == 1))
        name, *arguments = wrapper
        testing.assert_same(
            *(getattr(x, name)(make(), *arguments) for x in (theirs, aow))
        )

    @parameterized.parameters(quadruped, arm)
    def test_the_baseline_chain_differs_only_in_how_actions_round(self, make):
        envs = baseline(theirs, make()), baseline(aow, make())
        self.assertEqual(*map(acme.make_environment_spec, envs))
        testing.assert_same(*envs, resync=True, rtol=1e-4, atol=1e-4)

    @parameterized.product(make=[quadruped, arm], clip=[False, True])
    def test_it_is_bit_for_bit_given_the_same_actions_inside(self, make, clip):
        ours, acmes = baseline(aow, make(), clip), baseline(theirs, make(), clip)
        assert_same(values(ours.reset()), values(acmes.reset()))
        shape = 4, *ours.action_spec().shape
        for action in np.float32(np.random.default_rng(0).uniform(-1.2, 1.2, shape)):
            assert_same(
                values(ours.step(action)), values(acmes.step(action.astype(float)))
            )

    def test_pixels(self):
        view = {'height': 24, 'width': 32, 'camera_id': 2}
        envs = (x.MujocoPixelWrapper(quadruped(), **view) for x in (mujoco, aow))
        testing.assert_same(*envs, num_episodes=1, max_steps=2)


def with_oar():
    inner = testing.FakeEnvironment(
        specs.Array((3,), float), specs.DiscreteArray(4), episode_length=4
    )
    return aow.ObservationActionRewardWrapper(aow.SinglePrecisionWrapper(inner))


class OarTest(parameterized.TestCase):
    def test_the_embedding_takes_it(self):
        env = with_oar()
        env.reset()
        oar = env.step(np.int32(2)).observation
        self.assertEqual(oar._fields, observation_action_reward.OAR._fields)
        wanted = [[*oar.observation, 0, 0, 1, 0, np.tanh(oar.reward)]]
        batch = tree.map_structure(lambda x: np.asarray(x)[np.newaxis], oar)
        in_tf = embedding.OAREmbedding(snt.Flatten(), 4)
        np.testing.assert_allclose(
            tf.function(in_tf)(tree.map_structure(tf.constant, batch)),
            wanted,
            rtol=1e-6,
        )

    @parameterized.parameters(
        (adders.NStepTransitionAdder, {'n_step': 1, 'discount': 1.0}, {}),
        (
            adders.SequenceAdder,
            {'sequence_length': 3, 'period': 1},
            {'sequence_length': 3},
        ),
    )
    def test_reverb_adders_take_it(self, kind, arguments, for_signature):
        env = with_oar()
        signature = kind.signature(acme.make_environment_spec(env), **for_signature)
        server = reverb.Server(
            [reverb.Table.queue(adders.DEFAULT_PRIORITY_TABLE, 99, signature=signature)]
        )
        self.addCleanup(server.stop)
        address = f'localhost:{server.port}'
        adder, timesteps = kind(reverb.Client(address), **arguments), [env.reset()]
        adder.add_first(timesteps[0])
        for action in np.int32([1, 2, 3, 0]):
            timesteps.append(env.step(action))
            adder.add(action, timesteps[-1])
        dataset = reverb.TrajectoryDataset.from_table_signature(
            address, adders.DEFAULT_PRIORITY_TABLE, 1
        )
        stored = next(dataset.as_numpy_iterator()).data.observation
        seen = [x.observation for x in timesteps[:3]]
        wanted = (
            tree.map_structure(lambda *x: np.stack(x), *seen)
            if for_signature
            else seen[0]
        )
        self.assertEqual(stored._fields, aow.OAR._fields)
        assert_same(values(stored), values(wanted))
