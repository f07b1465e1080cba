"""`replay` against the live chain, on fakes and on Gymnasium's own tasks."""

import contextlib
import copy
import functools
import gc
import io
import tracemalloc
import weakref

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import testing, transforms
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from recorded import each, record

SPEC = {
    'velocity': specs.Array((2,), np.float64),
    'arm/angle': specs.Array((), np.float64),
    'count': specs.Array((1,), np.int64),
}
ACTION = specs.BoundedArray((2,), np.float64, [-0.1, 2], [0.3, 7])


def fake(spec=SPEC, steps=6):
    return testing.FakeEnvironment(spec, ACTION, episode_length=steps)


def chain(env):
    env = aow.ObservationActionRewardWrapper(env, merge=True)
    env = aow.FlattenObservationWrapper(aow.CanonicalSpecWrapper(env, clip=True))
    return aow.SinglePrecisionWrapper(aow.FrameStackingWrapper(env, 3))


def unwrapped(env):
    return env


def flat(episode):
    """Keys as `np.savez` needs them."""
    observation = {f'observation/{k}': x for k, x in episode['observation'].items()}
    return {**{k: x for k, x in episode.items() if k != 'observation'}, **observation}


def saved(episode, **options):
    np.savez(file := io.BytesIO(), **episode)
    return np.load(io.BytesIO(file.getvalue()), **options)


def as_rows(episode):
    keys, values = zip(*sorted(episode['observation'].items()))
    rows = [dict(zip(keys, row), physics=0) for row in zip(*values)]
    return {**episode, 'observation': rows}


def nested_at_slashes(episode):
    observation = dict(episode['observation'])
    observation['arm'] = {'angle': observation.pop('arm/angle')}
    return {**episode, 'observation': observation}


FORMS = {
    'as_is': lambda x: x,
    'sorted': lambda x: {**x, 'observation': dict(sorted(x['observation'].items()))},
    'lists': lambda x: each(np.ndarray.tolist, x),
    'flat': flat,
    'nested': nested_at_slashes,
    'npz': lambda x: saved({**flat(x), 'info': np.array([{}])}),
    'pickled_npz': lambda x: saved(x, allow_pickle=True),
    'rows': as_rows,
    'pickled_rows': lambda x: saved(as_rows(x), allow_pickle=True),
    'column_rewards': lambda x: {**x, 'reward': x['reward'][:, None]},
    'squeezed': lambda x: each(np.squeeze, x),
    'extra_keys': lambda x: {
        **x,
        'physics': np.zeros(3),
        'observation': {'time': np.zeros(99), **x['observation']},
    },
}
# Those that repeat or drop steps, end the episode early, render, or make statistics.
REFUSED = (
    'ActionRepeatWrapper',
    'FireStartsWrapper',
    'MujocoPixelWrapper',
    'NoopStartsWrapper',
    'NormalizeObservationWrapper',
    'NormalizeRewardWrapper',
    'StepLimitWrapper',
    'VideoRecorderWrapper',
)


