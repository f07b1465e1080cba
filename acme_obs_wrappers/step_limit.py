"""Stands in for `acme.wrappers.step_limit`."""

from acme_obs_wrappers.episodes.step_limit import StepLimitWrapper

__all__ = ['StepLimitWrapper']
