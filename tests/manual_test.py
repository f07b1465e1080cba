"""Holds the manual's links, commands and names to the project."""

import inspect
import re

from absl.testing import absltest

import acme_obs_wrappers as aow
from acme_obs_wrappers import checks, gymnasium_adapter, testing, transforms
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

    def test_the_index_has_every_name_and_the_readme_every_wrapper(self):
        index, readme = (x.read_text() for x in (ROOT / 'docs' / 'api.md', PAGES[0]))
        for module in aow, checks, gymnasium_adapter, testing, transforms:
            for name in module.__all__:
                if not inspect.ismodule(getattr(module, name)):
                    self.assertIn(f'`{name}`', index)
        bases = {'Environment', 'Observation', 'Step', 'Transform'}
        for name in aow.__all__:
            if 'Wrapper' in name and name.removesuffix('Wrapper') not in bases:
                self.assertIn(f'`{name}`', readme)

    def test_the_readme_links_every_page(self):
        for page in PAGES[1:]:
            self.assertIn(f'({page.relative_to(ROOT)})', PAGES[0].read_text())

    def test_every_import_that_is_shown_works(self):
        for page in PAGES:
            pattern = r'from acme_obs_wrappers[\w.]* import \w+(?:, \w+)*'
            for line in re.findall(pattern, page.read_text()):
                exec(line, {})


if __name__ == '__main__':
    absltest.main()
