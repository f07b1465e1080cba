"""After a physics error composer gives a scalar 0 for reward and discount alike."""

from __future__ import annotations

from typing import Any

import dm_env
import numpy as np

from acme_obs_wrappers._arrays import nests
from acme_obs_wrappers.transforms import Nest


def fill_zeros(environment: Any, last: dm_env.TimeStep) -> dm_env.TimeStep:
    """Gives those zeros the form of their specs. Any other LAST stays as it is."""
    if not (_is_zero(last.discount) and _is_zero(last.reward)):
        return last
    return last._replace(
        reward=_fill(environment, 'reward', last.reward),
        discount=_fill(environment, 'discount', last.discount),
    )


def _is_zero(value: Any) -> bool:
    is_number = isinstance(value, (float, np.floating, np.ndarray))
    return bool(is_number and not np.ndim(value) and value == 0)


def _fill(environment: Any, role: str, zero: Any) -> Any:
    try:
        nest = Nest(getattr(environment, f'{role}_spec')(), role)
    except (AttributeError, NotImplementedError, TypeError):
        return zero  # The environment has no such spec, and our wrapper needs none.
    return zero if nests.fits(nest._layout, zero) else nest.fill(0)
