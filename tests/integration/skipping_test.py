"""What nobody reads is not computed, and every value equals that of a bare twin."""

import collections
import copy
import gc
import weakref
from functools import partial
from unittest import mock

import numpy as np
from absl.testing import absltest, parameterized

import acme_obs_wrappers as aow
import helpers
import reference
import simulators
from acme_obs_wrappers._engine import skipping
from helpers import assert_same
from simulators import assert_twins, composed, counting_renders, suite_task

# isort: split
from dm_control import composer, mjcf, mujoco, suite
from dm_control.composer.observation import observable
from dm_control.rl import control
from dm_control.suite import cartpole

ACTION = np.ones(1)
SCENE = """
<mujoco>
  <compiler autolimits="true"/>
  <visual>
    <global offwidth="16" offheight="16"/> <quality shadowsize="0" offsamples="0"/>
  </visual>
  <worldbody>
    <camera name="eye" pos="0 0 2"/>
    <body>
      <joint name="slide" type="slide" axis="1 0 0"/>
      <geom name="ball" size=".4" mass="1"/>
    </body>
  </worldbody>
  <actuator> <position joint="slide" kp="900" ctrlrange="-1 1"/> </actuator>
</mujoco>
"""


class Target(composer.Task):
    """A ball whose colour the reward changes, after composer has observed it."""

    fails_at = diverges_at = None

    def __init__(self, **options):
        self._root = composer.ModelWrapperEntity(mjcf.from_xml_string(SCENE))
        self.set_timesteps(control_timestep=0.02, physics_timestep=0.01)
        eye = self._root.mjcf_model.find('camera', 'eye')
        self.camera = observable.MJCFCamera(eye, 16, 16, **options)
        self.found = collections.OrderedDict(
            position=observable.Generic(lambda physics: physics.data.qpos.copy()),
            image=self.camera,
        )
        for each in self.found.values():
            each.enabled = True
        self.steps = 0

    root_entity = property(lambda self: self._root)
    task_observables = property(lambda self: self.found)

    def before_step(self, physics, action, random_state):
        self.steps += 1
        self.colour = random_state.uniform(size=3)
        physics.set_control(action)

    def before_substep(self, physics, action, random_state):
        if self.steps == self.diverges_at:
            raise control.PhysicsError('On purpose')

    def get_reward(self, physics):
        if self.steps == self.fails_at:
            raise OSError('On purpose')
        physics.model.geom_rgba[0, :3] = self.colour
        return float(self.colour[0])


def target(steps=7, edit=lambda task: None, strip=False, **options):
    edit(task := Target(**options))
    return composed(task, steps, strip_singleton_obs_buffer_dim=strip)


def pixels(env, **options):
    return aow.MujocoPixelWrapper(env, height=16, width=16, **options)


def repeat(env, count=3):
    return aow.ActionRepeatWrapper(env, count)


def limit(env, steps=5):
    return aow.StepLimitWrapper(env, steps)


def unskipped(make, *wrappers):
    """The same chain, but a foreign wrapper inside each layer gets every frame."""
    env = make()
    for wrap in wrappers:
        env = wrap(helpers.Forwarding(env))
    return env


def renders(env, steps=2, with_reset=False):
    """How many images some steps render, and perhaps the reset before them."""
    action = np.zeros(env.action_spec().shape, env.action_spec().dtype)
    with counting_renders() as calls:
        env.reset()
        if not with_reset:
            calls.clear()
        for _ in range(steps):
            env.step(action)
    return len(calls)


def subclass(kind):
    return type(kind.__name__, (kind,), {})


