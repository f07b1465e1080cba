"""Finds dm_control's environment at the bottom of a chain, and knows its habits.

Nothing here imports dm_control: if nobody else has, no object can be one of its own.
"""

from __future__ import annotations

import collections
import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import casting, nests
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers._dm_control import private_names

_SUITE = 'dm_control.rl.control'
_USUAL_NAMES = ('_environment', '_env')


def is_instance(value: Any, module: str, *classes: str) -> bool:
    """Whether a value is of one of a module's classes, without importing it."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(
        getattr(loaded, name) in type(value).__mro__ for name in classes
    )


def is_suite(environment: Any) -> bool:
    """Whether this is a suite environment itself, with no wrapper."""
    return is_instance(environment, _SUITE, 'Environment')


def is_composer(environment: Any) -> bool:
    """Whether this is a composer environment itself, with no wrapper."""
    return is_instance(environment, 'dm_control.composer.environment', 'Environment')


def links(environment: Any) -> Iterator[Any]:
    """Each environment of a chain, from the outside in, whoever wrote the wrappers."""
    seen = set()
    while environment is not None and id(environment) not in seen:
        seen.add(id(environment))
        yield environment
        if is_suite(environment) or is_composer(environment):
            return
        environment = _inside(environment)


def _inside(wrapper: Any) -> Any:
    # Not `getattr`, which a wrapper would pass on. `action_scale.Wrapper` has slots.
    for name in _USUAL_NAMES:
        with contextlib.suppress(AttributeError):
            if _is_environment(value := object.__getattribute__(wrapper, name)):
                return value
    return next(
        filter(_is_environment, getattr(wrapper, '__dict__', {}).values()), None
    )


def _is_environment(value: Any) -> bool:
    return hasattr(type(value), 'step') and hasattr(type(value), 'reset')


def simulator(environment: Any) -> Any:
    """The suite or composer environment at the bottom of a chain, or None."""
    *_, bottom = links(environment)
    return bottom if is_suite(bottom) or is_composer(bottom) else None


def arguments(link: Any) -> Mapping[str, Any]:
    """The arguments of one of our wrappers, and none for any other link."""
    found = getattr(link, '__dict__', {}).get('_arguments')
    return found if isinstance(found, Mapping) else {}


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


def observes_for_its_spec(environment: Any) -> bool:
    """Whether this is a suite environment whose spec comes of `get_observation`."""
    if not is_suite(environment):
        return False
    default = sys.modules[_SUITE].Task.observation_spec
    return getattr(type(environment.task), 'observation_spec', default) is default


@contextlib.contextmanager
def random_state_kept(task: Any) -> Iterator[None]:
    """Gives back what a suite task draws from its generator meanwhile."""
    random = getattr(task, 'random', None)
    if not isinstance(random, np.random.RandomState):
        yield
        return
    state = random.get_state(legacy=False)
    try:
        yield
    finally:
        random.set_state(state)


def spec_shown_by(environment: Any, observation: Any) -> Any:
    """The spec that a bare suite environment would infer, or None for any other."""
    own = sys.modules[_SUITE].Environment.observation_spec
    if type(environment).observation_spec is not own:
        return None
    arrays = {key: np.asarray(value) for key, value in observation.items()}
    return collections.OrderedDict(
        (key, specs.Array(x.shape, x.dtype, key)) for key, x in arrays.items()
    )


def mend(environment: Any, reward: Any, discount: Any) -> tuple[Any, Any]:
    """Mends the reward and discount of a LAST timestep.

    After a physics error composer gives a scalar 0 for both, whatever their specs.
    """
    if not (_is_zero(discount) and _is_zero(reward)):
        return reward, discount
    return _fill(environment, 'reward', reward), _fill(
        environment, 'discount', discount
    )


def _is_zero(value: Any) -> bool:
    is_number = isinstance(value, (float, np.floating, np.ndarray))
    return bool(is_number and not np.ndim(value) and value == 0)


def _fill(environment: Any, role: str, zero: Any) -> Any:
    try:
        layout = nests.parse(getattr(environment, f'{role}_spec')(), Place(role))
    except (AttributeError, NotImplementedError, TypeError):
        return zero  # It has no such spec, and our wrapper has needed none.
    if nests.fits(layout, zero):
        return zero
    zeros = (np.zeros(leaf.shape, leaf.dtype) for leaf in layout.leaves)
    return layout.unflatten(map(casting.plain, zeros))


def observables(task: Any) -> dict[tuple[Any, ...], Any]:
    """A composer task's observables, by their keys in the observation."""
    found = getattr(task, 'observables', None)
    if isinstance(found, (list, tuple)):  # Soccer has one dict for each player.
        return {(i, k): x for i, group in enumerate(found) for k, x in group.items()}
    return {(k,): x for k, x in found.items()} if isinstance(found, Mapping) else {}


def is_camera(observable: Any) -> bool:
    """Whether an observable is one of composer's cameras."""
    module = 'dm_control.composer.observation.observable'
    return is_instance(observable, module, 'MJCFCamera', 'MujocoCamera')
