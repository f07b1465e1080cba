"""Acme's own control wrappers, and a chain that it and we can both build."""

import functools
import types

import numpy as np

import acme_files


@functools.cache
def acmes():
    cast = acme_files._load('single_precision')
    # It calls `np.array(copy=False)`, which NumPy 2 refuses.
    array = {'array': lambda x, copy, dtype=None: np.asarray(x, dtype)}
    cast.np = types.SimpleNamespace(**{**vars(np), **array})
    files = 'canonical_spec', 'frame_stacking', 'action_repeat'
    modules = [cast, *map(acme_files._load, files)]
    return types.SimpleNamespace(**{k: x for m in modules for k, x in vars(m).items()})


def baseline(module, env):
    env = module.CanonicalSpecWrapper(env, clip=True)
    return module.FrameStackingWrapper(module.SinglePrecisionWrapper(env), 2)
