"""Takes the cameras out of an environment."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env

from acme_obs_wrappers._arrays import checks, selection
from acme_obs_wrappers._dm_control import cameras, chains
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, Transform

__all__ = ['RemoveVisionWrapper', 'disable_cameras']

_USUAL_KEYS = ('walker/egocentric_camera', 'pixels')


class RemoveVisionWrapper(TransformWrapper):
    """Drops the cameras from the observation and its spec, and keeps all the rest."""

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: Keys = None,
        *,
        stop_rendering: bool = False,
        missing_ok: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            keys: Paths or globs of the leaves to drop. By default: composer's camera
                observables, `walker/egocentric_camera` and `pixels`.
            stop_rendering: Whether to also disable the dropped observables in a
                composer task, which then renders nothing from its next reset on.
                Where that cannot be done, the wrapper filters and warns once.
            missing_ok: Whether it is fine to find nothing to drop.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: There is nothing to drop, or nothing would be left.
        """
        self._has_warned = False
        super().__init__(
            environment,
            keys=keys,
            stop_rendering=checks.flag('stop_rendering', stop_rendering),
            missing_ok=checks.flag('missing_ok', missing_ok),
        )
        # Only now: once rendering has stopped, the cameras are rightly gone.
        leaves = self._plan.inner['observation'].leaves
        if not missing_ok and not self.__find(leaves, strict=True):
            raise ValueError(
                f'Found no camera to remove among {selection.paths(leaves)}. '
                'Name it with keys, or pass missing_ok=True'
            )
        if stop_rendering:
            self.__stop_rendering(again=False)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Drops the cameras."""
        nest = inner['observation']
        dropped = self.__find(nest.leaves, strict=False)
        if dropped and len(dropped) == len(nest.leaves):
            paths = sorted(selection.paths(nest.leaves))
            raise ValueError(f'Removing {paths} would leave nothing to observe')
        drop = nest.drop(dropped)
        if not (dropped and self._arguments['stop_rendering']):
            return {'observation': drop}
        keep = Nest(drop.spec).drop()

        def drop_if_there(observation: Any) -> Any:
            # A wrapper further in may go on listing a camera that has stopped.
            try:
                return drop.apply(observation)
            except ValueError:
                return keep.apply(observation)

        return {'observation': Transform(drop.spec, drop_if_there)}

    def _follow(self, observation: Any) -> None:
        super()._follow(observation)
        if self._arguments['stop_rendering']:
            self.__stop_rendering(again=True)

    def __find(self, leaves: Sequence[Leaf], strict: bool) -> set[Leaf]:
        if self._arguments['keys'] is not None:
            return selection.match(leaves, self._arguments['keys'], strict)
        observables = chains.observables(getattr(self._environment, 'task', None))
        names = {keys[-1] for keys, x in observables.items() if chains.is_camera(x)}
        found = {leaf for leaf in leaves if leaf.path in names}
        return found | selection.match(leaves, _USUAL_KEYS, strict=False)

    def __stop_rendering(self, again: bool) -> None:
        dropped = self.__find(self._plan.inner['observation'].leaves, strict=False)
        running = cameras.stop(self._environment, dropped, again) if dropped else {}
        if running and not self._has_warned:
            self._has_warned = True
            paths = sorted(selection.paths(list(running)))
            reasons = '; '.join(sorted(set(running.values())))
            warnings.warn(
                f'stop_rendering cannot switch off {paths}, which will be rendered and '
                f'then dropped: {reasons}',
                stacklevel=3,
            )


def disable_cameras(task: Any) -> list[str]:
    """Switches off a composer task's cameras, so that it renders nothing.

    Call it before `composer.Environment(task)`, which renders as it is constructed.

    Args:
        task: A `composer.Task`.

    Returns:
        The keys of the observables that were on and are now off.

    Raises:
        TypeError: `task` is not a composer task.
        ValueError: The task makes its cameras anew each time, switched on.
    """
    if not hasattr(task, 'observables'):
        raise TypeError(f'task must be a composer task, with observables; got {task!r}')
    observables = chains.observables(task).items()
    on = [keys for keys, x in observables if chains.is_camera(x) and x.enabled]
    if left := [keys[-1] for keys in cameras.switch_off(task, on)]:
        raise ValueError(
            f'Cannot switch off {left}: the task makes them anew each time'
        )
    return list(dict.fromkeys(keys[-1] for keys in on))
