"""Takes the cameras out of an environment."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env

from acme_obs_wrappers import _checks, _nest, _planned, _selection
from acme_obs_wrappers._leaf import Leaf

__all__ = ['RemoveVisionWrapper', 'disable_cameras']

_USUAL_KEYS = ('walker/egocentric_camera', 'pixels')


class RemoveVisionWrapper(_planned.PlannedWrapper):
    """Drops the cameras from the observation and its spec, and keeps all the rest."""

    def __init__(
        self,
        environment: dm_env.Environment,
        keys: _selection.Keys = None,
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
            stop_rendering=_checks.flag('stop_rendering', stop_rendering),
            missing_ok=_checks.flag('missing_ok', missing_ok),
        )

    def _check_arguments(self, leaves: Sequence[Leaf]) -> None:
        # Only now: once rendering has stopped, the cameras are rightly gone.
        if not self._arguments['missing_ok'] and not self._find(leaves, strict=True):
            raise ValueError(
                f'Found no camera to remove among {_selection.paths(leaves)}. '
                'Name it with keys, or pass missing_ok=True'
            )

    def _find(self, leaves: Sequence[Leaf], strict: bool) -> set[Leaf]:
        if self._arguments['keys'] is not None:
            return _selection.match(leaves, self._arguments['keys'], strict)
        cameras = {key for key, item in self._observables() if _is_camera(item)}
        found = {leaf for leaf in leaves if leaf.path in cameras}
        return found | _selection.match(leaves, _USUAL_KEYS, strict=False)

    def _observables(self) -> list[tuple[str, Any]]:
        return _list_observables(getattr(self._environment, 'task', None))

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        layout = layouts['observation']
        dropped = self._find(layout.leaves, strict=False)
        paths = sorted({leaf.path for leaf in dropped})
        if dropped and len(dropped) == len(layout.leaves):
            raise ValueError(f'Removing {paths} would leave nothing to observe')
        if self._arguments['stop_rendering']:
            self._stop_rendering(paths)
        return _planned.Plan(observation=_planned.Part.by_leaf(layout, {}, dropped))

    def _stop_rendering(self, paths: list[str]) -> None:
        for key, observable in self._observables():
            if key in paths:
                observable.enabled = False
        # Read them again, as a task may make new observables each time it is asked.
        stopped = {key for key, item in self._observables() if not item.enabled}
        running = [path for path in paths if path not in stopped]
        if running and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f'stop_rendering cannot switch off {running}, which will be rendered '
                "and then dropped. Only a composer task's observables can be stopped",
                stacklevel=6,
            )


def disable_cameras(task: Any) -> list[str]:
    """Switches off a composer task's cameras, so that it runs with no OpenGL.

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

    def cameras_on() -> list[tuple[str, Any]]:
        return [
            (k, x) for k, x in _list_observables(task) if _is_camera(x) and x.enabled
        ]

    cameras = cameras_on()
    for _, camera in cameras:
        camera.enabled = False
    if left := [key for key, _ in cameras_on()]:
        raise ValueError(
            f'Cannot switch off {left}: the task makes them anew each time'
        )
    return list(dict.fromkeys(key for key, _ in cameras))


def _list_observables(task: Any) -> list[tuple[str, Any]]:
    observables = getattr(task, 'observables', None)
    # Soccer has one dict for each player.
    groups = observables if isinstance(observables, (list, tuple)) else [observables]
    return [item for x in groups if isinstance(x, Mapping) for item in x.items()]


def _is_camera(observable: Any) -> bool:
    # If composer was never imported, nothing can be one of its cameras.
    module = sys.modules.get('dm_control.composer.observation.observable')
    return module is not None and isinstance(
        observable, (module.MJCFCamera, module.MujocoCamera)
    )
