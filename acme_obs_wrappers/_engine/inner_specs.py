"""The inner specs that a wrapper looks at, and how they change between episodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import axes
from acme_obs_wrappers._dm_control import asking
from acme_obs_wrappers.transforms import Nest


class InnerSpecs(Mapping[str, Nest]):
    """A `Nest` for each role. A spec is fetched and tracked only once it is used.

    Attributes:
        used: The nests that have been used, by role.
    """

    _is_original = False

    def __init__(
        self, environment: Any, known: Mapping[str, Any], is_original: bool = False
    ) -> None:
        """Takes the specs that are already known, and whether the wrapper is new."""
        self._asker, self._is_original = asking.Asker(environment), is_original
        self.used = {role: self._parse(spec, role) for role, spec in known.items()}

    def _parse(self, spec: Any, role: str) -> Nest:
        nest = Nest(spec, role)
        nest._is_original = self._is_original
        return nest

    def __getitem__(self, role: str) -> Nest:
        if role not in self.used:
            if role not in asking.ROLES:
                raise KeyError(f'{role!r} is not one of {asking.ROLES}')
            self.used[role] = self._parse(self._asker.ask(role), role)
            if role == 'observation':
                self._learn_axes()
        return self.used[role]

    def __iter__(self) -> Iterator[str]:
        return iter(asking.ROLES)

    def __len__(self) -> int:
        return len(asking.ROLES)

    def if_changed(self, environment: Any, observation: Any) -> InnerSpecs | None:
        """Returns new specs if any has changed, given an episode's first frame."""
        if environment is not self._asker.environment:
            self._asker = asking.Asker(environment)
        changed = {
            role: spec
            for role, nest in self.used.items()
            if (spec := self._asker.if_changed(nest._layout, observation)) is not None
        }
        if not changed:
            return None
        before = {role: nest.spec for role, nest in self.used.items()}
        result = InnerSpecs(environment, before | changed)
        result._learn_axes()
        return result

    def _learn_axes(self) -> None:
        """Takes what the nearest wrapper of ours further in knows about the axes."""
        for link in _chains.links(self._asker.environment):
            shown = getattr(link, '__dict__', {}).get('_recorded_specs')  # `replay`'s.
            if isinstance(link, _chains.OurWrapper):
                shown = link._engine_runner.pipeline(link).outer
            if shown:
                axes.carry(shown['observation'].leaves, self['observation'].leaves, {})
                return

    def save_axes(self) -> dict[Any, Any]:
        """Returns the observations' known axes as plain tuples, for a pickle."""
        return {x.place.keys: (*x.axes,) for x in self['observation'].leaves if x.axes}

    def restore_axes(self, saved: Mapping[Any, Any]) -> None:
        """Takes back what `save_axes` returned."""
        for leaf in self['observation'].leaves:
            fields = saved.get(leaf.place.keys)
            leaf.axes = fields and axes.Axes(*fields)
