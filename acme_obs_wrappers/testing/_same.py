"""Plays two environments side by side, and finds where they first differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.containers import is_container
from acme_obs_wrappers._arrays.leaf import Place
from acme_obs_wrappers.testing import _differences
from acme_obs_wrappers.testing._differences import Tolerance
from acme_obs_wrappers.testing._sides import Diagnosis, Side
from acme_obs_wrappers.tools import _outlines, _player


def assert_same(
    expected: Any,
    actual: Any,
    *,
    num_episodes: int = 2,
    max_steps: int = 1000,
    seed: int = 0,
    rtol: float = 0,
    atol: float = 0,
    resync: bool = False,
    skip_last_observation: bool = False,
) -> str:
    """Plays two environments with the same random actions, and compares them.

    Use it to prove that a new chain of wrappers behaves as the old one did. It compares
    the specs: keys and their order, shapes, dtypes and bounds. At each step it compares
    every field of the timestep, or everything that a Gym environment returns except
    `info`. If the two simulators are of the same kind, it also compares their controls,
    which are the actions as the simulators receive them.

    Args:
        expected: A dm_env, or a Gym environment of the old or the new API. It is not
            closed.
        actual: A dm_env if `expected` is one, and otherwise a Gym environment of
            either API. It needs a simulator of its own. Build two dm_envs with the
            same seed, because their `reset` takes none.
        num_episodes: How many episodes to play. Each is started by `reset`.
        max_steps: The number of steps after which an unfinished episode is abandoned.
        seed: Seeds the actions, and the first reset of a Gym environment.
        rtol: A number may differ by `atol + rtol * abs(expected)`.
        atol: See `rtol`.
        resync: Whether to copy MuJoCo's state from `expected` to `actual` after each
            step, so that a rounding error does not grow from step to step.
        skip_last_observation: Whether to ignore the last observation of each episode.
            At game over, other libraries' Atari wrappers may pool stale frames.

    Returns:
        A sentence that says how much was compared: the numbers of steps, finished
        episodes and non-zero rewards.

    Raises:
        AssertionError: Names the first difference, with its episode, step, leaf and
            size. Episodes count from 1, and the reset is step 0.
        TypeError: An argument has the wrong type, or the interfaces differ.
        ValueError: An argument is out of range, the two share a simulator, or `resync`
            finds no MuJoCo.

    Example:
        >>> import acme_obs_wrappers as aow
        >>> from acme_obs_wrappers import testing
        >>> old, new = testing.FakeEnvironment({}), testing.FakeEnvironment({})
        >>> testing.assert_same(old, aow.CopyGuardWrapper(new))
        'The same in 20 steps. 2 of 2 episodes reached their end, and 20 rewards ...'
        >>> testing.assert_same(old, aow.StepLimitWrapper(new, 5))
        Traceback (most recent call last):
        AssertionError: The ending differs in episode 1 at step 5 (expected ...
    """
    num_episodes = checks.integer('num_episodes', num_episodes, minimum=1)
    max_steps = checks.integer('max_steps', max_steps, minimum=1)
    rtol = checks.number('rtol', rtol, minimum=0)
    atol = checks.number('atol', atol, minimum=0)
    seed = checks.integer('seed', seed, minimum=0)
    skip_last = checks.flag('skip_last_observation', skip_last_observation)
    sides = Side(expected, 'expected'), Side(actual, 'actual')
    pair = _Pair(sides, Tolerance(rtol, atol), checks.flag('resync', resync))
    random = np.random.default_rng(seed)
    for episode in range(num_episodes):
        draw = pair.reset(None if episode else seed).drawer(random)
        for _ in range(max_steps):
            if pair.step(draw(), skip_last):
                break
    if pair.bounds_finding:
        raise AssertionError(f'{pair.bounds_finding}. All values were the same.')
    return (
        f'The same in {pair.num_steps:,} steps. {pair.num_endings} of {num_episodes} '
        f'episodes reached their end, and {pair.num_rewards:,} rewards were not 0.'
    )


class _Pair:
    """The two environments, and how far they have come.

    Attributes:
        bounds_finding: A difference in bounds that does not stop play. It is reported
            with the outcome, as chains that differ there on purpose are common.
    """

    def __init__(
        self, sides: Sequence[Side], tolerance: Tolerance, resync: bool
    ) -> None:
        self.sides = first, second = sides
        if first.is_gym != second.is_gym:
            raise TypeError(
                'One environment is a dm_env and the other a Gym environment. Put '
                'GymWrapper or GymnasiumAdapter around one of them'
            )
        if first.simulator is second.simulator:
            raise ValueError('expected and actual share a simulator. Build two')
        if resync and (first.mujoco is None or second.mujoco is None):
            raise ValueError('resync needs a MuJoCo simulator in both environments')
        self._tolerance, self._resync = tolerance, resync
        self._episode = self._step = 0
        self._diagnosis, self.bounds_finding = Diagnosis(first, second, resync), ''
        self.num_steps = self.num_endings = self.num_rewards = 0

    def reset(self, seed: int | None) -> Side:
        """Starts an episode, and returns the side whose action spec suits both."""
        self._episode, self._step = self._episode + 1, 0
        fields = [side.reset(seed) for side in self.sides]
        self._diagnosis.note_reset(self._episode)
        expected, actual = (_outlines.outline(x.environment) for x in self.sides)
        narrower = self.sides[0]
        for finding in _differences.of_forms(expected, actual):
            self._fail(f'{finding} in episode {self._episode}.')
        for place, finding in _differences.of_bounds(expected, actual, self._tolerance):
            finding = f'{finding} in episode {self._episode}'
            if place.role == 'action':
                if _differences.actions_fit(actual, expected):
                    narrower = self.sides[1]
                elif not _differences.actions_fit(expected, actual):
                    self._fail(f'{finding}.')
            self.bounds_finding = self.bounds_finding or finding
        self._compare(*fields)
        return narrower

    def step(self, action: Any, skip_last_observation: bool) -> bool:
        """Returns whether the episode has ended."""
        self._step += 1
        fields = [side.step(action) for side in self.sides]
        finding = self._diagnosis.note_step(self._when, self._tolerance)
        has_ended = self.sides[0].has_ended(fields[0])
        if has_ended and skip_last_observation:
            fields = [{**x, 'observation': None} for x in fields]
        self._compare(*fields)
        if finding:
            self._fail(f'The control differs {self._when}, {finding}.', explain=True)
        if self._resync:
            self.sides[1].copy_state(self.sides[0])
        rewards = (x for _, x in _outlines.walk(fields[0]['reward'], Place('reward')))
        self.num_steps += 1
        self.num_endings += has_ended
        self.num_rewards += any(np.any(x) for x in rewards if not is_container(x))
        return has_ended

    @property
    def _when(self) -> str:
        return f'in episode {self._episode} at step {self._step}'

    def _compare(self, expected: _player.Fields, actual: _player.Fields) -> None:
        when, is_gym = self._when, self.sides[0].is_gym
        if set(expected) != set(actual):
            both = f'expected {list(expected)}, got {list(actual)}'
            self._fail(f'The fields of the timestep differ {when} ({both}).')
        for name, wanted in expected.items():
            got = actual[name]
            if name in ('step_type', 'terminated', 'truncated'):
                if got != wanted and None not in (got, wanted):
                    wanted, got = (getattr(x, 'name', x) for x in (wanted, got))
                    both = f'expected {name} {wanted}, got {got}'
                    self._fail(f'The ending differs {when} ({both}).', explain=True)
                continue
            # Code that uses Gym takes the order of keys from the space.
            for place, finding in _differences.of_values(
                wanted, got, Place(name), self._tolerance, ordered=not is_gym
            ):
                self._fail(f'The {place} differs {when}, {finding}.', explain=True)

    def _fail(self, finding: str, explain: bool = False) -> None:
        bounds = self.bounds_finding and f'{self.bounds_finding}.'
        cause = self._diagnosis.explain(self._episode, self._step) if explain else ''
        raise AssertionError('\n'.join(filter(None, [bounds, finding, cause])))
