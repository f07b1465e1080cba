"""Tests of what all wrappers share: nests, and the choice of leaves."""

import collections
import types

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import reference
from acme_obs_wrappers import testing
from helpers import FLOAT, Pair, Scripted, assert_same


class Frozen(collections.abc.Mapping):
    def __init__(self, items):
        self._items = dict(items)

    def __getitem__(self, key):
        return self._items[key]

    def __iter__(self):
        return iter(self._items)

    def __len__(self):
        return len(self._items)


class Keywords(dict):
    def __init__(self, **items):
        super().__init__(items)


CONTAINERS = {
    'dict': lambda z, a: {'z': z, 'a': a},
    'integer_keys': lambda z, a: {1: z, 'a': a},
    'ordered': lambda z, a: collections.OrderedDict(z=z, a=a),
    'default': lambda z, a: collections.defaultdict(list, z=z, a=a),
    'proxy': lambda z, a: types.MappingProxyType({'z': z, 'a': a}),
    'frozen': lambda z, a: Frozen({'z': z, 'a': a}),
    'keywords': lambda z, a: Keywords(z=z, a=a),
    'list': lambda z, a: [z, a],
    'tuple': lambda z, a: (z, a),
    'namedtuple': Pair,
    'with_empties': lambda z, a: [{}, {'z': z, 'none': ()}, [Pair(a, [])]],
}


class StructureTest(parameterized.TestCase):
    @parameterized.named_parameters(CONTAINERS.items())
    def test_containers_keep_their_type(self, make):
        inner = Scripted(make(FLOAT, FLOAT), [make(1.0, 2.0)])
        env = aow.FrameStackingWrapper(aow.SinglePrecisionWrapper(inner), 1)
        assert_same(env.reset().observation, make(np.float32([1]), np.float32([2])))
        self.assertEqual(env.observation_spec(), make(*[specs.Array((1,), 'f4')] * 2))

    def test_values_meet_a_namedtuple_by_field(self):
        swapped = collections.namedtuple('Swapped', ['right', 'left'])(2.0, 1.0)
        env = aow.CopyGuardWrapper(Scripted(Pair(FLOAT, FLOAT), [swapped]))
        assert_same(env.reset().observation, Pair(1.0, 2.0))

    @parameterized.parameters(
        ([{'a': 1}, {'b': 1}], r"observation\[1\]: .*missing \['a'\], extra \['b'\]"),
        ([{'a': 1}], r'observation: .*missing \[1\]'),
        (
            [{'a': 1}, (1,)],
            r"observation\[1\]: expected a dict with \['a'\], got a tuple",
        ),
        ([{'a': 1}, {'a': [1, 2]}], r"observation 'a'\[1\]: expected shape \(\)"),
    )
    def test_a_misfit_is_named(self, frame, message):
        env = aow.CopyGuardWrapper(Scripted([{'a': FLOAT}] * 2, [frame]))
        self.assertRaisesRegex(ValueError, message, env.reset)

    def test_a_defaultdict_is_not_filled_in(self):
        frame = collections.defaultdict(float, b=1.0)
        env = aow.FlattenObservationWrapper(Scripted({'a': FLOAT}, [frame]))
        self.assertRaisesRegex(ValueError, 'missing', env.reset)
        self.assertEqual(frame, {'b': 1.0})

    def test_nesting_is_limited(self):
        spec, frame = FLOAT, 1.0
        for _ in range(64):
            spec, frame = [spec], [frame]
        self.assertEqual(
            aow.CopyGuardWrapper(Scripted(spec, [frame])).reset().observation, frame
        )
        cycle = {}
        cycle['again'] = cycle
        for too_deep in [spec], cycle:
            self.assertRaisesRegex(
                ValueError, '64 levels', aow.CopyGuardWrapper, Scripted(too_deep)
            )

    def test_what_is_no_spec_is_named(self):
        with self.assertRaisesRegex(TypeError, "'a': expected a dm_env spec"):
            aow.CopyGuardWrapper(Scripted({'a': 3}))

    @parameterized.parameters(
        (specs.Array((), float, 'old'), specs.Array((), float, 'new')),
        (specs.BoundedArray((), float, 0, 1), specs.BoundedArray((), float, 0, 2)),
        (specs.BoundedArray((), 'i4', 0, 1), specs.DiscreteArray(2)),
        (specs.StringArray((), str), specs.StringArray((), bytes)),
        ({'a': FLOAT, 'b': FLOAT}, {'b': FLOAT, 'a': FLOAT}),
        ([FLOAT], (FLOAT,)),
    )
    def test_any_change_of_spec_is_followed(self, old, new):
        inner = Scripted(old, [testing.FakeEnvironment(new).reset().observation])
        env = aow.CopyGuardWrapper(inner)
        inner.spec = new
        self.assertEqual(repr(env.observation_spec()), repr(old))
        env.reset()
        self.assertEqual(repr(env.observation_spec()), repr(new))


class SelectionTest(parameterized.TestCase):
    SPEC = {
        'x': FLOAT,
        'y': FLOAT,
        'xy': FLOAT,
        'x*': FLOAT,
        'pixels': FLOAT,
        'walker/height': FLOAT,
        'walker': {'speed': FLOAT},
        'leg[0]/q': FLOAT,
        'leg0/q': FLOAT,
        'arm': {'hand': Pair(FLOAT, FLOAT)},
        'team': [{'pos': FLOAT}, {'pos': FLOAT}],
    }

    def chosen(self, **arguments):
        env = aow.FrameStackingWrapper(Scripted(self.SPEC), **arguments)
        return [path for path, x in reference.leaves(env.observation_spec()) if x.shape]

    @parameterized.parameters(
        ({'keys': 'xy'}, ['xy']),
        ({'keys': ['y', 'x']}, ['x', 'y']),
        ({'keys': 'x*'}, ['x*']),
        ({'keys': 'x?'}, ['xy', 'x*']),
        ({'keys': 'arm'}, ['arm/hand/left', 'arm/hand/right']),
        ({'keys': 'a?m/hand', 'exclude': '*/left'}, ['arm/hand/right']),
        ({'keys': 'walker'}, ['walker/height', 'walker/speed']),
        ({'keys': 'leg[0]'}, ['leg[0]/q']),
        ({'keys': 'team/pos'}, ['team/pos'] * 2),
        ({'exclude': ['*/*', '?', '??']}, ['pixels']),
    )
    def test_choices(self, arguments, wanted):
        self.assertEqual(self.chosen(**arguments), wanted)

    @parameterized.product(
        name=['keys', 'exclude'],
        slip=[('pixles', 'pixels'), ('height', 'walker/height')],
    )
    def test_a_slip_gets_the_nearest_spelling(self, name, slip):
        with self.assertRaisesRegex(
            ValueError, f"Did you mean '{slip[1]}'.*'team/pos'"
        ):
            self.chosen(**{name: ['x', slip[0]]})

    def test_bad_keys(self):
        self.assertRaisesRegex(ValueError, 'keys is empty', self.chosen, keys=[])
        for keys in 3, b'x', ['x', None]:
            self.assertRaisesRegex(
                TypeError, 'keys must be a string', self.chosen, keys=keys
            )


if __name__ == '__main__':
    absltest.main()