class LiveTest(parameterized.TestCase):
    @parameterized.parameters(*FORMS)
    def test_every_form_gives_the_live_values(self, form):
        episode, live = record(chain, fake())
        got = aow.replay(chain, FORMS[form](episode), like=fake())
        helpers.assert_same(got, live)
        self.assertEqual(got['observation'].shape, (7, 7, 3))

    @parameterized.parameters(x for x in catalog.WRAPPERS if x != 'chain')
    def test_every_wrapper_gives_them_or_is_refused_by_name(self, name):
        wrap = catalog.WRAPPERS[name]
        if (kind := type(wrap(catalog.fake())).__name__) in REFUSED:
            episode, _ = record(unwrapped, catalog.fake())
            with self.assertRaisesRegex(ValueError, f'^{kind} cannot run'):
                aow.replay(wrap, episode, like=catalog.fake())
            return
        episode, live = record(wrap, catalog.fake())
        helpers.assert_same(aow.replay(wrap, episode, like=catalog.fake()), live)

    @parameterized.parameters('Pendulum-v1', 'CartPole-v1', 'Blackjack-v1')
    def test_gym_tasks(self, name):
        def wrap(env):
            env = aow.ObservationActionRewardWrapper(env)
            return aow.FrameStackingWrapper(aow.SinglePrecisionWrapper(env), 2)

        env = aow.GymWrapper(gymnasium.make(name), seed=1)
        episode, live = record(wrap, env)
        helpers.assert_same(aow.replay(wrap, episode, like=env), live)

    def test_float32_data_is_as_a_simulator_that_gave_those_values(self):
        episode, live = record(chain, fake())
        narrow = each(np.float32, episode)
        got = aow.replay(chain, narrow, like=fake())
        helpers.assert_same(got['observation'], live['observation'])
        helpers.assert_same(got['reward'], live['reward'])
        np.testing.assert_allclose(got['action'], live['action'], rtol=0, atol=3e-7)

    @parameterized.parameters(
        lambda x: tuple(x),
        lambda x: list(x),
        lambda x: list(zip(*x)),
        lambda x: np.stack(x, axis=1),
        lambda x: {'0': x[0], '1': x[1], '2': x[2]},
    )
    def test_a_tuple_as_long_as_its_episode(self, form):
        like = fake((helpers.FLOAT,) * 3, steps=2)
        wanted = record(unwrapped, like)[0]['observation']
        got = aow.replay(unwrapped, {'observation': form(wanted)}, like=like)
        helpers.assert_same(got, {'observation': wanted})

    @parameterized.parameters(
        lambda x: {'pair': x},
        lambda x: {'pair': list(map(tuple, x))},
        lambda x: {'pair': tuple(x.T)},
        lambda x: [{'pair': row} for row in x],
    )
    def test_the_rows_of_an_inner_tuple_are_not_taken_for_its_columns(self, form):
        like, rows = fake({'pair': (helpers.FLOAT,) * 2}), np.arange(6.0).reshape(3, 2)
        got = aow.replay(unwrapped, {'observation': form(rows)}, like=like)
        helpers.assert_same(got['observation'], {'pair': tuple(rows.T)})
        with self.assertRaisesRegex(ValueError, "'pair'.*got one array of"):
            aow.replay(unwrapped, {'observation': form(np.eye(4, 5))}, like=like)

    def test_a_key_that_begins_with_another_key(self):
        like = fake({'arm': helpers.FLOAT, 'arm/angle': helpers.FLOAT})
        episode, live = record(unwrapped, like)
        for form in episode, flat(episode):
            helpers.assert_same(aow.replay(unwrapped, form, like=like), live)

    def test_a_container_that_is_stored_partly_under_slashes(self):
        like = fake({'arm': {'x': helpers.FLOAT, 'y': helpers.FLOAT}})
        x, y = np.arange(6.0).reshape(2, 3)
        episode = {'observation': {'arm': {'x': x}, 'arm/y': y}}
        got = aow.replay(unwrapped, episode, like=like)
        helpers.assert_same(got['observation'], {'arm': {'x': x, 'y': y}})

    def test_text(self):
        like = fake({'mission': specs.StringArray(())})
        for rows in (
            ['go', 'stop'],
            np.array(['go', 'stop']),
            np.array([b'go', b'stop']),
        ):
            got = aow.replay(unwrapped, {'observation/mission': rows}, like=like)
            helpers.assert_same(
                got['observation'], {'mission': np.array(['go', 'stop'], object)}
            )

    @parameterized.parameters(
        ((),), (('action',),), (('reward', 'discount'),), (('action', 'reward'),)
    )
    def test_only_what_was_recorded_is_returned(self, roles):
        def wrap(env):
            env = aow.FrameStackingWrapper(aow.CanonicalSpecWrapper(env))
            return aow.SinglePrecisionWrapper(aow.StepLimitWrapper(env, 6))

        episode, live = (
            {k: x[k] for k in ('observation', *roles)} for x in record(wrap, fake())
        )
        helpers.assert_same(aow.replay(wrap, episode, like=fake()), live)

    def test_an_episode_of_no_steps(self):
        episode, live = record(chain, fake())
        empty = each(lambda x: x[: len(x) - 6], episode)
        wanted = each(lambda x: x[: len(x) - 6], live)
        helpers.assert_same(aow.replay(chain, empty, like=fake()), wanted)

    def test_frozen_statistics_stay_frozen(self):
        statistics = aow.RunningStatistics(SPEC)
        statistics.update(record(unwrapped, fake(steps=9))[0]['observation'])
        before = copy.deepcopy((statistics.count, statistics.mean))
        wrap = functools.partial(
            aow.NormalizeObservationWrapper, statistics=statistics, frozen=True
        )
        episode, live = record(wrap, fake())
        helpers.assert_same(aow.replay(wrap, episode, like=fake()), live)
        helpers.assert_same((statistics.count, statistics.mean), before)
        aow.replay(functools.partial(wrap, frozen=False), episode, like=fake())
        self.assertEqual(statistics.count, 10 + 7)


