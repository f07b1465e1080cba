"""On every stock task, `reset(seed=)` repeats the episode or raises."""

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
# `reseed` raises for these. The adapter repeats those that only use a global generator.
OBSTACLES = {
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
        def make(seed):
            return suite.load(domain, task, {'random': seed})

        self.assert_repeats(GymnasiumAdapter(make(0)))
        self.assert_repeats(GymnasiumAdapter.from_factory(make))

    @parameterized.named_parameters((x, x) for x in COMPOSER)
    def test_composer(self, name):
        env = GymnasiumAdapter(blind(COMPOSER[name](0)))
        if obstacle := OBSTACLES.get(name):
            with self.assertRaisesRegex(ValueError, f'{obstacle}.*from_factory'):
                aow.reseed(env.environment, 1)
        if obstacle in (None, 'global generator'):
            self.assert_repeats(env)
        else:
            self.assertRaisesRegex(ValueError, obstacle, env.reset, seed=1)

    # A task with `vision` in its name only observes more than the one with `features`.
    @parameterized.parameters(x for x in COMPOSER if not x.endswith('vision'))
    def test_composer_through_a_factory_that_ignores_its_seed(self, name):
        env = GymnasiumAdapter.from_factory(
            lambda _: blind(COMPOSER[name](None)), seed=1
        )
        wanted, other = start(env, None), start(env, None)
        assert_same(start(env, 1), wanted)
        if name in OBSTACLES:
            self.assertRaises(AssertionError, assert_same, other, wanted)

    def test_targets_that_move_within_an_episode_repeat(self):
        env = GymnasiumAdapter(blind(COMPOSER['rodent_two_touch'](0)))

        def places():
            env.reset(seed=1)
            env.get_wrapper_attr(
                'task'
            )._must_randomize_targets = True  # As if touched.
            env.step(np.zeros(env.action_space.shape))
            return env.get_wrapper_attr('physics').model.geom_pos.copy()

        assert_same(places(), places())

    def test_raises_for_a_fixed_maze_with_a_generator_of_its_own(self):
        env = GymnasiumAdapter(COMPOSER['cmu_humanoid_heterogeneous_forage'](0))
        maze = env.get_wrapper_attr('task').root_entity.maze
        maze._random_state = np.random.RandomState()
        self.assertRaisesRegex(ValueError, 'RandomState of its own', env.reset, seed=1)

    def test_the_manuals_maze_repeats_with_its_images(self):
        env = recipes('seeding')['make_maze']()
        first, other, again = (env.reset(seed=x)[0] for x in (1, 2, 1))
        assert_same(again, first)
        key = 'walker/egocentric_camera'
        self.assertRaises(AssertionError, assert_same, other[key], first[key])
