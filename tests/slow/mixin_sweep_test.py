"""The whole contract, on the set-ups and examples that the quick tests skip."""

from absl.testing import parameterized

import catalog
import extending_test as examples
import helpers
import mixin_test


class MixinSweepTest(parameterized.TestCase):
    @parameterized.named_parameters((x.__name__, x) for x in mixin_test.SOUND)
    def test_a_sound_wrapper_passes(self, wrapper):
        self.assertEqual(helpers.failures(helpers.contract_case(wrapper)), {})

    @parameterized.parameters(sorted(set(catalog.WRAPPERS) - set(catalog.MAIN)))
    def test_a_set_up_passes(self, name):
        self.assertEqual(helpers.failures(catalog.contract_case(name)), {})

    @parameterized.parameters(
        examples.MANUAL['SmoothingWrapperTest'],
        helpers.contract_case(
            lambda env: examples.MANUAL['FadingWrapper'](env, 0, 99),
        ),
        helpers.contract_case(lambda env: examples.NoiseWrapper(env, 0.1, seed=3)),
        helpers.contract_case(lambda env: examples.ActionDelayWrapper(env, 2)),
        helpers.contract_case(lambda env: examples.RewardScaleWrapper(env, -0.5)),
        helpers.contract_case(examples.PreviousActionWrapper),
    )
    def test_an_example_passes(self, case):
        self.assertEqual(helpers.failures(case), {})
