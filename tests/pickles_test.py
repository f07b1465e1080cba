"""Pickles from every format so far must load, and carry on as they did then.

Each fixture holds an object taken mid-episode, and what it went on to return. Never
change one. To add those of a new wrapper or format, run this with the oldest supported
NumPy, which cannot read the pickles of NumPy 2:

    PYTHONPATH=tests/images python tests/pickles_test.py --write_missing
"""

import copy
import inspect
import itertools
import pathlib
import pickle
import subprocess
import sys
from unittest import mock

import dm_env
import gymnasium
import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
import gym_fakes
import helpers
import subclasses
from acme_obs_wrappers import testing
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from drawn_task import Drawn

FIXTURES = pathlib.Path(__file__).with_name('pickles')
MAKERS = {
    **{
        name: lambda wrap=wrap: wrap(catalog.fake())
        for name, wrap in catalog.WRAPPERS.items()
    },
    'atari': lambda: gym_fakes.atari(
        gym_fakes.Game(), scale_dims=None, grayscaling=False, max_episode_len=40
    ),
    'environment_wrapper': lambda: aow.EnvironmentWrapper(catalog.fake()),
    'extended_time_step': lambda: aow.ExtendedTimeStepWrapper(catalog.fake()),
    'keeping_leaves': lambda: catalog.Keeping(catalog.fake()),
    'noop_starts': lambda: aow.NoopStartsWrapper(catalog.fake(), noop_max=5, seed=0),
    'step_limit_reached': lambda: aow.StepLimitWrapper(catalog.fake(), 4),
    'frame_stacker': lambda: aow.FrameStacker(4, True, aow.FillBehavior.FIRST),
    'concat_with_absent_key': lambda: aow.ConcatObservationWrapper(
        catalog.fake(), 'count'
    ),
    'buffer_over_own_axis': lambda: aow.FrameStackingWrapper(
        aow.ObservationBufferWrapper(catalog.fake(), 'position', aggregator='mean'), 2
    ),
    'gym': lambda: aow.GymWrapper(gym_fakes.Game((2, 2), 9), seed=0),
    'gym_atari': lambda: aow.GymAtariAdapter(gym_fakes.Game((2, 2), 9), seed=0),
    'gym_pixels': lambda: aow.GymPixelWrapper(aow.GymWrapper(Drawn(), seed=0)),
    'gymnasium': lambda: GymnasiumAdapter(catalog.fake()),
    'gymnasium_factory': lambda: GymnasiumAdapter.from_factory(subclasses.make, seed=3),
    'episodic_life': lambda: aow.EpisodicLifeWrapper(game(), noop_action=0),
    'episodic_life_split': lambda: split(aow.EpisodicLifeWrapper(game())),
    'fire_starts': lambda: aow.FireStartsWrapper(game()),
    'running_statistics': lambda: aow.RunningStatistics(specs.Array((2,), float)),
    'subclass_of_delay': lambda: subclasses.Counting(catalog.fake()),
    'subclass_of_repeat': lambda: subclasses.Squared(catalog.fake(), 2),
    'subclass_of_statistics': lambda: subclasses.Reporting(subclasses.make(0, 2), 4),
    'subclass_keeping_a_dict': lambda: subclasses.KeepingAll(catalog.fake()),
}


def game():
    return aow.GymAtariAdapter(gym_fakes.Cartridge())


def split(env):
    """Plays so far that the fixture is taken at a split."""
    twin = copy.deepcopy(env)
    steps = next(i for i in itertools.count() if carry_on(twin, 1)[0].last() and i > 5)
    carry_on(env, steps - 4)
    return env


def carry_on(thing, steps):
    values = [np.array([steps, i]) for i in range(steps)]
    if isinstance(thing, aow.FrameStacker):
        return [thing.step(x) for x in values]
    if isinstance(thing, GymnasiumAdapter):
        return [play_gymnasium(thing) for _ in values]
    if isinstance(thing, dm_env.Environment):
        return catalog.play(thing, steps)
    return [(thing.update(x), thing.normalize(x))[1] for x in values]


def play_gymnasium(env):
    try:
        return env.step(np.zeros(2))
    except gymnasium.error.ResetNeeded:
        return env.reset()


