"""Repeats each action for several steps."""

from __future__ import annotations

from collections.abc import Mapping
from math import isfinite
from typing import Any

import dm_env
import numpy as np
from dm_env import StepType, TimeStep, specs

from acme_obs_wrappers import _totals
from acme_obs_wrappers._arrays import casting, checks, timesteps
from acme_obs_wrappers._arrays.leaf import duplicate, unchanged
from acme_obs_wrappers._dm_control import chains
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['ActionRepeatWrapper']

_MID = StepType.MID
_new_tuple = tuple.__new__


class ActionRepeatWrapper(TransformWrapper):
    """Takes each action several times, but never across the end of an episode.

    It returns the last observation, the product of the discounts, and the discounted
    sum of the rewards: `r1 + d1 * r2 + d1 * d2 * r3`. Nested rewards are summed leaf
    by leaf, under one discount or under a nest of discounts like theirs.
    """

    def __init__(self, environment: dm_env.Environment, num_repeats: int = 1) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            num_repeats: How many inner steps make one step.

        Raises:
            TypeError: `num_repeats` is not an integer.
            ValueError: It is below 1, or the discounts do not fit the rewards.
        """
        num_repeats = checks.integer('num_repeats', num_repeats, minimum=1)
        super().__init__(environment, num_repeats=num_repeats)

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Gives the specs of the totals, which `step` works out."""
        sums = _Sums(inner['reward'], inner['discount'], self._arguments['num_repeats'])
        return {'reward': sums, 'discount': Transform(sums.products.spec, unchanged)}

    def step(self, action: Any) -> dm_env.TimeStep:
        """Repeats an action, or passes on the FIRST timestep of a new episode."""
        return self._plan.step(self, self.__repeat, action)

    def __repeat(self, action: Any) -> Any:
        sums: Any = self._plan.transforms['reward']
        environment, is_usual, timestep = self._environment, sums.is_usual, None
        total, weight = sums.start
        try:
            for _ in range(self._arguments['num_repeats']):
                timestep = environment.step(duplicate(action))  # Some tasks edit it.
                if is_plain := type(timestep) is TimeStep and timestep[0] is _MID:
                    step_type, reward, discount, observation = timestep
                else:
                    step_type, reward, discount, observation = timesteps.unpack(
                        timestep
                    )
                    step_type = timesteps.single(step_type, self)
                    if step_type is StepType.FIRST:
                        return timestep
                    if step_type is StepType.LAST:
                        reward, discount = chains.mend(environment, reward, discount)
                if not is_usual:
                    total, weight = sums.add(total, weight, reward, discount)
                elif (
                    isinstance(reward, float)
                    and isinstance(discount, float)
                    and isfinite(new_total := total + float(reward) * weight)
                    and isfinite(new_weight := weight * float(discount))
                ):
                    total, weight = new_total, new_weight
                else:
                    (reward,), (discount,) = sums.add(
                        [total], [weight], reward, discount
                    )
                    total, weight = float(reward), float(discount)
                if step_type is not _MID:
                    break
            if is_usual:  # NumPy's scalars stay NumPy's.
                total, weight = type(reward)(total), type(discount)(weight)
            else:
                total, weight = sums.finish(total, weight)
            if is_plain:
                return _new_tuple(TimeStep, (step_type, total, weight, observation))
            return timesteps.replace(timestep, reward=total, discount=weight)
        except BaseException:
            timesteps.note_lost(timestep)
            raise


class _Sums(Transform):
    """The spec of the rewards' sums, and the arithmetic for any nests and dtypes."""

    def __init__(self, rewards: Nest, discounts: Nest, count: int) -> None:
        pairs = [(x, _totals.discount_for(x, discounts.leaves)) for x in rewards.leaves]
        sums = rewards.unflatten(_totals.sum_spec(*pair, count) for pair in pairs)
        products = (_totals.product_spec(leaf, count) for leaf in discounts.leaves)
        super().__init__(sums, unchanged)
        self._rewards, self._sums = rewards, Nest(sums, 'reward')
        self._discounts = discounts
        self.products = Nest(discounts.unflatten(products), 'discount')
        self._discount_of = [discounts.leaves.index(discount) for _, discount in pairs]
        # A discount weighs its rewards as a float, and one no narrower than theirs.
        self._dtypes = [np.result_type(x.dtype, np.float16) for x in discounts.leaves]
        for leaf, i in zip(self._sums.leaves, self._discount_of):
            self._dtypes[i] = np.result_type(
                self._dtypes[i], np.finfo(leaf.dtype).dtype
            )
        # One float64 of each adds up far quicker in Python's own floats.
        self.is_usual = _is_one_double(rewards.spec) and _is_one_double(discounts.spec)
        as_lists = [0.0] * len(pairs), [1.0] * len(discounts.leaves)
        self.start = (0.0, 1.0) if self.is_usual else as_lists

    def add(
        self, sums: list[Any], weights: list[Any], rewards: Any, discounts: Any
    ) -> tuple[list[Any], list[Any]]:
        """Returns the sums and the weights after one more step."""
        sums, weights = list(sums), list(weights)
        for i, value in enumerate(self._rewards.flatten(rewards)):
            leaf, weight = self._rewards.leaves[i], weights[self._discount_of[i]]
            reward = leaf.read(value).astype(self._sums.leaves[i].dtype)[()]
            with casting.refusing_overflow(leaf.label):
                sums[i] = sums[i] + reward * weight
        for i, value in enumerate(self._discounts.flatten(discounts)):
            leaf = self._discounts.leaves[i]
            with casting.refusing_overflow(leaf.label):
                weights[i] = weights[i] * leaf.read(value).astype(self._dtypes[i])[()]
        return sums, weights

    def finish(self, sums: list[Any], weights: list[Any]) -> tuple[Any, Any]:
        """Returns the reward and the discount, made to fit their specs."""
        return (
            self._sums.unflatten(map(_conform, self._sums.leaves, sums)),
            self.products.unflatten(map(_conform, self.products.leaves, weights)),
        )


def _is_one_double(spec: Any) -> bool:
    return isinstance(spec, specs.Array) and (spec.shape, spec.dtype) == ((), float)


def _conform(leaf: Leaf, total: Any) -> Any:
    return casting.plain(np.asarray(leaf.read(total), order='C'))
