"""Tests of vision removal on fakes. Real cameras are in the integration tests."""

import collections
import copy
import types
import warnings

import numpy as np
from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import catalog
from acme_obs_wrappers import testing, transforms
from helpers import FLOAT, assert_same

CAMERA = 'walker/egocentric_camera'
IMAGE = specs.Array((4, 4, 3), np.uint8)


def fake(*keys):
    return testing.FakeEnvironment(collections.OrderedDict.fromkeys(keys, IMAGE))


class Composer(testing.FakeEnvironment):
    """Like composer, takes note at each reset of which observables are enabled."""

    def __init__(self, *keys):
        super().__init__(dict.fromkeys(keys, IMAGE))
        observables = {key: types.SimpleNamespace(enabled=True) for key in keys}
        self.task = types.SimpleNamespace(observables=observables)

    def reset(self):
        for key, observable in self.task.observables.items():
            if not observable.enabled:
                self.observation_spec().pop(key, None)
        return super().reset()


class Brightness(aow.EnvironmentWrapper):
    """Someone else's wrapper, which adds a leaf that it works out from the camera."""

    def observation_spec(self):
        return {**super().observation_spec(), 'brightness': FLOAT}

    def reset(self):
        return self._add(super().reset())

    def step(self, action):
        return self._add(super().step(action))

    def _add(self, timestep):
        brightness = timestep.observation[CAMERA].mean()
        return timestep._replace(
            observation={**timestep.observation, 'brightness': brightness}
        )


class MyStack(aow.FrameStackingWrapper):
    pass


class Noisy(aow.ObservationWrapper):
    def make_transforms(self, inner):
        self._arguments['random'] = np.random.default_rng(0)
        return super().make_transforms(inner)

    def transform(self, spec):
        random = self._arguments['random']
        return spec, lambda image: image ^ random.integers(256, dtype='u1')


class Contrast(aow.TransformWrapper):
    def make_transforms(self, inner):
        def add(observation):
            return {**observation, 'contrast': observation[CAMERA].std()}

        return {
            'observation': transforms.Transform(
                {**inner['observation'].spec, 'contrast': FLOAT}, add
            )
        }


class Renaming(aow.TransformWrapper):
    """Its `keys` and `key` are no selection."""

    def __init__(self, environment):
        super().__init__(environment, keys={CAMERA: 'eye'}, key=CAMERA)


