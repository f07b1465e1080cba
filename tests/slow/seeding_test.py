"""On every stock task, `reset(seed=)` repeats the episode or is refused."""

import functools
import warnings

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import simulators
from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
from helpers import assert_same
from recipe_twins import recipes

simulators.needs_labmaze()

from dm_control import manipulation, suite  # noqa: E402
from dm_control.locomotion.examples import basic_cmu_2019, basic_rodent_2020  # noqa: E402

# Motion-capture tracking downloads its data, and soccer has a reward for each player.
LOCOMOTION = {
    name: make
    for module in (basic_cmu_2019, basic_rodent_2020)
    for name, make in vars(module).items()
    if name.startswith(('cmu_humanoid_', 'rodent_'))
}
COMPOSER = {
    **{name: functools.partial(manipulation.load, name) for name in manipulation.ALL},
    **LOCOMOTION,
}
REFUSALS = {
    **{
        name: 'order of bricks'
        for name in COMPOSER
        if 'random_order' in name and name.startswith('reassemble')
    },
    'cmu_humanoid_maze_forage': 'RandomMaze',
    'cmu_humanoid_heterogeneous_forage': 'global generator',
    'rodent_maze_forage': 'RandomMaze',
    'rodent_two_touch': 'global generator',
}


def blind(env):
    """Stops any cameras. The physics shows more than they do, and far sooner."""
    if any(x.dtype == np.uint8 for x in env.observation_spec().values()):
        return aow.RemoveVisionWrapper(env, stop_rendering=True)
    return env


def start(env, seed):
    """The first steps of an episode, and where everything is after them."""
    space = env.action_space
    steps = [env.reset(seed=seed)]
    while len(steps) < 3 and not any(steps[-1][2:4]):
        steps.append(env.step(np.clip(0.3, space.low, space.high)))
    physics = env.get_wrapper_attr('physics')
    return steps, physics.data.geom_xpos.copy(), physics.model.geom_matid.copy()


@simulators.needs_rendering
class SeedingTest(parameterized.TestCase):
    def assert_repeats(self, env):
        with warnings.catch_warnings():
            warnings.filterwarnings('error', 'Cannot seed')
            wanted = start(env, 1)
            other = start(env, None)
            assert_same(start(env, 1), wanted)
        return wanted, other

    @parameterized.parameters(*suite.ALL_TASKS)
    def test_suite(self, domain, task):
        self.assert_repeats(GymnasiumAdapter(suite.load(domain, task, {'random': 0})))

    @parameterized.named_parameters((x, x) for x in COMPOSER)
    def test_composer(self, name):
        env = GymnasiumAdapter(blind(COMPOSER[name](0)))
        if name not in REFUSALS:
            self.assert_repeats(env)
            return
        with self.assertRaisesRegex(ValueError, f'{REFUSALS[name]}.*from_factory'):
            aow.reseed(env.environment, 1)

    @parameterized.parameters(x for x in REFUSALS if not x.endswith('vision'))
    def test_those_refused_repeat_through_a_factory_that_ignores_its_seed(self, name):
        env = GymnasiumAdapter.from_factory(lambda _: blind(COMPOSER[name](None)))
        self.assertRaises(AssertionError, assert_same, *self.assert_repeats(env))

    def test_the_manuals_maze_repeats_with_its_images(self):
        env = recipes('seeding')['make_maze']()
        first, other, again = (env.reset(seed=x)[0] for x in (1, 2, 1))
        assert_same(again, first)
        key = 'walker/egocentric_camera'
        self.assertRaises(AssertionError, assert_same, other[key], first[key])
