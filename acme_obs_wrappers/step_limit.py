"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.episodes.step_limit import StepLimitWrapper

__all__ = ['StepLimitWrapper']
