"""Runs the examples and the manual's code as a user would."""

import os
import pathlib
import tempfile
import unittest

import numpy as np
from absl.testing import parameterized
from PIL import Image

import helpers
import simulators
from helpers import PAGES, ROOT
from simulators import needs_rendering


def run_example(name, *arguments, **options):
    result = simulators.run_python(ROOT / 'examples' / name, *arguments, **options)
    assert not result.returncode, result.stderr
    return result.stdout


class ExamplesTest(parameterized.TestCase):
    @parameterized.parameters(
        ('gym:Pendulum-v1', r'\(3, 3\) float32[\s\S]+Played 200 steps'),
        ('atari:Pong', r'\(84, 84, 4\) float32[\s\S]+return of -\d\d'),
    )
    def test_show_chain_plays_gym_and_atari(self, name, wanted):
        self.assertRegex(run_example('show_chain.py', f'--env={name}'), wanted)

    def test_show_chain_needs_no_opengl(self):
        output = run_example('show_chain.py', renderer='disable')
        table = output.split('\n\n')[1]
        self.assertRegex(table, r"(?s)'height': \(\) float64.*'height': \(3,\) float32")
        self.assertIn('Played 1000 steps', output)

    @needs_rendering
    def test_show_chain_strips_a_camera(self):
        output = run_example('show_chain.py', '--task=reach_site_vision')
        self.assertRegex(
            output, r"(?s)'front_close': \(1, 84, 84, 3\).*without 'front_close'"
        )

    def test_show_chain_plays_a_vision_task_without_opengl(self):
        output = run_example(
            'show_chain.py', '--task=reach_site_vision', renderer='disable'
        )
        self.assertRegex(
            output, r"(?s)No OpenGL, so \['front_close'\].*Played 250 steps"
        )

    @needs_rendering
    def test_show_chain_times_pixels_and_saves_a_video(self):
        with tempfile.TemporaryDirectory() as folder:
            flags = (
                '--task=cartpole-balance',
                '--pixels',
                '--quality=plain',
                f'--video={folder}',
            )
            output = run_example('show_chain.py', *flags)
            frames, rate = helpers.decode(*pathlib.Path(folder).iterdir())
        self.assertRegex(
            output, r"(?s)\(9, 84, 84\) uint8.*s on dm_control's.*s on ours, at plain"
        )
        self.assertEqual((len(frames), rate), (501, 50))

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
        # These have tests of their own.
        (x.stem, x)
        for x in PAGES
        if '```python' in x.read_text()
        and x.stem not in ('README', 'normalizing', 'extending')
    )
    @needs_rendering
    def test_code_runs(self, page):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.enter_context(tempfile.TemporaryDirectory()))
        names = helpers.run_page(page)
        for item in names.values():
            if isinstance(item, type) and issubclass(item, unittest.TestCase):
                self.assertEqual(helpers.failures(item), {})
