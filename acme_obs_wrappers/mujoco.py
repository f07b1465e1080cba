"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.images.mujoco_pixels import MujocoPixelWrapper

__all__ = ['MujocoPixelWrapper']
