"""The script of docs/normalizing.md, and what its statistics should come to."""

import re

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
import helpers

PAGE = (helpers.ROOT / 'docs' / 'normalizing.md').read_text()
SCRIPT = re.findall(r'^```python\n(.*?)^```', PAGE, re.M | re.S)[-1]


def samples(seed, actions):
    """The observations and discounted returns of a worker, with no normaliser."""
    from dm_control import suite

    env = aow.FlattenObservationWrapper(suite.load('cartpole', 'swingup'))
    aow.reseed(env, seed)
    observations, returns = [env.reset().observation], [0]
    for timestep in map(env.step, actions):
        observations.append(timestep.observation)
        returns.append(0.99 * returns[-1] + timestep.reward)
    return observations, returns[1:]


def assert_checkpoint(folder, workers):
    """Compares the files with NumPy over the `samples` of each worker."""
    for name, parts in zip(('observation', 'reward'), zip(*workers)):
        rows = np.concatenate(parts)
        statistics = aow.RunningStatistics(specs.Array(rows.shape[1:], float))
        statistics.load(f'{folder}/{name}_statistics.npz')
        assert statistics.count == len(rows), (statistics.count, len(rows))
        np.testing.assert_allclose(statistics.mean, rows.mean(0), rtol=1e-9)
        np.testing.assert_allclose(statistics.variance, rows.var(0), rtol=1e-9)
