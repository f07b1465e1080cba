"""Compares the manual's Atari recipes with other libraries' own wrappers."""

import collections
import functools

import numpy as np

import helpers


@functools.cache
def recipes():
    return helpers.run_page(helpers.ROOT / 'docs' / 'atari.md')


def assert_same_game(ours, theirs, on_step=lambda info: None):
    """Plays two Gymnasium environments to game over and a little on, and counts events.

    Only the newest screen at game over may differ, as the peers pool stale frames.
    """
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    helpers.assert_same(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    random, ale = np.random.default_rng(0), theirs.unwrapped.ale
    seen = collections.Counter()
    while seen['steps after a game'] < 30:
        action, lives = random.integers(ours.action_space.n), ale.lives()
        (got, *ending, info), wanted = ours.step(action), theirs.step(action)
        assert ending == list(wanted[1:4]), (ending, wanted[1:4])
        for key in 'lives', 'episode_frame_number':
            assert info[key] == wanted[4][key], key
        on_step(wanted[4])
        is_over = ale.game_over()
        if not is_over:
            helpers.assert_same(got, wanted[0])
        elif len(got) == 4:
            helpers.assert_same(got[:-1], wanted[0][:-1])
        seen['steps after a game'] += seen['games'] > 0
        seen['lives lost'] += ale.lives() < lives
        seen['rewards'] += ending[0] != 0
        seen['games'] += is_over
        if any(ending[1:]):
            seen['episodes'] += 1
            helpers.assert_same(ours.reset()[0], theirs.reset()[0])
    return seen
