"""The base of every wrapper, and a way to chain them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dm_env

from acme_obs_wrappers import _acme, _chains

__all__ = ['EnvironmentWrapper', 'wrap_all']


class _Setting:
    """An attribute whose assignment is forwarded inward, as reading it is.

    It is a descriptor, because a `__setattr__` would slow every step.
    """

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, wrapper: Any, kind: Any = None) -> Any:
        if wrapper is None or self._name not in vars(wrapper):
            raise AttributeError(self._name)  # Python then calls `__getattr__`.
        return vars(wrapper)[self._name]

    def __set__(self, wrapper: Any, value: Any) -> None:
        name, kind = self._name, type(wrapper)
        owner = owner_of(name, _chains.links(wrapper), wrapper)
        if owner is not wrapper and _chains.is_ours(kind):
            setattr(owner, name, value)
        elif isinstance(getattr(type(owner), name, None), property):
            # A user's subclass may as well be creating an attribute of its own.
            raise AttributeError(
                f'Setting {name} on {kind.__name__} would hide that of the '
                f'{type(owner).__name__} further in. Set it on that wrapper itself, '
                f'or write `{name} = None` in the body of class {kind.__name__} to '
                'give it an attribute of its own'
            )
        else:
            vars(wrapper)[name] = value

    def __delete__(self, wrapper: Any) -> None:
        self.__get__(wrapper)
        del vars(wrapper)[self._name]


class Settings:
    """The attributes of a normaliser that can be assigned from further out."""

    statistics: Any = _Setting()
    observation_statistics: Any = _Setting()
    reward_statistics: Any = _Setting()
    frozen: Any = _Setting()


SETTINGS = [k for k, x in vars(Settings).items() if isinstance(x, _Setting)]


class EnvironmentWrapper(_acme.EnvironmentWrapper, Settings):
    """Acme's `EnvironmentWrapper`, with the same behaviour on every Acme release.

    It passes every call on, forwards unknown attributes to the inner environment,
    pickles, and shows the whole chain in its `repr`. It checks nothing: to keep the
    contract, subclass `TransformWrapper`.

    Acme's wrappers keep private attributes, such as `_step_limit`, that some programs
    read. Our wrapper of the same name does not forward those. It returns its own
    argument of that name, or raises `AttributeError`.

    Assigning to `statistics`, `observation_statistics`, `reward_statistics` or `frozen`
    on any wrapper of this package reaches the normaliser further in. On a subclass of
    your own around a normaliser it raises `AttributeError`, since it could mean either
    object. To give the subclass an attribute of such a name, set it in the class body.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> class PrintResets(aow.EnvironmentWrapper):
        ...     def reset(self):
        ...         print('A new episode')
        ...         return self.environment.reset()
        >>> env = PrintResets(aow.StepLimitWrapper(testing.FakeEnvironment({}), 5))
        >>> timestep = env.reset()
        A new episode
        >>> env.step_limit
        5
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
        if name in _acme.ANY_ATTRIBUTE and _is_acmes_attribute(type(self), name):
            if name[1:] in vars(self).get('_arguments', ()):
                return self._arguments[name[1:]]
            raise AttributeError(
                f"{type(self).__name__} has no attribute {name!r}, unlike Acme's "
                'wrapper. Use its public methods, or keep the value yourself'
            )
        return getattr(self._environment, name)

    def __repr__(self) -> str:
        # Subclasses in Acme's style may set `_environment` and skip `__init__`.
        arguments = vars(self).get('_arguments', {})
        shown = ''.join(f', {name}={value!r}' for name, value in arguments.items())
        return f'{type(self).__name__}({self._environment!r}{shown})'


def owner_of(name: str, layers: Iterable[Any], default: Any = None) -> Any:
    """The first of some layers that has an attribute itself."""
    return next((x for x in layers if owns(x, name)), default)


def owns(layer: Any, name: str) -> bool:
    """Whether an object has an attribute itself, and does not merely forward it."""
    for kind in type(layer).__mro__:
        if name in (members := vars(kind)) and not isinstance(members[name], _Setting):
            return True
    return name in getattr(layer, '__dict__', ())


def _is_acmes_attribute(kind: type, name: str) -> bool:
    ours = filter(_chains.is_ours, kind.__mro__)
    return any(name in _acme.ATTRIBUTES.get(x.__name__, '').split() for x in ours)


def wrap_all(
    environment: dm_env.Environment,
    wrappers: Iterable[Callable[[dm_env.Environment], dm_env.Environment]],
) -> dm_env.Environment:
    """Puts several wrappers around an environment, as Acme's `wrap_all` does.

    Args:
        environment: The environment to wrap.
        wrappers: Classes or functions that each take an environment, innermost first.

    Returns:
        The outermost wrapper.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> wrappers = [aow.ClipRewardWrapper, lambda x: aow.StepLimitWrapper(x, 5)]
        >>> env = aow.wrap_all(testing.FakeEnvironment({}), wrappers)
        >>> type(env).__name__, type(env.environment).__name__
        ('StepLimitWrapper', 'ClipRewardWrapper')
    """
    for wrap in wrappers:
        environment = wrap(environment)
    return environment
