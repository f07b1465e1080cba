"""Holds the package to its layout: who may import whom, and what is public."""

import ast
import functools
import importlib
import inspect
import pathlib
import re
import sys

from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import catalog
import helpers
from acme_obs_wrappers import transforms

PACKAGE = pathlib.Path(aow.__file__).parent
MODULES = {
    '.'.join(path.relative_to(PACKAGE).with_suffix('').parts): path
    for path in sorted(PACKAGE.rglob('*.py'))
}
# From the bottom up. Each imports only itself and those before it.
LAYERS = [
    '_arrays',
    '_dm_control',
    'transforms',
    '_engine',
    '_acme',
    'base',
    'transform_wrapper',
    'step_wrapper',
]
TOP = [x for x in MODULES if '.' not in x and x not in (*LAYERS, '__init__')]
WRAPPERS = [x for x in TOP if not x.startswith('_')]
HELPERS = [x for x in TOP if x.startswith('_')]
PUBLIC_BASES = [x for x in LAYERS if x in MODULES and not x.startswith('_')]


@functools.cache
def imports(module):
    """The first part of each name that a module imports from this package."""
    found = set()
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            found.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f'{module} has a relative import'
            found.update(f'{node.module}.{alias.name}' for alias in node.names)
    return {x.split('.')[1] for x in found if x.startswith(f'{aow.__name__}.')}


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


class LayoutTest(parameterized.TestCase):
    @parameterized.parameters(x for x in MODULES if x != '__init__')
    def test_imports_point_one_way(self, module):
        top = module.split('.')[0]
        if top in LAYERS:
            allowed = LAYERS[: LAYERS.index(top) + 1]
        elif top == 'testing':
            allowed = ['_arrays', '_dm_control', *PUBLIC_BASES, 'testing']
        elif top in HELPERS:
            allowed = ['_arrays', '_dm_control', 'transforms']
        else:
            allowed = ['_arrays', '_dm_control', *PUBLIC_BASES, *TOP]
        self.assertContainsSubset(imports(module), allowed)

    @parameterized.parameters(HELPERS)
    def test_a_private_module_at_the_top_serves_one_wrapper(self, helper):
        self.assertLen([x for x in MODULES if helper in imports(x)], 1)

    @parameterized.parameters(TOP)
    def test_no_wrapper_touches_the_engine(self, module):
        tree = ast.parse(MODULES[module].read_text())
        names = {x.attr for x in ast.walk(tree) if isinstance(x, ast.Attribute)}
        engine = [aow.StepWrapper(catalog.fake()), transforms.Nest(helpers.FLOAT)]
        private = {name for x in engine for name in vars(x) if name.startswith('_')}
        self.assertContainsSubset(names & private, {'_environment', '_arguments'})

    def test_every_wrapper_is_exported_at_the_top(self):
        for name in set(WRAPPERS) - {'gymnasium_adapter'}:
            module = importlib.import_module(f'{aow.__name__}.{name}')
            self.assertContainsSubset(module.__all__, aow.__all__)

    @parameterized.parameters(*WRAPPERS, *PUBLIC_BASES, 'testing')
    def test_every_type_in_a_public_signature_can_be_imported(self, name):
        module = importlib.import_module(f'{aow.__name__}.{name}')
        exported = {*aow.__all__, *sys.modules[f'{aow.__name__}.transforms'].__all__}
        # The rest are Python's, NumPy's and dm_env's.
        others = {
            'Any',
            'Callable',
            'Collection',
            'Iterable',
            'Literal',
            'Mapping',
            'None',
            'Sequence',
        }
        for function in (x for k in module.__all__ for x in public(getattr(module, k))):
            for annotation in map(str, function.__annotations__.values()):
                names = set(re.findall(r'(?<![.\w])[A-Z_]\w*', annotation))
                self.assertContainsSubset(names, exported | others, function)


if __name__ == '__main__':
    absltest.main()
