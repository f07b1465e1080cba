"""Checks a plain install: it runs a chain, and has brought in nothing heavy."""

import importlib.util
import pathlib
import sys

import numpy as np
from dm_env import specs

import acme_obs_wrappers as aow
from acme_obs_wrappers import testing

package = pathlib.Path(aow.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / 'py.typed').exists()
for heavy in 'tensorflow', 'jax', 'gym', 'dm_control', 'pytest':
    assert not importlib.util.find_spec(heavy), f'{heavy} was installed'

spec = {'x': specs.Array((2,), float), 'pixels': specs.Array((8, 8, 3), np.uint8)}
wrappers = [
    aow.CopyGuardWrapper,
    aow.RemoveVisionWrapper,
    aow.SinglePrecisionWrapperFloat,
    aow.FrameStackingWrapper,
]
env = aow.wrap_all(testing.FakeEnvironment(spec), wrappers)
testing.check_environment(env)
assert env.observation_spec() == {'x': specs.Array((2, 4), np.float32)}
print(f'The install in {package} works.')
