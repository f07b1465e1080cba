"""Which rows of a recorded episode are steps, and whether they are one episode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from dm_env import StepType

from acme_obs_wrappers import checks
from acme_obs_wrappers.transforms import Leaf

# For each layout, the rows of the actions, rewards and discounts that are real.
_REAL_ROWS = {
    None: slice(None),
    'dummy_first': slice(1, None),
    'dummy_last': slice(-1),
    'no_last_observation': slice(None),
}
_START_MARKERS = ('is_first', 'start_of_episode')
# These mark a step, as a reward does, so they have a dummy row where the rewards do.
_STEP_MARKERS = ('terminals', 'timeouts', 'terminations', 'truncations', 'dones')
_MARKERS = ('step_type', 'is_last', 'is_terminal', *_START_MARKERS, *_STEP_MARKERS)


class Layout:
    """The layout that the caller named, for an episode with so many observations."""

    def __init__(self, name: str | None, num_observations: int) -> None:
        self._name = checks.choice('layout', name, list(_REAL_ROWS))
        self.num_observations = num_observations
        self.num_steps = num_observations - (name != 'no_last_observation')

    def trim(self, leaf: Leaf, rows: Any) -> Any:
        """Checks the number of a column's rows, and drops its dummy row."""
        count, is_observation = self.num_observations, leaf.place.role == 'observation'
        wanted = count if is_observation or self._name else count - 1
        if len(rows) == wanted:
            return rows if is_observation else rows[_REAL_ROWS[self._name]]
        remedy = f'Expected {wanted} with layout={self._name!r}'
        if len(rows) == count:
            remedy = (
                "Name the layout: layout='dummy_first' (DrQ-v2, ExORL, V-D4RL, "
                "Dreamer), 'dummy_last' (RLDS, Acme) or 'no_last_observation' (D4RL, "
                'robomimic, Stable-Baselines3)'
            )
        raise ValueError(
            f'{leaf.label} has {len(rows)} rows for {count} observations. {remedy}'
        )

    def check_markers(self, episode: Mapping[Any, Any], with_discount: bool) -> None:
        """Raises if a marker shows that the rows are not one episode from its start."""
        markers = (*_MARKERS, 'discount') if with_discount else _MARKERS
        for name in filter(markers.__contains__, episode):
            values = np.ravel(episode[name])
            if len(values) not in (self.num_observations, self.num_steps):
                raise ValueError(
                    f'{name!r} has {len(values)} values for {self.num_observations} '
                    'observations. Cut it to the same episode, or leave it out'
                )
            for row in self._wrong_rows(name, values):
                raise ValueError(
                    f'episode must be one episode from its start, but {name!r} is '
                    f'{values[row]} in row {row} of {len(values)}. Split the data into '
                    f'episodes, or leave {name!r} out if it does not mark them'
                )

    def _wrong_rows(self, name: str, values: Any) -> Any:
        rows = np.arange(len(values))
        if name in _START_MARKERS:
            return rows[values.astype(bool) != (rows == 0)]
        if name == 'step_type':
            is_wrong = (values == StepType.FIRST) != (rows == 0)
            if len(values) < self.num_observations:
                is_wrong[:1] = False  # A loop may record only what `step` returned.
            return rows[is_wrong | (values == StepType.LAST) & (rows < len(rows) - 1)]
        if name in (*_STEP_MARKERS, 'discount') and len(rows) > self.num_steps:
            rows = rows[_REAL_ROWS[self._name]]
        is_end = values == 0 if name == 'discount' else values.astype(bool)
        return rows[:-1][is_end[rows[:-1]]]
