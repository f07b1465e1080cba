"""Stands in for `acme.wrappers.canonical_spec`."""

from acme_obs_wrappers.actions.canonical import CanonicalSpecWrapper

__all__ = ['CanonicalSpecWrapper']
