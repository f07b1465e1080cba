"""Holds every wrapper to the one contract."""

import collections
import copy
import dataclasses
import gc
import pickle
import pickletools
import weakref
from unittest import mock

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import testing
from helpers import Scripted


def _contract_case(name):
    case = catalog.contract_case(name)
    case.__name__ = case.__qualname__ = name.title().replace('_', '') + 'ContractTest'
    case.__module__ = __name__
    return case


globals().update((x.__name__, x) for x in map(_contract_case, catalog.MAIN))
Extended = collections.namedtuple('Extended', [*dm_env.TimeStep._fields, 'note'])


@dataclasses.dataclass(frozen=True)
class Record:
    step_type: object
    reward: object
    discount: object
    observation: object
    note: str = dataclasses.field(default='lost', init=False)

    @classmethod
    def noted(cls, *fields):
        record = cls(*fields[:-1])
        object.__setattr__(record, 'note', fields[-1])
        return record


class Editing(helpers.Simulated):
    """Keeps each action as it came, and then edits it, as flybody's tasks do."""

    def step(self, action):
        self.actions = [*getattr(self, 'actions', []), copy.deepcopy(action)]
        timestep = super().step(action)
        if self.edits:
            action += 1
        return timestep


class Rewriting(aow.EnvironmentWrapper):
    def __init__(self, environment, rewrite):
        super().__init__(environment)
        self._rewrite = rewrite

    def reset(self):
        return self._rewrite(super().reset())

    def step(self, action):
        return self._rewrite(super().step(action))


class CatalogTest(absltest.TestCase):
    def test_has_every_wrapper(self):
        made = {type(wrap(catalog.fake())) for wrap in catalog.WRAPPERS.values()}
        public = {getattr(aow, x) for x in aow.__all__ if 'Wrapper' in x}
        # These run the contract in their own files.
        public -= {aow.AtariWrapper, aow.EpisodicLifeWrapper, aow.FireStartsWrapper}
        public -= {aow.GymPixelWrapper, aow.GymWrapper, aow.NoopStartsWrapper}
        bases = {aow.EnvironmentWrapper, aow.ObservationWrapper}
        # Its FIRST departs from dm_env's on purpose. Its own file tests the rest.
        self.assertEqual(public - made, {*bases, aow.ExtendedTimeStepWrapper})
        for kind in made:
            self.assertTrue(issubclass(kind, aow.TransformWrapper), kind)


def set_ups(*names):
    return parameterized.named_parameters((x, catalog.WRAPPERS[x]) for x in names)


@set_ups('transform_wrapper', 'step_wrapper', 'cast')
class BasesTest(parameterized.TestCase):
    """What the bases see to, whatever a wrapper does."""

    def test_is_an_acme_wrapper(self, wrap):
        bases = [(x.__module__, x.__name__) for x in type(wrap(catalog.fake())).__mro__]
        self.assertIn(('acme.wrappers.base', 'EnvironmentWrapper'), bases)

    def test_names_what_is_no_timestep(self, wrap):
        env = wrap(Rewriting(catalog.fake(), tuple))
        for call in env.reset, lambda: catalog.play(env, 1):
            self.assertRaisesRegex(ValueError, 'expected a timestep.*got a tuple', call)

    def test_loading_asks_the_environment_nothing(self, wrap):
        env = wrap(catalog.fake())
        catalog.play(env, 3)
        stored = pickle.dumps(env)
        names = [
            f'{role}_spec' for role in ('observation', 'action', 'reward', 'discount')
        ]
        action = env.action_spec().generate_value()
        with mock.patch.multiple(helpers.Simulated, **dict.fromkeys(names, None)):
            helpers.assert_same(pickle.loads(stored).step(action), env.step(action))

    def test_editing_a_returned_spec_changes_nothing(self, wrap):
        env = wrap(testing.FakeEnvironment([{'x': helpers.FLOAT}, [helpers.FLOAT]]))
        before, edited = repr(env.observation_spec()), env.observation_spec()
        for container in *edited, edited:
            container.clear()
        self.assertEqual(repr(env.observation_spec()), before)
        self.assertLen(env.reset().observation[0], 1)


class RefusedActionsTest(parameterized.TestCase):
    @parameterized.product(
        name=['canonical', 'cast', 'cast_float', 'chain', 'oar', 'oar_merged'],
        is_seen_to_start=[False, True],
    )
    def test_the_simulator_never_gets_a_refused_action(self, name, is_seen_to_start):
        inner = Scripted(
            catalog.fake().observation_spec(),
            action_spec=specs.BoundedArray((2,), float, -2, 2),
        )
        inner.timesteps = catalog.play(catalog.fake(), 9)
        env = catalog.WRAPPERS[name](inner)
        (env if is_seen_to_start else inner).reset()
        with self.assertRaisesRegex(ValueError, r'action: expected shape \(2,\)'):
            env.step(0.5)
        self.assertEqual(inner.actions, [])
        for _ in range(2):  # A step wrapper in the chain resets at the first.
            env.step([0.5, 0.5])
        self.assertNotEmpty(inner.actions)

    @set_ups('transform_wrapper', 'step_wrapper', 'action_repeat', 'copy_guard')
    def test_a_wrapper_with_no_work_on_actions_refuses_none(self, wrap):
        env = wrap(
            Scripted(helpers.FLOAT, range(3), action_spec=specs.Array((2,), float))
        )
        env.reset()
        env.step(0.5)
        self.assertEqual(env.actions[-1], 0.5)