def stored_names(thing):
    """What a pickle holds: its keys, and the names of any attributes and arguments."""
    state = getattr(thing, '__getstate__', lambda: vars(thing))()
    inner = ('arguments', 'arrays', 'attributes')
    return {*state, *((k, name) for k in inner for name in state.get(k, ()))}


def missing_fixtures():
    folder = FIXTURES / f'format_{aow.FrameStacker(1).__getstate__()["format"]}'
    return [path for name in MAKERS if not (path := folder / f'{name}.pickle').exists()]


def write_missing():
    for path in missing_fixtures():
        thing = MAKERS[path.stem]()
        carry_on(thing, 5)
        stored = pickle.dumps(thing, protocol=4)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps((stored, carry_on(thing, 12)), protocol=4))


class PicklesTest(parameterized.TestCase):
    @parameterized.parameters(*MAKERS)
    def test_loads_and_carries_on(self, name):
        for path in FIXTURES.glob(f'*/{name}.pickle'):
            stored, wanted = pickle.loads(path.read_bytes())
            helpers.assert_same(carry_on(pickle.loads(stored), len(wanted)), wanted)
            stored_anew = pickle.dumps(pickle.loads(stored))
            helpers.assert_same(
                carry_on(pickle.loads(stored_anew), len(wanted)), wanted
            )

    @parameterized.parameters(*MAKERS)
    def test_no_attribute_has_changed_with_no_migration(self, name):
        # It would be silent, as a wrapper asks the inner one for what it lacks.
        carry_on(thing := MAKERS[name](), 5)
        for path in FIXTURES.glob(f'*/{name}.pickle'):
            loaded = pickle.loads(pickle.loads(path.read_bytes())[0])
            self.assertEqual(stored_names(loaded), stored_names(thing), path)

    def test_each_class_that_pickles_has_a_fixture(self):
        classes = {x for x in vars(aow).values() if inspect.isclass(x)}
        classes = {
            x
            for x in classes
            if hasattr(x, '__setstate__') and not inspect.isabstract(x)
        }
        made = {type(make()) for make in MAKERS.values()}
        self.assertContainsSubset(
            {*classes, GymnasiumAdapter, aow.EnvironmentWrapper}, made
        )

    def test_format_1_history_that_does_not_fit_is_refused(self):
        for name, spec in itertools.product(
            ['stack', 'buffer'],
            [
                {'height': specs.Array((), 'f4')},
                {'height': specs.Array((), 'c16')},
                {'more': helpers.FLOAT},
            ],
        ):
            stored, _ = pickle.loads(
                (FIXTURES / 'format_1' / f'{name}.pickle').read_bytes()
            )

            def restore(fake, state, spec=spec):
                vars(fake).update(state)
                fake.observation_spec().update(spec)

            with mock.patch.object(
                testing.FakeEnvironment, '__setstate__', restore, create=True
            ):
                env = pickle.loads(stored)
            finding = "height was .*'<f8'.*, not .*'<(f4|c16)'|was None, not"
            self.assertRaisesRegex(ValueError, finding, catalog.play, env, 1)
            testing.check_environment(env)

    def test_a_scripts_own_subclass_finds_its_base_under_the_name_of_format_1(self):
        stored = b'cacme_obs_wrappers._observation_wrapper\nObservationWrapper\n.'
        code = f'import pickle; print(pickle.loads({stored}).__name__)'
        output = subprocess.check_output([sys.executable, '-c', code], text=True)
        self.assertEqual(output, 'ObservationWrapper\n')

    def test_no_fixture_is_left_out(self):
        self.assertEmpty(missing_fixtures())
        self.assertEqual({x.stem for x in FIXTURES.glob('*/*.pickle')}, set(MAKERS))

    @parameterized.parameters('stack', 'frame_stacker', 'gym', 'gymnasium')
    def test_a_later_format_is_refused(self, name):
        thing = MAKERS[name]()
        state = {**thing.__getstate__(), 'format': 1000}
        self.assertRaisesRegex(ValueError, 'Upgrade', thing.__setstate__, state)


if __name__ == '__main__':
    if sys.argv[1:] == ['--write_missing']:
        write_missing()
    else:
        absltest.main()
