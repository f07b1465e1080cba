"""Runs the examples and the manual's code as a user would."""

import inspect
import os
import re
import subprocess
import sys
import tempfile
import unittest

import numpy as np
from absl.testing import parameterized
from PIL import Image

import acme_obs_wrappers as aow
import helpers
import simulators
from acme_obs_wrappers import testing
from simulators import ROOT, needs_rendering

PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md'))]


def run_example(name, *arguments, renderer=os.environ['MUJOCO_GL']):
    env = {**os.environ, 'MUJOCO_GL': renderer, 'DISPLAY': ''}
    command = [sys.executable, ROOT / 'examples' / name, *arguments]
    return subprocess.run(
        command, env=env, capture_output=True, text=True, check=True
    ).stdout


class ExamplesTest(parameterized.TestCase):
    def test_show_chain_prints_what_the_readme_says(self):
        output = run_example('show_chain.py', renderer='disable')
        table = output.split('\n\n')[1]
        self.assertRegex(table, r'height +\(\) float64 +\(3,\) float32')
        self.assertIn(table, PAGES[0].read_text())
        self.assertIn('Played 1000 steps', output)

    @needs_rendering
    def test_show_chain_strips_a_camera(self):
        output = run_example('show_chain.py', '--task=reach_site_vision')
        self.assertRegex(output, r'front_close +\(1, 84, 84, 3\) uint8 +removed')

    def test_show_chain_plays_a_vision_task_without_opengl(self):
        output = run_example(
            'show_chain.py', '--task=reach_site_vision', renderer='disable'
        )
        self.assertRegex(
            output, r"(?s)No OpenGL, so \['front_close'\].*Played 250 steps"
        )

    @needs_rendering
    def test_filmstrip(self):
        with tempfile.TemporaryDirectory() as folder:
            run_example('filmstrip.py', f'--output={folder}/strip.png')
            with Image.open(f'{folder}/strip.png') as picture:
                dark = np.asarray(picture.convert('L')) == 0
        zeros, first = (half.mean() for half in np.hsplit(dark, 2))
        self.assertGreater(zeros, 0.2)  # Six of its sixteen frames are padding.
        self.assertLess(first, 0.02)


class ManualTest(parameterized.TestCase):
    @parameterized.named_parameters(
        # The recipes have tests of their own.
        (x.stem, x)
        for x in PAGES
        if '```python' in x.read_text() and x.stem != 'recipes'
    )
    @needs_rendering
    def test_code_runs(self, page):
        names = simulators.run_page(page)
        for item in names.values():
            if isinstance(item, type) and issubclass(item, unittest.TestCase):
                self.assertEqual(helpers.failures(item), set())

    def test_links_and_commands_exist(self):
        sessions = (ROOT / 'noxfile.py').read_text()
        for page in PAGES:
            for target in re.findall(r'\]\((?!http)([^)#]+)', page.read_text()):
                self.assertTrue((page.parent / target).exists(), f'{page}: {target}')
            for command in re.findall(r'\./run (\w+)', page.read_text()):
                self.assertIn(f'def {command}(session', sessions)

    def test_the_reference_has_every_signature(self):
        text = ' '.join((ROOT / 'docs' / 'api.md').read_text().split())
        for module in aow, testing:
            for name in module.__all__:
                self.assertIn(f'`{name}', text)
                if f'`{name}(' in text:
                    shown = text.split(f'`{name}(')[1].split(')`')[0]
                    wanted = inspect.signature(getattr(module, name)).parameters
                    self.assertEqual(
                        re.findall(r'(?:^|, )\**(\w+)', shown), list(wanted)
                    )
