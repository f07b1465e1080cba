"""The specs of a discounted sum of rewards, and of a product of discounts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import Leaf


def discount_for(reward: Leaf, discounts: Sequence[Leaf]) -> Leaf:
    """The discount that goes with a reward."""
    for discount in discounts:
        ours, its = reward.place, discount.place
        is_above = (
            ours.names[: len(its.names)] == its.names
            and ours.positions[: len(its.positions)] == its.positions
        )
        lengths = zip(reversed(discount.shape), reversed(reward.shape))
        broadcasts = len(discount.shape) <= len(reward.shape) and all(
            length in (1, other) for length, other in lengths
        )
        if is_above and broadcasts:
            return discount
    raise ValueError(
        f'{reward.label}: expected one discount for all rewards, or one in the same '
        f'place, to fit shape {reward.shape}; got '
        + ', '.join(f'{x.label} of shape {x.shape}' for x in discounts)
    )


def _keeps_to_protocol(discount: Leaf) -> bool:
    """Whether discounts are in [0, 1]. Bounds on the totals hold only then."""
    low, high = bounds.of(discount.spec) or (0, 1)
    return bool(np.all(low >= 0) and np.all(high <= 1))


def sum_spec(reward: Leaf, discount: Leaf, count: int) -> specs.Array:
    """The spec of a discounted sum of up to `count` rewards."""
    # A discounted sum of integers need not be one.
    dtype = reward.dtype if reward.dtype.kind in 'fc' else np.dtype(np.float64)
    limits = bounds.of(reward.spec) if _keeps_to_protocol(discount) else None
    if limits and count > 1:
        low, high = (x.astype(float) for x in limits)
        limits = 0 - _most(-low, count, dtype), _most(high, count, dtype)
    return bounds.rewrite(reward.spec, reward.shape, dtype, limits)


def _most(term: Array, count: int, dtype: np.dtype[Any]) -> Array:
    """What no rounded sum of `count` discounted terms can exceed."""
    with np.errstate(all='ignore'):
        total = np.asarray(np.where(term > 0, term * count, term))
        unit = np.spacing(casting.round_toward(total, dtype, np.inf)).astype(float)
        # Each addition may round up by a unit, unless all partial sums are exact.
        rounds = (term > 0) & np.isfinite(unit) & (term % unit != 0) & (count > 2)
        total = np.where(rounds, total + count * unit, total)
    return casting.round_toward(total, dtype, np.inf)


def product_spec(discount: Leaf, count: int) -> specs.Array:
    """The spec of a product of up to `count` discounts."""
    limits = bounds.of(discount.spec) if _keeps_to_protocol(discount) else None
    limits = bounds.with_zero(limits) if count > 1 else limits
    return bounds.rewrite(discount.spec, discount.shape, discount.dtype, limits)
