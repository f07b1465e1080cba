"""What `GymnasiumAdapter` works out about one chain, and may have to replace."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from typing import Any

from acme_obs_wrappers import base, checks
from acme_obs_wrappers._dm_control import asking
from acme_obs_wrappers._engine import access
from acme_obs_wrappers.adapters import _gymnasium_spaces as spaces
from acme_obs_wrappers.adapters import seeding
from acme_obs_wrappers.adapters._gym_spaces import from_gym, to_gym
from acme_obs_wrappers.adapters.gym_wrapper import GymWrapper, links_to_task
from acme_obs_wrappers.observations.normalizer import NormalizingWrapper
from acme_obs_wrappers.transform_wrapper import TransformWrapper

_SPACE_ROLES = ('observation', 'action')
_GOAL_FUNCTIONS = ('compute_reward', 'compute_terminated', 'compute_truncated')
_GOALS = {'achieved_goal', 'desired_goal'}


class Chain:
    """A chain's layers and spaces. It holds functions, so it is never pickled.

    Attributes:
        links: The dm_envs, from the outside in.
        gym: The `GymWrapper` at the bottom, or None.
        layers: The links, and then any of Gym's wrappers and its task.
        specs: The chain's specs, by role.
        task_spaces: The Gym task's observation and action spaces, by role.
        spaces: The chain's observation and action spaces, by role.
        read_action: Turns a member of the action space into the chain's action.
        read_observation: Turns the chain's observation into a member of its space.
        read_reward: Makes a float of a reward, as `read_discount` does of a discount.
    """

    def __init__(
        self, environment: Any, specs: Any = None, task_spaces: Any = None
    ) -> None:
        """Takes a dm_env, and what a copied adapter has kept of its specs and spaces.

        A copy must not ask for the specs, as that may run the task in mid-episode.
        """
        checks.environment(environment)
        self.links = links = list(links_to_task(environment))
        self.gym = gym = links[-1] if isinstance(links[-1], GymWrapper) else None
        self.layers = links + (gym._convert.layers if gym else [])
        self.uses_global_generator = not gym and seeding.uses_global_generator(links)
        if specs is None:
            for link in links:
                if isinstance(link, NormalizingWrapper):
                    link._note_as_made()
            specs = {x: asking.Asker(environment).ask(x) for x in asking.ROLES}
            task_spaces = {x: getattr(gym, f'{x}_space') for x in _SPACE_ROLES if gym}
        self.specs, self.task_spaces = specs, task_spaces
        self.read_reward = spaces.number_reader(specs['reward'], 'reward')
        self.read_discount = spaces.number_reader(specs['discount'], 'discount')
        self.spaces = {
            x: spaces.to_space(specs[x], x, task_spaces, links) for x in _SPACE_ROLES
        }
        self.read_action = from_gym(specs['action'], 'action')
        self.read_observation = to_gym(self.spaces['observation'], 'observation')

    def get(self, name: str) -> Any:
        """Returns an attribute, or a function that raises in place of a wrong one.

        Hindsight replay calls `compute_reward` on goals that came out of the chain, and
        mixes the results with rewards that came out of it too.
        """
        value = getattr(base.owner_of(name, self.layers, self.links[0]), name)
        culprits = [x for x in self.links if _invalidates(x, name)]

        def refuse(*arguments: Any, **options: Any) -> Any:
            raise ValueError(
                f"The task's {name} knows nothing of {type(culprits[0]).__name__}, "
                'which changes its rewards or its goals. Leave that wrapper out, '
                f'exclude the goals from it, or define {name} on a Gymnasium wrapper '
                'outside the adapter'
            )

        return refuse if culprits else value

    def set(self, name: str, value: Any) -> bool:
        """Sets an attribute on the layer that has it, and returns whether one does."""
        # Gym's wrappers only show their task's render mode, and cannot set it.
        is_tasks = self.gym and name == 'render_mode'
        owner = self.layers[-1] if is_tasks else base.owner_of(name, self.layers)
        if owner is not None:
            setattr(owner, name, value)
        return owner is not None

    def carry_on_from(self, earlier: Chain, assigned: Mapping[str, Any]) -> None:
        """Takes over what an earlier chain has kept, and what was assigned to it."""
        for name, value in assigned.items():
            if name not in base.SETTINGS:
                self.set(name, value)
        waiting = collections.defaultdict(list)
        for link in earlier.links:
            waiting[_kind(link)].append(link)
        for link in self.links:
            if waiting[_kind(link)] and isinstance(link, TransformWrapper):
                _carry_over(waiting[_kind(link)].pop(0), link)
        # Statistics may have learned more since they were assigned.
        for name in assigned.keys() & base.SETTINGS:
            self.set(name, earlier.get(name))


def _invalidates(link: Any, name: str) -> bool:
    """Whether a wrapper changes what a goal task's function takes or returns."""
    if name not in _GOAL_FUNCTIONS or not isinstance(link, TransformWrapper):
        return False
    leaves = spaces.changed_leaves(link, 'observation')
    changes_goals = any(_GOALS.intersection(leaf.place.names) for leaf in leaves)
    sums_rewards = {'repeats steps', 'holds rewards'}.intersection(link.order_effects())
    changes_rewards = bool(sums_rewards or spaces.changed_leaves(link, 'reward'))
    return changes_goals or (changes_rewards and name == 'compute_reward')


def _kind(wrapper: Any) -> tuple[str, str]:
    """Names the class, since a class defined within `make` is a new one each time."""
    return type(wrapper).__module__, type(wrapper).__qualname__


def _carry_over(earlier: TransformWrapper, wrapper: TransformWrapper) -> None:
    new = access.pipeline(wrapper)
    fresh = {x: x.save() for x in new.states if x.lasting}
    new.take_over(access.pipeline(earlier))
    for state, saved in fresh.items():
        if seeding.holds_generator(saved):  # It keeps the seed that `make` gave it.
            state.restore(saved)
    wrapper.carry_on_from(earlier)
