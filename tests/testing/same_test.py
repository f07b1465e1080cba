"""`assert_same` finds each planted difference, and says where it is."""

import collections
import copy

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import gym_fakes
import helpers
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter


class Tampered(helpers.Forwarding):
    """Edits the timestep or the action of episode 2's step 9, or else a spec."""

    def __init__(self, timestep=None, action=None, **spec_edits):
        super().__init__(catalog.fake())
        self.edit_timestep, self.edit_action, self.due = timestep, action, 13 + 9
        for name, edit in spec_edits.items():
            spec = edit(getattr(self.env, name)())
            setattr(self, name, lambda spec=spec: spec)

    def step(self, action):
        is_due = self.env.tick == self.due
        if is_due and self.edit_action:
            action = self.edit_action(action)
        timestep = self.env.step(action)
        return (
            self.edit_timestep(timestep) if is_due and self.edit_timestep else timestep
        )


class Rounding(helpers.Forwarding):
    def step(self, action):
        return self.env.step(np.float32(action).astype(float))


def leaf(key, edit):
    def tamper(timestep):
        timestep.observation[key] = edit(timestep.observation[key])
        return timestep

    return tamper


def field(name, edit):
    return lambda timestep: timestep._replace(**{name: edit(getattr(timestep, name))})


def in_spec(key, **changes):
    return lambda spec: {**spec, key: spec[key].replace(**changes)}


def reordered(nest):
    return collections.OrderedDict(sorted(nest.items()))


def one_pixel(image):
    image[1, 0, 2] -= 1
    return image


def constant(value, spec):
    return helpers.Scripted(spec, [value, value])


def gym_chain(wrap=lambda x: x, name='Pendulum-v1', **options):
    return GymnasiumAdapter(wrap(aow.GymWrapper(gymnasium.make(name, **options))))


LATE = 'differs in episode 2 at step 9'
Extra = collections.namedtuple('Extra', [*dm_env.TimeStep._fields, 'more'])


