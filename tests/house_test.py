"""Holds the package to its layout: who may import whom, and what is public."""

import ast
import functools
import importlib
import inspect
import pathlib
import re

from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import transforms

PACKAGE = pathlib.Path(aow.__file__).parent
MODULES = {
    '.'.join(path.relative_to(PACKAGE).with_suffix('').parts): path
    for path in sorted(PACKAGE.rglob('*.py'))
    if path.stem != '__init__' or path.parent.name == 'testing'
}
CORE = ['copy_guard', 'frame_stacking', 'remove_vision', 'single_precision']
SUBJECTS = ['actions', 'adapters', 'episodes', 'images', 'observations', 'rewards']
OTHER_NAMES = [
    'action_repeat',
    'atari_wrapper',
    'canonical_spec',
    'concatenate_observations',
    'delayed_reward',
    'expand_scalar_observation_shapes',
    'gym_wrapper',
    'gymnasium_adapter',
    'mujoco',
    'noop_starts',
    'observation_action_reward',
    'step_limit',
]
# From the bottom up. Each imports only from its own layer and those before it.
LAYERS = [
    ['_acme', '_chains', 'checks'],
    ['_arrays'],
    ['_dm_control'],
    ['transforms'],
    ['_migrations'],
    ['_engine'],
    ['base'],
    ['transform_wrapper'],
    ['step_wrapper'],
    [*CORE, *SUBJECTS],
    ['tools'],
    ['testing', *OTHER_NAMES],
]
WRAPPERS = [x for x in MODULES if x.split('.')[0] in (*CORE, *SUBJECTS)]
PUBLIC = [x for x in MODULES if not re.search(r'(^|\.)_[a-z]', x)]
# A user can copy any of these.
EXAMPLES = [
    'adapters.extended_time_step',
    'episodes.episodic_life',
    'episodes.fire_starts',
    'episodes.noop_starts',
    'episodes.statistics',
    'episodes.step_limit',
    'images.crop',
    'images.grayscale',
    'images.layout',
    'images.resize',
    'observations.expand_scalars',
    'observations.normalize',
    'observations.select',
    'rewards.clip',
    'rewards.delay',
    'rewards.normalize',
    'rewards.scale',
]


@functools.cache
def nodes(module):
    return list(ast.walk(ast.parse(MODULES[module].read_text())))


def imports(module):
    """The names that a module imports from this package, less the package's own."""
    found = set()
    for node in nodes(module):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f'{module} has a relative import'
            found.update(f'{node.module}.{alias.name}' for alias in node.names)
    return {x.partition('.')[2] for x in found if x.startswith(f'{aow.__name__}.')}


def exports(name):
    module = importlib.import_module(f'{aow.__name__}.{name.removesuffix(".__init__")}')
    return {k: getattr(module, k) for k in getattr(module, '__all__', ())}


def public(thing):
    """The public functions and methods of a class or function."""
    if not inspect.isclass(thing):
        return [thing] if inspect.isfunction(thing) else []
    members = [
        getattr(x, 'fget', x)
        for k, x in vars(thing).items()
        if k == '__init__' or k[0] != '_'
    ]
    return list(filter(inspect.isfunction, members))


class HouseTest(parameterized.TestCase):
    def test_nothing_else_stands_at_the_top(self):
        tops = {x.split('.')[0] for x in MODULES}
        self.assertEqual(tops, {name for layer in LAYERS for name in layer})

    def test_imports_point_one_way(self):
        height = {name: i for i, layer in enumerate(LAYERS) for name in layer}
        for module in MODULES:
            for name in imports(module):
                own, other = (height[x.split('.')[0]] for x in (module, name))
                self.assertLessEqual(other, own, f'{module} imports {name}')

    @parameterized.parameters(EXAMPLES)
    def test_an_example_uses_nothing_private(self, module):
        for name in imports(module):
            self.assertNotRegex(name, r'(^|\.)_')
        for node in nodes(module):
            if isinstance(node, ast.Attribute) and re.match('_[a-z]', node.attr):
                owner = ast.unparse(node.value)
                is_namedtuples = node.attr in ('_asdict', '_make', '_replace')
                is_own = owner in ('self', 'earlier')
                self.assertTrue(is_own or is_namedtuples, f'{owner}.{node.attr}')

    def test_no_wrapper_touches_the_engine(self):
        engine = [aow.StepWrapper(catalog.fake()), transforms.Nest(helpers.FLOAT)]
        private = {name for x in engine for name in vars(x) if name.startswith('_')}
        for module in WRAPPERS:
            names = {x.attr for x in nodes(module) if isinstance(x, ast.Attribute)}
            allowed = {'_environment', '_arguments'}
            self.assertContainsSubset(names & private, allowed, module)

    def test_only_the_engine_and_the_bases_reach_a_runner(self):
        for module in MODULES:
            if not re.match('_engine|_chains|(step|transform)_wrapper', module):
                self.assertNotIn('_engine_runner', MODULES[module].read_text(), module)

    @parameterized.parameters(OTHER_NAMES)
    def test_another_name_for_a_module_only_offers_names(self, module):
        body = nodes(module)[0].body
        self.assertEqual(
            [type(x) for x in body], [ast.Expr, ast.ImportFrom, ast.Assign]
        )

    def test_every_wrapper_and_tool_is_exported_at_the_top(self):
        for module in set(PUBLIC) - {'checks', 'transforms'}:
            if not re.search('^testing|gymnasium_adapter', module):
                self.assertContainsSubset(exports(module), aow.__all__)

    def test_every_type_in_a_public_signature_can_be_imported(self):
        ours = {name for module in PUBLIC for name in exports(module)}
        # The rest are Python's, NumPy's and dm_env's.
        others = [
            'Any',
            'Callable',
            'Collection',
            'Iterable',
            'Literal',
            'Mapping',
            'None',
            'Sequence',
        ]
        things = (thing for module in PUBLIC for thing in exports(module).values())
        for function in (x for thing in things for x in public(thing)):
            for annotation in map(str, function.__annotations__.values()):
                names = set(re.findall(r'(?<![.\w])[A-Z_]\w*', annotation))
                self.assertContainsSubset(names, {*ours, *others}, function)


if __name__ == '__main__':
    absltest.main()
