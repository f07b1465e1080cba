"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.observations.concatenate import ConcatObservationWrapper

__all__ = ['ConcatObservationWrapper']
