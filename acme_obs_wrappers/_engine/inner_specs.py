"""The inner specs that a wrapper looks at, and how they change between episodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from acme_obs_wrappers._dm_control import asking
from acme_obs_wrappers.transforms import Nest


class InnerSpecs(Mapping[str, Nest]):
    """A `Nest` for each role. Only those looked at are asked for, and followed.

    Attributes:
        used: Those that have been looked at.
    """

    _is_original = False

    def __init__(
        self, environment: Any, known: Mapping[str, Any], is_original: bool = False
    ) -> None:
        """Takes any specs that need no asking for, and whether the wrapper is new."""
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
        return InnerSpecs(environment, before | changed)
