"""What is left of the package when dm_control renames one of its private names."""

import contextlib
import inspect
from unittest import mock

import numpy as np
from absl.testing import parameterized

import acme_obs_wrappers as aow
import reference
import scenes
from helpers import assert_same
from simulators import assert_twins, composed, needs_rendering
from skipping_test import Target

# isort: split
from dm_control import composer, mujoco

CONTEXTS = '_contexts', '_contexts_lock', '_free_rendering_contexts'


@contextlib.contextmanager
def renamed(owner, name):
    """Has a class go on working, with another name in place of this one."""
    with contextlib.ExitStack() as stack:
        for member in list(vars(owner).values()):
            function = getattr(member, 'fget', getattr(member, '__func__', member))
            if inspect.isfunction(function) and name in function.__code__.co_names:
                code = function.__code__
                names = tuple('_renamed' if x == name else x for x in code.co_names)
                stack.callback(setattr, function, '__code__', code)
                function.__code__ = code.replace(co_names=names)
        if name in vars(owner):
            value = vars(owner)[name]
            stack.enter_context(
                mock.patch.object(owner, '_renamed', value, create=True)
            )
            stack.callback(setattr, owner, name, value)
            delattr(owner, name)
        yield


class PrivateNamesTest(parameterized.TestCase):
    @needs_rendering
    @parameterized.product(name=CONTEXTS, make=[scenes.pendulum, scenes.shapes])
    def test_images_take_the_slow_path(self, name, make):
        with renamed(mujoco.Physics, name):
            self.assertFalse(hasattr(scenes.pendulum().physics, name))
            scenes.assert_renders_as_a_bare_twin(make, 2, a={}, b={'camera_id': -1})

    @needs_rendering
    @parameterized.parameters(*CONTEXTS)
    def test_lowering_quality_holds_if_nothing_has_rendered_or_is_refused(self, name):
        twin = aow.MujocoPixelWrapper(scenes.pendulum())
        full = aow.MujocoPixelWrapper(scenes.pendulum())
        aow.lower_render_quality(twin, 'plain')
        wanted = twin.reset(), full.reset(), scenes.act(full)
        with renamed(mujoco.Physics, name):
            early, late = (aow.MujocoPixelWrapper(scenes.pendulum()) for _ in range(2))
            aow.lower_render_quality(early, 'plain')
            first = late.reset()
            with self.assertRaisesRegex(RuntimeError, 'before the first image'):
                aow.lower_render_quality(late, 'plain')
            assert_same((early.reset(), first, scenes.act(late)), wanted)

    @needs_rendering
    @parameterized.parameters(
        (composer.environment._CommonEnvironment, '_observation_updater'),
        (composer.environment._CommonEnvironment, '_make_observation_updater'),
        (composer.observation.Updater, '_observables'),
    )
    def test_cameras_are_rendered_where_they_would_have_been_skipped(self, owner, name):
        with renamed(owner, name), renamed(composer.Environment, name):
            env = aow.ActionRepeatWrapper(composed(Target(), 4), 2)
            twin = reference.Repeat(composed(Target(), 4), 2)
            self.assertFalse(hasattr(env.environment, name))
            assert_twins(env, twin)

    def test_a_bad_action_is_ignored_after_last_but_not_before_the_first_reset(self):
        bad = np.zeros(5)
        env, twin = aow.CanonicalSpecWrapper(scenes.pendulum()), scenes.pendulum()
        self.assertRaisesRegex(ValueError, 'action', env.step, bad)
        for _ in range(11):
            timestep = scenes.act(env, 0.5)
            assert_same(timestep, scenes.act(twin, 0.5))
        self.assertTrue(timestep.last())
        self.assertTrue(env.step(bad).first())
