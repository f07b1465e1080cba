"""The README's table is what `describe` prints."""

from absl.testing import absltest

import acme_obs_wrappers as aow
import helpers
import simulators


class ReadmeTest(absltest.TestCase):
    def test_shows_the_description_of_its_own_chain(self):
        readme = helpers.PAGES[0]
        env = helpers.run_page(readme)['wrap'](simulators.suite_task())
        self.assertIn(f'```text\n{aow.describe(env)}\n```', readme.read_text())
