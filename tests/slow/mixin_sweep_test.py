"""The whole contract, on the set-ups and sound wrappers that the quick tests skip."""

from absl.testing import parameterized

import catalog
import helpers
import mixin_test


class MixinSweepTest(parameterized.TestCase):
    @parameterized.named_parameters((x.__name__, x) for x in mixin_test.SOUND)
    def test_a_sound_wrapper_passes(self, wrapper):
        self.assertEqual(helpers.failures(helpers.contract_case(wrapper)), {})

    @parameterized.parameters(sorted(set(catalog.WRAPPERS) - set(catalog.MAIN)))
    def test_a_set_up_passes(self, name):
        self.assertEqual(helpers.failures(catalog.contract_case(name)), {})
