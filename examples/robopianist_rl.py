"""Replaces the wrappers that robopianist-rl's `get_env` takes from dm_env_wrappers.

Given the same simulator actions, the values are the project's own. It scales actions in
float32 and we in float64, which differ by about 1e-7, so seeded runs diverge in time.

For evaluation, pass in the task inside RoboPianist's `MidiEvaluationWrapper`. The chain
forwards its `get_musical_metrics`, and `random_state`. Our video has no sound: for
sound, pass in the task inside `PianoSoundVideoWrapper`, and give no `record_dir`.
"""

from __future__ import annotations

import os
from typing import Any

import dm_env

import acme_obs_wrappers as aow


def make_robopianist(
    env: dm_env.Environment, args: Any, record_dir: str | os.PathLike[str] | None = None
) -> dm_env.Environment:
    """Takes a task from `robopianist.suite.load`, and the project's `Args`."""
    if record_dir is not None:
        height, width = args.record_resolution
        view = {'height': height, 'width': width, 'camera_id': args.camera_id}
        env = aow.VideoRecorderWrapper(
            env, record_dir, record_every=args.record_every, **view
        )
    env = aow.EpisodeStatisticsWrapper(env, args.record_every if record_dir else 1)
    if args.action_reward_observation:
        env = aow.ObservationActionRewardWrapper(env, merge=True)
    env = aow.ConcatObservationWrapper(env)
    if args.frame_stack > 1:
        env = aow.FrameStackingWrapper(env, args.frame_stack, flatten=True)
    return aow.SinglePrecisionWrapper(aow.CanonicalSpecWrapper(env, clip=args.clip))
