"""Tests of the base classes, and of how Acme is found."""

import pathlib
import pickle
import subprocess
import sys
import tempfile
import textwrap

from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import catalog
from helpers import assert_same

BASE_FILE = """
import dm_env
class EnvironmentWrapper(dm_env.Environment):
    origin = 'stand-in'
"""


class InAcmesStyle(aow.EnvironmentWrapper):
    def __init__(self, environment):
        self._environment = environment


class EnvironmentWrapperTest(absltest.TestCase):
    def test_passes_everything_on_and_pickles(self):
        for wrap in aow.EnvironmentWrapper, InAcmesStyle:
            env, twin = wrap(catalog.fake()), catalog.fake()
            assert_same(catalog.play(env, 2), catalog.play(twin, 2))
            env = pickle.loads(pickle.dumps(env))
            self.assertIsInstance(env, wrap)
            self.assertEqual(env.tick, 2)
            assert_same(catalog.play(env, 2), catalog.play(twin, 2))
            self.assertEqual(repr(env), f'{wrap.__name__}({twin!r})')

    def test_wrap_all_goes_from_the_inside_out(self):
        env = aow.wrap_all(
            catalog.fake(), [aow.CopyGuardWrapper, aow.RemoveVisionWrapper]
        )
        self.assertEqual(
            repr(env),
            'RemoveVisionWrapper(CopyGuardWrapper(Simulated(episode_length=12), '
            'copy_actions=True, read_only=False), '
            'keys=None, stop_rendering=False, missing_ok=False)',
        )


class FindingAcmeTest(parameterized.TestCase):
    """Each test imports the package in a new process, over a made-up `acme`."""

    def run_python(self, files, code):
        with tempfile.TemporaryDirectory() as folder:
            for name, text in files.items():
                path = pathlib.Path(folder, 'acme', name)
                path.parent.mkdir(exist_ok=True, parents=True)
                path.write_text(text)
            code = (
                f'import sys; sys.path.insert(0, {folder!r})\n{textwrap.dedent(code)}'
            )
            result = subprocess.run(
                [sys.executable, '-c', code],
                capture_output=True,
                text=True,
                check=False,
            )
        return result.stdout + result.stderr

    @parameterized.parameters(
        ('', 'from acme.wrappers import base', 'True'),
        ('', 'from acme.wrappers import base; raise AttributeError("xla")', 'xla'),
        ('', 'raise ImportError("gym")', 'gym'),
        ('raise TypeError("protobuf")', '', 'protobuf'),
    )
    def test_subclasses_acme_and_leaves_its_import_as_it_was(
        self, top, wrappers, outcome
    ):
        files = {
            '__init__.py': top,
            'wrappers/__init__.py': wrappers,
            'wrappers/base.py': BASE_FILE,
        }
        code = """
            import acme_obs_wrappers as aow
            print(aow.FrameStackingWrapper.origin)
            try:
                import acme.wrappers
                theirs = acme.wrappers.base.EnvironmentWrapper
                print(issubclass(aow.CopyGuardWrapper, theirs))
            except Exception as error:
                print(error)
        """
        self.assertEqual(self.run_python(files, code), f'stand-in\n{outcome}\n')

    @parameterized.parameters('', 'sys.modules["acme"] = None')
    def test_without_acme(self, setup):
        output = self.run_python(
            {'__init__.py': ''}, f'{setup}\nimport acme_obs_wrappers'
        )
        self.assertRegex(output, "ImportError: .*pip install dm-acme.*Let's Encrypt")

    def test_imports_nothing_heavy_of_its_own(self):
        code = """
            import acme_obs_wrappers.testing
            heavy = {'dm_control', 'tensorflow', 'jax', 'gym', 'pytest', 'hypothesis'}
            heavy |= {'av', 'gymnasium', 'mujoco'}
            print(heavy & set(sys.modules))
        """
        files = {'__init__.py': '', 'wrappers/base.py': BASE_FILE}
        self.assertEqual(self.run_python(files, code), 'set()\n')


if __name__ == '__main__':
    absltest.main()
