"""Offers ours under the name of Acme's module."""

from acme_obs_wrappers.observations.expand_scalars import (
    ExpandScalarObservationShapesWrapper,
)

__all__ = ['ExpandScalarObservationShapesWrapper']
