"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.rewards.delay import DelayedRewardWrapper

__all__ = ['DelayedRewardWrapper']
