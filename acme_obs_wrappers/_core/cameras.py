"""Switches composer's observables off, where nothing else depends on them."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from acme_obs_wrappers._core import control, nests, selection
from acme_obs_wrappers._core.leaf import Leaf, Place

Address = tuple[Any, ...]  # An observable's keys in the observation.

# What is switched off again at each reset of an environment.
_KEPT_OFF: weakref.WeakKeyDictionary[Any, set[Address]] = weakref.WeakKeyDictionary()


def switch_off(task: Any, addresses: Collection[Address]) -> list[Address]:
    """Disables observables, and returns those that are on all the same."""
    for address, observable in control.observables(task).items():
        if address in addresses:
            observable.enabled = False
    # Read them again, as a task may make new observables each time it is asked.
    again = control.observables(task)
    return [x for x in addresses if x in again and again[x].enabled]


def stop(environment: Any, leaves: Collection[Leaf], again: bool) -> dict[Leaf, str]:
    """Stops the observables behind some leaves.

    Args:
        environment: The chain in which they are observed.
        leaves: The leaves.
        again: Whether an episode has just begun, by when they should have been off.

    Returns:
        The leaves that are rendered all the same, each with the reason.
    """
    task = getattr(environment, 'task', None)
    observables = control.observables(task)
    wanted = {leaf.place.keys: leaf for leaf in leaves}
    # One observable may stand under two keys, or serve two players.
    needed = {id(x) for address, x in observables.items() if address not in wanted}
    running = {}
    for address, leaf in wanted.items():
        if address not in observables:
            running[leaf] = "only a composer task's observables can be stopped"
        elif id(observables[address]) in needed:
            running[leaf] = 'the same observable is kept under another key'
    addresses = {address for address, leaf in wanted.items() if leaf not in running}
    if addresses and (reason := next(_obstacles(environment, addresses), None)):
        return {**dict.fromkeys(leaves, reason), **running}
    revived = [x for x in addresses if again and observables[x].enabled]
    for address in *revived, *switch_off(task, addresses):
        running[wanted[address]] = 'the task makes it anew, or switches it on'
    if addresses and control.is_composer(bottom := control.simulator(environment)):
        _keep_off(bottom, addresses)
    return running


def _keep_off(environment: Any, addresses: set[Address]) -> None:
    """Covers tasks that make a camera, or switch it on, as each episode starts."""
    if environment not in _KEPT_OFF:
        task, kept_off = environment.task, _KEPT_OFF.setdefault(environment, set())
        control.at_each_reset(environment, lambda _: switch_off(task, kept_off))
    _KEPT_OFF[environment] |= addresses


def _obstacles(environment: Any, addresses: set[Address]) -> Iterator[str]:
    """Yields why a wrapper between here and the task needs these observables."""
    chain = list(control.links(environment))
    for link, inside in zip(chain, chain[1:]):
        name, spec, inner_spec = type(link).__name__, *map(_spec, (link, inside))
        inner = nests.parse(inner_spec, Place('observation')).leaves
        if spec is _spec(link) and spec is not inner_spec:
            yield f'the {name} further in keeps the spec that it was built with'
        if type(link).__module__.startswith('acme_obs_wrappers.'):
            if _works_on(control.arguments(link), inner, addresses):
                yield f'the {name} further in works on it'
        else:
            outer = nests.parse(spec, Place('observation')).leaves
            if {x.place.keys for x in outer} - {x.place.keys for x in inner}:
                yield f'the {name} further in adds leaves, which may come from it'


def _spec(environment: Any) -> Any:
    return environment.observation_spec()


def _works_on(
    arguments: Mapping[str, Any], leaves: list[Leaf], addresses: set[Address]
) -> bool:
    """Whether one of our wrappers names these leaves, or draws numbers for them."""
    stopped = {leaf for leaf in leaves if leaf.place.keys in addresses}
    named = [selection.match(leaves, [x], False) for x in arguments.get('keys') or ()]
    if any(found and found <= stopped for found in named):
        return True
    chosen = set().union(*named) if named else set(leaves)
    chosen -= selection.match(leaves, arguments.get('exclude') or (), False)
    return bool(chosen & stopped) and any(map(callable, arguments.values()))
