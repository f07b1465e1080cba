"""A discounted sum of rewards and a product of discounts: their specs and values."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers._arrays import bounds, casting
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.transforms import Leaf, Nest

# Kept here, since a subclass of the wrapper may replace `make_transforms` whole.
_KNOWN: weakref.WeakKeyDictionary[Nest, Totals] = weakref.WeakKeyDictionary()


def of(rewards: Nest, discounts: Nest) -> Totals:
    """The arithmetic for some inner specs, worked out once."""
    if (totals := _KNOWN.get(rewards)) is None:
        totals = _KNOWN[rewards] = Totals(Nest(rewards.spec, 'reward'), discounts)
    return totals


class Totals:
    """Adds up timesteps, in a list with an entry for each leaf."""

    def __init__(self, rewards: Nest, discounts: Nest) -> None:
        self._rewards, self._discounts = rewards, discounts
        self._pairs = [(x, _discount_for(x, discounts.leaves)) for x in rewards.leaves]
        self._discount_of = [discounts.leaves.index(x) for _, x in self._pairs]
        self._sums = Nest(self.specs(1)[0], 'reward')
        # A discount weighs its rewards as a float, and one no narrower than theirs.
        self._dtypes = [np.result_type(x.dtype, np.float16) for x in discounts.leaves]
        for leaf, i in zip(self._sums.leaves, self._discount_of):
            self._dtypes[i] = np.result_type(
                self._dtypes[i], np.finfo(leaf.dtype).dtype
            )
        self._is_scalar = all(
            isinstance(x, specs.Array) and (x.shape, x.dtype) == ((), float)
            for x in (rewards.spec, discounts.spec)
        )

    def specs(self, count: int) -> tuple[Any, Any]:
        """The specs of the sum and the product of up to `count` steps."""
        discounts = self._discounts
        return (
            self._rewards.unflatten(_sum_spec(*pair, count) for pair in self._pairs),
            discounts.unflatten(_product_spec(x, count) for x in discounts.leaves),
        )

    def start(self) -> tuple[list[Any], list[Any]]:
        """The sums and the products of no steps."""
        return [0.0] * len(self._pairs), [1.0] * len(self._dtypes)

    def add(
        self, sums: list[Any], products: list[Any], timestep: dm_env.TimeStep
    ) -> None:
        """Adds a step, in place."""
        _, reward, discount, _ = timestep
        # One float64 of each adds up far quicker in Python's own floats.
        if (
            self._is_scalar
            and isinstance(reward, float)
            and isinstance(discount, float)
        ):
            total = float(sums[0]) + float(reward) * float(products[0])
            product = float(products[0]) * float(discount)
            if math.isfinite(total) and math.isfinite(product):
                sums[0], products[0] = total, product
                return
        for i, value in enumerate(self._rewards.flatten(reward)):
            leaf = self._rewards.leaves[i]
            term = leaf.read(value).astype(self._sums.leaves[i].dtype)[()]
            with casting.refusing_overflow(leaf.label):
                sums[i] = sums[i] + term * products[self._discount_of[i]]
        for i, value in enumerate(self._discounts.flatten(discount)):
            leaf = self._discounts.leaves[i]
            with casting.refusing_overflow(leaf.label):
                products[i] = products[i] * leaf.read(value).astype(self._dtypes[i])[()]

    def put_into(
        self, last: dm_env.TimeStep, sums: list[Any], products: list[Any]
    ) -> dm_env.TimeStep:
        """Returns the last timestep with the totals, made to fit their specs."""
        if self._is_scalar:
            reward = _like(last.reward, sums[0])
            discount = _like(last.discount, products[0])
        else:
            reward, discount = _fit(self._sums, sums), _fit(self._discounts, products)
        return last._replace(reward=reward, discount=discount)


def _like(inner: Any, total: float) -> float:
    """Python's floats stay Python's."""
    return float(total) if type(inner) is float else np.float64(total)


def _fit(nest: Nest, totals: list[Any]) -> Any:
    arrays = (
        np.asarray(x.read(total), order='C') for x, total in zip(nest.leaves, totals)
    )
    return nest.unflatten(map(casting.plain, arrays))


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
