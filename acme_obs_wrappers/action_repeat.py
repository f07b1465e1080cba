"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper

__all__ = ['ActionRepeatWrapper']
