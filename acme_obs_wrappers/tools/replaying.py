"""Runs recorded episodes through the wrappers that live steps go through."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import dm_env

from acme_obs_wrappers import _chains
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers._engine.inner_specs import InnerSpecs
from acme_obs_wrappers.adapters.gym_wrapper import GymWrapper
from acme_obs_wrappers.observations.normalize import NormalizeObservationWrapper
from acme_obs_wrappers.observations.normalizer import NormalizingWrapper
from acme_obs_wrappers.tools import _columns, _layers
from acme_obs_wrappers.tools._columns import Table
from acme_obs_wrappers.tools._lockstep import Lockstep
from acme_obs_wrappers.tools._recording import LEAVE_IT_OUT, Recording, Tape
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Nest

__all__ = ['replay']


def replay(
    wrap: Callable[[dm_env.Environment], dm_env.Environment],
    episode: Mapping[str, Any],
    *,
    like: dm_env.Environment,
    layout: Literal['dummy_first', 'dummy_last', 'no_last_observation'] | None = None,
) -> dict[str, Any]:
    """Runs a recorded episode through your wrappers, for offline learning.

    The result is bit-identical to what an agent on `wrap(like)` would have seen live.
    The episode's last step counts as LAST. The data is never changed, and `like` is
    never reset or stepped.

    The recorded actions are those that `like` received. The returned actions are those
    that the agent would have sent, computed by each transform's `inverse`. Wrappers
    inside a `CanonicalSpecWrapper` receive exactly the recorded actions. But scaling
    rounds and may clip, so the returned actions, and those that wrappers further out
    observe, can differ from the real agent's:

    - A float32 action that was scaled and saved in float64 comes back exactly, unless
      it was very near zero.
    - An action that was scaled or saved in its own precision differs in its last bits.
    - An action beyond 1 that was clipped comes back as 1.

    Marker columns are checked, and never used to choose a layout. They are `step_type`,
    `is_first`, `is_last`, `is_terminal`, `start_of_episode`, `terminals`, `timeouts`,
    `terminations`, `truncations` and `dones`. On Gym and suite tasks, a discount of 0
    also marks an episode's end.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> like = testing.FakeEnvironment(specs.Array((), float))
        >>> episode = {'observation': [1.0, 2.0, 3.0], 'reward': [5.0, 7.0, 0.0]}
        >>> def wrap(env):
        ...     return aow.FrameStackingWrapper(env, 2)
        >>> data = aow.replay(wrap, episode, like=like, layout='dummy_last')
        >>> data['observation'].tolist()
        [[0.0, 1.0], [1.0, 2.0], [2.0, 3.0]]
        >>> data['reward'].tolist()
        [5.0, 7.0]

    Args:
        wrap: Takes an environment, and returns a chain around it. It is called once,
            or twice if a normaliser's statistics are still empty, to check that they
            were made outside `wrap`.
        episode: One episode of T steps, as a dict, an open .npz file or an HDF5 group.
            It has 'observation', and any of 'action', 'reward' and 'discount'. A nest
            is given as a nest of arrays, as keys such as 'observation/position', or as
            a list with a nest for each row. Other keys are left out of the result.
        like: An environment with the specs of the recording. The specs set the order
            of keys and the dtypes, and axes of length 1 are added or dropped to fit
            them. Integers and images must be within their bounds.
        layout: How the rows of the observations line up with the others.

            - None: There are T + 1 observations, and T of the others.
            - 'dummy_first': There are T + 1 of each. The first action, reward and
              discount are ignored.
            - 'dummy_last': There are T + 1 of each. The last action, reward and
              discount are ignored.
            - 'no_last_observation': There are T of each. In the last step, wrappers
              receive the latest observation again. That copy is not returned, and
              normalisers do not learn from it. If a `StepWrapper` of your own, or
              another library's wrapper, changes the last reward or discount, `replay`
              raises `ValueError`, because the new value may come from that copy.

    Returns:
        A dict with those of the four keys that `episode` has, each with a nest of fresh
        arrays. There are T actions, rewards and discounts, and as many observations as
        were given. Row t of the actions and rewards follows observation t.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: The data does not fit the specs or the layout, or is not one episode
            from its start. Or a wrapper cannot run on data, because it repeats or drops
            steps, ends the episode early, asks the simulator for anything, changes
            actions without an inverse, or learns statistics that `wrap` made.
    """
    if _layers.is_gym(_layers.of(like, 'like')[-1]):
        raise TypeError(
            'like must be a dm_env. Put GymWrapper around a Gym environment'
        )
    if not callable(wrap):
        raise TypeError(f'wrap must be a function of an environment, got {wrap!r:.80}')
    if not isinstance(episode, Mapping):
        raise TypeError(f'episode must be a mapping, got a {type(episode).__name__}')
    nests = dict(InnerSpecs(like, {}))  # With what is known of the images' axes.
    tables, rows = _columns.read(episode, nests, layout)
    rows.check_markers(episode, _ends_at_zero_discount(like))
    tape = Tape(tables, rows)
    wrappers = _build(wrap, tape, nests, like)
    empty = [x for x in _normalizers(wrappers) if not x.statistics.count]
    # Empty statistics are the caller's only if a second chain gets the same ones.
    others = _normalizers(_build(wrap, tape, nests, like)) if empty else []
    for layer in empty:
        if not any(x.statistics is layer.statistics for x in others):
            raise tape.cannot_run(
                layer,
                'its statistics would start afresh for each episode. Make one '
                'RunningStatistics outside wrap, and pass it as `statistics`',
            )
    return _play(tape, wrappers)


def _ends_at_zero_discount(like: Any) -> bool:
    """Whether a discount of 0 always ends an episode, as on Gym and suite tasks.

    Another library's wrapper may mark a lost life with such a discount.
    """
    task, *wrappers = (x for x in _layers.of(like) if not _layers.is_gym(x))
    is_known = _chains.is_suite(task) or type(task) is GymWrapper
    return is_known and all(isinstance(x, TransformWrapper) for x in wrappers)


def _build(wrap: Any, tape: Tape, nests: Mapping[str, Nest], like: Any) -> list[Any]:
    """Returns the layers of a new chain around the tape, innermost first."""
    recording = Recording(tape, nests, like)
    layers = _layers.of(wrap(recording), 'The result of wrap')
    if layers[0] is _layers.of(like)[0]:
        raise tape.cannot_run(None, 'it wraps `like`, and not the environment it got')
    for layer in layers:
        if _layers.is_gym(layer):
            raise tape.cannot_run(layer, f'it is not a dm_env. {LEAVE_IT_OUT}')
    return [x for x in layers if x is not recording] or [recording]


def _play(tape: Tape, wrappers: Sequence[Any]) -> dict[str, Any]:
    run = Lockstep(tape, wrappers)
    with _layers.intercepted(run.layers[:-1], run.take):
        first, results = run.reset(), {}
        for role in tape.tables.keys() - {'action'}:
            count = tape.last_row + 1 if role == 'observation' else tape.num_steps
            spec = getattr(wrappers[-1], f'{role}_spec')()
            results[role] = Table.empty(Nest(spec, role), count)
        results['observation'].put(0, first.observation)
        for row in range(tape.num_steps):
            if row == tape.last_row:
                _stop_learning_observations(wrappers)
            timestep = run.step()
            for role, table in results.items():
                if role != 'observation':
                    table.put(row, getattr(timestep, role))
                elif row < tape.last_row:
                    table.put(row + 1, timestep.observation)
    run.check_actions()
    for table in run.actions[-1:]:  # Its columns may be the caller's own arrays.
        results['action'] = Table(table.nest, list(map(copy_of, table.columns)))
    return {x: results[x].nest.unflatten(results[x].columns) for x in tape.tables}


def _normalizers(wrappers: Sequence[Any]) -> list[Any]:
    return [x for x in wrappers if isinstance(x, NormalizingWrapper)]


def _stop_learning_observations(wrappers: Sequence[Any]) -> None:
    """Goes from the outside in, as `frozen` is also set on normalisers further in."""
    for layer, was_frozen in [(x, x.frozen) for x in _normalizers(wrappers)][::-1]:
        layer.frozen = was_frozen or isinstance(layer, NormalizeObservationWrapper)
