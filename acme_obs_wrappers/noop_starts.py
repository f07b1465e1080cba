"""Stands in for `acme.wrappers.noop_starts`."""

from acme_obs_wrappers.episodes.noop_starts import NoopStartsWrapper

__all__ = ['NoopStartsWrapper']