class DifferenceTest(parameterized.TestCase):
    @parameterized.parameters(
        (leaf('pixels', one_pixel), rf"'pixels' {LATE}, by 1 at \[1, 0, 2\].* 1 of 12"),
        (leaf('height', lambda x: np.nextafter(x, 99)), rf"'height' {LATE}, by .*e-1"),
        (leaf('height', lambda x: x * np.nan), f"'height' {LATE}, by inf"),
        (leaf('count', np.int32), f"'count' {LATE}.*int64, got .*int32"),
        (leaf('count', lambda x: x[:1]), rf"'count' {LATE}.*\(2,\).*\(1,\)"),
        (field('observation', reordered), rf"observation {LATE}.*got dict \['count'"),
        (field('reward', lambda x: x + 0.5), f'reward {LATE}, by 0.5 '),
        (field('reward', np.float32), f'reward {LATE}.*float32'),
        (field('reward', lambda x: None), f'reward {LATE}.*got None'),
        (field('discount', lambda x: x + 0.25), f'discount {LATE}, by 0.25 '),
        (
            field('step_type', lambda x: dm_env.StepType.LAST),
            f'ending {LATE}.*got LAST',
        ),
    )
    def test_in_a_timestep(self, edit, wanted):
        with self.assertRaisesRegex(AssertionError, f'{wanted}.*\n.*same .*control'):
            testing.assert_same(catalog.fake(), Tampered(edit))

    def test_no_tolerance_covers_an_ending(self):
        for envs in (
            (catalog.fake(), aow.StepLimitWrapper(catalog.fake(), 5)),
            (gym_chain(), gym_chain(max_episode_steps=5)),
        ):
            with self.assertRaisesRegex(AssertionError, '(ending|truncation) differs'):
                testing.assert_same(*envs, atol=9)

    def test_each_action_must_suit_the_same_side(self):
        narrow, wide = (specs.BoundedArray((), float, -x, x) for x in (1, 2))
        envs = [
            testing.FakeEnvironment(helpers.FLOAT, spec)
            for spec in ([narrow, wide], [wide, narrow])
        ]
        with self.assertRaisesRegex(AssertionError, r'minimum of action\[1\].*1\.$'):
            testing.assert_same(*envs)

    def test_in_a_timesteps_fields(self):
        with self.assertRaisesRegex(AssertionError, "field .* step 9, .*'more'"):
            testing.assert_same(catalog.fake(), Tampered(lambda x: Extra(*x, 1)))

    @parameterized.parameters(
        ('observation', in_spec('count', dtype=np.int32), "'count' differs.*int32"),
        ('observation', in_spec('count', shape=(3,)), r"'count' differs.*\(3,\)"),
        ('observation', reordered, r"observation differs.*got dict \['count'"),
        (
            'observation',
            in_spec('position', maximum=[99, 98, 99]),
            r"maximum of observation 'position' differs by 1 at \[1\].*All values",
        ),
        ('action', lambda x: x.replace(minimum=-2), 'minimum of action differs by 1 '),
        ('reward', lambda x: specs.BoundedArray((), float, 0, 1), 'bounds of reward'),
        ('discount', lambda x: x.replace(dtype=np.float32), 'discount differs'),
    )
    def test_in_a_spec(self, role, edit, wanted):
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(catalog.fake(), Tampered(**{f'{role}_spec': edit}))

    @parameterized.parameters(
        (-2, 1, 'All values were the same'), (-0.5, 1, 'All values'), (0, 2, r'1\.$')
    )
    def test_other_action_bounds_are_played_if_one_side_suits_both(
        self, low, high, end
    ):
        spec = specs.BoundedArray((2,), float, low, high)
        envs = [testing.FakeEnvironment(helpers.FLOAT, x) for x in (None, spec)]
        with self.assertRaisesRegex(AssertionError, f'minimum of action.*{end}'):
            testing.assert_same(*envs)

    def test_a_difference_at_the_start_asks_about_the_seed(self):
        envs = (constant(x, helpers.FLOAT) for x in (0.0, 1.0))
        with self.assertRaisesRegex(AssertionError, '(?s)at step 0.*the same seed'):
            testing.assert_same(*envs)

    def test_equal_keys_that_print_differently_are_no_difference(self):
        keys = 'a', np.str_('a')
        envs = (testing.FakeEnvironment({key: helpers.FLOAT}) for key in keys)
        self.assertStartsWith(testing.assert_same(*envs), 'The same in 20 steps')

    @parameterized.parameters(object, 'U3')
    def test_an_action_that_is_no_number_fits_its_spec(self, dtype):
        spec = specs.Array((), dtype)

        class Strict(helpers.Forwarding):
            def step(self, action):
                return self.env.step(spec.validate(action))

        envs = (Strict(testing.FakeEnvironment({}, spec)) for _ in range(2))
        self.assertStartsWith(testing.assert_same(*envs), 'The same in 20 steps')

    def test_in_the_number_of_repeats(self):
        envs = (aow.ActionRepeatWrapper(catalog.fake(), x) for x in (5, 4))
        wanted = 'step 1.*\n.*number of steps.*expected 5, got 4.*repeats'
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(*envs)

    def test_a_bound_hides_no_later_difference(self):
        env = Tampered(
            leaf('pixels', one_pixel), observation_spec=in_spec('position', maximum=100)
        )
        with self.assertRaisesRegex(AssertionError, f"maximum.*\n.*'pixels' {LATE}"):
            testing.assert_same(catalog.fake(), env)

    @parameterized.parameters(
        (lambda x: x / 2, r'by 0\.\d'),
        (
            lambda x: np.float32(x).astype(float),
            r'by [.\d]+e-0[89].*\n.*rounding, pass rtol',
        ),
    )
    def test_in_a_control_that_no_value_shows(self, edit, wanted):
        with self.assertRaisesRegex(AssertionError, f'^The control {LATE}, {wanted}'):
            testing.assert_same(catalog.fake(), Tampered(action=edit))

    def test_an_earlier_control_within_the_tolerance_is_named(self):
        def drifting(edit):
            env = Tampered(field('reward', lambda x: x + 1), edit)
            return Rounding(env)

        wanted = f'^The reward {LATE}.*\n.*control first differed in episode 1 .*e-0'
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(catalog.fake(), drifting(None), atol=1e-6)
        # Earlier rounding must not be blamed for a real fault.
        wanted = rf'^The control {LATE}, by 0\..*\nTo allow for rounding[^\n]*$'
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(catalog.fake(), drifting(lambda x: x / 2), atol=1e-6)

    def test_simulators_of_two_kinds_are_not_compared(self):
        other = type('Other', (testing.FakeEnvironment,), {})(helpers.FLOAT)
        env = aow.ScaleRewardWrapper(Rounding(other), 2)
        with self.assertRaisesRegex(AssertionError, '^The reward differs [^\n]*$'):
            testing.assert_same(testing.FakeEnvironment(helpers.FLOAT), env)

    @parameterized.parameters(
        (2**62, 2**62 + 1, specs.Array((), np.int64), 'by 1 '),
        (np.uint8(0), np.uint8(255), specs.Array((), np.uint8), 'by 255 '),
        (True, False, specs.Array((), bool), 'by 1 '),
        (np.inf, -np.inf, helpers.FLOAT, 'by inf '),
        ('left', 'lefty', specs.StringArray(()), 'expected left, got lefty'),
        ((1.0,), [1.0], (helpers.FLOAT,), 'expected tuple of 1, got list'),
    )
    def test_in_any_kind_of_value(self, first, second, spec, wanted):
        envs = constant(first, spec), constant(second, spec)
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(*envs, num_episodes=1, rtol=1e-30)
        envs = constant(first, spec), constant(first, spec)
        testing.assert_same(*envs, num_episodes=1)


