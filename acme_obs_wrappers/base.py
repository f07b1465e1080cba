"""The base of every wrapper, and a way to chain them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dm_env

from acme_obs_wrappers import _acme

__all__ = ['EnvironmentWrapper', 'wrap_all']


class EnvironmentWrapper(_acme.EnvironmentWrapper):
    """Acme's `EnvironmentWrapper`, behaving alike on every Acme release.

    It passes every call on, forwards unknown attributes to the inner environment,
    pickles, and shows the whole chain in its `repr`. It checks nothing: to keep the
    contract, subclass `TransformWrapper`.
    """

    def __init__(self, environment: dm_env.Environment, **arguments: Any) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment, kept as `self._environment`.
            **arguments: A subclass's own arguments, kept as the dict
                `self._arguments` and shown by `repr`.
        """
        self._environment = environment
        self._arguments = arguments

    def __getattr__(self, name: str) -> Any:
        # Forwarding `__deepcopy__` and the like would copy the inner environment in
        # our place. Forwarding `_environment` would recurse while unpickling.
        if name.startswith('__') or name == '_environment':
            raise AttributeError(f'{type(self).__name__} has no attribute {name!r}')
        return getattr(self._environment, name)

    def __repr__(self) -> str:
        # Subclasses in Acme's style may set `_environment` and skip `__init__`.
        arguments = vars(self).get('_arguments', {})
        shown = ''.join(f', {name}={value!r}' for name, value in arguments.items())
        return f'{type(self).__name__}({self._environment!r}{shown})'


def wrap_all(
    environment: dm_env.Environment,
    wrappers: Iterable[Callable[[dm_env.Environment], dm_env.Environment]],
) -> dm_env.Environment:
    """Chains wrappers around an environment.

    Args:
        environment: The environment to wrap.
        wrappers: Classes or functions that each take an environment, innermost first.

    Returns:
        The outermost wrapper.
    """
    for wrap in wrappers:
        environment = wrap(environment)
    return environment
