"""Stands in for `acme.wrappers.gym_wrapper`."""

from acme_obs_wrappers.adapters.gym_wrapper import GymAtariAdapter, GymWrapper

__all__ = ['GymAtariAdapter', 'GymWrapper']