class RemoveVisionWrapperTest(parameterized.TestCase):
    @parameterized.parameters(CAMERA, 'pixels')
    def test_returns_everything_but_the_camera(self, camera):
        env = aow.RemoveVisionWrapper(fake('z', camera, 'a'))
        wanted = fake('z', camera, 'a').reset().observation
        del wanted[camera]
        assert_same(env.reset().observation, wanted)
        self.assertEqual(list(env.observation_spec()), ['z', 'a'])

    def test_leaves_the_action_spec_alone(self):
        both = {CAMERA: IMAGE, 'x': FLOAT}
        env = aow.RemoveVisionWrapper(testing.FakeEnvironment(dict(both), dict(both)))
        self.assertEqual(env.action_spec(), both)
        self.assertEqual(env.environment.observation_spec(), both)

    def test_keys_replace_the_default(self):
        env = aow.RemoveVisionWrapper(fake('pixels', 'left_eye', 'right_eye'), '*_eye')
        self.assertEqual(list(env.reset().observation), ['pixels'])

    def test_each_player_keeps_its_place(self):
        spec = [{'pixels': IMAGE}, {'pixels': IMAGE, 'x': FLOAT}]
        env = aow.RemoveVisionWrapper(testing.FakeEnvironment(spec))
        self.assertEqual([list(x) for x in env.reset().observation], [[], ['x']])

    def test_takes_all_below_a_usual_key(self):
        spec = {'pixels': {'left': IMAGE, 'right': IMAGE}, 'x': FLOAT}
        env = aow.RemoveVisionWrapper(testing.FakeEnvironment(spec))
        self.assertEqual(list(env.reset().observation), ['x'])

    def test_never_guesses_from_shape(self):
        with self.assertRaisesRegex(ValueError, r"no camera .* \['image', 'x'\]"):
            aow.RemoveVisionWrapper(fake('image', 'x'))

    @parameterized.parameters(None, 'absent')
    def test_missing_ok(self, keys):
        env = aow.RemoveVisionWrapper(fake('image', 'x'), keys, missing_ok=True)
        self.assertEqual(list(env.reset().observation), ['image', 'x'])

    def test_each_key_must_match(self):
        with self.assertRaisesRegex(ValueError, "Did you mean 'pixels'"):
            aow.RemoveVisionWrapper(fake('pixels', 'x', 'y'), ['y', 'pixles'])

    def test_nothing_left_raises(self):
        with self.assertRaisesRegex(ValueError, 'leave nothing'):
            aow.RemoveVisionWrapper(fake('pixels'), missing_ok=True)

    @parameterized.parameters(False, True)
    def test_stops_rendering_only_if_asked(self, stop):
        inner = Composer(CAMERA, 'x')
        inner.reset()
        env = aow.RemoveVisionWrapper(inner, CAMERA, stop_rendering=stop)
        self.assertEqual(
            [x.enabled for x in inner.task.observables.values()], [not stop, True]
        )
        # Mid-episode the inner spec is stale; then a new episode; then a copy.
        for _ in range(2):
            self.assertEqual(
                [list(x.observation) for x in catalog.play(env, 12)], [['x']] * 12
            )
            self.assertEqual(list(env.observation_spec()), ['x'])
            env = copy.deepcopy(env)
        self.assertEqual(CAMERA in inner.observation_spec(), not stop)

    def test_a_wrapper_further_in_may_exclude_the_stopped_camera(self):
        inner = aow.SinglePrecisionWrapperFloat(Composer(CAMERA, 'x'), exclude=CAMERA)
        env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        self.assertEqual(list(env.reset().observation), ['x'])

    def test_a_wrapper_further_in_may_go_on_listing_the_stopped_camera(self):
        class Caching(aow.EnvironmentWrapper):
            def observation_spec(self):
                return dict.fromkeys([CAMERA, 'x'], IMAGE)

        env = aow.RemoveVisionWrapper(
            Caching(Composer(CAMERA, 'x')), stop_rendering=True
        )
        with warnings.catch_warnings():
            warnings.simplefilter('error')
            played = catalog.play(env, 2)
        self.assertEqual([list(x.observation) for x in played], [['x']] * 2)
        self.assertFalse(env.task.observables[CAMERA].enabled)

    @parameterized.named_parameters(
        ('named', lambda env: aow.ImageLayoutWrapper(env, CAMERA), 'works on it'),
        ('named_by_a_subclass', lambda env: MyStack(env, keys=CAMERA), 'works on it'),
        (
            'filmed',
            lambda env: aow.VideoRecorderWrapper(env, catalog.VIDEOS.name, key=CAMERA),
            'works on it',
        ),
        ('derived_on_our_base', Contrast, 'adds leaves'),
        ('derived', Brightness, 'adds leaves'),
    )
    def test_filters_and_warns_if_a_wrapper_further_in_needs_it(self, wrap, reason):
        with self.assertWarnsRegex(UserWarning, f'further in {reason}'):
            env = aow.RemoveVisionWrapper(
                wrap(Composer(CAMERA, 'x')), stop_rendering=True
            )
        twin = aow.RemoveVisionWrapper(wrap(Composer(CAMERA, 'x')))
        assert_same(catalog.play(env, 15), catalog.play(twin, 15))

    @parameterized.parameters(
        lambda env: Noisy(MyStack(aow.EnvironmentWrapper(env)), keys='x'),
        lambda env: aow.FlattenObservationWrapper(env, 'x', into='state'),
        lambda env: aow.ObservationActionRewardWrapper(env, merge=True),
        Noisy,  # It draws fewer random numbers from then on.
        Renaming,
    )
    def test_stops_through_wrappers_that_do_not_need_the_camera(self, wrap):
        inner = wrap(Composer(CAMERA, 'x'))
        with warnings.catch_warnings():
            warnings.simplefilter('error')
            env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        self.assertFalse(env.task.observables[CAMERA].enabled)

    def test_spares_an_observable_that_is_kept_under_another_key(self):
        inner = Composer(CAMERA, 'x', 'same')
        inner.task.observables['same'] = inner.task.observables[CAMERA]
        with self.assertWarnsRegex(UserWarning, 'kept under another key'):
            env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        self.assertEqual(list(env.reset().observation), ['x', 'same'])

    def test_stops_only_the_player_that_is_named(self):
        inner = testing.FakeEnvironment([{'eye': IMAGE, 'x': FLOAT}] * 2)
        eyes = [types.SimpleNamespace(enabled=True) for _ in range(2)]
        inner.task = types.SimpleNamespace(observables=[{'eye': eye} for eye in eyes])
        aow.RemoveVisionWrapper(inner, '1/eye', stop_rendering=True)
        self.assertEqual([eye.enabled for eye in eyes], [True, False])

    def test_a_camera_that_comes_back_is_stopped_again(self):
        inner = Composer(CAMERA, 'x')
        env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
        env.reset()
        inner.task.observables[CAMERA].enabled = True
        inner.observation_spec()[CAMERA] = IMAGE
        self.assertEqual(list(env.reset().observation), ['x'])
        self.assertFalse(inner.task.observables[CAMERA].enabled)

    def test_empty_keys_remove_nothing_if_that_is_ok(self):
        env = aow.RemoveVisionWrapper(fake('pixels', 'x'), [], missing_ok=True)
        self.assertEqual(list(env.reset().observation), ['pixels', 'x'])

    def test_warns_once_where_it_cannot_stop_rendering(self):
        inner = fake('pixels', 'x')
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter('always')
            env = aow.RemoveVisionWrapper(inner, stop_rendering=True)
            inner.observation_spec()['y'] = FLOAT
            self.assertEqual(list(env.reset().observation), ['x', 'y'])
            copy.deepcopy(env).reset()
        self.assertLen(caught, 1)
        self.assertIn("cannot switch off ['pixels']", str(caught[0].message))
        self.assertEqual(caught[0].filename, __file__)

    def test_disable_cameras_needs_a_task(self):
        self.assertRaisesRegex(
            TypeError, 'composer task', aow.disable_cameras, fake('x')
        )


if __name__ == '__main__':
    absltest.main()
