"""What the package's tools may ask of a wrapper's engine, or do to it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

from acme_obs_wrappers._engine.skipping import Skipper
from acme_obs_wrappers.transforms import Leaf, Transform


def transforms(wrapper: Any) -> Mapping[str, Transform]:
    """What the wrapper's `make_transforms` returned for the present inner specs."""
    made: Mapping[str, Transform] = wrapper._engine_runner.pipeline(wrapper).transforms
    return made


def changed_leaves(wrapper: Any, role: str) -> list[Leaf]:
    """The inner leaves that the wrapper changes or drops."""
    return list(wrapper._engine_runner.pipeline(wrapper).changed_leaves(role))


def unread(wrapper: Any) -> Callable[[Collection[Any]], bool]:
    """Returns a test of whether nobody will read some leaves of this timestep."""
    skipper: Skipper = wrapper._engine_runner.skipper
    return skipper.is_unread


def take_over_states(wrapper: Any, earlier: Any) -> None:
    """Gives a wrapper the lasting states of the wrapper that it replaces."""
    new, old = (x._engine_runner.pipeline(x) for x in (wrapper, earlier))
    new.take_over(old)


def has_split(wrapper: Any) -> bool:
    """Whether the wrapper's next episode will continue the inner one."""
    return wrapper._engine_runner.episode.resume_from is not None


def forget_split(wrapper: Any) -> None:
    """Makes the wrapper's next episode start with a reset of the inner environment."""
    wrapper._engine_runner.episode.resume_from = None
