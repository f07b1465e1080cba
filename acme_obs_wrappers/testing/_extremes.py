"""Sends a wrapper the extreme values that its inner specs allow."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.testing import _checker, _inspect, _spy, _values
from acme_obs_wrappers.testing._spy import expect
from acme_obs_wrappers.transforms import Leaf, Nest

MakeRig = Callable[[], _spy.Rig]
Edit = Callable[[Any], Any]
_ACCIDENTS = (AttributeError, LookupError, NameError, ZeroDivisionError)


def _numbers(environment: Any, roles: Sequence[str]) -> Iterator[tuple[Nest, Leaf]]:
    for role in roles:
        nest = Nest(getattr(environment, f'{role}_spec')(), role)
        for leaf in nest.leaves:
            if casting.is_real(leaf.dtype) and all(leaf.shape):
                yield nest, leaf


def _edited(nest: Nest, leaf: Leaf, edit: Edit, values: Any) -> Any:
    pairs = zip(nest.leaves, nest.flatten(values))
    finish = casting.plain if leaf.place.role == 'action' else np.asarray
    return nest.unflatten(
        finish(edit(value)) if x is leaf else value for x, value in pairs
    )


def _episode(rig: _spy.Rig, nest: Nest, leaf: Leaf, edit: Edit) -> list[Any]:
    """Plays an episode with one inner leaf edited, until the wrapper raises."""
    role = leaf.place.role

    def tamper(timestep: dm_env.TimeStep) -> dm_env.TimeStep:
        if (values := getattr(timestep, role)) is None:
            return timestep
        return timestep._replace(**{role: _edited(nest, leaf, edit, values)})

    rig.inner.tamper, timesteps = tamper, []
    # One leaf at a time, so that a valid error for one leaf hides no fault in another.
    try:
        with warnings.catch_warnings(), np.errstate(all='ignore'):
            warnings.simplefilter('ignore')
            timesteps.append(rig.reset())
            while len(timesteps) <= _spy.EPISODE_LENGTH and not timesteps[-1].last():
                timesteps.append(rig.step())
    except _ACCIDENTS as error:
        finding = f'a valid inner {leaf.label} near its limits raised {error!r}'
        raise AssertionError(finding) from error
    except Exception:  # Any other error counts as a deliberate rejection.
        pass
    return timesteps


def _swings(leaf: Leaf) -> Iterator[Edit]:
    """Edits that hold the minimum, hold the maximum, and alternate between both."""
    low, high = _values.ends(leaf)
    is_even = np.arange(low.size).reshape(leaf.shape) % 2 == 0
    mixed = [
        np.where(is_even, *x).astype(leaf.dtype) for x in ((low, high), (high, low))
    ]
    for frames in [low], [high], mixed:
        yield _in_turn(frames)


def _in_turn(frames: list[Array]) -> Edit:
    cycle = itertools.cycle(frames)
    return lambda _: next(cycle).copy()


def _has_finite_bounds(leaf: Leaf) -> bool:
    limits = bounds.of(leaf.spec)
    return limits is not None and all(np.isfinite(x).all() for x in limits)


def check_timesteps(make: MakeRig) -> None:
    """Checks that at each leaf's limits the wrapper fits its specs, or raises."""
    for nest, leaf in _numbers(make().inner, _inspect.ROLES):
        for edit in _swings(leaf):
            rig = make()
            run = _checker.Run(rig.wrapper)
            for timestep in _episode(rig, nest, leaf, edit):
                run.check_values(timestep)
            for (_, kind), fault in run.faults.items():
                # At the limits of a float, even correct arithmetic gives NaN.
                is_excused = kind == 'nan' and not _has_finite_bounds(leaf)
                expect(
                    is_excused, f'with the inner {leaf.label} at its limits, {fault}'
                )


def check_actions(make: MakeRig) -> None:
    """Raises unless actions at the wrapper's bounds are valid inside it."""
    for nest, leaf in _numbers(make().wrapper, ['action']):
        for edit in _swings(leaf) if _has_finite_bounds(leaf) else ():
            rig = make()
            run = _checker.Run(rig.wrapper)
            run.check_values(rig.reset())
            for _ in range(_spy.EPISODE_LENGTH):
                run.check_values(rig.step(_edited(nest, leaf, edit, rig.action())))
            run.raise_faults()


def check_integers(make: MakeRig) -> None:
    """Raises if an integer's high bits are lost, as in a cast that wraps around."""
    for nest, leaf in _numbers(make().inner, _inspect.ROLES):
        if leaf.dtype.kind in 'iu':
            _check_high_bits(make, nest, leaf)
            _check_sign(make, nest, leaf)


def _check_high_bits(make: MakeRig, nest: Nest, leaf: Leaf) -> None:
    """A result that depends on bit 31 but not bit 32 has wrapped, as for 16 and 8."""
    low, high = (x.astype(object) for x in _values.ends(leaf))
    # The fake's own values are within 128 of zero, or of a bound.
    room = np.min(high - np.maximum(low, 0)) - 128

    def record(shift: int) -> _spy.Record:
        rig, step = make(), leaf.dtype.type(shift)
        _episode(rig, nest, leaf, lambda x: np.asarray(x + step, leaf.dtype))
        return rig.record

    def heeding(shift: int) -> set[str]:
        shifted = record(shift)
        if len(shifted) < len(usual):  # The wrapper raised.
            return {label for snapshot in usual for label in snapshot}
        return {x for pair in zip(usual, shifted) for x in _inspect.differences(*pair)}

    usual = record(0)
    for bits in (x for x in (8, 16, 32) if 2**x <= room):
        for label in sorted(heeding(2 ** (bits - 1)) - heeding(2**bits)):
            dtype = next(x[label] for x in usual if label in x)[1]
            # A remainder by 256 that is kept in a wider integer is probably intended.
            is_intended = bits == 8 and dtype.kind in 'iu' and dtype.itemsize > 1
            expect(
                is_intended, f'{label} is unchanged when {leaf.label} is 2**{bits} more'
            )


def _check_sign(make: MakeRig, nest: Nest, leaf: Leaf) -> None:
    """A leaf that keeps ordinary values, but flips a limit's sign, has wrapped."""

    def first_values(edit: Edit) -> tuple[Any, Any]:
        rig = make()
        for timestep in _episode(rig, nest, leaf, edit)[:1]:
            sent, got = rig.inner.sent[0].values, _inspect.parts(timestep).values
            return sent.get(leaf.label), got.get(leaf.label)
        return None, None

    sent, usual = first_values(lambda x: x)
    if sent is None or not np.array_equal(sent, usual):
        return
    low, high = _values.ends(leaf)
    for end in high, low:
        got = first_values(_in_turn([end]))[1]
        turned = end.astype(f'{"u" if leaf.dtype.kind == "i" else "i"}{end.itemsize}')
        has_wrapped = np.array_equal(got, turned) and np.any((turned < 0) != (end < 0))
        expect(
            not has_wrapped, f'{leaf.label} turns {end.flat[0]} into {turned.flat[0]}'
        )
