"""Holds every wrapper to the one contract."""

import gc
import pickle
import pickletools
import sys
import weakref

import dm_env
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import testing


def _contract_case(name, wrap):
    class Case(testing.WrapperContractMixin, absltest.TestCase):
        returns_writable_arrays = name != 'copy_guard_read_only'

        def make_wrapper(self, environment):
            return wrap(environment)

    Case.__name__ = Case.__qualname__ = name.title().replace('_', '') + 'ContractTest'
    return Case


globals().update(
    (case.__name__, case)
    for case in map(_contract_case, catalog.WRAPPERS, catalog.WRAPPERS.values())
)


class Cycle(helpers.Scripted):
    """Plays its script over and over, quickly."""

    position = -1

    def step(self, action):
        self.position += 1
        return self.timesteps[self.position % len(self.timesteps)]


class CatalogTest(absltest.TestCase):
    def test_has_every_wrapper(self):
        made = {type(wrap(catalog.fake())) for wrap in catalog.WRAPPERS.values()}
        public = {getattr(aow, x) for x in aow.__all__ if 'Wrapper' in x}
        self.assertEqual(
            public - made, {aow.EnvironmentWrapper, aow.ObservationWrapper}
        )

    def test_memory_stays_flat_over_100_000_steps(self):
        spec = {'x': specs.Array((3,), float), 'pixels': specs.Array((2, 2, 3), 'u1')}
        frame = {key: leaf.generate_value() for key, leaf in spec.items()}
        # One long episode, then many short ones.
        inner = Cycle(spec, [frame] * 50_000, *[[frame] * 50] * 1000)
        env = catalog.chain(inner, repeat=1)
        sizes = []
        for _ in range(10):
            for _ in range(9_999):
                env.step(None)
            gc.collect()
            sys._clear_type_cache()  # It holds on to attribute names.
            sizes.append(sys.getallocatedblocks())
            env.step(None)
        self.assertLess(max(sizes) - sizes[0], 200)


@parameterized.named_parameters(catalog.WRAPPERS.items())
class EveryWrapperTest(parameterized.TestCase):
    def test_is_an_acme_wrapper(self, wrap):
        bases = [(x.__module__, x.__name__) for x in type(wrap(catalog.fake())).__mro__]
        self.assertIn(('acme.wrappers.base', 'EnvironmentWrapper'), bases)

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

    def test_editing_a_returned_spec_changes_nothing(self, wrap):
        env = wrap(catalog.fake())
        before = repr(env.observation_spec())
        getattr(env.observation_spec(), 'clear', lambda: None)()
        self.assertEqual(repr(env.observation_spec()), before)

    def test_keeps_a_timestep_subclass(self, wrap):
        class Extended(dm_env.TimeStep):
            pass

        inner = catalog.fake()
        scripted = helpers.Scripted(inner.observation_spec())
        scripted.timesteps = [Extended(*inner.reset())]
        self.assertIsInstance(wrap(scripted).reset(), Extended)

    def test_takes_step_types_as_arrays(self, wrap):
        inner, spec = catalog.fake(), catalog.fake().observation_spec()
        plain, arrays = helpers.Scripted(spec), helpers.Scripted(spec)
        plain.timesteps = catalog.play(inner, 40)
        arrays.timesteps = [
            x._replace(step_type=np.array(int(x.step_type))) for x in plain.timesteps
        ]
        helpers.assert_same(
            helpers.observe(wrap(arrays), 9), helpers.observe(wrap(plain), 9)
        )

    def test_refuses_what_is_no_environment(self, wrap):
        for wrong in (None, 'walker', testing.FakeEnvironment):
            self.assertRaisesRegex(TypeError, 'must be a dm_env', wrap, wrong)


if __name__ == '__main__':
    absltest.main()
