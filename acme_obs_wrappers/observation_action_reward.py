"""Stands in for `acme.wrappers.observation_action_reward`."""

from acme_obs_wrappers.observations.action_reward import (
    OAR,
    ObservationActionRewardWrapper,
)

__all__ = ['OAR', 'ObservationActionRewardWrapper']
