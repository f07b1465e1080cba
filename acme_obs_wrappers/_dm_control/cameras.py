"""Switches composer's observables off, where nothing else depends on them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays import nests
from acme_obs_wrappers._arrays.leaf import Place

Address = tuple[Any, ...]  # An observable's keys in the observation.


def observables(task: Any) -> dict[Address, Any]:
    """A composer task's observables, by their keys in the observation."""
    found = getattr(task, 'observables', None)
    if isinstance(found, (list, tuple)):  # Soccer has one dict for each player.
        return {(i, k): x for i, group in enumerate(found) for k, x in group.items()}
    return {(k,): x for k, x in found.items()} if isinstance(found, Mapping) else {}


def is_camera(observable: Any) -> bool:
    """Whether an observable is one of composer's cameras."""
    module = 'dm_control.composer.observation.observable'
    return _chains.is_instance(observable, module, 'MJCFCamera', 'MujocoCamera')


def shows_only_the_present(observable: Any) -> bool:
    """Whether this is a stock camera whose value is just one image of this step."""
    return (
        is_camera(observable)
        and type(observable).__module__.startswith('dm_control.')
        and not any(hasattr(type(observable), name) for name in vars(observable))
        # `MujocoCamera`'s depth does not have the shape that its spec states.
        and (
            type(observable).__name__ == 'MJCFCamera'
            or observable.array_spec.dtype == 'u1'
        )
        and observable.update_interval in (None, 1)
        and observable.buffer_size in (None, 1)
        and not (observable.delay or observable.aggregator or observable.corruptor)
    )


def open_opengl_on_time(environment: Any) -> None:
    """Opens OpenGL when a composer task's own camera would, even if that is skipped.

    A context copies the textures as it opens. Opened later, it would also show edits
    that the task makes as an episode begins and never uploads.
    """

    def open_opengl(physics: Any) -> Any:
        has_camera = any(is_camera(x) and x.enabled for x in observables(task).values())
        return has_camera and physics.contexts

    if _chains.is_composer(composer := _chains.simulator(environment)):
        task = composer.task
        at_each_reset(composer, open_opengl)


def switch_off(task: Any, addresses: Collection[Address]) -> list[Address]:
    """Disables observables, and returns those that are on all the same."""
    for address, observable in observables(task).items():
        if address in addresses:
            observable.enabled = False
    # Read them again, as a task may make new observables each time it is asked.
    again = observables(task)
    return [x for x in addresses if x in again and again[x].enabled]


def stop(environment: Any, wanted: Collection[Address]) -> dict[Address, str]:
    """Stops a chain's observables. Returns those that stay on, each with the reason."""
    task = getattr(environment, 'task', None)
    found = observables(task)
    # One observable may stand under two keys, or serve two players.
    needed = {id(x) for address, x in found.items() if address not in wanted}
    running = {}
    for address in wanted:
        if address not in found:
            running[address] = "only a composer task's observables can be stopped"
        elif id(found[address]) in needed:
            running[address] = 'the same observable is kept under another key'
    addresses = set(wanted) - set(running)
    if addresses and (reason := next(_obstacles(environment, addresses), None)):
        return {**dict.fromkeys(wanted, reason), **running}
    for address in switch_off(task, addresses):
        running[address] = 'the task makes it anew'
    # A task may make a camera, or switch it on, as each episode starts.
    stopped = addresses - set(running)
    if stopped and _chains.is_composer(composer := _chains.simulator(environment)):
        at_each_reset(composer, lambda _: switch_off(task, stopped))
    return running


def _obstacles(environment: Any, addresses: set[Address]) -> Iterator[str]:
    """Yields why a wrapper between here and the task may need these observables."""
    chain = list(_chains.links(environment))
    for link, inside in zip(chain, chain[1:]):
        name = f'the {type(link).__name__} further in'
        spec, inner_spec = link.observation_spec(), inside.observation_spec()
        if spec is link.observation_spec() and spec is not inner_spec:
            yield f'{name} keeps the spec that it was built with'
        # A wrapper that goes on listing a stopped camera has not added it.
        added = _addresses(spec) - _addresses(inner_spec) - addresses
        if isinstance(link, _chains.OurWrapper):
            nest = link.inner_specs['observation']
            if any(named <= addresses for named in nest._named):
                yield f'{name} works on it'
            added = {address for address in added if address[:1] not in nest._added}
        if added:
            yield f'{name} adds leaves, which may come from it'


def _addresses(spec: Any) -> set[Address]:
    return {leaf.place.keys for leaf in nests.parse(spec, Place('observation')).leaves}


def at_each_reset(composer: Any, function: Callable[[Any], Any]) -> None:
    """Has composer call a function of the physics before it reads its observables."""
    for hook in 'after_compile', 'initialize_episode':
        composer.add_extra_hook(hook, lambda physics, _: function(physics))