class SamenessTest(parameterized.TestCase):
    @parameterized.parameters(
        catalog.chain, aow.ObservationActionRewardWrapper, aow.ExtendedTimeStepWrapper
    )
    def test_twins_pass(self, wrap):
        inner = catalog.fake(), catalog.fake()
        testing.assert_same(*map(wrap, inner))
        self.assertEqual(inner[1].tick, 2 * 13)
        self.assertNotIn('step', vars(inner[1]))

    def test_it_says_how_much_was_put_to_the_test(self):
        self.assertEqual(
            testing.assert_same(catalog.fake(), catalog.fake()),
            'The same in 24 steps. 2 of 2 episodes reached their end, and 24 rewards '
            'were not 0.',
        )
        envs = [helpers.Scripted(helpers.FLOAT, [1.0] * 5) for _ in 'ab']
        summary = testing.assert_same(*envs, num_episodes=1, max_steps=3)
        self.assertRegex(summary, '3 steps. 0 of 1 .* 0 rewards')

    def test_nan_equals_nan(self):
        envs = [constant(np.nan, helpers.FLOAT) for _ in 'ab']
        testing.assert_same(*envs, num_episodes=1)
        self.assertEmpty(envs[1].timesteps)

    @parameterized.parameters(
        ({'atol': 0.5}, {'atol': 0.49}), ({'rtol': 0.05}, {'rtol': 0.049})
    )
    def test_the_tolerance_goes_by_the_expected_value(self, enough, too_little):
        def run(tolerance):
            envs = constant(10.0, helpers.FLOAT), constant(10.5, helpers.FLOAT)
            testing.assert_same(*envs, num_episodes=1, **tolerance)

        run(enough)
        self.assertRaises(AssertionError, run, too_little)

    def test_it_plays_as_far_as_it_is_told(self):
        for limit, ticks in ({'num_episodes': 1}, 13), ({'max_steps': 8}, 18):
            env = Tampered(leaf('pixels', one_pixel))
            testing.assert_same(catalog.fake(), env, **limit)
            self.assertEqual(env.tick, ticks)

    def test_the_seed_decides_the_actions_and_each_side_has_its_own(self):
        def last_action(seed):
            envs = catalog.fake(), catalog.fake()
            testing.assert_same(*envs, max_steps=1, seed=seed)
            self.assertIsNot(envs[0].last_action, envs[1].last_action)
            return envs[0].last_action.tolist()

        self.assertEqual(last_action(1), last_action(1))
        self.assertNotEqual(last_action(1), last_action(2))

    @parameterized.parameters(
        (TypeError, 'actual must be', {'actual': 3}),
        (TypeError, 'GymWrapper or', {'actual': gymnasium.make('CartPole-v1')}),
        (ValueError, 'resync needs', {'resync': True}),
        (ValueError, 'atol', {'atol': -1}),
        (ValueError, 'num_episodes', {'num_episodes': 0}),
    )
    def test_bad_arguments(self, error, wanted, arguments):
        with self.assertRaisesRegex(error, wanted):
            testing.assert_same(
                catalog.fake(), **{'actual': catalog.fake(), **arguments}
            )

    def test_one_simulator_cannot_serve_both(self):
        env = catalog.fake()
        with self.assertRaisesRegex(ValueError, 'share a simulator'):
            testing.assert_same(env, aow.CopyGuardWrapper(env))


class LastObservationTest(parameterized.TestCase):
    def compare(self, edit, length=9):
        envs = [aow.StepLimitWrapper(x, length) for x in (catalog.fake(), Tampered())]
        tampered = envs[1].environment
        tampered.edit_timestep, tampered.due = edit, 9
        testing.assert_same(*envs, skip_last_observation=True)

    def test_only_the_last_observation_is_skipped(self):
        self.compare(leaf('pixels', one_pixel))
        with self.assertRaisesRegex(AssertionError, "'pixels' differs .* step 9"):
            self.compare(leaf('pixels', one_pixel), length=10)
        with self.assertRaisesRegex(AssertionError, 'reward differs .* step 9'):
            self.compare(field('reward', lambda x: x + 1))


