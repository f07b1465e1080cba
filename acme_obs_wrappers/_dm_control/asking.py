"""Asks an environment for its specs, without side effects and no more than needed."""

from __future__ import annotations

import collections
import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import bounds, nests
from acme_obs_wrappers._dm_control import simulators

ROLES = ('observation', 'action', 'reward', 'discount')
# These return constants, and take as long as a step to build them.
_DEFAULTS = (dm_env.Environment.reward_spec, dm_env.Environment.discount_spec)


class Asker:
    """Asks one environment."""

    def __init__(self, environment: Any) -> None:
        self.environment = environment

    @functools.cached_property
    def _task(self) -> Any:
        """The suite task that would run if the observation spec were asked for."""
        for link in _chains.links(self.environment):
            if isinstance(link, _chains.OurWrapper):  # It answers without asking.
                break
            if _observes_for_its_spec(link):
                return link.task
        return None

    def ask(self, role: str) -> Any:
        """Returns one of the specs."""
        if role == 'observation' and self._task is not None:
            with _random_state_kept(self._task):
                return self.environment.observation_spec()
        return getattr(self.environment, f'{role}_spec')()

    def if_changed(self, layout: nests.Layout, observation: Any) -> Any:
        """Returns a spec that differs from its layout, given a FIRST's observation."""
        role = layout.place.role
        if role == 'observation' and self._task is not None:
            # Bounds come only from a wrapper between, and no observation shows them.
            if any(bounds.of(leaf.spec) for leaf in layout.leaves):
                spec = self.ask(role)
            elif nests.fits(layout, observation):
                return None
            else:
                spec = _spec_shown_by(self.environment, observation) or self.ask(role)
        else:
            method = getattr(self.environment, f'{role}_spec')
            if getattr(method, '__func__', None) in _DEFAULTS:
                return None
            spec = method()
        return None if layout.has_spec(spec) else spec


def _observes_for_its_spec(environment: Any) -> bool:
    """Whether this is a suite environment whose spec comes of `get_observation`."""
    if not simulators.is_suite(environment):
        return False
    default = sys.modules[_chains.SUITE].Task.observation_spec
    return getattr(type(environment.task), 'observation_spec', default) is default


@contextlib.contextmanager
def _random_state_kept(task: Any) -> Iterator[None]:
    """Gives back what a suite task draws from its generator meanwhile."""
    random = getattr(task, 'random', None)
    if not isinstance(random, np.random.RandomState):
        yield
        return
    state = random.get_state(legacy=False)
    try:
        yield
    finally:
        random.set_state(state)


def _spec_shown_by(environment: Any, observation: Any) -> Any:
    """The spec that a bare suite environment would infer, or None for any other."""
    own = sys.modules[_chains.SUITE].Environment.observation_spec
    if type(environment).observation_spec is not own:
        return None
    arrays = {key: np.asarray(value) for key, value in observation.items()}
    return collections.OrderedDict(
        (key, specs.Array(x.shape, x.dtype, key)) for key, x in arrays.items()
    )
