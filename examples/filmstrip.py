"""Saves a picture of a real frame stack as an episode starts, under each fill."""

from __future__ import annotations

import os

os.environ.setdefault('MUJOCO_GL', 'osmesa')

import numpy as np
from absl import app, flags
from dm_control import suite
from matplotlib import figure

import acme_obs_wrappers as aow

_OUTPUT = flags.DEFINE_string('output', 'filmstrip.png', 'Where to save the picture.')
_NUM_FRAMES = 4


def first_stacks(fill: aow.FillBehavior) -> list[np.ndarray]:
    """The first observations of an episode, each of shape (frames, H, W, 3)."""
    env = suite.load('walker', 'walk', task_kwargs={'random': 3})
    env = aow.ActionRepeatWrapper(env, 6)  # So that the frames differ to the eye.
    env = aow.MujocoPixelWrapper(env)
    env = aow.FrameStackingWrapper(env, _NUM_FRAMES, fill_behavior=fill, axis=0)
    timesteps = [env.reset(), *(env.step(np.ones(6)) for _ in range(_NUM_FRAMES - 1))]
    return [timestep.observation for timestep in timesteps]


def main(argv: list[str]) -> None:
    """Draws one row for each timestep, and one column for each fill."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    plot = figure.Figure(figsize=(8, 4.5), layout='constrained')
    for fill, column in zip(aow.FillBehavior, plot.subplots(_NUM_FRAMES, 2).T):
        column[0].set_title(f'FillBehavior.{fill.name}')
        column[-1].set_xlabel('oldest frame to newest')
        for step, (axes, stack) in enumerate(zip(column, first_stacks(fill))):
            framed = np.pad(
                stack, [(0, 0), (0, 0), (1, 1), (0, 0)], constant_values=255
            )
            axes.imshow(np.hstack(framed))
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_ylabel(f'step {step}' if step else 'reset')
    plot.savefig(_OUTPUT.value, dpi=100)
    print(f'Saved {_OUTPUT.value}')


if __name__ == '__main__':
    app.run(main)
