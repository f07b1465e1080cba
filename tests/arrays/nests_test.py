"""Tests of what all wrappers share: nests, and the choice of leaves."""

import collections
import copy
import types
import warnings

import attrs
import hypothesis
import numpy as np
import tree
from absl.testing import absltest, parameterized
from dm_env import specs
from hypothesis import strategies as st

import acme_obs_wrappers as aow
import reference
import strategies
from acme_obs_wrappers import testing, transforms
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


@attrs.define
class Slots:
    z: object
    a: object


@attrs.frozen(slots=False, kw_only=True)
class Private:
    _z: object
    a: object


@attrs.define
class Aliased:
    z: object = attrs.field(alias='other')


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

    def test_flattening_names_a_key_that_has_changed(self):
        nest = transforms.Nest({'a': FLOAT, 'b': FLOAT})
        with self.assertRaisesRegex(ValueError, r"missing \['b'\], extra \['c'\]"):
            nest.flatten({'a': 1.0, 'c': 2.0})

    def test_a_transforms_own_key_error_is_not_taken_for_a_misfit(self):
        look_up = transforms.Transform(FLOAT, {1.0: 7.0}.__getitem__)
        apply = transforms.Nest({'a': FLOAT}).map(lambda _: look_up).apply
        self.assertEqual(apply({'a': 1.0}), {'a': 7.0})
        self.assertRaisesRegex(KeyError, '^2.0$', apply, {'a': 2.0})

    def test_a_defaultdict_keeps_its_factory(self):
        env = aow.CopyGuardWrapper(
            Scripted(collections.defaultdict(list, a=FLOAT), [{'a': 1.0}])
        )
        self.assertIs(env.reset().observation.default_factory, list)

    def test_an_array_may_stand_for_a_list_of_its_rows(self):
        env = aow.CopyGuardWrapper(
            Scripted([FLOAT] * 2, [np.array([1.0, 2.0]), np.array(1.0), 'ab'])
        )
        assert_same(env.reset().observation, [1.0, 2.0])
        for kind in 'ndarray', 'str':
            self.assertRaisesRegex(ValueError, f'a list .*got a {kind}', env.step, None)

    def test_a_namedtuple_may_stand_for_a_tuple_and_a_view_for_a_list(self):
        spec = {'a': (FLOAT, FLOAT), 'b': {'x': FLOAT}.values()}
        env = aow.CopyGuardWrapper(Scripted(spec, [{'a': Pair(1.0, 2.0), 'b': [3.0]}]))
        assert_same(env.reset().observation, {'a': (1.0, 2.0), 'b': [3.0]})

    @parameterized.parameters(
        ([[1, 2], [3]], r'observation\[0\]\[0\]: expected (an array|shape)'),
        ([1, 2], r'observation\[0\]\[0\]: expected shape \(1,\), got \(2,\)$'),
    )
    def test_a_bad_leaf_is_named(self, value, message):
        env = aow.CopyGuardWrapper(Scripted([[specs.Array((1,), float)]], [[[value]]]))
        with warnings.catch_warnings():
            warnings.simplefilter(
                'ignore'
            )  # NumPy 1.22 makes an array of ragged lists.
            self.assertRaisesRegex(ValueError, message, env.reset)

    def test_specs_that_are_made_anew_but_alike_change_nothing(self):
        def make():
            return Frozen(
                {
                    'a': specs.BoundedArray((), float, 0, 1),
                    'b': [specs.Array((), float)],
                }
            )

        inner = Scripted(first := make(), [{'a': 1.0, 'b': [2.0]}])
        env = aow.CopyGuardWrapper(inner)
        inner.spec = make()
        env.reset()
        self.assertIs(env.observation_spec()['a'], first['a'])
        self.assertIs(env.observation_spec()['b'][0], first['b'][0])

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
        (specs.Array((), 'f4'), specs.Array((), 'f8')),
        (
            specs.BoundedArray((2,), float, 0, 1),
            specs.BoundedArray((2,), float, [0, 0], 1),
        ),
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


def _nests(children):
    dicts = st.dictionaries(st.sampled_from('zamk'), children, max_size=3)
    lists = st.lists(children, max_size=3)
    return st.one_of(
        *(
            dicts.map(x)
            for x in (dict, collections.OrderedDict, Frozen, types.MappingProxyType)
        ),
        dicts.map(lambda x: collections.defaultdict(list, x)),
        st.dictionaries(st.integers(0, 12), children, max_size=3),
        *(lists.map(x) for x in (list, tuple, collections.deque, collections.UserList)),
        dicts.map(dict.values),
        st.builds(Pair, children, children),
        st.builds(Slots, children, children),
    )


