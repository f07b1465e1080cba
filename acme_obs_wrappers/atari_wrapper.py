"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.adapters.atari import AtariWrapper

__all__ = ['AtariWrapper']
