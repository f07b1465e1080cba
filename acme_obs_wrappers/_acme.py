"""Finds Acme's own `EnvironmentWrapper`, even where Acme does not import.

After a plain `pip install dm-acme`, `import acme.wrappers` fails: the package's
`__init__` files pull in TensorFlow, gym or an old jax, none of which pip installs.
The one file we need, `acme/wrappers/base.py`, imports only `typing` and `dm_env`.
"""

import importlib
import importlib.util
import pathlib
import sys
import types
from typing import TYPE_CHECKING, Any

import dm_env

_MODULE = 'acme.wrappers.base'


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
