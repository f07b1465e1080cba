"""Offers `GymnasiumAdapter`, which needs the `gymnasium` extra."""

from acme_obs_wrappers.adapters.gymnasium_adapter import GymnasiumAdapter

__all__ = ['GymnasiumAdapter']
