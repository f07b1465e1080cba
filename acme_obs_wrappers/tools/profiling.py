"""Times each layer of a chain."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers.tools import _layers, _player, _table

__all__ = ['Profile', 'ProfileRow', 'profile']

_OUTERMOST = -1  # That layer's depth. The intercepted layers inside it count from 0.


class ProfileRow(NamedTuple):
    """One layer's mean cost for one step of the whole chain.

    Attributes:
        name: The name of the layer's class.
        calls: How often the layer's `step` was called.
        seconds: The time spent in the layer itself, excluding the inner layers.
    """

    name: str
    calls: float
    seconds: float


@dataclasses.dataclass(frozen=True, repr=False)
class Profile:
    """The result of `profile`, which prints as a table.

    Attributes:
        rows: One row for each layer, innermost first.
        notes: Which layers could not be timed separately.
    """

    rows: Sequence[ProfileRow]
    notes: Sequence[str]

    @property
    def seconds(self) -> float:
        """The time of one step of the whole chain."""
        return sum(row.seconds for row in self.rows)

    def __repr__(self) -> str:
        table = [('Layer', 'Calls', 'Microseconds', 'Share')]
        for name, calls, seconds in *self.rows, ('One step', 1, self.seconds):
            share = seconds / (self.seconds or 1)
            bar = '#' * round(20 * share) if len(table) <= len(self.rows) else ''
            numbers = f'{calls:5.3g}', f'{seconds * 1e6:12,.1f}', f'{share:5.0%} {bar}'
            table.append((name, *numbers))
        return _table.lay_out(table, self.notes)


def profile(environment: Any, *, num_steps: int = 200) -> Profile:
    """Plays random actions and times each layer, to find what makes a chain slow.

    The chain runs as it does in training, so an image that it normally skips is
    skipped here too. Resets are not timed. The episodes are real ones: a video recorder
    in the chain records them, and running statistics learn from them. Reset the chain
    afterwards.

    Args:
        environment: Any dm_env or Gym environment, whoever wrote its wrappers.
        num_steps: How many steps of the whole chain to average over.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: `num_steps` is below 1.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> env = aow.ActionRepeatWrapper(testing.FakeEnvironment({}), 2)
        >>> result = aow.profile(env, num_steps=10)
        >>> [(row.name, row.calls) for row in result.rows]
        [('FakeEnvironment', 2.0), ('ActionRepeatWrapper', 1.0)]
    """
    num_steps = checks.integer('num_steps', num_steps, minimum=1)
    player, random = _player.Player(environment), np.random.default_rng(0)
    # Each layer's steps and their time, including the inner layers', by its depth.
    calls: dict[int, float] = collections.defaultdict(float)
    seconds: dict[int, float] = collections.defaultdict(float)

    def timed(depth: int, step: _layers.Step, action: Any) -> Any:
        start = time.perf_counter()
        result = step(action)
        seconds[depth] += time.perf_counter() - start
        calls[depth] += 1
        return result

    while calls[_OUTERMOST] < num_steps:
        player.reset()
        draw = player.drawer(random)
        layers = _layers.of(environment)  # A reset may bring another simulator.
        with _layers.intercepted(layers[-2::-1], timed):
            while calls[_OUTERMOST] < num_steps and not player.has_ended:
                player.fields(timed(_OUTERMOST, environment.step, draw()))
    rows, inside = [], 0.0
    for depth, layer in zip(reversed(range(_OUTERMOST, len(layers) - 1)), layers):
        own = max(seconds[depth] / num_steps - inside, 0)  # A bypassed layer has none.
        inside += own
        rows.append(ProfileRow(_layers.name(layer), calls[depth] / num_steps, own))
    # A layer has no calls if it is bypassed, as on the fast path of `AtariWrapper`.
    runs = [list(x) for _, x in itertools.groupby(rows, lambda row: row.calls > 0)]
    notes = (
        f'{outer.name} takes a direct path, which cannot be timed in parts. Its row '
        f'includes the time of {", ".join(row.name for row in inner)}.'
        for inner, (outer, *_) in zip(runs, runs[1:])
        if outer.calls
    )
    return Profile(tuple(rows), tuple(notes))
