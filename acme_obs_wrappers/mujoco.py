"""`MujocoPixelWrapper`, under the name of the module that holds Acme's."""

from acme_obs_wrappers.images.mujoco_pixels import MujocoPixelWrapper

__all__ = ['MujocoPixelWrapper']
