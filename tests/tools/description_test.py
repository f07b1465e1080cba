"""`describe`, on fakes and on Gymnasium's own tasks."""

import pickle

import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_files
import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


def rows(env):
    """Each layer's name, with the words of its arguments and of its specs."""
    heading, _, *lines = aow.describe(env).split('\n\n')[0].splitlines()
    middle, right = heading.index('Arguments'), heading.index('Specs')
    found = []
    for line in lines:
        if line[0] != ' ':
            found.append([line[:middle].strip(), '', ''])
        found[-1][1] += f' {line[middle:right]}'
        found[-1][2] += f' {line[right:]}'
    return [tuple(' '.join(cell.split()) for cell in row) for row in found]


class Reordered(helpers.Forwarding):
    def observation_spec(self):
        return dict(sorted(self.env.observation_spec().items()))


class DescribeTest(parameterized.TestCase):
    def test_shows_bounds_that_are_new_though_infinite(self):
        env = helpers.Forwarding(testing.FakeEnvironment(helpers.FLOAT))
        env.observation_spec = lambda: specs.BoundedArray((), float, -np.inf, np.inf)
        self.assertEqual(rows(env)[-1][-1], 'observation: () float64 in [-inf, inf]')

    def test_each_row_has_its_arguments_and_only_the_specs_that_changed(self):
        spec = {'a': helpers.FLOAT, 'b': specs.Array((2,), np.int8), 'c': helpers.FLOAT}
        action = specs.BoundedArray((2,), float, [0, 1], 5)
        env = aow.CanonicalSpecWrapper(testing.FakeEnvironment(spec, action), clip=True)
        env = aow.SelectObservationsWrapper(aow.StepLimitWrapper(env, 7), exclude='c')
        self.assertEqual(
            rows(aow.FrameStackingWrapper(env, 3, fill_behavior='first', keys='b')),
            [
                (
                    'FakeEnvironment',
                    'episode_length=10',
                    "observation 'a': () float64 observation 'b': (2,) int8 "
                    "observation 'c': () float64 "
                    'action: (2,) float64 unevenly in [0, 5] '
                    'reward: () float64 discount: () float64 in [0, 1]',
                ),
                (
                    'CanonicalSpecWrapper',
                    'clip=True',
                    'action: (2,) float64 in [-1, 1]',
                ),
                ('StepLimitWrapper', 'step_limit=7', ''),
                (
                    'SelectObservationsWrapper',
                    "exclude=('c',)",
                    "observation: without 'c'",
                ),
                (
                    'FrameStackingWrapper',
                    "num_frames=3 fill_behavior=FIRST axis=-1 keys=('b',)",
                    "observation 'b': (2, 3) int8",
                ),
            ],
        )

    def test_a_change_that_the_short_form_hides_is_listed(self):
        class Narrowed(helpers.Forwarding):
            def action_spec(self):
                return specs.BoundedArray((3,), float, [0, 2, 1], 5)

        action = specs.BoundedArray((3,), float, [0, 1, 1], 5)
        env = Narrowed(testing.FakeEnvironment(helpers.FLOAT, action))
        self.assertEqual(rows(env)[1][2], 'action: (3,) float64 unevenly in [0, 5]')

    def test_another_order_of_keys_is_listed(self):
        self.assertEqual(
            rows(Reordered(catalog.fake()))[1][2],
            "observation: in the order ['count', 'height', 'pixels', 'position']",
        )

    def test_it_sees_through_both_adapters_and_everyones_wrappers(self):
        env = acme_files.OldApi(gymnasium.make('Pendulum-v1', g=3.0))
        env = aow.FrameStackingWrapper(acme_files.GymWrapper(env), 2)
        env = gymnasium.wrappers.FlattenObservation(GymnasiumAdapter(env))
        names, arguments, changes = zip(*rows(env))
        self.assertEqual((names[0], arguments[0]), ('PendulumEnv', 'g=3.0'))
        self.assertEqual(
            names[-6:],
            (
                'TimeLimit',
                'OldApi',
                'GymWrapper',
                'FrameStackingWrapper',
                'GymnasiumAdapter',
                'FlattenObservation',
            ),
        )
        self.assertEqual(arguments[-6], 'max_episode_steps=200')
        self.assertStartsWith(changes[-3], 'observation: (3, 2) float32')
        self.assertStartsWith(changes[-1], 'observation: (6,) float32')

    @parameterized.parameters(*catalog.WRAPPERS)
    def test_it_changes_nothing_and_fits_a_terminal(self, name):
        inner = catalog.fake()
        env = catalog.WRAPPERS[name](inner)
        before = pickle.dumps(env)
        self.assertEqual(rows(env)[-1][0], type(env).__name__)
        self.assertLessEqual(max(map(len, aow.describe(env).splitlines())), 120)
        self.assertEqual((inner.tick, pickle.dumps(env)), (0, before))

    def test_long_names_and_arguments_are_wrapped(self):
        key = 'x' * 300
        kind = type('W' * 200, (aow.EnvironmentWrapper,), {})
        inner = testing.FakeEnvironment({key: helpers.FLOAT})
        text = aow.describe(kind(inner, table=np.eye(99), text='a\nb' * 99, make=len))
        self.assertLessEqual(max(map(len, text.splitlines())), 120)
        self.assertGreaterEqual(text.count('x'), 300)
        self.assertIn('make=len', text)

    @parameterized.parameters(None, 'walker', testing.FakeEnvironment)
    def test_it_takes_only_an_environment(self, value):
        self.assertRaisesRegex(TypeError, 'must be a dm_env', aow.describe, value)


if __name__ == '__main__':
    absltest.main()