class LikeDmTreeTest(absltest.TestCase):
    @strategies.SETTINGS
    @hypothesis.given(st.recursive(st.just(0), _nests, max_leaves=8))
    def test_walks_what_it_walks(self, shape):
        numbers = list(map(float, range(1, 1 + len(tree.flatten(shape)))))
        frame = tree.unflatten_as(shape, numbers)
        spec = tree.map_structure(lambda x: specs.Array((), float, str(x)), frame)
        nest = transforms.Nest(spec)
        self.assertEqual(
            {
                x.place.keys: (x.spec.name, y)
                for x, y in zip(nest.leaves, nest.flatten(frame))
            },
            {path: (str(x), x) for path, x in tree.flatten_with_path(frame)},
        )
        got = aow.SinglePrecisionWrapper(Scripted(spec, [frame])).reset().observation
        tree.assert_same_structure(got, frame)
        assert_same(tree.flatten(got), list(np.float32(numbers)))
        if numbers:
            env = aow.ConcatObservationWrapper(Scripted(spec, [frame]))
            self.assertEqual(env.reset().observation.tolist(), numbers)

    def test_fields_keep_their_order_and_their_aliases(self):
        spec, frame = Slots(FLOAT, Aliased(FLOAT)), Slots(1.0, Aliased(2.0))
        env = aow.CopyGuardWrapper(Scripted(spec, [frame] * 2))
        self.assertEqual(env.reset().observation, frame)
        self.assertEqual(
            aow.ConcatObservationWrapper(env).reset().observation.tolist(), [1, 2]
        )

    def test_attrs_classes_go_by_field(self):
        spec = {'x': Private(z=FLOAT, a=Slots(FLOAT, FLOAT))}
        frame = {'x': Private(z=1.0, a=Slots(2.0, 3.0))}
        env = aow.FrameStackingWrapper(Scripted(spec, [frame]), 1, keys='x/a/z')
        got = env.reset().observation['x']
        self.assertIs(type(got), Private)
        assert_same([got._z, got.a.z, got.a.a], [1.0, np.array([2.0]), 3.0])
        env = aow.SelectObservationsWrapper(Scripted(spec, [frame]), exclude='x/_z')
        self.assertEqual(env.reset().observation, {'x': {'a': Slots(2.0, 3.0)}})
        testing.check_environment(aow.CopyGuardWrapper(testing.FakeEnvironment(spec)))


class PositionsTest(parameterized.TestCase):
    @parameterized.parameters(
        ((FLOAT, FLOAT), '1', [0, 1]),
        ([[FLOAT, FLOAT], [FLOAT]], '0', [1, 1, 0]),
        (
            {'players': [{'pos': FLOAT, 'vel': FLOAT}] * 2},
            'players/1/pos',
            [0, 0, 1, 0],
        ),
        ({'players': [{'pos': FLOAT, 'vel': FLOAT}] * 2}, '*/0/v*', [0, 1, 0, 0]),
        ([{'1': FLOAT}, {'x': FLOAT}], '1', [1, 0]),  # A name wins over a position.
    )
    def test_keys_may_name_a_position(self, spec, key, wanted):
        env = aow.FrameStackingWrapper(Scripted(spec), keys=key)
        self.assertEqual(
            [len(x.shape) for x in tree.flatten(env.observation_spec())], wanted
        )

    def test_an_image_in_a_tuple(self):
        inner = Scripted(
            (specs.Array((1, 2, 3), 'u1'), FLOAT),
            [(np.uint8([[[1, 2, 3], [4, 5, 6]]]), 3.0)],
        )
        self.assertRaisesRegex(
            ValueError, r"\['0', '1'\]", aow.ImageLayoutWrapper, inner
        )
        got = aow.ImageLayoutWrapper(inner, '0').reset().observation
        assert_same(got, (np.uint8([[[1, 4]], [[2, 5]], [[3, 6]]]), 3.0))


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
        ({'keys': 'leg[0]/q'}, ['leg[0]/q']),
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

    def test_a_far_slip_gets_no_advice(self):
        with self.assertRaisesRegex(
            ValueError, r"'####' matches no observation\. The paths"
        ):
            self.chosen(keys='####')
        with self.assertRaisesRegex(ValueError, "'x' matches no observation"):
            transforms.Nest({}).select('x')

    def test_a_slip_may_be_in_any_part_of_a_path(self):
        nest = transforms.Nest({'a_long_prefix_for_it': {'pos': FLOAT}})
        with self.assertRaisesRegex(ValueError, "observation. Did you mean 'a_long"):
            nest.select(exclude='pose_x')
        for name in 'keys', 'exclude':
            self.assertRaisesRegex(
                TypeError, f'^{name} must be', nest.select, **{name: 3}
            )

    @parameterized.parameters(
        aow.FlattenObservationWrapper, aow.SelectObservationsWrapper
    )
    def test_a_dict_given_as_keys_is_read_once(self, wrapper):
        keys = {'a': 1}
        env = wrapper(Scripted({'a': FLOAT, 'b': FLOAT}), keys=keys)
        wanted = env.observation_spec()
        keys['b'] = 1
        self.assertEqual(copy.deepcopy(env).observation_spec(), wanted)

    def test_bad_keys(self):
        self.assertRaisesRegex(ValueError, 'keys is empty', self.chosen, keys=[])
        for keys in 3, b'x', ['x', None]:
            self.assertRaisesRegex(
                TypeError, 'keys must be a string', self.chosen, keys=keys
            )


if __name__ == '__main__':
    absltest.main()
