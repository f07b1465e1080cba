"""A discounted sum of rewards and a product of discounts: their specs and values."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting, timesteps
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.transforms import Leaf, Nest


class Totals:
    """Adds up timesteps, in 64 bits.

    Attributes:
        rewards: The specs of the sum of up to `count` steps.
        discounts: The specs of their product.
        empty: The reward and the discount of no steps. Nothing edits them.
    """

    def __init__(self, inner: Mapping[str, Nest], count: int) -> None:
        rewards, discounts = self._inner = inner['reward'], inner['discount']
        self._pairs = [(x, _discount_for(x, discounts.leaves)) for x in rewards.leaves]
        sums = (_sum_spec(*pair, count) for pair in self._pairs)
        products = (_product_spec(x, count) for x in discounts.leaves)
        self.rewards = Nest(rewards.unflatten(sums), 'reward')
        self.discounts = Nest(discounts.unflatten(products), 'discount')
        self.empty = rewards.fill(0), discounts.fill(1)
        # One float of each, as is usual, is far faster in Python's own arithmetic.
        self._is_scalar = _is_one_float(rewards.spec) and _is_one_float(discounts.spec)
        if self._is_scalar:
            self._types = tuple(map(_exact_types, self._pairs[0]))
            self._largest = min(float(np.finfo(x.dtype).max) for x in self._pairs[0])

    def add(
        self, total: Any, product: Any, timestep: dm_env.TimeStep
    ) -> tuple[Any, Any]:
        """Returns the reward and the discount with one more step."""
        _, reward, discount, _ = timestep
        if self._is_scalar:
            if type(reward) not in self._types[0]:
                reward = self._pairs[0][0].read(reward)
            if type(discount) not in self._types[1]:
                discount = self._pairs[0][1].read(discount)
            added = float(total) + float(reward) * float(product)
            multiplied = float(discount) * float(product)
            if math.isfinite(added + multiplied):
                return added, multiplied
        rewards, discounts = self._inner
        weights = dict(zip(discounts.leaves, discounts.flatten(product)))
        rows = zip(self._pairs, rewards.flatten(reward), rewards.flatten(total))
        totals = (_times(leaf, x, weights[by], plus) for (leaf, by), x, plus in rows)
        products = map(_times, weights, discounts.flatten(discount), weights.values())
        return rewards.unflatten(totals), discounts.unflatten(products)

    def put_into(
        self, last: dm_env.TimeStep, total: Any, product: Any
    ) -> dm_env.TimeStep:
        """Returns the last timestep with the totals, made to fit their specs."""
        step_type, reward, discount, observation = last
        if self._is_scalar and abs(total) + abs(product) < self._largest:
            rewards, discounts = self._types  # Python's floats stay Python's.
            reward = rewards[type(reward) is float](total)
            discount = discounts[type(discount) is float](product)
        else:
            reward, discount = self.rewards.fit(total), self.discounts.fit(product)
        return timesteps.make((step_type, reward, discount, observation))


def _is_one_float(spec: Any) -> bool:
    is_scalar = isinstance(spec, specs.Array) and not spec.shape
    return is_scalar and spec.dtype.char in 'efd' and spec.dtype.isnative


def _exact_types(leaf: Leaf) -> tuple[type, type]:
    """The types that need no check: NumPy's, and what a Python float comes out as."""
    return leaf.dtype.type, float if leaf.dtype == float else leaf.dtype.type


def _times(leaf: Leaf, value: Any, weight: Any, plus: Any = 0) -> Any:
    wide = np.result_type(leaf.dtype, float)
    with casting.refusing_overflow(leaf.label):
        return plus + leaf.read(value).astype(wide) * weight


def _discount_for(reward: Leaf, discounts: Sequence[Leaf]) -> Leaf:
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


def _sum_spec(reward: Leaf, discount: Leaf, count: int) -> specs.Array:
    """The spec of a discounted sum of up to `count` rewards."""
    # A discounted sum of integers need not be one.
    dtype = reward.dtype if reward.dtype.kind in 'fc' else np.dtype(np.float64)
    limits = bounds.of(reward.spec) if _keeps_to_protocol(discount) else None
    if limits and count > 1:
        low, high = (x.astype(float) for x in limits)
        limits = 0 - _largest_sum(-low, count, dtype), _largest_sum(high, count, dtype)
    return bounds.rewrite(reward.spec, reward.shape, dtype, limits)


def _largest_sum(term: Array, count: int, dtype: np.dtype[Any]) -> Array:
    """What no rounded sum of `count` discounted terms can exceed."""
    with np.errstate(all='ignore'):
        total = np.asarray(np.where(term > 0, term * count, term))
        unit = np.spacing(casting.round_toward(total, dtype, np.inf)).astype(float)
        # Each addition may round up by a unit, unless all partial sums are exact.
        rounds = (term > 0) & np.isfinite(unit) & (term % unit != 0) & (count > 2)
        total = np.where(rounds, total + count * unit, total)
    return casting.round_toward(total, dtype, np.inf)


def _product_spec(discount: Leaf, count: int) -> specs.Array:
    """The spec of a product of up to `count` discounts."""
    limits = bounds.of(discount.spec) if _keeps_to_protocol(discount) else None
    limits = bounds.with_zero(limits) if count > 1 else limits
    return bounds.rewrite(discount.spec, discount.shape, discount.dtype, limits)
