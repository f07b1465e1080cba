"""Runs recorded episodes through the wrappers that live steps go through."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._dm_control import asking, cameras, simulators
from acme_obs_wrappers.adapters.gym_wrapper import GymWrapper
from acme_obs_wrappers.tools import _columns, _layers, _lockstep, _recording
from acme_obs_wrappers.tools._recording import LEAVE_IT_OUT, refusal
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest

__all__ = ['replay']

_BREAK_ROWS = ('repeats steps', 'drops steps', 'splits episodes')


def replay(
    wrap: Callable[[dm_env.Environment], dm_env.Environment],
    episode: Mapping[str, Any],
    *,
    like: dm_env.Environment,
) -> dict[str, Any]:
    """Returns what an agent on `wrap(like)` would have seen of a recorded episode.

    The values are the live chain's, bit for bit. The episode's last row counts as LAST.
    The data is never changed, and `like` is never reset or stepped.

    The recorded actions are those that `like` got. The returned ones are those that the
    agent would have sent, worked out by each transform's `inverse`. What a scaler
    rounded or clipped away is lost, so they can differ from a real agent's by that
    much. So can a previous action that is observed outside the scaler. A wrapper inside
    the scaler gets exactly the recorded action.

    Args:
        wrap: Takes an environment, and returns a chain around it. It is called once.
        episode: A dict, an open .npz file or an HDF5 group, of an episode of T steps.
            'observation' has T + 1 rows. 'action', 'reward' and 'discount' may be left
            out. Each has T rows, or T + 1 of which the first is a dummy. A nest is
            given as a nest of arrays, as keys such as 'observation/position', or as a
            list with a nest for each row. Other keys are ignored.
        like: An environment with the specs of the recording. They set the order of
            keys and the dtypes. Axes of length 1 are added or dropped to fit them.

    Returns:
        A dict with those of the four keys that `episode` has. Each holds a nest of
        fresh arrays, with T + 1 rows for 'observation' and T for the others.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The data does not fit the specs, or a wrapper cannot run on it. That
            is one that repeats or drops steps, ends the episode early, asks the
            simulator for anything, or changes actions and has no inverse.
    """
    if _layers.is_gym(_layers.of(like, 'like')[-1]):
        raise TypeError(
            'like must be a dm_env. Put GymWrapper around a Gym environment'
        )
    if not callable(wrap):
        raise TypeError(f'wrap must be a function of an environment, got {wrap!r:.80}')
    ask = asking.Asker(like).ask
    nests = {role: Nest(ask(role), role) for role in asking.ROLES}
    columns = _columns.read(episode, nests)
    _check_one_episode(columns, like)
    tape = _recording.Tape(nests, columns)
    recording = _recording.Recording(tape, nests, like)
    chain = _build(wrap, recording)
    missing = [role for role in nests if role not in columns]
    run = _lockstep.Lockstep(tape, _wrappers(chain, recording, like), missing)
    with _layers.intercepted(run.layers[:-1], run.watch):
        first = run.reset(nests['action'])
        results = {x: _Rows(chain, x, len(columns[x][0])) for x in columns}
        results['observation'].append(first.observation)
        for _ in range(tape.num_steps):
            action, timestep = run.step()
            for role, rows in results.items():
                rows.append(action if role == 'action' else getattr(timestep, role))
    return {role: rows.nest() for role, rows in results.items()}


def _check_one_episode(columns: Mapping[str, Sequence[Any]], like: Any) -> None:
    """In Gym and in the suite, only an episode's last step can have a discount of 0."""
    layers = [x for x in _layers.of(like) if not _layers.is_gym(x)]
    if not (simulators.is_suite(layers[0]) or type(layers[0]) is GymWrapper):
        return
    if not all(isinstance(x, TransformWrapper) for x in layers[1:]):
        return  # Someone else's wrapper may mark a lost life so.
    for column in columns.get('discount', ()):
        for row in np.flatnonzero(column[:-1] == 0):
            raise ValueError(
                f'discount is 0 at step {row + 1} of {len(column)}, which ends an '
                "episode. Replay each episode alone, or leave 'discount' out"
            )


def _build(wrap: Callable[[Any], Any], recording: _recording.Recording) -> Any:
    """Calls `wrap`, and names a camera that finds nothing to render."""
    try:
        return wrap(recording)
    except TypeError as error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if cameras.renders_each_timestep(layer := frame.f_locals.get('self')):
                raise refusal(layer, f'it renders. {LEAVE_IT_OUT}') from error
        raise


def _wrappers(chain: Any, recording: Any, like: Any) -> Sequence[Any]:
    """A chain's wrappers, innermost first. Refuses those that say they will not do."""
    layers = _layers.of(chain, 'The result of wrap')
    for layer in filter(_layers.is_gym, layers):
        raise refusal(layer, f"only a dm_env's wrappers can. {LEAVE_IT_OUT}")
    if layers[0] is _layers.of(like)[0]:
        raise refusal(None, 'it wraps `like`, and not the environment that it got')
    wrappers = [layer for layer in layers if layer is not recording]
    for layer in wrappers:
        effects = layer.order_effects() if isinstance(layer, TransformWrapper) else ()
        for effect in filter(_BREAK_ROWS.__contains__, effects):
            raise refusal(layer, f'it {effect}. {LEAVE_IT_OUT}')
    return wrappers


class _Rows:
    """The columns of one role of the result, filled row by row."""

    def __init__(self, chain: Any, role: str, count: int) -> None:
        self._nest = nest = Nest(getattr(chain, f'{role}_spec')(), role)
        self._columns = [np.empty((count, *x.shape), x.dtype) for x in nest.leaves]
        self._count = 0

    def append(self, values: Any) -> None:
        nest = self._nest
        for leaf, column, value in zip(
            nest.leaves, self._columns, nest.flatten(values)
        ):
            column[self._count, ...] = leaf.read(value)
        self._count += 1

    def nest(self) -> Any:
        return self._nest.unflatten(self._columns)
