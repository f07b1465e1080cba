"""A long run through a chain of most wrappers."""

import gc
import sys

from absl.testing import absltest
from dm_env import specs

import catalog
import helpers


class Cycle(helpers.Scripted):
    """Plays its script over and over, quickly."""

    position = -1

    def step(self, action):
        self.position += 1
        return self.timesteps[self.position % len(self.timesteps)]


class MemoryTest(absltest.TestCase):
    def test_memory_stays_flat_over_30_000_steps(self):
        spec = {'x': specs.Array((3,), float), 'pixels': specs.Array((2, 2, 3), 'u1')}
        frame = {key: leaf.generate_value() for key, leaf in spec.items()}
        # One long episode, then many short ones.
        inner = Cycle(spec, [frame] * 15_000, *[[frame] * 50] * 300)
        env = catalog.chain(inner, repeat=1)
        sizes = []
        for _ in range(10):
            for _ in range(2_999):
                env.step(None)
            gc.collect()
            sys._clear_type_cache()  # It holds on to attribute names.
            sizes.append(sys.getallocatedblocks())
            env.step(None)
        self.assertLess(max(sizes) - sizes[0], 200)
