"""Switches composer's observables off, where nothing else depends on them."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import nests, selection
from acme_obs_wrappers._arrays.leaf import Leaf, Place
from acme_obs_wrappers._dm_control import asking, chains

_PACKAGE = 'acme_obs_wrappers.'
Address = tuple[Any, ...]  # An observable's keys in the observation.

# What is switched off again at each reset of an environment.
_KEPT_OFF: weakref.WeakKeyDictionary[Any, set[Address]] = weakref.WeakKeyDictionary()


def switch_off(task: Any, addresses: Collection[Address]) -> list[Address]:
    """Disables observables, and returns those that are on all the same."""
    for address, observable in chains.observables(task).items():
        if address in addresses:
            observable.enabled = False
    # Read them again, as a task may make new observables each time it is asked.
    again = chains.observables(task)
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
    observables = chains.observables(task)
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
    if addresses and chains.is_composer(bottom := chains.simulator(environment)):
        _keep_off(bottom, addresses)
    return running


def _keep_off(environment: Any, addresses: set[Address]) -> None:
    """Covers tasks that make a camera, or switch it on, as each episode starts."""
    if environment not in _KEPT_OFF:
        task, kept_off = environment.task, _KEPT_OFF.setdefault(environment, set())
        chains.at_each_reset(environment, lambda _: switch_off(task, kept_off))
    _KEPT_OFF[environment] |= addresses


def _obstacles(environment: Any, addresses: set[Address]) -> Iterator[str]:
    """Yields why a wrapper between here and the task needs these observables."""
    chain = list(chains.links(environment))
    for link, inside in zip(chain, chain[1:]):
        name, spec, inner_spec = type(link).__name__, *map(_spec, (link, inside))
        inner = nests.parse(inner_spec, Place('observation')).leaves
        if spec is _spec(link) and spec is not inner_spec:
            yield f'the {name} further in keeps the spec that it was built with'
        hook = getattr(type(link), 'make_transforms', type(link))
        is_ours = hook.__module__.startswith(_PACKAGE)
        outer = nests.parse(spec, Place('observation')).leaves
        if _works_on(link, inner, addresses):
            yield f'the {name} further in works on it'
        if not is_ours and {x.place.keys for x in outer} - {
            x.place.keys for x in inner
        }:
            yield f'the {name} further in adds leaves, which may come from it'


def _spec(environment: Any) -> Any:
    return environment.observation_spec()


def _works_on(link: Any, leaves: list[Leaf], addresses: set[Address]) -> bool:
    """Whether a wrapper names these leaves, or may draw random numbers for them."""
    arguments = chains.arguments(link)
    stopped = {leaf for leaf in leaves if leaf.place.keys in addresses}
    keys = arguments.get('keys') or [x for x in [arguments.get('key')] if x is not None]
    is_checked = isinstance(link, asking.KeepsItsSpec)  # Others' keys may be anything.
    named = [selection.match(leaves, [str(x)], False) for x in keys if is_checked]
    if any(found and found <= stopped for found in named):
        return True
    chosen = set().union(*named) if named else set(leaves)
    if is_checked:
        chosen -= selection.match(leaves, arguments.get('exclude') or (), False)
    return bool(chosen & stopped) and _may_draw(link)


def _may_draw(link: Any) -> bool:
    """Whether a wrapper holds a generator, or runs a user's code on observations."""
    held = getattr(link, '__dict__', {}).values()
    if any(isinstance(x, (np.random.Generator, np.random.RandomState)) for x in held):
        return True
    if not (
        isinstance(link, asking.KeepsItsSpec)
        and 'observation' in vars(link)['_plan'].transforms
    ):
        return False
    hooks = [
        getattr(type(link), name, None) for name in ('make_transforms', 'transform')
    ]
    is_users = any(x and not x.__module__.startswith(_PACKAGE) for x in hooks)
    return is_users or any(map(callable, chains.arguments(link).values()))
