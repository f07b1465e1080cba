"""Checks the manual's links, commands, names and length."""

import re

from absl.testing import absltest

import acme_obs_wrappers as aow
from helpers import PAGES, ROOT


class ManualTest(absltest.TestCase):
    def test_links_and_commands_exist(self):
        sessions = (ROOT / 'noxfile.py').read_text()
        for page in {*PAGES, ROOT / 'CONTRIBUTING.md', ROOT / 'examples' / 'README.md'}:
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

    def test_the_core_page_names_every_wrapper(self):
        page = (ROOT / 'docs' / 'core.md').read_text()
        bases = {'Environment', 'Observation', 'Step', 'Transform'}
        for name in aow.__all__:
            if 'Wrapper' in name and name.removesuffix('Wrapper') not in bases:
                self.assertIn(f'`{name}`', page)

    def test_the_manual_stays_short(self):
        pages = [ROOT / 'README.md', *ROOT.glob('docs/**/*.md')]
        words = {x.name: len(x.read_text().split()) for x in pages}
        self.assertLess(sum(words.values()), 13_000, words)

    def test_the_pages_that_the_source_names_exist(self):
        folders = 'acme_obs_wrappers', 'benchmarks', 'examples'
        for file in (x for name in folders for x in (ROOT / name).rglob('*.py')):
            for page in re.findall(r'docs/[\w-]+\.md', file.read_text()):
                self.assertTrue((ROOT / page).exists(), f'{file} names {page}')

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
