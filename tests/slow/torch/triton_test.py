"""Each PyTorch example imports triton before dm_control loads OSMesa.

In the other order, PyPI's GPU build of PyTorch crashes as it makes an optimiser. That
build takes gigabytes, so a stand-in for triton reports the order instead.
"""

import os
import pathlib
import subprocess
import sys
import tempfile

from absl.testing import parameterized

import helpers

STAND_IN = """
import os, sys
print('dm_control' in sys.modules, flush=True)
os._exit(0)
"""


class TritonTest(parameterized.TestCase):
    @parameterized.parameters('sb3', 'drq_v2', 'tdmpc2', 'train_ppo')
    def test_triton_comes_first(self, example):
        folder = self.enter_context(tempfile.TemporaryDirectory())
        pathlib.Path(folder, 'triton.py').write_text(STAND_IN)
        paths = os.pathsep.join([folder, str(helpers.ROOT / 'examples')])
        result = subprocess.run(
            [sys.executable, '-c', f'import {example}'],
            env={**os.environ, 'PYTHONPATH': paths},
            capture_output=True,
            text=True,
            check=True,
        )
        self.assertEqual(result.stdout, 'False\n')
