"""Builds a chain anew for each seed, for `GymnasiumAdapter.from_factory`."""

from __future__ import annotations

import contextlib
import dataclasses
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._dm_control import seeding
from acme_obs_wrappers.adapters import _global_random, gym_wrapper
from acme_obs_wrappers.tools import _generators

_UNDRAWN = (623, 624)  # Where a new `RandomState` stands, without a seed and with one.
_GLOBAL = np.random.mtrand._rand


@dataclasses.dataclass
class Factory:
    """A user's function, and what goes with the chain that it built last.

    Attributes:
        make: The function.
        stream: What that chain draws in place of NumPy's global generator.
        lends_at_once: Whether it has drawn there in a way that cannot be seen coming.
        unplayed_seed: Its seed, until it has been reset.
        settings: The attributes that the user has set on it.
    """

    make: Callable[[int], dm_env.Environment]
    stream: dict[str, Any] = dataclasses.field(default_factory=dict)
    lends_at_once: bool = False
    unplayed_seed: int | None = None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    @contextlib.contextmanager
    def drawing(self) -> Iterator[None]:
        """Seeds the chain's draws on NumPy's global generator within a block."""
        with _global_random.drawing_from(self.stream, self.lends_at_once) as use:
            yield
        self.lends_at_once |= use.is_unclaimed

    def build(self, seed: int) -> dm_env.Environment:
        """Returns a new chain, as `make` left it."""
        self.stream, lent = _global_random.new_stream(seed), self.lends_at_once
        with self.drawing():
            chain = self.make(seed)
        checks.environment(chain)
        if self.lends_at_once != lent:  # The stream came too late for that one.
            chain.close()
            return self.build(seed)
        self.unplayed_seed = seed
        return chain

    def repeats(self, chain: dm_env.Environment, seed: int) -> bool:
        """Whether `make`, which has just built a chain, seeds what `reseed` cannot."""
        if not (states := _beyond_reseed(chain)):
            return True
        twin = dataclasses.replace(self).build(seed)
        with contextlib.closing(twin):
            return _beyond_reseed(twin) == states


def _beyond_reseed(chain: Any) -> list[bytes]:
    """The states of the generators that a later seed misses, or reaches too late."""
    found = list(filter(_generators.is_generator, _generators.out_of_reach(chain)))
    *_, bottom = gym_wrapper.links_to_task(chain)
    own = seeding.generator(bottom)
    if own and own.get_state(legacy=False)['state'].get('pos') not in _UNDRAWN:
        found.append(own)  # As by `lqr`, for its springs.
    # The global one is lent a stream, and Python's `SystemRandom` has no state.
    return sorted(
        pickle.dumps(x)
        for x in found
        if x is not _GLOBAL and not isinstance(x, random.SystemRandom)
    )
