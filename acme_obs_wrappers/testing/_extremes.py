"""Sends a wrapper the extreme values that its inner specs allow."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tree  # type: ignore[import-untyped]

from acme_obs_wrappers._arrays import casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.testing import _checker, _inspect
from acme_obs_wrappers.testing._rig import EPISODE_LENGTH, Edit, Record, Rig, expect
from acme_obs_wrappers.transforms import Leaf, Nest

MakeRig = Callable[[], Rig]
_ACCIDENTS = (AttributeError, LookupError, NameError, ZeroDivisionError)


def _numbers(environment: Any, roles: Sequence[str]) -> Iterator[Leaf]:
    """The leaves that contain real numbers."""
    for role in roles:
        leaves = Nest(getattr(environment, f'{role}_spec')(), role).leaves
        yield from (x for x in leaves if casting.is_real(x.dtype) and all(x.shape))


def _edited(leaf: Leaf, edit: Edit, values: Any) -> Any:
    """A nest of values with one leaf edited."""
    return tree.map_structure_with_path(
        lambda path, x: edit(x) if path == leaf.place.keys else x, values
    )


def _episode(rig: Rig, leaf: Leaf, edit: Edit) -> list[Any]:
    """Plays an episode with one inner leaf edited, until the wrapper raises."""
    # One leaf at a time, so that a valid error for one leaf hides no fault in another.
    rig.inner.edits[leaf.place.role] = lambda values: _edited(leaf, edit, values)
    timesteps = []
    try:
        with warnings.catch_warnings(), np.errstate(all='ignore'):
            warnings.simplefilter('ignore')
            timesteps.append(rig.reset())
            while len(timesteps) <= EPISODE_LENGTH and not timesteps[-1].last():
                timesteps.append(rig.step())
    except _ACCIDENTS as error:
        finding = f'a valid inner {leaf.label} near its limits raised {error!r}'
        raise AssertionError(finding) from error
    except Exception:  # Any other error counts as a deliberate rejection.
        pass
    return timesteps


def _ends(leaf: Leaf) -> list[Array]:
    """A leaf's lowest and highest values: its bounds, or its dtype's limits."""
    limits = casting.limits(leaf.dtype)
    ends = (np.clip(x, *limits) for x in leaf.bounds or limits)
    return [np.broadcast_to(x, leaf.shape).astype(leaf.dtype) for x in ends]


def _swings(leaf: Leaf) -> Iterator[Edit]:
    """Edits that hold the minimum, hold the maximum, and alternate between both."""
    low, high = _ends(leaf)
    is_even = np.arange(low.size).reshape(leaf.shape) % 2 == 0
    mixed = np.where(is_even, low, high), np.where(is_even, high, low)
    for frames in [low], [high], mixed:
        yield _in_turn(leaf, frames)


def _in_turn(leaf: Leaf, frames: Sequence[Any]) -> Edit:
    """An edit that gives a copy of each frame in turn. A scalar action is no array."""
    cycle = itertools.cycle(frames)
    finish = casting.plain if leaf.place.role == 'action' else np.asarray
    return lambda _: finish(np.array(next(cycle), leaf.dtype))


def _has_finite_bounds(leaf: Leaf) -> bool:
    return leaf.bounds is not None and all(np.isfinite(x).all() for x in leaf.bounds)


def check_timesteps(make: MakeRig) -> None:
    """Checks that at each leaf's limits the wrapper fits its specs, or raises."""
    for leaf in _numbers(make().inner, _inspect.ROLES):
        when = f'with the inner {leaf.label} at its limits'
        # At the limits of a float, even correct arithmetic gives NaN.
        allow_nan = not _has_finite_bounds(leaf)
        for edit in _swings(leaf):
            rig = make()
            timesteps = _episode(rig, leaf, edit)
            _checker.assert_values_fit(rig.wrapper, timesteps, when, allow_nan)


def check_actions(make: MakeRig) -> None:
    """Raises unless actions at the wrapper's bounds are valid inside it."""
    for leaf in filter(_has_finite_bounds, _numbers(make().wrapper, ['action'])):
        for edit in _swings(leaf):
            rig = make()
            rig.reset()
            actions = (_edited(leaf, edit, rig.action()) for _ in range(EPISODE_LENGTH))
            when = f'with {leaf.label} at its bounds'
            _checker.assert_values_fit(rig.wrapper, map(rig.step, actions), when)


def check_integers(make: MakeRig) -> None:
    """Raises if an integer's high bits are lost, as in a cast that wraps around."""
    for leaf in _numbers(make().inner, _inspect.ROLES):
        if leaf.dtype.kind in 'iu':
            _check_high_bits(make, leaf)
            _check_sign(make, leaf)


def _check_high_bits(make: MakeRig, leaf: Leaf) -> None:
    """A result that depends on bit 31 but not bit 32 has wrapped, as for 16 and 8."""
    low, high = (x.astype(object) for x in _ends(leaf))
    # The fake's own values are within 128 of zero, or of a bound.
    room = np.min(high - np.maximum(low, 0)) - 128

    def record(shift: int) -> Record:
        rig, step = make(), leaf.dtype.type(shift)
        _episode(rig, leaf, lambda x: np.asarray(x + step, leaf.dtype))
        return rig.record

    def heeding(shift: int) -> set[Place]:
        shifted = record(shift)
        if len(shifted) < len(usual):  # The wrapper raised.
            return {place for snapshot in usual for place in snapshot}
        return {x for pair in zip(usual, shifted) for x in _inspect.differences(*pair)}

    usual = record(0)
    for bits in (x for x in (8, 16, 32) if 2**x <= room):
        for place in sorted(heeding(2 ** (bits - 1)) - heeding(2**bits), key=str):
            dtype = next(x[place] for x in usual if place in x)[1]
            # A remainder by 256 that is kept in a wider integer is probably intended.
            is_intended = bits == 8 and dtype.kind in 'iu' and dtype.itemsize > 1
            finding = f'{place} is unchanged when {leaf.label} is 2**{bits} more'
            expect(is_intended, finding)


def _check_sign(make: MakeRig, leaf: Leaf) -> None:
    """A leaf that keeps ordinary values, but flips a limit's sign, has wrapped."""

    def result(frame: Any) -> Any:
        """The leaf in the wrapper's FIRST timestep, or None if there is none."""
        played = _episode(make(), leaf, _in_turn(leaf, [frame]))
        found = _inspect.parts(played[0]).values if played else {}
        return found.get(leaf.place._replace(rank=()))

    low, high = _ends(leaf)
    ordinary = np.clip(7, low, high)
    if not np.array_equal(result(ordinary), ordinary):
        return
    for end in high, low:
        turned = end.astype(f'{"u" if leaf.dtype.kind == "i" else "i"}{end.itemsize}')
        if np.any((turned < 0) != (end < 0)):
            finding = f'{leaf.label} turns {end.flat[0]} into {turned.flat[0]}'
            expect(not np.array_equal(result(end), turned), finding)
