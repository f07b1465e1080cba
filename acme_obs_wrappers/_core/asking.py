"""Asks an environment for its specs, without side effects and no more than needed."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import dm_env

from acme_obs_wrappers._core import control, nests

ROLES = ('observation', 'action', 'reward', 'discount')
# These return constants, and take as long as a step to build them.
_DEFAULTS = (dm_env.Environment.reward_spec, dm_env.Environment.discount_spec)


class KeepsItsSpec:
    """Marks a wrapper that answers `observation_spec` without asking further in."""


def ask(environment: Any, role: str) -> Any:
    """Returns one of an environment's specs."""
    if role == 'observation' and (suite := _suite_that_would_run(environment)):
        with control.random_state_kept(suite.task):
            return environment.observation_spec()
    return getattr(environment, f'{role}_spec')()


def changes(
    environment: Any, layouts: Mapping[str, nests.Layout], observation: Any
) -> dict[str, Any]:
    """Returns the specs that have changed, given the observation of a FIRST."""
    changed = {}
    for role, layout in layouts.items():
        if role != 'observation':
            method = getattr(environment, f'{role}_spec')
            if getattr(method, '__func__', None) in _DEFAULTS:
                continue
            spec = method()
        elif not _suite_that_would_run(environment):
            spec = environment.observation_spec()
        elif nests.fits(layout, observation):
            continue
        else:
            spec = control.spec_shown_by(environment, observation)
            spec = spec or ask(environment, role)
        if not layout.has_spec(spec):
            changed[role] = spec
    return changed


def _suite_that_would_run(environment: Any) -> Any:
    """The suite environment that would run its task if asked for a spec, or None."""
    if 'dm_control' not in sys.modules:
        return None
    for link in control.links(environment):
        if isinstance(link, KeepsItsSpec):
            return None
    return link if control.observes_for_its_spec(link) else None
