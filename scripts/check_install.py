"""Checks an install with one extra or none: it runs a chain, and has no more."""

import importlib
import importlib.util
import pathlib
import sys

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing

extra = sys.argv[1]
package = pathlib.Path(aow.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / 'py.typed').exists()
modules = {
    'atari': {'ale_py', 'gymnasium'},
    'control': {'dm_control'},
    'gymnasium': {'gymnasium'},
    'opencv': {'cv2'},
    'video': {'av'},
}
expected = modules.get(extra, set())
for name in {'tensorflow', 'jax', 'gym', 'pytest'}.union(*modules.values()):
    assert bool(importlib.util.find_spec(name)) == (name in expected), name

spec = {'x': specs.Array((2,), float), 'pixels': specs.Array((8, 8, 3), np.uint8)}
env, key, shape = testing.FakeEnvironment(spec), 'x', (2, 4)
if extra == 'control':
    env = importlib.import_module('dm_control.suite').load('cartpole', 'balance')
    key = 'velocity'
else:
    try:
        env = aow.VideoRecorderWrapper(env, 'videos', key='pixels')
    except ImportError as error:
        assert extra != 'video' and 'pip install av' in str(error), error
    try:
        env = aow.ResizeImageWrapper(env, (4, 4), 'pixels', method='cv2_area')
    except ImportError as error:
        assert extra != 'opencv' and '`opencv` extra' in str(error), error
    env = aow.RemoveVisionWrapper(aow.ResizeImageWrapper(env, (2, 2), 'pixels'))
wrappers = [
    aow.CopyGuardWrapper,
    aow.CanonicalSpecWrapper,
    aow.SinglePrecisionWrapperFloat,
    aow.FrameStackingWrapper,
]
env = aow.wrap_all(env, wrappers)
testing.check_environment(env)
assert env.observation_spec()[key] == specs.Array(shape, np.float32)
if extra == 'video':
    assert len(list(pathlib.Path('videos').glob('*.mp4'))) == 2

try:
    from acme_obs_wrappers.gymnasium_adapter import GymnasiumAdapter
except ImportError as error:
    assert 'gymnasium' not in expected and 'pip install gymnasium' in str(error), error
else:
    assert GymnasiumAdapter(env).reset()[0][key].shape == shape
if extra == 'atari':
    game = importlib.import_module('gymnasium').make('ale_py:ALE/Pong-v5', frameskip=1)
    env = aow.AtariWrapper(aow.GymAtariAdapter(game))
    assert env.reset().observation.shape == (84, 84, 4) and env.step(0).mid()
print(f'The install in {package} works, with the extras [{extra}].')