class Halved(aow.TransformWrapper):
    def make_transforms(self, inner):
        spec, inverse = inner['action'].spec, self._arguments['inverse']
        return {'action': transforms.Transform(spec, lambda x: x / 2, inverse=inverse)}


class ActionTest(parameterized.TestCase):
    def test_inside_a_scaler_the_recorded_bits_are_observed(self):
        def wrap(env):
            return aow.CanonicalSpecWrapper(aow.ObservationActionRewardWrapper(env))

        episode, _ = record(unwrapped, fake(steps=50))
        got = aow.replay(wrap, episode, like=fake())
        helpers.assert_same(got['observation'].action[1:], episode['action'])
        # A trip out through the scaler and back in would not have given them.
        live = wrap(fake(steps=50))
        live.reset()
        again = [live.step(x).observation.action for x in got['action']]
        self.assertFalse(np.array_equal(again, episode['action']))
        np.testing.assert_allclose(again, episode['action'], rtol=0, atol=1e-14)

    def test_outside_it_a_float32_agents_own_are(self):
        def wrap(env):
            env = aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(env))
            return aow.ObservationActionRewardWrapper(env)

        episode, live = record(wrap, fake(steps=200))
        helpers.assert_same(aow.replay(wrap, episode, like=fake()), live)

    @parameterized.parameters(((),), ((2,),), ((2, 3),))
    def test_whole_columns_are_inverted_as_single_rows_are(self, shape):
        spec = {
            'force': specs.BoundedArray(shape, float, -0.1, 0.3),
            'fixed': specs.BoundedArray(shape, float, 0.1, 0.1),
            'gear': specs.BoundedArray((), np.int64, 0, 4),
        }
        like = testing.FakeEnvironment(helpers.FLOAT, spec, episode_length=20)
        episode, _ = record(unwrapped, like)
        episode['action']['force'][:2].T[...] = -0.1, 0.3
        ours = aow.CanonicalSpecWrapper, aow.SinglePrecisionWrapper
        subclasses = [type('Subclass', (x,), {}) for x in ours]
        for order in slice(None), slice(None, None, -1), slice(1), slice(1, 2):
            fast, general = (
                aow.replay(
                    functools.partial(aow.wrap_all, wrappers=x[order]),
                    episode,
                    like=like,
                )
                for x in (ours, subclasses)
            )
            helpers.assert_same(fast, general)
        got = aow.replay(ours[0], episode, like=like)['action']['force']
        self.assertEqual((got[0].max(), got[1].min()), (-1, 1))
        np.testing.assert_allclose(
            got, episode['action']['force'] * 5 - 0.5, atol=1e-15
        )

    def test_a_scaler_outside_a_users_inverse(self):
        def wrap(env):
            return aow.CanonicalSpecWrapper(Halved(env, inverse=lambda x: x * 2))

        episode, _ = record(unwrapped, fake())
        got = aow.replay(wrap, episode, like=fake())['action']
        wanted = (episode['action'] * 2 - [0.1, 4.5]) / [0.2, 2.5]
        np.testing.assert_allclose(got, wanted, atol=1e-14)

    def test_drqs_timesteps_around_a_scaler(self):
        def wrap(env):
            env = aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(env))
            return aow.ExtendedTimeStepWrapper(env)

        episode, live = record(wrap, fake())
        helpers.assert_same(aow.replay(wrap, episode, like=fake()), live)

    def test_an_inverse_may_use_the_wrappers_state(self):
        class Changes(aow.TransformWrapper):
            def make_transforms(self, inner):
                total = transforms.State(inner['action'], 0.0)

                def add(change):
                    total.value = total.value + change
                    return total.value

                transform = transforms.Transform(
                    ACTION, add, [total], inverse=lambda x: x - total.value
                )
                return {'action': transform}

        episode, _ = record(unwrapped, fake())
        got = aow.replay(Changes, episode, like=fake())['action']
        np.testing.assert_allclose(got.cumsum(0), episode['action'])

    def test_a_users_inverse(self):
        episode, _ = record(unwrapped, fake())
        wrap = functools.partial(Halved, inverse=lambda x: x * 2)
        got = aow.replay(wrap, episode, like=fake())
        helpers.assert_same(got['action'], episode['action'] * 2)

    @parameterized.parameters((None, 'has no inverse'), (abs, 'no action of the agent'))
    def test_a_missing_or_wrong_inverse(self, inverse, wanted):
        episode, _ = record(unwrapped, fake())
        with self.assertRaisesRegex(ValueError, f'^Halved cannot .*{wanted}.* step 1 '):
            aow.replay(lambda x: Halved(x, inverse=inverse), episode, like=fake())

    def test_actions_that_are_already_scaled_do_not_pass_a_clip(self):
        episode, live = record(chain, fake())
        with self.assertRaisesRegex(ValueError, '^CanonicalSpecWrapper .*no action'):
            aow.replay(chain, {**episode, 'action': live['action']}, like=fake())


