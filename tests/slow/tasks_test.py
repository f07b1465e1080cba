"""The core chain on every suite task and on composer's, against an unwrapped twin."""

import importlib
from functools import partial

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import catalog
import helpers
import reference
import simulators
from acme_obs_wrappers._dm_control import gates
from simulators import (
    assert_twins,
    chain,
    composed,
    manipulation,
    naive_chain,
    needs_rendering,
    rodent,
    suite_task,
)

# isort: split
from dm_control import composer, suite
from dm_control import manipulation as stock_manipulation
from dm_control.composer.observation import observable
from dm_control.suite.wrappers import pixels

EXAMPLES = 'dm_control.locomotion.examples'
CAMERA = 'walker/egocentric_camera'


def with_every_observable():
    task = simulators.manipulation_task()
    observables = task.observables
    observables['jaco_arm/joints_pos'].configure(buffer_size=3, delay=25)
    observables['jaco_arm/joints_vel'].configure(
        buffer_size=4, update_interval=7, aggregator='mean'
    )
    element = task.root_entity.mjcf_model.find('camera', 'front_close')
    task.task_observables.update(
        front_close=observable.MJCFCamera(
            element, 8, 8, update_interval=20, buffer_size=2
        ),
        depth=observable.MJCFCamera(element, 8, 8, depth=True),
        labels=observable.MJCFCamera(element, 8, 8, segmentation=True),
        by_name=observable.MujocoCamera('front_close', 8, 8),
    )
    for item in task.task_observables.values():
        item.enabled = True
    return composed(task, steps=2)


class SuiteTest(parameterized.TestCase):
    @parameterized.parameters(*suite.ALL_TASKS)
    def test_every_task(self, domain, task):
        if task == 'escape' and not simulators.CAN_RENDER:
            self.skipTest(simulators.NO_RENDERER)
        assert_twins(
            chain(suite_task(domain, task)), naive_chain(suite_task(domain, task))
        )

    @parameterized.parameters(*suite.ALL_TASKS)
    def test_every_task_under_a_repeat_that_skips(self, domain, task):
        if task == 'escape' and not simulators.CAN_RENDER:
            self.skipTest(simulators.NO_RENDERER)
        # Episodes of 8 steps end within the third repeat.
        env = aow.ActionRepeatWrapper(suite_task(domain, task, steps=8), 3)
        assert_twins(env, reference.Repeat(suite_task(domain, task, steps=8), 3))
        self.assertIsInstance(gates.find(env.environment), gates.SuiteGate)


def arm(name):
    return composed(stock_manipulation.load(name).task, steps=4)


def locomotion(module, name):
    simulators.needs_labmaze()
    make = getattr(importlib.import_module(f'{EXAMPLES}.{module}'), name)
    task = make(random_state=np.random.RandomState(0)).task
    task.root_entity.mjcf_model.visual.quality.set_attributes(
        shadowsize=0, offsamples=0
    )
    return composed(task, steps=4, strip_singleton_obs_buffer_dim=True)


class SkippedCamerasTest(parameterized.TestCase):
    """Each episode ends within a repeat."""

    @parameterized.parameters(
        (partial(arm, 'reach_duplo_vision'), 'front_close'),
        (partial(arm, 'place_cradle_vision'), 'front_close'),
        (partial(arm, 'stack_2_bricks_vision'), 'front_close'),
        (partial(locomotion, 'basic_rodent_2020', 'rodent_escape_bowl'), CAMERA),
        (partial(locomotion, 'basic_rodent_2020', 'rodent_run_gaps'), CAMERA),
        (partial(locomotion, 'basic_cmu_2019', 'cmu_humanoid_run_walls'), CAMERA),
        (partial(simulators.soccer, camera=True, steps=4), 'egocentric_camera'),
    )
    @needs_rendering
    def test_values_equal_those_of_a_bare_twin(self, make, camera):
        inner, twin = make(), make()
        repeat = reference.Repeat(twin, 3)
        assert_twins(aow.ActionRepeatWrapper(inner, 3), repeat, episodes=1)
        kept = {path for path, _ in reference.leaves(twin.observation_spec())} - {
            camera
        }
        blind, naive = aow.RemoveVisionWrapper(inner), reference.select(twin, kept)
        action = simulators.random_action(twin, np.random.default_rng(0))
        with simulators.counting_renders() as renders:
            got = [blind.reset(), blind.step(action)]
        self.assertEmpty(renders)
        helpers.assert_same(got, [naive.reset(), naive.step(action)])
        helpers.assert_same(inner.step(action), twin.step(action))


