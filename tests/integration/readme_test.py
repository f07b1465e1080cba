"""The README's code does what its comments say."""

import contextlib
import io

import numpy as np
from absl.testing import absltest

import helpers
import simulators


class ReadmeTest(absltest.TestCase):
    @simulators.needs_rendering
    def test_the_core_wrappers_on_an_arm(self):
        readme = helpers.ROOT / 'README.md'
        with contextlib.redirect_stdout(io.StringIO()) as output:
            env = helpers.run_page(readme)['env']
        self.assertIn(f'# {output.getvalue().splitlines()[0]}\n', readme.read_text())
        with simulators.counting_renders() as renders:
            observation = env.step(np.zeros(9, np.float32)).observation
        self.assertEmpty(renders)
        self.assertNotIn('front_close', observation)
        angles = env.physics.bind(env.task.arm.joints).qpos
        stack = observation['jaco_arm/joints_pos'][0, :, 0]  # The sines.
        np.testing.assert_allclose(stack[:, -1], np.sin(angles), atol=1e-6)
        np.testing.assert_array_equal(stack[:, 0], 0)
