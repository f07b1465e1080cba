"""Plays two environments side by side, and finds where they first differ."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
import tree  # type: ignore[import-untyped]

from acme_obs_wrappers import checks
from acme_obs_wrappers.testing._differences import Comparer
from acme_obs_wrappers.testing._sides import Side
from acme_obs_wrappers.tools import _outlines
from acme_obs_wrappers.tools._player import Fields

_EXACT = Comparer(0, 0, ignores_key_order=False)
# What each of `Side.facts` says of the cause, if it differs.
_REMEDIES = {
    'number of steps': 'Compare the repeats, and give any no-op starts noop_max=0',
    'control': 'To allow for rounding, pass rtol and atol, and on MuJoCo resync=True',
    'starting pose': 'Give both simulators the same seed, and the same no-op starts',
}
_ABSENT = _outlines.Part('none')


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
        A sentence with the numbers of steps, finished episodes and non-zero rewards
        that were compared.

    Raises:
        AssertionError: Names the first difference, with its episode, step, leaf and
            size. Episodes count from 1, and the reset is step 0. It also says when the
            simulators first differed in their starting pose, control or number of
            steps, even within the tolerance. If the control itself fails, its earlier
            differences within the tolerance are left out, as they are not the cause.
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
        AssertionError: The ending differs in episode 1 at step 5, in value ...
    """
    num_episodes = checks.integer('num_episodes', num_episodes, minimum=1)
    max_steps = checks.integer('max_steps', max_steps, minimum=1)
    rtol = checks.number('rtol', rtol, minimum=0)
    atol = checks.number('atol', atol, minimum=0)
    seed = checks.integer('seed', seed, minimum=0)
    skip_last = checks.flag('skip_last_observation', skip_last_observation)
    first, second = Side(expected, 'expected'), Side(actual, 'actual')
    # Code that uses Gym takes the order of keys from the space.
    pair = _Pair(first, second, Comparer(rtol, atol, ignores_key_order=first.is_gym))
    if checks.flag('resync', resync) and not pair.are_mujoco:
        raise ValueError('resync needs a MuJoCo simulator in both environments')
    random = np.random.default_rng(seed)
    num_steps = num_endings = num_rewards = 0
    for episode in range(1, num_episodes + 1):
        when = f'in episode {episode}'
        draw = pair.reset(seed if episode == 1 else None, when).drawer(random)
        for step in range(1, max_steps + 1):
            reward = pair.step(draw(), skip_last, f'{when} at step {step}')
            if resync:
                second.copy_state(first)
            num_steps += 1
            num_rewards += any(map(np.any, tree.flatten(reward)))
            if first.has_ended:
                num_endings += 1
                break
    if pair.bounds_finding:
        raise AssertionError(f'{pair.bounds_finding} All values were the same.')
    return (
        f'The same in {num_steps:,} steps. {num_endings} of {num_episodes} episodes '
        f'reached their end, and {num_rewards:,} rewards were not 0.'
    )


class _Pair:
    """The two environments, and how they have differed so far.

    Attributes:
        bounds_finding: A difference in bounds that does not stop play. It is reported
            with the outcome, as chains that differ there on purpose are common.
    """

    def __init__(self, first: Side, second: Side, comparer: Comparer) -> None:
        if first.is_gym != second.is_gym:
            raise TypeError(
                'One environment is a dm_env and the other a Gym environment. Put '
                'GymWrapper or GymnasiumAdapter around one of them'
            )
        if first.simulator is second.simulator:
            raise ValueError('expected and actual share a simulator. Build two')
        self._sides, self._comparer = (first, second), comparer
        self.are_mujoco = first.mujoco is not None and second.mujoco is not None
        are_one_class = type(first.simulator) is type(second.simulator)
        self._are_alike = self.are_mujoco or are_one_class
        self.bounds_finding = ''
        self._causes: dict[str, str] = {}  # The first difference in each of the facts.

    def reset(self, seed: int | None, when: str) -> Side:
        """Starts an episode, and returns the side whose action spec suits both."""
        expected, actual = (side.reset(seed) for side in self._sides)
        narrower = self._compare_specs(when)
        hint = '' if self.are_mujoco else 'Do both simulators have the same seed?'
        self._compare(expected, actual, f'{when} at step 0', hint)
        return narrower

    def _compare_specs(self, when: str) -> Side:
        """Returns the side whose actions are valid on both sides."""
        expected, actual = (_outlines.outline(x.environment) for x in self._sides)
        suits_both = np.ones(2, bool)
        for place in {**expected, **actual}:
            wanted, got = expected.get(place, _ABSENT), actual.get(place, _ABSENT)
            if not wanted.has_form_of(got):
                both = f'expected {wanted.form}, got {got.form}'
                self._fail(f'The spec of {place} differs ({both}) {when}.')
            for finding in self._comparer.bounds(wanted, got, place):
                if place.role == 'action':
                    suits_both &= [wanted.is_within(got), got.is_within(wanted)]
                if not suits_both.any():
                    self._fail(f'{finding} {when}.')
                self.bounds_finding = self.bounds_finding or f'{finding} {when}.'
        return self._sides[suits_both.argmax()]

    def step(self, action: Any, skip_last_observation: bool, when: str) -> Any:
        """Steps both sides, and returns the reward."""
        expected, actual = (side.step(action) for side in self._sides)
        if self._sides[0].has_ended and skip_last_observation:
            del expected['observation']
        self._compare(expected, actual, when, hint='')
        return expected['reward']

    def _compare(self, expected: Fields, actual: Fields, when: str, hint: str) -> None:
        """Fails at a difference, and adds how the simulators have differed before."""
        ours, theirs = (x.facts if self._are_alike else {} for x in self._sides)
        for place, how in _EXACT.fields(ours, theirs):
            cause = f"The simulators' {place} first differed {when}, {how}."
            self._causes.setdefault(place.role, f'{cause} {_REMEDIES[place.role]}.')
        if 'control' in ours:  # It comes first, as the cause of what follows.
            expected = {'control': ours['control'], **expected}
        for place, how in self._comparer.fields(expected, theirs | actual):
            if place.role == 'control':  # Earlier rounding is not the cause of this.
                self._causes['control'] = f'{_REMEDIES["control"]}.'
            known = ' and '.join(x for x in ours if x in theirs)
            same = [f'The simulators had the same {known}.'] if known else []
            causes = self._causes.values() or same
            self._fail(f'The {place} differs {when}, {how}.', *causes, hint)

    def _fail(self, *lines: str) -> NoReturn:
        raise AssertionError('\n'.join([self.bounds_finding, *lines]).strip())
