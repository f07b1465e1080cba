"""A wrapper's transforms, compiled for one set of inner specs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import axes
from acme_obs_wrappers._arrays.leaf import unchanged
from acme_obs_wrappers._dm_control import asking
from acme_obs_wrappers._engine.inner_specs import InnerSpecs
from acme_obs_wrappers.transforms import Leaf, Nest, State, Transform

Path = tuple[Any, ...]


class Pipeline:
    """What `make_transforms` returned, ready to run.

    Attributes:
        inner: The inner specs that it was made for.
        transforms: What `make_transforms` returned, by role.
        outer: The specs that the wrapper shows, where they are its own.
        check_keys: Checks an inner observation's keys, and copies its containers.
        observation: The observation's function. With no transform, it is `check_keys`.
        action: The action's function, or None. So are `reward` and `discount`.
        changes_actions: Whether the inner action may differ from the outer one.
        states: Each state, once.
        by_path: The states, under the paths that they are stored by.
        remembers_actions: Whether a state belongs to the action.
    """

    def __init__(
        self,
        make_transforms: Callable[[Mapping[str, Nest]], Mapping[str, Transform]],
        inner: InnerSpecs,
    ) -> None:
        passed_on = inner['observation'].drop()
        given = checks.mapping('The result of make_transforms', make_transforms(inner))
        made = {'observation': passed_on, **given}
        for role, transform in made.items():
            if role not in asking.ROLES or not isinstance(transform, Transform):
                raise TypeError(
                    f'make_transforms must map some of {asking.ROLES} to a Transform, '
                    f'got {role!r}: {transform!r}'
                )
        self.inner, self.transforms = inner, made
        self.outer = {role: Nest(x.spec, role) for role, x in made.items()}
        sources, leaves = inner['observation'].leaves, self.outer['observation'].leaves
        axes.carry(sources, leaves, made['observation']._axes)
        working = {
            role: x.apply for role, x in made.items() if x.apply is not unchanged
        }
        self.check_keys = passed_on.apply
        self.observation = working.get('observation') or (
            self.outer['observation'].drop().apply
        )
        self.action = working.get('action')
        self.changes_actions = self.action and made['action'].inverse is not unchanged
        self.reward, self.discount = working.get('reward'), working.get('discount')
        self.by_path = _by_path(made)
        self.states = list(dict.fromkeys(self.by_path.values()))
        self.remembers_actions = any(path[1] == 'action' for path in self.by_path)

    def changed_leaves(self, role: str) -> list[Leaf]:
        """The inner leaves that are changed or dropped. The rest keep their specs."""
        if role not in self.outer:
            return []
        kept = {id(leaf.spec) for leaf in self.outer[role].leaves}
        return [leaf for leaf in self.inner[role].leaves if id(leaf.spec) not in kept]

    def forget_episode(self) -> None:
        """Clears the states that end with an episode, and undoes the others' step."""
        for state in self.states:
            if state.lasting:
                state.undo()
            else:
                state.clear()

    def take_over(self, earlier: Pipeline) -> None:
        """Carries on the lasting states whose leaves are as they were."""
        for path, state in self.by_path.items():
            old = earlier.by_path.get(path)
            if state.lasting and old is not None and form(state) == form(old):
                state.restore(old.save())


def _by_path(made: Mapping[str, Transform]) -> dict[Path, State]:
    found: dict[Path, State] = {}
    for role, transform in made.items():
        for state in transform.states:
            owner = state.owner
            place = owner.place if isinstance(owner, Leaf) else owner._layout.place
            path = role, place.role, *place.keys
            # An owner's second state gets a mark, its third two, and so on.
            while found.setdefault(path, state) is not state:
                path = (f"{path[0]}'", *path[1:])
    return found


def form(state: State) -> list[tuple[Any, ...]]:
    """What a state was made for: the keys, shape and dtype of its owner's leaves."""
    leaves = [state.owner] if isinstance(state.owner, Leaf) else state.owner.leaves
    return [(leaf.place.keys, leaf.shape, leaf.dtype.str) for leaf in leaves]
