"""A scripted environment, and a strict comparison of nests."""

import collections.abc
import pathlib
import re
import sys
import types
import unittest

import av
import dm_env
import numpy as np
from absl.testing import absltest
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [ROOT / 'README.md', *sorted(ROOT.glob('docs/*.md')), ROOT / 'CHANGELOG.md']
FLOAT = specs.Array((), np.float64)
Pair = collections.namedtuple('Pair', ['left', 'right'])


class Scripted(dm_env.Environment):
    """Returns the given observations as they are, one list for each episode."""

    def __init__(self, spec, *episodes, reward=0.0, discount=1.0, **other_specs):
        self.spec = spec
        self.other_specs = other_specs
        self.actions = []
        self.timesteps = []
        for first, *rest in episodes:
            self.timesteps.append(dm_env.restart(first))
            self.timesteps += [dm_env.transition(reward, x, discount) for x in rest]
            if rest:
                self.timesteps[-1] = dm_env.truncation(reward, rest[-1], discount)

    def reset(self):
        return self.timesteps.pop(0)

    def step(self, action):
        self.actions.append(action)
        return self.timesteps.pop(0)

    def observation_spec(self):
        return self.spec

    def action_spec(self):
        return self.other_specs.get('action_spec', FLOAT)

    def reward_spec(self):
        return self.other_specs.get('reward_spec', FLOAT)

    def discount_spec(self):
        return self.other_specs.get('discount_spec', FLOAT)


class Forwarding:
    """Someone else's wrapper, which has no specs of its own, and a short cut inward."""

    def __init__(self, env):
        self.env, self.unwrapped = env, getattr(env, 'unwrapped', env)

    def __getattr__(self, name):
        return getattr(self.env, name)

    def reset(self):
        return self.env.reset()

    def step(self, action):
        return self.env.step(action)


class Cutting(aow.StepWrapper):
    """A user's wrapper, which ends an episode with no notice, or splits it.

    It does so at the first step from number `after` on whose action satisfies `when`.
    """

    def __init__(self, environment, after, when=None, splits=False):
        super().__init__(environment, after=after, when=when, splits=splits)

    def begin_episode(self, timestep):
        self.steps = 0
        return timestep

    def take_step(self, step, action):
        timestep, when = step(action), self._arguments['when']
        self.steps += 1
        if self.steps < self._arguments['after'] or (when and not when(action)):
            return timestep
        if self._arguments['splits']:
            return self.split_episode(timestep)
        return timestep._replace(step_type=dm_env.StepType.LAST)


class Physics:
    """Stands in for MuJoCo. Its image and its clock go by a fake's tick."""

    def __init__(self, fake):
        self._fake = fake

    def time(self):
        return 0.04 * self._fake.tick

    def render(self, height, width, camera_id):
        self._fake.renders += 1
        rows, columns, channels = np.indices((height, width, 3))
        ramp = 8 * self._fake.tick + rows + 2 * columns + 20 * channels + camera_id
        return (ramp % 256).astype(np.uint8)[::-1]


class Simulated(testing.FakeEnvironment):
    """A fake with something to render."""

    renders = 0

    @property
    def physics(self):
        return Physics(self)


def observe(env, count):
    """The observations of a reset and the steps after it, `count` in all."""
    first = env.reset().observation
    return [first, *(env.step(None).observation for _ in range(count - 1))]


def lists(env, count):
    """As `observe`, for a bare array, as plain lists."""
    return [x.tolist() for x in observe(env, count)]


def assert_same(got, wanted, where='value'):
    """Compares containers, key order, shapes, dtypes and values."""
    if isinstance(wanted, (collections.abc.Mapping, list, tuple)):
        assert type(got) is type(wanted), f'{where}: {type(got)}, not {type(wanted)}'
        assert len(got) == len(wanted), f'{where}: {got!r}, not {wanted!r}'
        is_mapping = isinstance(wanted, collections.abc.Mapping)
        assert not is_mapping or list(got) == list(wanted), f'{where}: {list(got)}'
        for key in wanted if is_mapping else range(len(wanted)):
            assert_same(got[key], wanted[key], f'{where}[{key!r}]')
        return
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (
        f'{where}: {got.shape} {got.dtype}, not {wanted.shape} {wanted.dtype}'
    )
    np.testing.assert_array_equal(got, wanted, err_msg=where)


def assert_spec(spec, kind, shape, dtype, minimum=None, maximum=None):
    """Compares a spec's exact class, shape, dtype and bounds."""
    assert (type(spec), spec.shape, spec.dtype) == (kind, shape, dtype), spec
    if minimum is not None:
        np.testing.assert_array_equal(spec.minimum, minimum)
        np.testing.assert_array_equal(spec.maximum, maximum)


def failures(case):
    """Runs a TestCase class, and returns the report of each test that does not pass."""
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    assert result.testsRun
    failed = result.failures + result.errors
    return {test.id().rpartition('.')[2]: report for test, report in failed}


def contract_case(wrap, **attributes):
    """The contract for a wrapper, as a TestCase class."""
    attributes['make_wrapper'] = lambda self, environment: wrap(environment)
    return type('Case', (testing.WrapperContractMixin, absltest.TestCase), attributes)


def run_page(path):
    """Runs a page's Python blocks in order, and returns the names they define."""
    # A real module, so that the classes it defines can be pickled.
    module = types.ModuleType(f'docs_{path.stem}')
    names = vars(sys.modules.setdefault(module.__name__, module))
    for block in re.findall(r'^```python\n(.*?)^```', path.read_text(), re.M | re.S):
        exec(compile(block, str(path), 'exec'), names)
    return names


def decode(path):
    """A video's frames, and its frame rate."""
    with av.open(str(path)) as video:
        frames = [x.to_ndarray(format='rgb24') for x in video.decode(video=0)]
        return frames, video.streams.video[0].average_rate
