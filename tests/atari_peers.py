"""Compares the manual's Atari recipes with other libraries' own wrappers."""

import collections
import functools

import gymnasium
import numpy as np

import helpers
from acme_obs_wrappers import testing


@functools.cache
def recipes():
    return helpers.run_page(helpers.ROOT / 'docs' / 'atari.md')


def load(name, **options):
    return gymnasium.make(f'ale_py:{name}NoFrameskip-v4', **options)


def assert_same_episodes(theirs, ours, num_episodes):
    """Requires every episode to be played to its end."""
    report = testing.assert_same(
        theirs, ours, num_episodes=num_episodes, skip_last_observation=True
    )
    assert f'{num_episodes} of {num_episodes} episodes reached their end' in report


def assert_same_game(ours, theirs):
    """Plays to game over and a little on, and counts events.

    Unlike `testing.assert_same`, it compares `info` and episodes' last observations.
    Only the newest screen at game over may differ, as the peers pool stale frames.
    """
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    helpers.assert_same(ours.reset(seed=1)[0], theirs.reset(seed=1)[0])
    random, ale = np.random.default_rng(0), theirs.unwrapped.ale
    seen = collections.Counter()
    while seen['steps after a game'] < 30:
        action = random.integers(ours.action_space.n)
        (got, *ending, info), wanted = ours.step(action), theirs.step(action)
        assert ending == list(wanted[1:4]), (ending, wanted[1:4])
        for key in 'lives', 'episode_frame_number':
            assert info[key] == wanted[4][key], key
        is_over = ale.game_over()
        if not is_over:
            helpers.assert_same(got, wanted[0])
        elif len(got) == 4:
            helpers.assert_same(got[:-1], wanted[0][:-1])
        seen['steps after a game'] += seen['games'] > 0
        seen['games'] += is_over
        if any(ending[1:]):
            seen['episodes'] += 1
            helpers.assert_same(ours.reset()[0], theirs.reset()[0])
    return seen


def logged_scores(envs, num_steps):
    """Plays a Gymnasium vector environment, and lists each `info['episode']`."""
    envs.reset(seed=0)
    shape, scores = (num_steps, envs.num_envs), []
    all_actions = np.random.default_rng(0).integers(
        envs.single_action_space.n, size=shape
    )
    for step, actions in enumerate(all_actions):
        infos = envs.step(actions)[-1]
        infos = infos.get('final_info', infos)
        for i in np.flatnonzero(infos.get('_episode', [])):
            scores.append((step, i, infos['episode']['r'][i], infos['episode']['l'][i]))
    return scores