def foreign(name, **methods):
    return type(name, (helpers.Forwarding,), methods)


def hidden(env):
    """A repeat whose inner environment no walk can find."""
    spec = {x: staticmethod(getattr(env, x)) for x in dir(env) if x.endswith('_spec')}
    calls = {'reset': lambda _: env.reset(), 'step': lambda _, x: env.step(x)}
    return type('Hidden', (), {**spec, **calls})()


def probe_quietly(self):
    with contextlib.suppress(Exception):
        self.physics.render()
    return self.env.reset()


def probe_before_the_step(self, action):
    with contextlib.suppress(ValueError):
        action = action * self.env.tick
    return self.env.step(action)


LAST = dm_env.StepType.LAST
FOREIGN = {
    'repeats steps': {'step': lambda self, x: self.env.step(x) and self.env.step(x)},
    'drops steps': {'reset': lambda self: self.env.reset() and self.env.step(None)},
    'takes no inner step': {'step': lambda self, x: self.env.reset()},
    'ends the episode at step 1 of 6': {
        'step': lambda self, x: self.env.step(x)._replace(step_type=LAST)
    },
    'changes actions': {'step': lambda self, x: self.env.step(x + 1e-3)},
    'changes actions, and': {'action_spec': lambda self: specs.DiscreteArray(3)},
    "asks the simulator for 'tick'": {
        'step': lambda self, x: self.env.step(x)._replace(reward=self.env.tick)
    },
    "asks the simulator for 'physics'": {'reset': probe_quietly},
    "asks the simulator for 'tick'. Leave": {'step': probe_before_the_step},
}


