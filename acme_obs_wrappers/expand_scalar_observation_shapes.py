"""Stands in for `acme.wrappers.expand_scalar_observation_shapes`."""

from acme_obs_wrappers.observations.expand_scalars import (
    ExpandScalarObservationShapesWrapper,
)

__all__ = ['ExpandScalarObservationShapesWrapper']
