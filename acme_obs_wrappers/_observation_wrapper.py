"""A base that keeps the contract for a wrapper of single leaves."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping
from typing import Any

import numpy.typing as npt
from dm_env import specs

from acme_obs_wrappers import _nest, _planned
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Function, Leaf, fresh


class ObservationWrapper(_planned.PlannedWrapper):
    """Base class for wrappers that change each leaf on its own, with no memory.

    A subclass defines `transform`, and hands its arguments to `__init__` by name.
    They are kept in `self._arguments`, pickled, and shown by `repr`. If `keys` or
    `exclude` is among them, it selects the leaves to transform.
    """

    @abc.abstractmethod
    def transform(
        self, spec: specs.Array
    ) -> tuple[specs.Array, Callable[[Array], npt.ArrayLike]]:
        """Says what to do with one leaf.

        It is called within `__init__`, and again if the inner specs change.

        Args:
            spec: The leaf's inner spec.

        Returns:
            The new spec, and a function from old values to new ones. It is given a
            read-only array. What it returns is checked against the new spec's shape,
            cast to its dtype, and copied. Keeping within its bounds is up to you.

        Raises:
            ValueError: The leaf cannot be transformed. Its name is added for you.
        """

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        layout = layouts['observation']
        changes = {leaf: self._plan_leaf(leaf) for leaf in self._select(layout.leaves)}
        return _planned.Plan(observation=_planned.Part.by_leaf(layout, changes))

    def _plan_leaf(self, leaf: Leaf) -> tuple[specs.Array, Function]:
        try:
            spec, function = self.transform(leaf.spec)
        except ValueError as error:
            raise ValueError(f'{leaf.label}: {error}') from error
        result = Leaf(spec, leaf.place._replace(role='transformed observation'))

        def convert(value: Any) -> Array:
            view = leaf.read(value, dynamic=True).view()
            view.flags.writeable = False
            return fresh(result.read(function(view), dynamic=True))

        return spec, convert