class RefusalTest(parameterized.TestCase):
    @parameterized.product(reason=list(FOREIGN), inside=[unwrapped, chain, hidden])
    def test_someone_elses_wrapper_is_named(self, reason, inside):
        def wrap(env):
            env = inside(env)
            if inside is hidden and 'asks' in reason:
                env = helpers.Forwarding(env.observation_spec.__self__)
            return helpers.Forwarding(foreign('Theirs', **FOREIGN[reason])(env))

        episode, _ = record(unwrapped, fake())
        with self.assertRaisesRegex(ValueError, f'^Theirs cannot run .*: it {reason}'):
            aow.replay(wrap, episode, like=fake())

    def test_a_wrapper_that_asks_as_it_is_built(self):
        like = aow.GymWrapper(gymnasium.make('Pendulum-v1', max_episode_steps=2))
        episode, _ = record(unwrapped, like)
        with self.assertRaisesRegex(ValueError, '^wrap cannot .* asks the simulator'):
            aow.replay(aow.GymPixelWrapper, episode, like=like)

    def test_a_wrap_that_renders_only_as_it_is_built(self):
        def wrap(env):
            brightness = env.physics.render().mean()
            return aow.ScaleRewardWrapper(env, 1.0 + brightness)

        episode, _ = record(unwrapped, like := helpers.Simulated(helpers.FLOAT))
        with self.assertRaisesRegex(ValueError, "^wrap cannot .* for 'physics'"):
            aow.replay(wrap, episode, like=like)

    def test_harmless_ones_run_even_if_they_hide_what_is_inside(self):
        def wrap(env):
            outer = helpers.Forwarding(aow.FrameStackingWrapper(hidden(env)))
            outer.step = outer.env.step
            return outer

        episode, live = record(wrap, fake())
        helpers.assert_same(aow.replay(wrap, episode, like=fake()), live)

    @parameterized.parameters('action', 'reward')
    def test_nothing_is_made_up_for_a_wrapper_that_needs_it(self, role):
        episode, _ = record(unwrapped, fake())
        del episode[role]
        with self.assertRaisesRegex(ValueError, f"^ObservationAction.*no '{role}'"):
            aow.replay(chain, episode, like=fake())

    def test_a_wrap_that_ignores_its_argument_never_steps_like(self):
        episode, _ = record(unwrapped, like := fake())
        tick = like.tick
        with self.assertRaisesRegex(ValueError, 'wraps `like`'):
            aow.replay(lambda _: chain(like), episode, like=like)
        with self.assertRaisesRegex(ValueError, 'does not play the environment'):
            aow.replay(lambda _: chain(fake()), episode, like=like)
        self.assertEqual(like.tick, tick)

    def test_arguments_of_the_wrong_kind(self):
        episode, _ = record(unwrapped, fake())
        for wanted, wrap, data, like in [
            ('wrap must be', chain(fake()), episode, fake()),
            ('result of wrap', lambda _: None, episode, fake()),
            ('episode must be', chain, 'episode.npz', fake()),
            ('like must be', chain, episode, SPEC),
            ('Put GymWrapper', chain, episode, gymnasium.make('CartPole-v1')),
        ]:
            self.assertRaisesRegex(TypeError, wanted, aow.replay, wrap, data, like=like)
        with self.assertRaisesRegex(ValueError, '^GymnasiumAdapter cannot run'):
            aow.replay(GymnasiumAdapter, episode, like=fake())
        with self.assertRaisesRegex(ValueError, '^GymnasiumAdapter cannot run'):
            aow.replay(
                lambda x: aow.GymWrapper(GymnasiumAdapter(x)), episode, like=fake()
            )

    @parameterized.parameters(
        (
            'reward',
            lambda x: x[:4],
            'reward has 4 rows for 7 observations. Expected 6',
        ),
        (
            'observation/count',
            lambda x: x[1:],
            "'count' has 6 rows for 7 observations. Expected 7",
        ),
        ('observation/count', None, "no observation 'count'. .*'observation/velocity'"),
        ('observation/count', lambda x: x + 0.5, "'count': expected int64 values"),
        (
            'observation/velocity',
            lambda x: x[:, :1],
            r'rows of shape \(2,\), got \(1,\)',
        ),
        (
            'observation/velocity',
            lambda x: [[0], *x[1:]],
            "'velocity': .*(shape|numbers)",
        ),
        ('action', lambda x: [*x, 0 * x[0]], 'action has 7 rows.*Name the layout'),
        ('reward', lambda x: [*x[:5], None], 'reward: expected numbers'),
        ('reward', lambda x: 1.0, 'reward: expected an array of rows'),
    )
    def test_data_that_does_not_fit_is_named(self, key, edit, wanted):
        episode = flat(record(unwrapped, fake())[0])
        column = episode.pop(key)
        episode.update({key: edit(column)} if edit else {})
        self.assertRaisesRegex(
            ValueError, wanted, aow.replay, chain, episode, like=fake()
        )

    def test_another_name_for_the_observations(self):
        with self.assertRaisesRegex(ValueError, "no observation. It has .'obs'"):
            aow.replay(unwrapped, saved({'obs': [1.0]}), like=fake(helpers.FLOAT))

    @parameterized.parameters(
        ({'action': [1, 0, 1, 0]}, 'Name the layout'),
        ({'discount': [1.0, 0.0, 1.0]}, "'discount' is 0.0 in row 1 of 3"),
        ({'actions': [1, 0, 1]}, "has 'actions', and no 'action'"),
    )
    def test_data_that_would_be_misread(self, more, wanted):
        like = aow.GymWrapper(gymnasium.make('CartPole-v1'))
        episode = {'observation': np.zeros((4, 4))}
        with self.assertRaisesRegex(ValueError, wanted):
            aow.replay(unwrapped, {**episode, **more}, like=like)
        episode.update(action=[-1, 1, 0, 1], discount=[0, 1, 1, 0])
        got = aow.replay(unwrapped, episode, like=like, layout='dummy_first')
        self.assertEqual(got['action'].tolist(), [1, 0, 1])

    def test_one_array_for_several_keys(self):
        with self.assertRaisesRegex(ValueError, "'velocity'.*got one array"):
            aow.replay(chain, {'observation': np.zeros((7, 4))}, like=fake())

    @parameterized.parameters(np.array, np.ndarray.tolist)
    def test_a_flattened_tuple_does_not_pass_for_its_first_elements(self, form):
        episode = {'observation': form(np.eye(4, 5))}
        with self.assertRaisesRegex(ValueError, 'got one array of 5. If it was rec'):
            aow.replay(unwrapped, episode, like=fake((helpers.FLOAT,) * 2))

    def test_an_action_of_another_shape(self):
        wrap = foreign('Theirs', step=lambda self, x: self.env.step(x[:1]))
        episode, _ = record(unwrapped, fake())
        with self.assertRaisesRegex(ValueError, '^Theirs .*step 1 fails: .*shape'):
            aow.replay(wrap, episode, like=fake())

    def test_a_square_of_lists_is_ambiguous(self):
        episode, like = {'observation': [[1, 2], [3, 4]]}, fake([helpers.FLOAT] * 2)
        with self.assertRaisesRegex(ValueError, 'cannot tell the rows'):
            aow.replay(unwrapped, episode, like=like)