@set_ups(*catalog.WRAPPERS)
class EveryWrapperTest(parameterized.TestCase):
    """What a wrapper's own code could get wrong."""

    def test_frees_the_environment_without_the_cycle_collector(self, wrap):
        # dm_control's render thread deadlocks if it is left to the collector.
        gc.disable()
        self.addCleanup(gc.enable)
        inner = catalog.fake()
        catalog.play(wrap(inner), 3)
        watcher = weakref.ref(inner)
        del inner
        self.assertIsNone(watcher())

    def test_pickle_names_nothing_private(self, wrap):
        env = wrap(catalog.fake())
        catalog.play(env, 3)
        operations = pickletools.genops(pickle.dumps(env, protocol=3))
        names = [argument for op, argument, _ in operations if op.name == 'GLOBAL']
        ours = [name for name in names if name.startswith('acme_obs_wrappers')]
        self.assertNotEmpty(ours)
        for name in ours:
            self.assertNotRegex(name, r'[. ]_')

    def test_keeps_the_class_and_the_extra_fields_of_a_timestep(self, wrap):
        class Subclass(dm_env.TimeStep):
            pass

        wanted = catalog.play(wrap(catalog.fake()), 16)
        makers = {
            Subclass: lambda x: Subclass(*x),
            Extended: lambda x: Extended(*x, 'kept'),
            Record: lambda x: Record.noted(*x, 'kept'),
        }
        for kind, make in makers.items():
            env = wrap(Rewriting(catalog.fake(), make))
            for got, plain in zip(catalog.play(env, 16), wanted):
                self.assertIs(type(got), kind)
                self.assertEqual(getattr(got, 'note', 'kept'), 'kept')
                helpers.assert_same([getattr(got, x) for x in plain._fields], [*plain])

    def test_takes_step_types_as_integers_and_arrays(self, wrap):
        wanted = catalog.play(wrap(catalog.fake()), 30)
        for form in int, np.array:
            env = Rewriting(
                catalog.fake(), lambda x, f=form: x._replace(step_type=f(x[0]))
            )
            helpers.assert_same(catalog.play(wrap(env), 30), wanted)

    def test_fills_in_composers_scalars_after_a_physics_error(self, wrap):
        def diverge(timestep):
            return dm_env.termination(0.0, timestep[3]) if timestep.mid() else timestep

        pair = [specs.Array((), 'f4'), specs.Array((2,), 'f4')]
        inner = helpers.Simulated(catalog.fake().observation_spec(), None, pair, pair)
        env = wrap(Rewriting(inner, diverge))
        last = catalog.play(env, 2)[-1]
        self.assertTrue(last.last())
        for values in last.reward, last.discount:
            helpers.assert_same(values, [np.float32(0), np.float32([0, 0])])

    def test_an_environment_that_edits_actions_changes_nothing(self, wrap):
        runs = []
        for edits in False, True:
            inner = Editing(catalog.fake().observation_spec())
            inner.edits = edits
            env = wrap(inner)
            env.reset()
            actions = np.linspace(-1, 1, 10).astype(env.action_spec().dtype)
            timesteps = [env.step(np.full(2, x)) for x in actions[:4]]
            runs.append((timesteps, inner.actions))
        helpers.assert_same(*runs)

    def test_ignores_any_action_between_episodes(self, wrap):
        for action in None, 'anything', np.zeros(5):
            env = wrap(catalog.fake())
            # A new wrapper may be joining an episode, so it checks any action but None.
            self.assertTrue(env.step(None).first())
            while not catalog.play(env, 1)[0].last():
                pass
            self.assertTrue(pickle.loads(pickle.dumps(env)).step(action).first())

    def test_follows_every_inner_spec(self, wrap):
        inner = catalog.fake()
        env = wrap(inner)
        env.reset()
        vector = specs.BoundedArray((3,), float, 0, 1)
        inner._specs.update(action=vector, reward=vector, discount=vector)
        if isinstance(env, aow.NormalizeRewardWrapper):  # Its statistics would be lost.
            self.assertRaisesRegex(ValueError, 'for other specs', env.reset)
            return
        env.reset()
        for spec in env.action_spec(), env.reward_spec(), env.discount_spec():
            self.assertEqual(spec.shape, (3,))
        testing.check_environment(env, num_episodes=1)

    def test_specs_and_values_agree_on_byte_order(self, wrap):
        def swapped(spec):
            return spec.replace(dtype=spec.dtype.newbyteorder())

        spec = {k: swapped(x) for k, x in catalog.fake().observation_spec().items()}
        for shape in (), (2,):
            other = swapped(specs.BoundedArray(shape, float, 0.1, 0.7))
            testing.check_environment(
                wrap(helpers.Simulated(spec, other, other, other))
            )

    def test_copies_an_environment_that_points_back_at_it(self, wrap):
        for copier in copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)):
            inner = catalog.fake()
            inner.owner = wrap(inner)
            catalog.play(inner.owner, 3)
            twin = copier(inner).owner
            helpers.assert_same(catalog.play(twin, 14), catalog.play(inner.owner, 14))

    def test_refuses_what_is_no_environment(self, wrap):
        for wrong in (None, 'walker', testing.FakeEnvironment):
            self.assertRaisesRegex(TypeError, 'must be a dm_env', wrap, wrong)


if __name__ == '__main__':
    absltest.main()
