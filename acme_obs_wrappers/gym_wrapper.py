"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.adapters.gym_wrapper import GymAtariAdapter, GymWrapper

__all__ = ['GymAtariAdapter', 'GymWrapper']
