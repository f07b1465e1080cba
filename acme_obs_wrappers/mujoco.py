"""Stands in for `acme.wrappers.mujoco`."""

from acme_obs_wrappers.images.mujoco_pixels import MujocoPixelWrapper

__all__ = ['MujocoPixelWrapper']
