"""Stands in for `acme.wrappers.action_repeat`."""

from acme_obs_wrappers.actions.repeat import ActionRepeatWrapper

__all__ = ['ActionRepeatWrapper']
