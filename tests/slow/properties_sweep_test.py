"""More draws than the quick property tests have time for."""

import hypothesis
from absl.testing import absltest
from hypothesis import stateful

import boundaries_test
import order_test
import properties_test


class PropertiesSweepTest(absltest.TestCase):
    def test_each_wrapper_alone(self):
        properties_test.check_each_wrapper_alone(examples=25)

    def test_chains_through_errors_threads_and_copies(self):
        settings = hypothesis.settings(
            boundaries_test.ChainsTest.settings, max_examples=120
        )
        stateful.run_state_machine_as_test(boundaries_test.Chains, settings=settings)

    def test_orders_of_step_wrappers(self):
        order_test.DrawnOrdersTest().check_drawn(400, seed=1)
