"""Takes the cameras out of an environment."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import dm_env

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import selection
from acme_obs_wrappers._dm_control import cameras
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Keys, Leaf, Nest, Transform

__all__ = ['RemoveVisionWrapper', 'disable_cameras']

_USUAL_KEYS = ('walker/egocentric_camera', 'pixels')


class RemoveVisionWrapper(TransformWrapper):
    """Drops the cameras from the observation and its spec, and keeps all the rest.

    Use it for an agent that learns from state. The dropped images are not rendered, and
    all other values stay bit-identical. A camera is still rendered if it has a buffer,
    a delay, an update interval, an aggregator or a corruptor, or if a wrapper further
    in might read it, as a frame stack or another library's wrapper might.

    For those cases, `stop_rendering` switches the camera off in the composer task, from
    the next reset on, even if the task makes its cameras anew for each episode.
    Whatever drew random numbers for that camera then draws fewer, so its later numbers
    differ. That is the task, if the camera has random noise or timing, or a wrapper
    further in that adds noise or a random delay to every leaf.

    In these cases `stop_rendering` leaves the camera on, and warns once:

    - The image is not a composer task's, as under dm_control's `pixels.Wrapper`.
    - The task shows the same camera under a second key.
    - One of our wrappers further in selects it by `keys` or `key`.
    - A wrapper further in adds leaves other than by `Nest.extend`, or returns the same
      spec object each time.

    It also has no lasting effect if the inner environment builds a new composer
    environment for each episode. There, call `disable_cameras` on each task instead.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> spec = {
        ...     'pixels': specs.Array((84, 84, 3), 'uint8'),
        ...     'height': specs.Array((), float),
        ... }
        >>> env = aow.RemoveVisionWrapper(testing.FakeEnvironment(spec))
        >>> list(env.reset().observation)
        ['height']
    """

    not_pickled = ('_must_find', '_dropped')
    _dropped: Collection[cameras.Address] = ()  # As of the latest inner specs.
    _must_find = False  # True during construction: later, a camera may have stopped.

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
            keys: Paths or globs of the leaves to drop, which may vanish at a later
                reset. By default they are `walker/egocentric_camera`, `pixels`,
                whatever our pixel wrappers rendered, and composer's cameras. Those are
                known by their type, and never guessed from a shape.
            stop_rendering: Whether to also switch the dropped cameras off.
            missing_ok: Whether to accept finding nothing to drop. Then `keys` may
                match nothing, or be empty.

        Raises:
            TypeError: An argument has the wrong type.
            ValueError: There is nothing to drop, or nothing would be left.
        """
        missing_ok = checks.flag('missing_ok', missing_ok)
        self._has_warned, self._must_find = False, not missing_ok
        super().__init__(
            environment,
            keys=selection.patterns('keys', keys),
            stop_rendering=checks.flag('stop_rendering', stop_rendering),
            missing_ok=missing_ok,
        )
        self._must_find = False

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Drops the cameras."""
        nest = inner['observation']
        dropped = self._find(nest.leaves)
        if self._must_find and not dropped:
            raise ValueError(
                f'Found no camera to remove among {nest.paths}. '
                'Name it with keys, or pass missing_ok=True'
            )
        if dropped and len(dropped) == len(nest.leaves):
            raise ValueError(
                f'Removing {sorted(nest.paths)} would leave nothing to observe. '
                'Name fewer images with keys, or leave this wrapper out'
            )
        drop, before = nest.drop(dropped), self._dropped
        self._dropped = {x.place.keys for x in dropped}
        if not (dropped and self._arguments['stop_rendering']):
            return {'observation': drop}
        if self._dropped != before:  # Each call adds a hook to the task's resets.
            self._stop_rendering(dropped)
        keep = Nest(drop.spec).drop()

        def drop_if_there(observation: Any) -> Any:
            # A wrapper further in may go on listing a camera that has stopped.
            try:
                return drop.apply(observation)
            except ValueError:
                return keep.apply(observation)

        return {'observation': Transform(drop.spec, drop_if_there)}

    def _find(self, leaves: Sequence[Leaf]) -> set[Leaf]:
        if self._arguments['keys'] is not None:
            return selection.match(leaves, self._arguments['keys'], self._must_find)
        observables = cameras.observables(getattr(self._environment, 'task', None))
        names = {keys[-1] for keys, x in observables.items() if cameras.is_camera(x)}
        found = {
            x for x in leaves if x.path in names or (x.axes and x.axes.is_rendered)
        }
        return found | selection.match(leaves, _USUAL_KEYS, strict=False)

    def _stop_rendering(self, dropped: set[Leaf]) -> None:
        running = cameras.stop(self._environment, self._dropped)
        if running and not self._has_warned:
            self._has_warned = True
            paths = selection.paths([x for x in dropped if x.place.keys in running])
            reasons = '; '.join(sorted(set(running.values())))
            warnings.warn(
                f'stop_rendering cannot switch off {sorted(paths)}, which will be '
                f'rendered and then dropped: {reasons}',
                stacklevel=7,  # The constructor's caller.
            )


def disable_cameras(task: Any) -> list[str]:
    """Switches off a composer task's cameras, so that it renders nothing.

    `composer.Environment(task)` renders as it is constructed. So to run with no OpenGL,
    call this before that.

    Args:
        task: A `composer.Task`.

    Returns:
        The keys of the observables that were on and are now off.

    Raises:
        TypeError: `task` is not a composer task.
        ValueError: The task makes its cameras anew each time, switched on.

    Example:
        >>> from dm_control import composer
        >>> from dm_control.manipulation import reach
        >>> import acme_obs_wrappers as aow
        >>> task = reach.reach_site_vision()
        >>> aow.disable_cameras(task)
        ['front_close']
        >>> env = composer.Environment(task)
    """
    if not hasattr(task, 'observables'):
        raise TypeError(f'task must be a composer task, with observables; got {task!r}')
    observables = cameras.observables(task).items()
    on = [keys for keys, x in observables if cameras.is_camera(x) and x.enabled]
    if left := [keys[-1] for keys in cameras.switch_off(task, on)]:
        raise ValueError(
            f'Cannot switch off {left}: the task makes them anew each time. Switch '
            'them off where the task makes them'
        )
    return list(dict.fromkeys(keys[-1] for keys in on))
