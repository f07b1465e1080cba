"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.observations.action_reward import (
    OAR,
    ObservationActionRewardWrapper,
)

__all__ = ['OAR', 'ObservationActionRewardWrapper']