@simulators.needs_rendering
class CamerasTest(parameterized.TestCase):
    @parameterized.product(
        options=[{}, {'depth': True}, {'segmentation': True}, {'strip': True}],
        steps=[6, 7],  # The episode ends with a repeat, or within one.
    )
    def test_a_repeat_renders_only_what_it_returns(self, options, steps):
        make = partial(target, steps, **options)
        assert_twins(repeat(make()), reference.Repeat(make(), 3))
        self.assertEqual(renders(repeat(make())), 2)

    @parameterized.parameters(
        aow.RemoveVisionWrapper,
        partial(aow.SelectObservationsWrapper, keys='position'),
    )
    def test_a_dropped_camera_is_never_rendered(self, drop):
        for inside in [], [aow.CopyGuardWrapper], [repeat], [limit, repeat]:
            env = drop(aow.wrap_all(target(), inside))
            twin = reference.select(unskipped(target, *inside), ['position'])
            assert_twins(env, twin)
            self.assertEqual(renders(env, 9, with_reset=True), 0)

    @parameterized.parameters(
        ([limit, repeat], 2),
        ([repeat, limit], 2),
        ([aow.SinglePrecisionWrapper, aow.EpisodeStatisticsWrapper, repeat], 2),
        ([partial(aow.ImageLayoutWrapper, keys='image'), repeat], 2),
        ([aow.CanonicalSpecWrapper, repeat], 2),
        ([partial(repeat, count=2), limit, partial(repeat, count=2)], 2),
        ([partial(aow.NoopStartsWrapper, noop_min=1, noop_max=1), repeat], 2),
        ([pixels], 2),
        ([pixels, repeat], 2),
        ([partial(pixels, into='own', depth_into='depth'), limit, repeat], 4),
        ([partial(pixels, into='own'), aow.RemoveVisionWrapper], 0),
        ([partial(pixels, into='own'), aow.RemoveVisionWrapper, limit, repeat], 0),
        (
            [partial(pixels, into='own'), partial(aow.RemoveVisionWrapper, keys='own')],
            2,
        ),
        (
            [
                partial(pixels, into='own', depth_into='depth'),
                partial(aow.SelectObservationsWrapper, keys='depth', unwrap=True),
            ],
            2,
        ),
    )
    def test_skips_through_our_own_wrappers(self, wrappers, wanted):
        make = partial(target, 11)
        env = aow.wrap_all(make(), wrappers)
        assert_twins(env, unskipped(make, *wrappers))
        self.assertEqual(renders(env), wanted)

    @parameterized.parameters(
        aow.FrameStackingWrapper,
        aow.EnvironmentWrapper,
        aow.StepWrapper,
        helpers.Forwarding,
        partial(aow.FlattenObservationWrapper, keys='position', into='state'),
        subclass(aow.StepLimitWrapper),
        partial(aow.ObservationBufferWrapper, keys='position'),
    )
    def test_any_other_wrapper_gets_every_frame(self, between):
        self.assertEqual(renders(repeat(between(target()))), 6)
        blind = aow.RemoveVisionWrapper(between(target()))
        self.assertEqual(renders(blind, 6), 6)

    def test_so_does_a_subclass_of_a_wrapper_that_discards(self):
        env = subclass(aow.ActionRepeatWrapper)(target(), 3)
        self.assertEqual(renders(env), 6)
        env = subclass(aow.RemoveVisionWrapper)(target())
        self.assertEqual(renders(env, 6), 6)
        env = subclass(composer.Environment)(Target())
        self.assertEqual(renders(repeat(env)), 6)

    @parameterized.parameters(lambda env: env, limit)
    def test_so_does_a_spy_on_step(self, wrap):
        env, twin, seen = repeat(inner := wrap(target())), target(), []
        env.reset(), twin.reset()
        step = inner.step
        inner.step = lambda action: seen.append(step(action)) or seen[-1]
        env.step(ACTION)
        assert_same(seen, [twin.step(ACTION) for _ in range(3)])

    @parameterized.parameters(
        {'buffer_size': 2},
        {'delay': 1},
        {'update_interval': 3},
        {'buffer_size': 2, 'aggregator': 'max'},
        {'corruptor': lambda x, random_state: x // random_state.randint(1, 9)},
    )
    def test_a_camera_with_a_past_or_with_noise_is_not_skipped(self, **options):
        make = partial(target, **options)
        assert_twins(repeat(make()), reference.Repeat(make(), 3))
        blind = aow.RemoveVisionWrapper(make())
        assert_twins(blind, reference.select(make(), ['position']))
        self.assertEqual(renders(blind), renders(make()))

    def test_whatever_else_uses_the_camera_gets_the_true_image(self):
        def share(task):
            task.found['again'] = task.camera
            task.found['mean'] = observable.Generic(lambda x: task.camera(x).mean())
            task.found['mean'].enabled = True
            task.get_reward = lambda physics: float(task.camera(physics).std())

        make = partial(target, edit=share)
        env = aow.RemoveVisionWrapper(make(), 'image')
        assert_twins(env, reference.select(make(), ['position', 'again', 'mean']))
        assert_twins(repeat(make()), reference.Repeat(make(), 3))

    def test_rendering_that_runs_a_users_code_is_not_skipped(self):
        calls = []
        options = {'scene_callback': lambda physics, scene: calls.append(1)}
        renders(repeat(pixels(suite_task(steps=9), render_kwargs=options)))
        self.assertLen(calls, 7)
        render = mujoco.Physics.render
        with mock.patch.object(mjcf.Physics, 'render', lambda *x, **y: render(*x, **y)):
            self.assertEqual(renders(repeat(target())), 6)
            self.assertEqual(renders(repeat(pixels(target()))), 12)

    @parameterized.parameters(1, 2, 3, 4)
    def test_a_physics_error_ends_with_the_image_of_the_step_before(self, step):
        def make():
            task = Target()
            task.diverges_at = step
            return composed(task, raise_exception_on_physics_error=False, steps=7)

        assert_twins(repeat(make()), reference.Repeat(make(), 3), episodes=1)

    @parameterized.parameters(repeat, aow.RemoveVisionWrapper)
    def test_the_inner_environment_is_whole_afterwards_even_after_an_error(self, wrap):
        env, twin = wrap(inner := target()), target()
        env.reset(), twin.reset()
        inner.task.fails_at = twin.task.fails_at = 1
        for each in env, twin:
            self.assertRaises(OSError, each.step, ACTION)
        assert_twins(inner, twin)
        self.assertTrue(inner.task.camera.enabled)

    def test_a_chain_goes_on_after_an_error_in_a_skipped_step(self):
        chains = repeat(limit(target())), unskipped(target, limit, repeat)
        for env in chains:
            env.reset()
            env.task.fails_at = 2
            self.assertRaises(OSError, env.step, ACTION)
        assert_twins(*chains)

    def test_a_camera_whose_values_do_not_fit_its_spec_is_not_skipped(self):
        def edit(task):
            task.found['image'] = observable.MujocoCamera('eye', 16, 16, depth=True)
            task.found['image'].enabled = True

        chains = (
            repeat(target(2, edit, True)),
            reference.Repeat(target(2, edit, True), 3),
        )
        assert_same(*([x.reset(), x.step(ACTION)] for x in chains))

    def test_a_texture_that_is_edited_and_not_uploaded_looks_as_it_would(self):
        def edit(task):
            model = task.root_entity.mjcf_model
            model.asset.add('texture', type='skybox', builtin='flat', width=8, height=8)
            task.initialize_episode = lambda physics, _: physics.model.tex_data.fill(9)

        env, twin = pixels(target(edit=edit)), target(edit=edit)
        twin.reset()
        assert_same(env.reset().observation, twin.physics.render(16, 16, 0))

    def test_a_model_that_is_never_recompiled(self):
        def make():
            return composed(Target(), 7, recompile_mjcf_every_episode=False)

        assert_twins(repeat(make()), reference.Repeat(make(), 3))
        self.assertEqual(renders(aow.RemoveVisionWrapper(make()), with_reset=True), 0)

    def test_profile_times_the_chain_as_it_runs(self):
        env = aow.RemoveVisionWrapper(limit(target()))
        with counting_renders() as calls:
            aow.profile(env, num_steps=4)
        self.assertEmpty(calls)

    def test_no_cycle_keeps_the_simulator_alive(self):
        gc.disable()
        self.addCleanup(gc.enable)
        env = repeat(pixels(inner := target(), into='own'))
        renders(env, 3)
        alive = [weakref.ref(inner), weakref.ref(inner._physics)]
        alive.append(weakref.ref(inner._observation_updater))
        del env, inner
        self.assertEqual([x() for x in alive], [None] * 3)


class SuiteTest(parameterized.TestCase):
    def count_observations(self, env):
        """Counts by a method of the physics that only `get_observation` calls."""
        position = cartpole.Physics.bounded_position
        action = np.zeros(1, env.action_spec().dtype)
        env.reset(), env.step(action)  # The first skipped step makes the stand-in.
        with mock.patch.object(
            cartpole.Physics, 'bounded_position', autospec=True, side_effect=position
        ) as spy:
            env.step(action)
        return spy.call_count

    @parameterized.product(steps=[6, 7], flat=[False, True])
    def test_a_repeat_observes_only_what_it_returns(self, steps, flat):
        def make():
            options = {'random': 0, 'time_limit': 0.01 * (steps - 0.5)}
            return suite.load(
                'cartpole', 'swingup', options, {'flat_observation': flat}
            )

        assert_twins(env := repeat(make()), reference.Repeat(make(), 3))
        self.assertEqual(self.count_observations(env), 1)
        self.assertNotIn('get_observation', vars(env.task))

    def test_skips_through_a_cast_and_a_limit_and_in_a_copy(self):
        make = partial(suite_task, 'cartpole', 'swingup', 11)
        wrappers = aow.SinglePrecisionWrapper, limit, repeat
        env = aow.wrap_all(make(), wrappers)
        assert_twins(env, unskipped(make, *wrappers))
        self.assertEqual(self.count_observations(copy.deepcopy(env)), 1)

    def test_a_task_with_anyone_elses_code_is_not_skipped(self):
        def load():
            return suite_task('cartpole', 'swingup', 9)

        of_subclass, of_physics, patched, late = load(), load(), load(), repeat(load())
        of_subclass.task.__class__ = subclass(cartpole.Balance)
        of_physics.physics.__class__ = subclass(cartpole.Physics)
        patched.task.get_reward = lambda physics: 1.0
        for env in of_subclass, of_physics, patched:
            self.assertEqual(self.count_observations(repeat(env)), 3)
        late.reset()
        observe = late.task.get_observation
        late.task.get_observation = spy = mock.Mock(side_effect=observe)
        late.step(ACTION)
        self.assertEqual((spy.call_count, late.task.get_observation), (3, spy))

    def test_a_reward_that_is_replaced_mid_episode_gets_the_true_observation(self):
        def play(wrap):
            env = wrap(inner := suite_task('cartpole', 'swingup', 11), 3)
            task = inner.task
            env.reset(), env.step(ACTION)
            task.get_reward = lambda x: task.get_observation(x)['velocity'][0]
            return [env.step(ACTION) for _ in range(3)]

        assert_same(play(repeat), play(reference.Repeat))

    def test_a_spy_on_step_gets_every_observation(self):
        env, twin = repeat(inner := suite_task()), reference.Repeat(suite_task(), 3)
        inner.step = mock.Mock(side_effect=inner.step)
        assert_twins(env, twin)

    def test_the_task_is_whole_after_an_error(self):
        env, twin = repeat(suite_task()), suite_task()
        env.reset(), twin.reset()
        self.assertRaises(ValueError, env.step, np.zeros(99))
        assert_twins(env.environment, twin)

    def test_each_listed_class_exists(self):
        self.assertContainsSubset(skipping._PASSING, aow.__all__)


if __name__ == '__main__':
    absltest.main()
