"""What Acme's wrappers set on themselves is never read from the simulator."""

import ast
import pathlib
import tempfile
from importlib import metadata

from absl.testing import absltest, parameterized
from dm_env import specs

import acme_obs_wrappers as aow
import gym_fakes
from acme_obs_wrappers import testing

SIMULATORS = object()
# Those that Acme has on GitHub, at 770bc75, and not in its release.
ON_GITHUB = {
    'DelayedRewardWrapper': {
        '_accumuation_period',
        '_accumulation_counter',
        '_delayed_reward',
    }
}
COUNTERPARTS = {
    'BaseAtariWrapper': 'AtariWrapper',
    '_ZeroDiscountOnLifeLoss': 'AtariWrapper',
    'VideoWrapper': 'VideoRecorderWrapper',
    'MujocoVideoWrapper': 'VideoRecorderWrapper',
}


def acmes_attributes():
    """What the installed source assigns to `self`, by the name of our class."""
    found = {name: set(names) for name, names in ON_GITHUB.items()}
    folder = metadata.distribution('dm-acme').locate_file('acme/wrappers')
    for path in pathlib.Path(folder).glob('*.py'):
        for kind in ast.parse(path.read_text()).body:
            if isinstance(kind, ast.ClassDef):
                found.setdefault(COUNTERPARTS.get(kind.name, kind.name), set()).update(
                    x.attr
                    for x in ast.walk(kind)
                    if isinstance(x, ast.Attribute) and isinstance(x.ctx, ast.Store)
                    if ast.unparse(x.value) == 'self' and x.attr != '_environment'
                )
    found['GymAtariAdapter'] |= found['GymWrapper']
    found['AtariWrapper'].add('raw_observation')  # A property for one of them.
    return {
        name: names
        for name, names in found.items()
        if names and name != 'FrameStacker' and hasattr(aow, name)
    }


ATTRIBUTES = acmes_attributes()


def fake():
    return testing.FakeEnvironment({'image': specs.Array((16, 16, 3), 'u1')})


class AttributesTest(parameterized.TestCase):
    def make(self, name):
        """Returns a wrapper, and the attributes that it has as Acme's would."""
        if name == 'AtariWrapper':
            given = {
                'action_repeats': 3,
                'pooled_frames': 1,
                'scale_dims': (4, 5),
                'max_abs_reward': 2,
                'max_episode_len': 40,
                'to_float': True,
                'grayscaling': False,
                'expose_lives_observation': True,
            }
            return gym_fakes.atari(gym_fakes.Game(), **given), given
        if name.startswith('Gym'):
            return getattr(aow, name)(gym_fakes.Game()), {}
        if name == 'VideoRecorderWrapper':
            folder = self.enter_context(tempfile.TemporaryDirectory())
            given = {'record_every': 7, 'frame_rate': 20}
            return aow.VideoRecorderWrapper(fake(), folder, key='image', **given), given
        if name == 'ConcatObservationWrapper':
            inner = testing.FakeEnvironment({'x': specs.Array((2,), float)})
            return aow.ConcatObservationWrapper(inner), {}
        given = {
            'ActionRepeatWrapper': {'num_repeats': 3},
            'CanonicalSpecWrapper': {'clip': True},
            'NoopStartsWrapper': {'noop_action': [0.5, 0.5], 'noop_max': 3},
            'StepLimitWrapper': {'step_limit': 50},
        }.get(name, {})
        return getattr(aow, name)(fake(), **given), given

    @parameterized.parameters(*ATTRIBUTES)
    def test_is_the_wrappers_own_or_raises(self, name):
        wrapper, given = self.make(name)
        for attribute in ATTRIBUTES[name]:
            setattr(wrapper.environment, attribute, SIMULATORS)
        outer = aow.EnvironmentWrapper(aow.EnvironmentWrapper(wrapper))
        for env in wrapper, outer:
            for attribute in ATTRIBUTES[name]:
                self.assertIsNot(getattr(env, attribute, None), SIMULATORS, attribute)
            self.assertEqual({x: getattr(env, f'_{x}') for x in given}, given)

    @parameterized.parameters(50, None)
    def test_a_limit_shows_through_subclasses_and_wrappers_further_out(self, limit):
        class Subclass(aow.StepLimitWrapper):
            pass

        (inner := fake())._step_limit = inner._elapsed_steps = 1000.0
        env = aow.SinglePrecisionWrapper(
            aow.FrameStackingWrapper(Subclass(inner, limit))
        )
        self.assertEqual((env._step_limit, env.step_limit), (limit, limit))
        with self.assertRaisesRegex(AttributeError, "'_elapsed_steps', unlike Acme's"):
            _ = env._elapsed_steps

    def test_other_wrappers_forward_it_as_acmes_do(self):
        class StepLimitWrapper(aow.EnvironmentWrapper):
            """A user's class, which has only the name of ours."""

        (inner := fake())._step_limit = 1000.0
        for wrap in aow.ActionRepeatWrapper, StepLimitWrapper:
            self.assertEqual(wrap(inner)._step_limit, 1000.0)


if __name__ == '__main__':
    absltest.main()
