"""Keeps an agent and a simulator from sharing memory."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays import timesteps
from acme_obs_wrappers._arrays.leaf import copier, copy_of
from acme_obs_wrappers.transform_wrapper import TransformWrapper
from acme_obs_wrappers.transforms import Leaf, Nest, Transform

__all__ = ['CopyGuardWrapper']


class CopyGuardWrapper(TransformWrapper):
    """Copies each timestep on the way out, and each action on the way in.

    Use it around a simulator that returns views of its own memory. Older dm_control
    releases did, and DeepMind Lab's arrays are valid only until its next call.

    No array or container in any field of a timestep then shares memory with the
    simulator or with another timestep. The items of object arrays are copied too. Every
    array is C-contiguous, as `torch.from_numpy` needs and dm_control's images are not.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> from dm_env import specs
        >>> env = testing.FakeEnvironment(specs.Array((3,), float), reuse_buffers=True)
        >>> env.reset().observation is env.reset().observation
        True
        >>> env = aow.CopyGuardWrapper(env)
        >>> env.reset().observation is env.reset().observation
        False
    """

    def __init__(
        self,
        environment: dm_env.Environment,
        *,
        copy_actions: bool = True,
        read_only: bool = False,
    ) -> None:
        """Wraps an environment.

        Args:
            environment: The inner environment.
            copy_actions: Whether to copy actions, which some environments keep.
            read_only: Whether to make the returned arrays unwritable.

        Raises:
            TypeError: An argument has the wrong type.
        """
        super().__init__(
            environment,
            copy_actions=checks.flag('copy_actions', copy_actions),
            read_only=checks.flag('read_only', read_only),
        )

    def make_transforms(self, inner: Mapping[str, Nest]) -> Mapping[str, Transform]:
        """Copies every leaf of a timestep."""
        read_only = self._arguments['read_only']
        roles = 'observation', 'reward', 'discount'
        return {role: inner[role].map(lambda x: _copy(x, read_only)) for role in roles}

    def reset(self) -> dm_env.TimeStep:
        """Starts an episode."""
        return _copy_the_rest(super().reset(), self._arguments['read_only'])

    def step(self, action: Any) -> dm_env.TimeStep:
        """Takes a step."""
        if self._arguments['copy_actions']:
            action = copy_of(action)
        return _copy_the_rest(super().step(action), self._arguments['read_only'])


def _copy(leaf: Leaf, read_only: bool) -> Transform:
    copy_leaf = copier(leaf)
    # Some environments give a nest of None as FIRST's reward.
    return Transform(
        leaf.spec, lambda x: None if x is None else _locked(copy_leaf(x), read_only)
    )


def _locked(value: Any, read_only: bool) -> Any:
    if read_only and isinstance(value, np.ndarray):
        value.setflags(write=False)
    return value


def _copy_the_rest(timestep: Any, read_only: bool) -> dm_env.TimeStep:
    """Copies the fields that have no spec, such as the `action` that DrQ-v2 adds."""
    if type(timestep) is dm_env.TimeStep and type(timestep[0]) is dm_env.StepType:
        return timestep
    fields = {'step_type': timestep.step_type, **timesteps.extras(timestep)}
    copies = {name: _locked(copy_of(x), read_only) for name, x in fields.items()}
    return timesteps.replace(timestep, **copies)
