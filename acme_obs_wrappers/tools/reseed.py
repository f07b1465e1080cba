"""Offers `reseed`."""

from acme_obs_wrappers.adapters.seeding import reseed

__all__ = ['reseed']
