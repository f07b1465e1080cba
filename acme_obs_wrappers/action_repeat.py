"""Repeats each action for several steps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import dm_env
import numpy as np
from dm_env import specs

from acme_obs_wrappers import _casting, _checks, _nest, _planned, _specs
from acme_obs_wrappers._casting import Array
from acme_obs_wrappers._leaf import Leaf, unchanged

__all__ = ['ActionRepeatWrapper']


class ActionRepeatWrapper(_planned.PlannedWrapper):
    """Takes each action several times, but never across the end of an episode.

    It returns the last observation, the product of the discounts, and the discounted
    sum of the rewards: `r1 + d1 * r2 + d1 * d2 * r3`. Nested rewards are summed leaf
    by leaf, under one discount or under a nest of discounts like theirs.
    """

    _ROLES = ('observation', 'reward', 'discount')

    def __init__(self, environment: dm_env.Environment, num_repeats: int = 1) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            num_repeats: How many inner steps make one step.

        Raises:
            TypeError: `num_repeats` is not an integer.
            ValueError: It is below 1, or the discounts do not fit the rewards.
        """
        num_repeats = _checks.integer('num_repeats', num_repeats, minimum=1)
        super().__init__(environment, num_repeats=num_repeats)

    def _make_plan(self, layouts: Mapping[str, _nest.Layout]) -> _planned.Plan:
        return _RepeatPlan(layouts, self._arguments['num_repeats'])

    def step(self, action: Any) -> dm_env.TimeStep:
        """Repeats an action, or passes on the FIRST timestep of a new episode."""
        plan = self._plan
        assert isinstance(plan, _RepeatPlan)
        rewards: list[Any] = [0.0] * len(plan.rewards.leaves)
        discounts: list[Any] = [1.0] * len(plan.discounts.leaves)
        for _ in range(self._arguments['num_repeats']):
            timestep = self._environment.step(action)
            is_mid = timestep.step_type is dm_env.StepType.MID
            if not is_mid and (np.ndim(timestep.step_type) or timestep.first()):
                return self._convert(timestep)
            for i, reward in enumerate(_read(plan.rewards, timestep.reward)):
                rewards[i] = rewards[i] + reward * discounts[plan.discount_of[i]]
            for i, discount in enumerate(_read(plan.discounts, timestep.discount)):
                discounts[i] = discounts[i] * discount
            if not is_mid and timestep.last():
                break
        return self._convert(timestep)._replace(
            reward=_write(plan.parts['reward'].layout, rewards),
            discount=_write(plan.parts['discount'].layout, discounts),
        )


class _RepeatPlan(_planned.Plan):
    """The specs of the totals, and which discount goes with which reward."""

    def __init__(self, layouts: Mapping[str, _nest.Layout], count: int) -> None:
        self.rewards, self.discounts = layouts['reward'], layouts['discount']
        pairs = [(x, _discount_for(x, self.discounts)) for x in self.rewards.leaves]
        self.discount_of = [self.discounts.leaves.index(d) for _, d in pairs]
        sums = self.rewards.unflatten(_sum_spec(r, d, count) for r, d in pairs)
        products = self.discounts.unflatten(
            _product_spec(leaf, count) for leaf in self.discounts.leaves
        )
        super().__init__(
            observation=_planned.Part.by_leaf(layouts['observation'], {}),
            reward=_planned.Part(sums, unchanged),
            discount=_planned.Part(products, unchanged),
        )


def _conform(layout: _nest.Layout, values: Iterable[Any]) -> list[Any]:
    """Makes values fit their specs, with scalars as scalars: they add far faster."""
    result = []
    for leaf, value in zip(layout.leaves, values):
        if leaf.shape or not (isinstance(value, float) and leaf.dtype == np.float64):
            value = np.asarray(leaf.read(value), order='C')[()]
        result.append(value)
    return result


def _read(layout: _nest.Layout, nest: Any) -> list[Any]:
    return _conform(layout, layout.flatten(nest))


def _write(layout: _nest.Layout, totals: list[Any]) -> Any:
    return layout.unflatten(_conform(layout, totals))


def _discount_for(reward: Leaf, discounts: _nest.Layout) -> Leaf:
    for discount in discounts.leaves:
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
        + ', '.join(f'{x.label} of shape {x.shape}' for x in discounts.leaves)
    )


def _keeps_to_protocol(discount: Leaf) -> bool:
    """Whether discounts are in [0, 1]. Bounds on the totals hold only then."""
    low, high = _specs.bounds(discount.spec) or (0, 1)
    return bool(np.all(low >= 0) and np.all(high <= 1))


def _sum_spec(reward: Leaf, discount: Leaf, count: int) -> specs.Array:
    # A discounted sum of integers need not be one.
    dtype = reward.dtype if reward.dtype.kind in 'fc' else np.dtype(np.float64)
    bounds = _specs.bounds(reward.spec) if _keeps_to_protocol(discount) else None
    if bounds and (later := _specs.with_zero(bounds)):
        bounds = (
            _add_up(bounds[0], later[0], count - 1, dtype, -np.inf),
            _add_up(bounds[1], later[1], count - 1, dtype, np.inf),
        )
    return _specs.rewrite(reward.spec, reward.shape, dtype, bounds)


def _add_up(
    total: Array, term: Array, count: int, dtype: np.dtype[Any], outward: float
) -> Array:
    """Adds term by term, rounding outward, so that no rounded sum can go further."""
    for _ in range(count):
        with np.errstate(over='ignore'):
            exact = np.asarray(total.astype(float) + term)
        total = _casting.round_toward(exact, dtype, outward)
    return total


def _product_spec(discount: Leaf, count: int) -> specs.Array:
    bounds = _specs.bounds(discount.spec) if _keeps_to_protocol(discount) else None
    bounds = _specs.with_zero(bounds) if count > 1 else bounds
    return _specs.rewrite(discount.spec, discount.shape, discount.dtype, bounds)
