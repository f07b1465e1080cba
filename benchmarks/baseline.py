"""Imports this package as it was at another commit, to time beside today's."""

from __future__ import annotations

import functools
import importlib
import pathlib
import subprocess
import sys
import tempfile
import types

_NAME, _ALIAS = 'acme_obs_wrappers', 'baseline_wrappers'


def _git(*arguments: str) -> str:
    root = pathlib.Path(__file__).parents[1]
    return subprocess.check_output(['git', '-C', root, *arguments], text=True)


@functools.cache
def load(revision: str) -> types.ModuleType:
    """Returns the package at a git revision, under another name."""
    with tempfile.TemporaryDirectory() as folder:
        for name in _git('ls-tree', '-r', '--name-only', revision, _NAME).split():
            path = pathlib.Path(folder, name.replace(_NAME, _ALIAS))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_git('show', f'{revision}:{name}').replace(_NAME, _ALIAS))
        sys.path.insert(0, folder)
        try:
            return importlib.import_module(_ALIAS)
        finally:
            sys.path.remove(folder)
