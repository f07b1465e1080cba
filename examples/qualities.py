"""Saves a picture of some tasks at each render quality."""

from __future__ import annotations

import os

os.environ.setdefault('MUJOCO_GL', 'osmesa')
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')

from absl import app, flags, logging
from dm_control import manipulation, suite
from matplotlib import figure

import acme_obs_wrappers as aow

_OUTPUT = flags.DEFINE_string('output', 'qualities.png', 'Where to save the picture.')
_TASKS = {
    'walker-walk': (lambda: suite.load('walker', 'walk', {'random': 4}), 0),
    'reach_duplo': (
        lambda: manipulation.load('reach_duplo_features', 0),
        'front_close',
    ),
}


def main(argv: list[str]) -> None:
    """Draws one row for each task, and one column for each quality."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    logging.set_verbosity(logging.ERROR)
    plot = figure.Figure(figsize=(6.6, 4.6), layout='constrained')
    for (name, (load, camera)), row in zip(_TASKS.items(), plot.subplots(2, 3)):
        row[0].set_ylabel(name)
        for quality, axes in zip([None, 'fast', 'plain'], row):
            with aow.MujocoPixelWrapper(load(), camera_id=camera) as env:
                if quality:
                    aow.lower_render_quality(env, quality)
                axes.imshow(env.reset().observation, interpolation='nearest')
            axes.set(
                xticks=[], yticks=[], title=repr(quality) if quality else 'as it is'
            )
    plot.savefig(_OUTPUT.value, dpi=100)
    print(f'Saved {_OUTPUT.value}')


if __name__ == '__main__':
    app.run(main)
