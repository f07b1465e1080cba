"""Finds Acme's `EnvironmentWrapper`, and lists the attributes of Acme's wrappers.

After a plain `pip install dm-acme`, `import acme.wrappers` fails: the package's
`__init__` files pull in TensorFlow, gym or an old jax, none of which pip installs.
The one file that we need, `acme/wrappers/base.py`, imports only `typing` and `dm_env`.
"""

import importlib
import importlib.util
import pathlib
import sys
import types
from typing import TYPE_CHECKING, Any

import dm_env

_MODULE = 'acme.wrappers.base'

# What Acme's wrappers set on themselves, in its release and on GitHub, by the name of
# our counterpart. A simulator may have an unrelated attribute with the same name.
ATTRIBUTES = {
    'ActionRepeatWrapper': '_num_repeats',
    'AtariWrapper': '_action_repeats _episode_len _expose_lives_observation _height '
    '_frame_stacker _grayscaling _last_num_lives _max_abs_reward _max_episode_len '
    '_observation_spec _pooled_frames _raw_observation raw_observation _scale_dims '
    '_reset_next_step _to_float _width',
    'CanonicalSpecWrapper': '_action_spec _clip',
    'ConcatObservationWrapper': '_obs_names _observation_spec',
    'DelayedRewardWrapper': '_accumuation_period _accumulation_counter _delayed_reward',
    'FrameStackingWrapper': '_observation_spec _stackers',
    'GymWrapper': '_action_spec _last_info _observation_spec _reset_next_step',
    'NoopStartsWrapper': '_noop_action _noop_max',
    'StepLimitWrapper': '_elapsed_steps _step_limit',
    'VideoRecorderWrapper': '_camera_id _counter _figsize _filename _frame_rate '
    '_frames _height _path _record_every _width',
}
ANY_ATTRIBUTE = frozenset(' '.join(ATTRIBUTES.values()).split())


def _load_by_path() -> types.ModuleType:
    """Runs the installed file alone, and leaves `sys.modules` as it is."""
    package = importlib.util.find_spec('acme')
    for folder in (package and package.submodule_search_locations) or ():
        path = pathlib.Path(folder, 'wrappers', 'base.py')
        spec = importlib.util.spec_from_file_location(_MODULE, path)
        if path.is_file() and spec and spec.loader:
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            return module
    raise ImportError(
        "acme_obs_wrappers needs DeepMind's Acme: run `pip install dm-acme`. "
        "(The package named `acme` on PyPI is Let's Encrypt's client.)"
    )


def _load() -> types.ModuleType:
    try:
        return importlib.import_module(_MODULE)
    except Exception:  # A mismatched jax or protobuf raises more than ImportError.
        # An import that fails part of the way keeps the modules it had finished.
        return sys.modules.get(_MODULE) or _load_by_path()


if TYPE_CHECKING:

    class EnvironmentWrapper(dm_env.Environment):
        """What type checkers see in place of the class that is found at run time."""

        _environment: dm_env.Environment

        @property
        def environment(self) -> dm_env.Environment: ...
        def reset(self) -> dm_env.TimeStep: ...
        def step(self, action: Any) -> dm_env.TimeStep: ...
        def observation_spec(self) -> Any: ...
        def action_spec(self) -> Any: ...
        def reward_spec(self) -> Any: ...
        def discount_spec(self) -> Any: ...
        def close(self) -> None: ...

else:
    EnvironmentWrapper = _load().EnvironmentWrapper
