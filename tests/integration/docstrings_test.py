"""Runs every docstring's example, and requires one of each public wrapper and tool."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re
import tempfile

from absl.testing import parameterized

import acme_obs_wrappers as aow
import simulators
from acme_obs_wrappers import gymnasium_adapter, testing

PUBLIC = {
    name: getattr(module, name)
    for module in (aow, gymnasium_adapter, testing)
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
# These only hold values. The wrapper or tool that returns or takes them has an example.
RECORDS = {'OAR', 'ExtendedTimeStep', 'FillBehavior', 'Profile', 'ProfileRow'}
RENDERS = re.compile(r'MujocoPixel|render|manipulation|-v\d.*rgb_array')


def find_examples():
    found = pkgutil.walk_packages(aow.__path__, f'{aow.__name__}.')
    modules = [importlib.import_module(x.name) for x in found]
    # A search of its file skips a public class that sets another `__module__`.
    tests = {
        test.docstring: test
        for item in (*modules, *PUBLIC.values())
        for test in doctest.DocTestFinder().find(item, globs={})
    }
    return [x for x in tests.values() if x.examples]


class DocstringsTest(parameterized.TestCase):
    @parameterized.named_parameters((x.name, x) for x in find_examples())
    def test_example_runs(self, test):
        if RENDERS.search(test.docstring) and not simulators.CAN_RENDER:
            self.skipTest(simulators.NO_RENDERER)
        folder = self.enter_context(tempfile.TemporaryDirectory())
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder)
        test.globs['__name__'], report = '__main__', []
        runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
        self.assertEqual(runner.run(test, out=report.append).failed, 0, ''.join(report))

    def test_each_public_wrapper_and_tool_has_an_example_of_its_use(self):
        def is_shown(name):
            examples = doctest.DocTestParser().get_examples(PUBLIC[name].__doc__ or '')
            return any(name in x.source for x in examples)

        self.assertEqual(
            [x for x in PUBLIC if x not in RECORDS and not is_shown(x)], []
        )
