"""Asks an environment for its specs, without side effects and no more than needed."""

from __future__ import annotations

import collections
import contextlib
import functools
import sys
from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np
import tree  # type: ignore[import-untyped]
from dm_env import specs

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import containers, nests

ROLES = ('observation', 'action', 'reward', 'discount')
# These always return the same spec, and take as long to build it as a cast takes.
_CONSTANT = (dm_env.Environment.reward_spec, dm_env.Environment.discount_spec)


class Asker:
    """Asks one environment."""

    def __init__(self, environment: Any) -> None:
        self.environment = environment

    @functools.cached_property
    def _task(self) -> Any:
        """The suite task that would run if the observation spec were asked for."""
        for link in _chains.links(self.environment):
            if isinstance(link, _chains.OurWrapper):  # Ours keep their specs.
                break
            if _observes_for_its_spec(link):
                return link.task
        return None

    def ask(self, role: str) -> Any:
        """Returns one of the specs."""
        if role != 'observation' or (task := self._task) is None:
            return getattr(self.environment, f'{role}_spec')()
        with contextlib.ExitStack() as undo:
            random = getattr(task, 'random', None)
            if isinstance(random, np.random.RandomState):  # Noisy sensors draw from it.
                undo.callback(random.set_state, random.get_state(legacy=False))
            with contextlib.suppress(AttributeError):
                return self.environment.observation_spec()
            # dm_control can infer a spec only for a flat dict of arrays. So the task
            # gives the spec for this one call, which wrappers in between still see.
            task.observation_spec = lambda x: _spec_of(task.get_observation(x))
            undo.callback(delattr, task, 'observation_spec')
            return self.environment.observation_spec()

    def if_changed(self, layout: nests.Layout, observation: Any) -> Any:
        """Returns a spec that differs from its layout, given a FIRST's observation."""
        role = layout.place.role
        method = getattr(self.environment, f'{role}_spec')
        if getattr(method, '__func__', None) in _CONSTANT:
            return None
        # Asking would make the task observe again, so the observation answers if it
        # can. It cannot show the bounds that a wrapper in between may have added.
        is_shown = role == 'observation' and self._task is not None
        is_shown = is_shown and not any(leaf.bounds for leaf in layout.leaves)
        if is_shown and nests.fits(layout, observation):
            return None
        is_inferred = is_shown and _infers_its_spec(self.environment)
        spec = _spec_of(observation) if is_inferred else self.ask(role)
        return None if layout.has_spec(spec) else spec


def _observes_for_its_spec(environment: Any) -> bool:
    """Whether this is a suite environment whose spec calls `get_observation`."""
    if not _chains.is_suite(environment):
        return False
    default = sys.modules[_chains.SUITE].Task.observation_spec
    return getattr(type(environment.task), 'observation_spec', default) is default


def _infers_its_spec(environment: Any) -> bool:
    """Whether this is a bare suite environment, with dm_control's own method."""
    own = sys.modules[_chains.SUITE].Environment.observation_spec
    return getattr(type(environment), 'observation_spec', None) is own


def _spec_of(observation: Any) -> Any:
    """The spec that dm_control would infer, extended to nests, scalars and text."""

    def describe(path: tuple[Any, ...], value: Any) -> specs.Array | None:
        name = '/'.join(map(str, path))
        if type(value) in (str, bytes):  # Its length may change.
            return specs.StringArray((), type(value), name)
        is_row = containers.is_sequence(value) and all(map(np.isscalar, value))
        if containers.is_named(value) or (containers.is_sequence(value) and not is_row):
            return None  # dm-tree goes on to its items.
        array = np.asarray(value)
        return specs.Array(array.shape, array.dtype, name)

    spec = tree.traverse_with_path(describe, observation)
    return collections.OrderedDict(spec) if isinstance(spec, Mapping) else spec
