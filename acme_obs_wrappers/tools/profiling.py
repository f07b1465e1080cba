"""Times each layer of a chain."""

from __future__ import annotations

import collections
import dataclasses
import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_obs_wrappers import _chains, checks
from acme_obs_wrappers._dm_control import cameras, simulators
from acme_obs_wrappers.adapters.atari import AtariWrapper
from acme_obs_wrappers.observations.select import SelectObservationsWrapper
from acme_obs_wrappers.remove_vision import RemoveVisionWrapper
from acme_obs_wrappers.tools import _layers, _outlines, _player, _table

__all__ = ['Profile', 'ProfileRow', 'profile']

_REMOVERS = (RemoveVisionWrapper, SelectObservationsWrapper)
_SHORTEST_SIDE = 16


class ProfileRow(NamedTuple):
    """What one layer did, for one step of the whole chain.

    Attributes:
        name: The name of the layer's class.
        calls: How often its `step` was called.
        seconds: The time spent in the layer itself, without those inside it.
    """

    name: str
    calls: float
    seconds: float


@dataclasses.dataclass(frozen=True, repr=False)
class Profile:
    """What `profile` found. It prints as a table.

    Attributes:
        rows: One for each layer, innermost first.
        notes: What wastes time, and which layers could not be timed apart.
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
    """Plays random actions, and finds how long each layer takes for one step.

    Resets are not timed. The episodes are real ones, which a recorder or running
    statistics in the chain will see. Afterwards each layer is as it was, and the chain
    needs a `reset`.

    Args:
        environment: Any dm_env or Gymnasium environment, whoever wrote its wrappers.
        num_steps: How many steps of the whole chain to take the mean over.

    Raises:
        TypeError: An argument has the wrong type.
        ValueError: `num_steps` is below 1.
    """
    _layers.of(environment)
    num_steps = checks.integer('num_steps', num_steps, minimum=1)
    player, random = _player.Player(environment), np.random.default_rng(0)
    timers: dict[int, _Timer] = collections.defaultdict(_Timer)  # From the outside in.
    step = timers[0].around(environment.step)
    while timers[0].calls < num_steps:
        player.reset()
        draw, has_ended = player.drawer(random), False
        layers = _layers.of(environment)  # A reset may bring another simulator.
        with _layers.intercepted(layers[-2::-1], lambda i, x: timers[i + 1].around(x)):
            while timers[0].calls < num_steps and not has_ended:
                has_ended = player.has_ended(player.fields(step(draw())))
    rows = tuple(_rows(layers, [timers[i] for i in range(len(layers))][::-1]))
    return Profile(rows, (*_lost_images(layers, rows), *_paths(layers, rows)))


class _Timer:
    """Counts a layer's steps, and adds up their time with that of the layers inside."""

    def __init__(self) -> None:
        self.calls, self.seconds = 0, 0.0

    def around(self, step: _layers.Step) -> _layers.Step:
        now = time.perf_counter

        def timed(action: Any) -> Any:
            start = now()
            result = step(action)
            self.seconds += now() - start
            self.calls += 1
            return result

        return timed


def _rows(layers: Sequence[Any], timers: Sequence[_Timer]) -> Iterator[ProfileRow]:
    """Takes from each layer's time that of the next one in that was called."""
    num_steps, inside = timers[-1].calls, 0.0
    for layer, timer in zip(layers, timers):
        total = max(timer.seconds, inside)
        own, inside = total - inside, total
        yield ProfileRow(_layers.name(layer), timer.calls / num_steps, own / num_steps)


def _lost_images(layers: Sequence[Any], rows: Sequence[ProfileRow]) -> Iterator[str]:
    """Finds each layer whose images are removed, or lost in a repeat before a stack."""
    timed = [i for i, row in enumerate(rows) if row.calls]
    for source in filter(lambda i: _renders(layers, i), timed):
        for index in (i for i in timed if i > source):
            if _removes_images(layers, index):
                yield (
                    f'{rows[index].name} throws away every image of '
                    f'{rows[source].name}. Leave the camera out, or use '
                    "RemoveVisionWrapper's stop_rendering."
                )
                break
            if (count := rows[source].calls / rows[index].calls) > 1:
                remedy = f'Put it outside {rows[index].name}'
                if simulators.is_composer(layers[source]):
                    remedy = (
                        "Stop its cameras with RemoveVisionWrapper's stop_rendering, "
                        'and put a MujocoPixelWrapper outside the repeat'
                    )
                yield (
                    f'{rows[source].name} renders {count:.3g} times for each step of '
                    f'{rows[index].name}, and a repeat throws away all images but the '
                    f'last. {remedy}.'
                )
            if count > 1 or _keeps_frames(layers[index]):
                break


def _renders(layers: Sequence[Any], index: int) -> bool:
    layer = layers[index]
    if cameras.renders_each_timestep(layer):
        return True
    # Someone else's camera shows in the specs: an image appears.
    is_foreign = index > 0 and not isinstance(layer, _chains.OurWrapper)
    return is_foreign and _has_images(layer) and not _has_images(layers[index - 1])


def _removes_images(layers: Sequence[Any], index: int) -> bool:
    inner, layer = layers[index - 1 : index + 1]
    return isinstance(layer, _REMOVERS) and _has_images(inner) > _has_images(layer)


def _has_images(layer: Any) -> bool:
    """Whether a leaf is a grid of bytes, or a large grid of any numbers."""
    for part in _outlines.outline(layer).values():
        shortest = 1 if part.form.endswith('uint8') else _SHORTEST_SIDE
        if sum(length >= shortest for length in part.shape or ()) >= 2:
            return True
    return False


def _keeps_frames(layer: Any) -> bool:
    if not isinstance(layer, _chains.OurWrapper):
        return False
    states = layer._engine_runner.pipeline(layer).by_path.items()
    return any(path[1] == 'observation' and not x.lasting for path, x in states)


def _paths(layers: Sequence[Any], rows: Sequence[ProfileRow]) -> Iterator[str]:
    """Says which layers were passed over, and whether a game took its slower path."""
    passed_over: list[str] = []
    for layer, row in zip(layers, rows):
        if not row.calls:
            passed_over.append(row.name)
            continue
        if passed_over:
            yield (
                f'{row.name} takes a direct path, which cannot be timed in parts. Its '
                f'row has the time of {", ".join(passed_over)}.'
            )
        passed_over = []
        if (
            isinstance(layer, AtariWrapper)
            and rows[0].calls
            and hasattr(layers[0], 'ale')
        ):
            yield (
                f'{row.name} took its slower path, through every layer. It plays the '
                'emulator directly only if no other wrapper could change a frame.'
            )
