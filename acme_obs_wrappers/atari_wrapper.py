"""Stands in for `acme.wrappers.atari_wrapper`."""

from acme_obs_wrappers.adapters.atari import AtariWrapper

__all__ = ['AtariWrapper']
