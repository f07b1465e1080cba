"""Seeds the task at the bottom of a chain."""

from __future__ import annotations

from typing import Any

import numpy as np

from acme_obs_wrappers._dm_control import chains


def reseed(environment: Any, seed: int) -> bool:
    """Seeds the task at the bottom of a chain, and returns whether there is one."""
    bottom = chains.simulator(environment)
    if chains.is_composer(bottom):
        random = bottom.random_state
    else:
        random = getattr(getattr(bottom, 'task', None), 'random', None)
    if not isinstance(random, np.random.RandomState):
        return False
    # In place, as others may hold it. It takes a large seed as 32-bit words.
    words = [(seed >> shift) % 2**32 for shift in range(0, seed.bit_length(), 32)]
    random.seed(seed if seed < 2**32 else words)
    if chains.is_composer(bottom):
        # Under `fixed_initial_state`, each reset goes back to this.
        bottom._fixed_random_state = random.get_state()
    return True
