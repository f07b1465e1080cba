"""What the package's tools may ask of a wrapper's engine, or do to it."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from acme_obs_wrappers._engine.pipeline import Pipeline
from acme_obs_wrappers._engine.skipping import Skipper


def pipeline(wrapper: Any) -> Pipeline:
    """The wrapper's transforms and states, for the present inner specs."""
    found: Pipeline = wrapper._engine_runner.pipeline(wrapper)
    return found


def unread(wrapper: Any) -> Callable[[Collection[Any]], bool]:
    """Returns a test of whether nobody will read some leaves of this timestep."""
    skipper: Skipper = wrapper._engine_runner.skipper
    return skipper.is_unread


def has_split(wrapper: Any) -> bool:
    """Whether the wrapper's next episode will continue the inner one."""
    return wrapper._engine_runner.episode.resume_from is not None


def forget_split(wrapper: Any) -> None:
    """Makes the wrapper's next episode start with a reset of the inner environment."""
    wrapper._engine_runner.episode.resume_from = None
