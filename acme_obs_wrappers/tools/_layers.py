"""The layers of any chain: their names, and a way to intercept their calls."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from acme_obs_wrappers import _chains

Step = Callable[..., Any]


def of(environment: Any, argument: str = 'environment') -> list[Any]:
    """The simulator and each wrapper around it, innermost first."""
    has_specs = hasattr(environment, 'observation_spec') or is_gym(environment)
    if isinstance(environment, type) or not has_specs:
        raise TypeError(
            f'{argument} must be a dm_env or a Gym environment, got {environment!r:.80}'
        )
    return list(_chains.links(environment))[::-1]


def is_gym(layer: Any) -> bool:
    """Whether a layer has Gym's interface. A wrapper may forward names of both."""
    if any(_chains.is_instance(layer, x, 'Env') for x in ('gymnasium', 'gym')):
        return True
    return not hasattr(layer, 'observation_spec') and hasattr(layer, 'action_space')


def name(layer: Any) -> str:
    """The name of a layer's class. A generic name gets its module's name too."""
    kind = type(layer)
    if kind.__name__ not in ('Environment', 'Wrapper'):
        return kind.__name__
    module = kind.__module__.removesuffix('.environment').rpartition('.')[2]
    return f'{module}.{kind.__name__}'


@contextlib.contextmanager
def intercepted(
    layers: Sequence[Any], around: Step, method: str = 'step'
) -> Iterator[None]:
    """Temporarily sends calls of `layers[i]` to `around(i, original, *arguments)`.

    `around` must read no observation, as the chain goes on skipping unread images.
    `AtariWrapper` takes its general path for an episode that begins on a patched layer,
    so reset a game outside this block. A layer with no `__dict__` is not patched.
    """
    with contextlib.ExitStack() as stack:
        for index, layer in enumerate(layers):
            attributes = vars(layer) if type(layer).__dictoffset__ else {}
            if method in attributes:
                stack.callback(attributes.__setitem__, method, attributes[method])
            else:
                stack.callback(attributes.pop, method, None)
            replacement = functools.partial(around, index, getattr(layer, method))
            vars(replacement)['reads_no_observation'] = True
            attributes[method] = replacement
        yield
