"""Measures what low render quality hides: a small CNN reads the pose from one frame.

Each task plays the same random episodes at every quality. A network is trained at one
quality, and tested at all three on episodes that it has not seen.
"""

from __future__ import annotations

import itertools
import multiprocessing
import os
from collections.abc import Callable
from concurrent import futures
from typing import Any

os.environ.setdefault('MUJOCO_GL', 'osmesa')
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')
os.environ.setdefault('LP_NUM_THREADS', '0')  # Mesa's. Each core already has a worker.

import numpy as np
import torch
import tqdm
from absl import app, flags, logging
from torch import nn

import acme_obs_wrappers as aow

# For each task: its camera, and the observations that make up its pose.
_POSES = {
    'walker-walk': (0, ['orientations', 'height']),
    'cheetah-run': (0, ['position']),
    'reach_duplo_features': ('front_close', ['jaco_arm/jaco_hand/pinch_site_pos']),
}
_QUALITIES = ('full', 'fast', 'plain')
_PARTS = 5  # The episodes are played in so many parts, and the last is held out.
_FRAMES, _REPEATS, _BATCH = 20, 5, 32

_TASKS = flags.DEFINE_multi_enum('task', list(_POSES), list(_POSES), 'What to play.')
_EPISODES = flags.DEFINE_integer(
    'episodes', 10, f'Episodes in each of {_PARTS} parts.', lower_bound=1
)
_EPOCHS = flags.DEFINE_integer('epochs', 20, 'Passes over the frames.', lower_bound=1)
_SEEDS = flags.DEFINE_integer('seeds', 2, 'Networks for each row.', lower_bound=1)

Data = tuple[np.ndarray, np.ndarray]  # Images, and their poses.


def play(task: str, quality: str, part: int, episodes: int) -> Data:
    """Plays one part's episodes with random actions."""
    # Here, so that no worker that trains has OSMesa, which can crash PyTorch's triton.
    from dm_control import manipulation, suite

    logging.set_verbosity(logging.ERROR)
    camera, keys = _POSES[task]
    if '-' in task:
        env = suite.load(*task.split('-'), {'random': part})
    else:
        env = manipulation.load(task, part)
    env = aow.CanonicalSpecWrapper(aow.ActionRepeatWrapper(env, _REPEATS))
    env = aow.MujocoPixelWrapper(env, camera_id=camera, into='image')
    if quality != 'full':
        aow.lower_render_quality(env, quality)
    random, images, poses = np.random.default_rng(part), [], []
    with env:
        for frame in range(episodes * _FRAMES):
            action = random.uniform(-1, 1, env.action_spec().shape)
            seen = (env.step(action) if frame % _FRAMES else env.reset()).observation
            images.append(seen['image'])
            poses.append(np.concatenate([np.ravel(seen[key]) for key in keys]))
    return np.array(images), np.array(poses, np.float32)


def learn(train: Data, tests: list[Data], seed: int, epochs: int) -> list[float]:
    """Trains a network, and returns its R² on each test, as a mean over the pose."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    images, poses = map(torch.from_numpy, train)
    mean, deviation = poses.mean(0), poses.std(0)
    layers: list[nn.Module] = []
    for channels in (3, 16), (16, 32), (32, 32):
        layers += nn.Conv2d(*channels, 3, stride=2), nn.ReLU()
    layers += nn.Flatten(), nn.Linear(32 * 9 * 9, 128), nn.LayerNorm(128), nn.ReLU()
    network = nn.Sequential(*layers, nn.Linear(128, poses.shape[1]))

    def errors(images: torch.Tensor, poses: torch.Tensor) -> torch.Tensor:
        # A view, as convolutions are quicker with the channels last in memory.
        inputs = images.permute(0, 3, 1, 2) / 255 - 0.5
        return network(inputs) - (poses - mean) / deviation

    batches = [
        x for _ in range(epochs) for x in torch.randperm(len(poses)).split(_BATCH)
    ]
    optimizer = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        errors(images[batch], poses[batch]).square().mean().backward()
        optimizer.step()
        schedule.step()
    scores = []
    for test in tests:
        images, poses = map(torch.from_numpy, test)
        squares = (errors(images, poses).detach() * deviation).square().mean(0)
        scores.append(float((1 - squares / poses.var(0, correction=0)).mean()))
    return scores


def run(title: str, function: Callable[..., Any], jobs: dict[Any, Any]) -> dict:
    """Calls a function with each job's arguments, in workers, under a progress bar."""
    context = multiprocessing.get_context('spawn')
    with futures.ProcessPoolExecutor(min(os.cpu_count() or 1, 8), context) as pool:
        results = pool.map(function, *zip(*jobs.values()))
        return dict(zip(jobs, list(tqdm.tqdm(results, title, len(jobs)))))


def main(argv: list[str]) -> None:
    """Prints the table of docs/performance.md."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    rows = list(itertools.product(_TASKS.value, _QUALITIES))
    parts = [(*row, part) for row in rows for part in range(_PARTS)]
    data = run('Rendering', play, {x: (*x, _EPISODES.value) for x in parts})
    for task, quality, part in parts:
        np.testing.assert_array_equal(
            data[task, quality, part][1], data[task, 'full', part][1], 'Other poses'
        )
    jobs, seeds = {}, range(_SEEDS.value)
    for task, quality in rows:
        seen = [data[task, quality, part] for part in range(_PARTS - 1)]
        train = tuple(map(np.concatenate, zip(*seen)))
        tests = [data[task, other, _PARTS - 1] for other in _QUALITIES]
        for seed in seeds:
            jobs[task, quality, seed] = train, tests, seed, _EPOCHS.value
    scores = run('Training', learn, jobs)
    print('\nR² on held-out episodes: the mean over seeds ± half their range\n')
    print('| Task | Trained on | Tested on full | fast | plain |')
    print('|---|---|--:|--:|--:|')
    for task, quality in rows:
        columns = np.transpose([scores[task, quality, seed] for seed in seeds])
        cells = [f'{x.mean():.2f} ± {np.ptp(x) / 2:.2f}' for x in columns]
        print(f'| {task} | {quality} | {" | ".join(cells)} |')


if __name__ == '__main__':
    app.run(main)
