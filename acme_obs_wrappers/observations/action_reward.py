"""Puts the previous action and reward into the observation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import bounds
from acme_obs_wrappers._arrays.leaf import copier, copy_of, unchanged
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, State, Transform

__all__ = ['OAR', 'ObservationActionRewardWrapper']


class OAR(NamedTuple):
    """An observation, with the action and the reward that led to it.

    `ObservationActionRewardWrapper` returns these as its observations.

    Attributes:
        observation: The inner observation.
        action: The action of the step that gave the observation.
        reward: The reward of that step.
    """

    observation: Any
    action: Any
    reward: Any


class ObservationActionRewardWrapper(TransformWrapper):
    """Adds the previous action and its reward to each observation.

    Recurrent agents such as R2D2 and IMPALA take these as input. The action and the
    reward are those at this wrapper's own place in the chain. Within an episode, an
    action that is or contains None raises `ValueError` before the simulator steps.

    Example:
        >>> from dm_env import specs
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> task = testing.FakeEnvironment(specs.Array((), float))
        >>> env = aow.ObservationActionRewardWrapper(task)
        >>> env.reset().observation.action.tolist()  # The action's minimum.
        [-1.0, -1.0]
        >>> timestep = env.step([0.5, 0.25])
        >>> timestep.observation.action.tolist()
        [0.5, 0.25]
        >>> print(timestep.observation.reward == timestep.reward)
        True
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        merge: bool = False,
        zero_first: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            merge: Whether to add the keys `action` and `reward` to the observation,
                instead of putting all three in an `OAR`.
            zero_first: Whether a FIRST timestep shows zeros, with bounds widened to
                include them. If False it shows each spec's `generate_value()`, as in
                Acme, which is the minimum where there is one. A minimum that means "no
                limit", such as -inf, gives 0.

        Raises:
            TypeError: An argument is not a bool.
            ValueError: With `merge`, the observation has no keys, or already has
                `action` or `reward`.
        """
        super().__init__(
            environment,
            merge=checks.flag('merge', merge),
            zero_first=checks.flag('zero_first', zero_first),
        )

    def order_conflicts(self) -> Mapping[str, str]:
        """The observed reward must be the whole reward of the agent's step."""
        return {
            'repeats steps': 'would show only a part of the reward',
            'holds rewards': 'would show rewards before the agent receives them',
        }

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Records each action and reward, and adds them to the observation."""
        zero_first = self._arguments['zero_first']
        nest, actions, rewards = inner['observation'], inner['action'], inner['reward']
        action = actions.map(lambda leaf: _copy(leaf, zero_first))
        reward = rewards.map(lambda leaf: _copy(leaf, zero_first))
        both, noted = Nest([actions.spec, rewards.spec]), _ThisStep(actions, {})
        first = both.unflatten(_first_value(leaf, zero_first) for leaf in both.leaves)

        def note_action(value: Any) -> Any:
            noted.value['action'] = action.apply(value)
            return value

        def note_reward(value: Any) -> Any:
            noted.value['reward'] = value  # `previous` copies it within this step.
            return value

        def previous(_: Any = None) -> Iterable[Any]:
            if 'action' not in noted.value:  # The timestep is a FIRST.
                return map(copy_of, first)
            return noted.value['action'], reward.apply(noted.value.get('reward'))

        if self._arguments['merge']:
            made = nest.extend({'action': action.spec, 'reward': reward.spec}, previous)
        else:
            rest = nest.drop()
            made = Transform(
                OAR(rest.spec, action.spec, reward.spec),
                lambda observation: OAR(rest.apply(observation), *previous()),
            )
        return {
            'action': Transform(actions.spec, note_action, inverse=unchanged),
            'reward': Transform(rewards.spec, note_reward),
            'observation': Transform(made.spec, made.apply, [noted]),
        }


class _ThisStep(State):
    """The action and the reward of the step under way. No later step needs them."""

    def clear(self) -> None:
        self.value = {}

    commit = undo = clear


def _copy(leaf: Leaf, zero_first: bool) -> Transform:
    limits = bounds.with_zero(leaf.bounds) if zero_first else leaf.bounds
    return Transform(leaf.spec_with(bounds=limits), copier(leaf))


def _first_value(leaf: Leaf, zero_first: bool) -> Any:
    value = leaf.read(leaf.spec.generate_value())
    if leaf.bounds is None:
        return value
    if zero_first:
        return np.zeros(leaf.shape, leaf.dtype)
    is_open = bounds.means_no_limit(leaf.bounds[0])
    return np.where(is_open, bounds.blank(leaf.spec), value).astype(leaf.dtype)