class OwnershipTest(absltest.TestCase):
    def test_the_data_and_like_are_left_alone(self):
        def scribble(self, action):
            timestep = self.env.step(action)
            action[...] = timestep.observation['velocity'][...] = 0
            return timestep

        episode, _ = record(unwrapped, fake())
        before, like = copy.deepcopy(episode), fake()
        got = aow.replay(foreign('Scribbler', step=scribble), episode, like=like)
        helpers.assert_same(got['action'], before['action'])
        each(lambda x: x.fill(0), got)
        each(lambda x: x.fill(0), aow.replay(unwrapped, episode, like=like))
        helpers.assert_same(episode, before)
        self.assertEqual(like.tick, 0)

    def test_no_cycle_keeps_like_alive(self):
        episode, _ = record(unwrapped, fake())
        gc.disable()
        self.addCleanup(gc.enable)
        reference = weakref.ref(like := fake())
        aow.replay(chain, episode, like=like)
        del like
        self.assertIsNone(reference())

    def test_it_needs_little_memory_beyond_its_result(self):
        like = fake(specs.Array((64, 64, 3), np.uint8))
        episode = {'observation': np.zeros((200, 64, 64, 3), np.uint8)}
        tracemalloc.start()
        self.addCleanup(tracemalloc.stop)
        got = aow.replay(aow.FrameStackingWrapper, episode, like=like)
        peak = tracemalloc.get_traced_memory()[1]
        self.assertBetween(peak / got['observation'].nbytes, 1, 1.1)


class AxesTest(parameterized.TestCase):
    """What our wrappers know of the images of `like` holds for the data too."""

    @parameterized.parameters(
        (True, lambda env: aow.ResizeImageWrapper(env, (4, 4))),
        (False, aow.GrayscaleWrapper),
    )
    def test_an_order_that_raises_live_raises(self, flatten, wrap):
        inner = testing.FakeEnvironment(specs.Array((8, 8), np.uint8))
        like = aow.FrameStackingWrapper(inner, 3, flatten)
        episode = {'observation': [like.reset().observation] * 2}
        with self.assertRaisesRegex(ValueError, 'with the axes .*frames'):
            aow.replay(wrap, episode, like=like)

    def test_a_blind_agent_sees_nothing_that_was_rendered(self):
        inner = helpers.Simulated({'height': helpers.FLOAT})
        inner.task = object()
        like = aow.MujocoPixelWrapper(inner, height=4, width=4, into='view')
        episode = {'observation': [like.reset().observation] * 2}
        data = aow.replay(aow.RemoveVisionWrapper, episode, like=like)
        self.assertEqual(list(data['observation']), ['height'])


if __name__ == '__main__':
    absltest.main()
