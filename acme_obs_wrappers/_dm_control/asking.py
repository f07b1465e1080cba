"""Asks an environment for its specs, without side effects and no more than needed."""

from __future__ import annotations

from typing import Any

import dm_env

from acme_obs_wrappers._arrays import bounds, nests
from acme_obs_wrappers._dm_control import chains

ROLES = ('observation', 'action', 'reward', 'discount')
# These return constants, and take as long as a step to build them.
_DEFAULTS = (dm_env.Environment.reward_spec, dm_env.Environment.discount_spec)


class KeepsItsSpec:
    """Marks a wrapper that answers `observation_spec` without asking further in."""


class Asker:
    """Asks one environment."""

    def __init__(self, environment: Any) -> None:
        self.environment = environment
        # The suite task that would run if the observation spec were asked for.
        self._task = None
        for link in chains.links(environment):
            if isinstance(link, KeepsItsSpec):
                break
            if chains.observes_for_its_spec(link):
                self._task = link.task

    def ask(self, role: str) -> Any:
        """Returns one of the specs."""
        if role == 'observation' and self._task is not None:
            with chains.random_state_kept(self._task):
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
                spec = chains.spec_shown_by(self.environment, observation) or self.ask(
                    role
                )
        else:
            method = getattr(self.environment, f'{role}_spec')
            if getattr(method, '__func__', None) in _DEFAULTS:
                return None
            spec = method()
        return None if layout.has_spec(spec) else spec
