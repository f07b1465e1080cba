"""Holds the manual's links, commands and signatures to the project."""

import inspect
import re

from absl.testing import absltest

import acme_obs_wrappers as aow
from acme_obs_wrappers import gymnasium_adapter, testing, transforms
from helpers import PAGES, ROOT


class ManualTest(absltest.TestCase):
    def test_links_and_commands_exist(self):
        sessions = (ROOT / 'noxfile.py').read_text()
        for page in PAGES:
            for target in re.findall(r'\]\((?!http)([^)#]+)', page.read_text()):
                self.assertTrue((page.parent / target).exists(), f'{page}: {target}')
            for name, anchor in re.findall(
                r'\]\((?!http)([^)#]*)#([^)]+)', page.read_text()
            ):
                text = (page.parent / name if name else page).read_text().lower()
                headings = re.findall(r'^#+ (.*)', text, re.M)
                anchors = [
                    re.sub(r'[^\w -]', '', x).replace(' ', '-') for x in headings
                ]
                self.assertIn(anchor, anchors, page)
            for command in re.findall(r'\./run (\w+)', page.read_text()):
                self.assertIn(f'def {command}(session', sessions)

    def test_the_reference_has_every_signature(self):
        text = ' '.join((ROOT / 'docs' / 'api.md').read_text().split())
        for module in aow, gymnasium_adapter, testing, transforms:
            for name in module.__all__:
                self.assertIn(f'`{name}', text)
                if f'`{name}(' in text:
                    shown = text.split(f'`{name}(')[1].split(')`')[0]
                    wanted = inspect.signature(getattr(module, name)).parameters
                    self.assertEqual(
                        re.findall(r'(?:^|, )\**([a-z_]\w*)', shown), list(wanted)
                    )


if __name__ == '__main__':
    absltest.main()
