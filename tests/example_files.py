"""Imports the files of examples/, which is not a package."""

import importlib
import sys

import helpers


def example(name):
    """A module of examples/."""
    if (folder := str(helpers.ROOT / 'examples')) not in sys.path:
        sys.path.append(folder)
    return importlib.import_module(name)
