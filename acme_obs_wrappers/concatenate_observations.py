"""Stands in for `acme.wrappers.concatenate_observations`."""

from acme_obs_wrappers.observations.concatenate import ConcatObservationWrapper

__all__ = ['ConcatObservationWrapper']
