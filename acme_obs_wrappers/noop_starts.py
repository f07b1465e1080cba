"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.episodes.noop_starts import NoopStartsWrapper

__all__ = ['NoopStartsWrapper']
