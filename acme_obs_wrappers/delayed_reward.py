"""Stands in for `acme.wrappers.delayed_reward`."""

from acme_obs_wrappers.rewards.delay import DelayedRewardWrapper

__all__ = ['DelayedRewardWrapper']