class ComposerTest(parameterized.TestCase):
    @parameterized.parameters(rodent, manipulation, with_every_observable)
    @needs_rendering
    def test_chain_with_cameras(self, make):
        assert_twins(chain(make()), naive_chain(make()), episodes=1)

    def test_soccer(self):
        timestep = assert_twins(
            chain(simulators.soccer()), naive_chain(simulators.soccer())
        )
        self.assertLen(timestep.observation, 2)

    def test_soccer_rewards_are_summed_for_each_player(self):
        def scoring():
            env = simulators.soccer()
            env.task.get_reward = lambda physics: list(
                np.float32([1, -1]) * np.float32(physics.time())
            )
            return env

        assert_twins(
            aow.ActionRepeatWrapper(scoring(), 2), reference.Repeat(scoring(), 2)
        )

    @parameterized.named_parameters(
        ('rodent', rodent, [CAMERA]),
        ('manipulation', manipulation, ['front_close']),
        (
            'never_recompiled',
            lambda: manipulation(recompile_mjcf_every_episode=False),
            ['front_close'],
        ),
        (
            'by_type',
            with_every_observable,
            ['front_close', 'depth', 'labels', 'by_name'],
        ),
        ('soccer', lambda: simulators.soccer(camera=True), ['egocentric_camera']),
    )
    @needs_rendering
    def test_stop_rendering_renders_nothing_and_changes_nothing(self, make, cameras):
        blind, twin = aow.RemoveVisionWrapper(make(), stop_rendering=True), make()
        random = np.random.default_rng(0)
        actions = [simulators.random_action(twin, random) for _ in range(5)]
        with simulators.counting_renders() as renders:
            got = [blind.reset(), *map(blind.step, actions)]
            self.assertEqual(len(renders), 0)
            kept = {p for p, _ in reference.leaves(twin.observation_spec())} - set(
                cameras
            )
            naive = reference.select(twin, kept)
            helpers.assert_same(got, [naive.reset(), *map(naive.step, actions)])
            self.assertGreaterEqual(len(renders), 6)
        self.assertTrue(any(timestep.first() for timestep in got[1:]))

    @needs_rendering
    def test_stop_rendering_filters_over_a_wrapper_that_keeps_its_spec(self):
        view = {'height': 8, 'width': 8}
        inner = pixels.Wrapper(manipulation(), pixels_only=False, render_kwargs=view)
        with self.assertWarnsRegex(UserWarning, 'keeps the spec'):
            env = aow.RemoveVisionWrapper(
                aow.CopyGuardWrapper(inner), stop_rendering=True
            )
        twin = aow.RemoveVisionWrapper(manipulation(), stop_rendering=True)
        helpers.assert_same(catalog.play(env, 2), catalog.play(twin, 2))

    def test_a_physics_error_ends_the_episode_for_each_player(self):
        task = simulators.soccer().task
        task.after_substep = lambda physics, _: physics.data.qvel.fill(np.nan)
        inner = composer.Environment(task, raise_exception_on_physics_error=False)
        for wrap in aow.FrameStackingWrapper, aow.ActionRepeatWrapper, chain:
            last = catalog.play(wrap(inner), 2)[-1]
            self.assertTrue(last.last())
            helpers.assert_same(last[1:3], ([np.float32(0)] * 2, np.float32(0)))

    @parameterized.parameters(
        ('aow.disable_cameras(task)', "['front_close']\n"), ('0', None)
    )
    def test_disable_cameras_is_what_it_takes_to_run_without_opengl(self, call, output):
        code = f"""if True:
            import acme_obs_wrappers as aow
            from dm_control import composer
            from dm_control.manipulation import reach
            task = reach.reach_site_vision()
            print({call})
            env = composer.Environment(task)
            assert env.step(None).first() and env.step([0] * 9).mid()
        """
        result = simulators.run_python('-c', code, renderer='disable')
        if output:
            self.assertEqual(
                (result.returncode, result.stdout), (0, output), result.stderr
            )
        else:
            self.assertIn('No OpenGL rendering backend', result.stderr)
