"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper

__all__ = ['CanonicalSpecWrapper']
