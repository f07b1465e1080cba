"""Walks a chain of wrappers, down to dm_control's environment at the bottom.

Nothing here imports dm_control: if nobody else has, no object can be one of its own.
"""

from __future__ import annotations

import contextlib
import sys
import types
from collections.abc import Callable, Collection, Iterator
from typing import Any

from acme_obs_wrappers._dm_control import private_names

SUITE = 'dm_control.rl.control'


class OurWrapper:
    """Marks a `TransformWrapper`, for the code that lies below that class."""

    _engine_runner: Any


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Whether a value is of one of a module's classes, without importing it."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(
        getattr(loaded, name, None) in type(value).__mro__ for name in classes
    )


def is_suite(environment: Any) -> bool:
    """Whether this is a suite environment itself, with no wrapper."""
    return is_instance(environment, SUITE, 'Environment')


def is_composer(environment: Any) -> bool:
    """Whether this is a composer environment itself, with no wrapper."""
    return is_instance(environment, 'dm_control.composer.environment', 'Environment')


def links(environment: Any, outer: Collection[int] = ()) -> Iterator[Any]:
    """Each environment of a chain, from the outside in, whoever wrote the wrappers.

    The chain ends at a link that holds no environment, or several that are unrelated.
    """
    seen, inner = set(outer), [environment]
    while len(inner) == 1 and id(link := inner[0]) not in seen:
        seen.add(id(link))
        yield link
        inner = held_by(link)
        if len(inner) > 1:  # The others may be short cuts, as `unwrapped` is.
            held = set(map(id, inner))
            inner = [x for x in inner if held <= set(map(id, links(x, seen)))]


def held_by(link: Any, by_convention_only: bool = False) -> list[Any]:
    """The environments that a link may be wrapping. One in a closure is not seen."""
    if is_suite(link) or is_composer(link):
        return []
    for name in '_environment', '_env':  # Where Acme's and dm_control's keep theirs.
        # Not `getattr`, which a wrapper would pass on, nor `vars`: some have slots.
        with contextlib.suppress(AttributeError):
            if _can_step(value := object.__getattribute__(link, name)):
                return [value]
    values = () if by_convention_only else getattr(link, '__dict__', {}).values()
    owners = (x.__self__ if isinstance(x, types.MethodType) else x for x in values)
    found = {id(x): x for x in owners if _is_environment(x) and x is not link}
    return list(found.values())


def _can_step(value: Any) -> bool:
    return hasattr(type(value), 'step') and hasattr(type(value), 'reset')


def _is_environment(value: Any) -> bool:
    """A physics or a schedule can step too, but neither has specs nor forwards them."""
    return _can_step(value) and any(
        hasattr(type(value), name) or name in getattr(value, '__dict__', ())
        for name in ('observation_spec', 'action_space', '__getattr__')
    )


def simulator(environment: Any) -> Any:
    """The suite or composer environment at the bottom of a chain, or None."""
    *_, bottom = links(environment)
    return bottom if is_suite(bottom) or is_composer(bottom) else None


def at_each_reset(composer: Any, function: Callable[[Any], Any]) -> None:
    """Has composer call a function of the physics before it reads its observables."""
    for hook in 'after_compile', 'initialize_episode':
        composer.add_extra_hook(hook, lambda physics, _: function(physics))


def awaits_reset(environment: Any) -> bool:
    """Whether the next `step` is known to start an episode.

    dm_env has no way to ask. dm_control, DeepMind Lab2D, bsuite, Acme's adapters and
    dm_env's `AutoResetEnvironment` all keep this flag.
    """
    flag = private_names.RESET_NEXT_STEP
    return any(getattr(link, flag, False) for link in links(environment))