class NoopsTest(parameterized.TestCase):
    def chain(self, count, inner):
        return aow.NoopStartsWrapper(inner, noop_min=count, noop_max=count)

    @parameterized.parameters(
        catalog.fake, lambda: aow.GymAtariAdapter(gym_fakes.Cartridge())
    )
    def test_different_draws_are_named(self, make):
        testing.assert_same(self.chain(2, make()), self.chain(2, make()))
        wanted = '\n.*steps first differed .* step 0.*expected 2, got 5.*no-op starts'
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(self.chain(2, make()), self.chain(5, make()))

    def test_they_are_named_when_the_difference_shows_only_later(self):
        still = specs.BoundedArray((), float, 0, 0)
        envs = (self.chain(x, testing.FakeEnvironment(still)) for x in (2, 5))
        with self.assertRaisesRegex(AssertionError, 'reward .* step 1.*\n.*no-op'):
            testing.assert_same(*envs)

    def test_equal_draws_are_not_blamed(self):
        envs = catalog.fake(), aow.ScaleRewardWrapper(catalog.fake(), 2)
        with self.assertRaisesRegex(AssertionError, 'reward.*\n.*same .*control'):
            testing.assert_same(*(self.chain(2, x) for x in envs))


class OldApi:
    """A duck-typed environment with the API that Gym dropped in 0.26."""

    def __init__(self, env, marks_time_limits=True):
        self.observation_space = env.observation_space
        self.action_space = env.action_space
        self.calls = [env.reset, env.step]  # In a list, so that this is the simulator.
        self.next_seed, self.marks_time_limits = None, marks_time_limits

    def seed(self, seed):
        self.next_seed = seed

    def reset(self):
        seed, self.next_seed = self.next_seed, None
        return self.calls[0](seed=seed)[0]

    def step(self, action):
        observation, reward, terminated, truncated, info = self.calls[1](action)
        if truncated and self.marks_time_limits:
            info['TimeLimit.truncated'] = not terminated
        return observation, reward, terminated or truncated, info


class OldApiTest(parameterized.TestCase):
    BOX = gymnasium.spaces.Box(0, 1, (2,))
    DICT = gymnasium.spaces.Dict(a=BOX)
    PAIR = gymnasium.spaces.Tuple([BOX, DICT])  # It looks like `(observation, info)`.

    @parameterized.product(
        space=[BOX, DICT, PAIR, gymnasium.spaces.Tuple([PAIR, DICT])],
        ending=[(True, False), (False, True), (True, True)],
    )
    def test_on_either_side_or_both(self, space, ending):
        for is_old in (True, False), (False, True), (True, True):
            envs = [gym_fakes.Sampling(copy.deepcopy(space)) for _ in is_old]
            envs[0].ending = envs[1].ending = ending
            sides = (OldApi(x) if old else x for x, old in zip(envs, is_old))
            self.assertRegex(testing.assert_same(*sides, seed=5), '6 steps. 2 of 2')
            self.assertEqual([x.seeds for x in envs], [[5, None]] * 2)

    def test_a_time_limit_is_told_from_a_terminal_state(self):
        def make():
            return gymnasium.make('Pendulum-v1', max_episode_steps=3)

        testing.assert_same(OldApi(make()), gym_chain(max_episode_steps=3))
        with self.assertRaisesRegex(AssertionError, 'termination.*True, got False'):
            testing.assert_same(OldApi(make(), marks_time_limits=False), make())

    def test_a_difference_is_found(self):
        with self.assertRaisesRegex(AssertionError, 'observation differs .* step 1'):
            testing.assert_same(OldApi(gymnasium.make('Pendulum-v1')), gym_chain(g=9.0))


class GymnasiumTest(parameterized.TestCase):
    @parameterized.parameters('Pendulum-v1', 'CartPole-v1', 'Blackjack-v1')
    def test_a_task_equals_itself(self, name):
        envs = gymnasium.make(name), gymnasium.make(name)
        testing.assert_same(*envs, max_steps=30, seed=3)
        self.assertEqual(*(x.unwrapped.np_random.random() for x in envs))

    @parameterized.parameters(
        ({'g': 9.0}, 'observation differs in episode 1 at step 1.*\n.*same .*control'),
        ({'max_episode_steps': 5}, 'truncation .* step 5, .*False, got True'),
        ({'wrap': aow.CanonicalSpecWrapper}, 'minimum of action'),
        ({'wrap': aow.FrameStackingWrapper}, r'spec of observation.*\(3, 4\)'),
        ({'name': 'Acrobot-v1'}, 'spec of observation'),
    )
    def test_differences(self, options, wanted):
        with self.assertRaisesRegex(AssertionError, wanted):
            testing.assert_same(gymnasium.make('Pendulum-v1'), gym_chain(**options))

    def test_scalers_differ_by_rounding_alone(self):
        theirs = gymnasium.wrappers.RescaleAction(
            gymnasium.make('Pendulum-v1'), np.float32(-1), np.float32(1)
        )
        ours = gym_chain(aow.CanonicalSpecWrapper)
        testing.assert_same(theirs, ours, max_steps=10, atol=1e-4)


if __name__ == '__main__':
    absltest.main()
