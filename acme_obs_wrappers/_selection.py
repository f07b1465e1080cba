"""The meaning of `keys` and `exclude`."""

from __future__ import annotations

import difflib
import fnmatch
from collections.abc import Iterable, Sequence
from typing import Optional, Union

from acme_obs_wrappers._leaf import Leaf

Keys = Optional[Union[str, Iterable[str]]]


def patterns(name: str, keys: Keys) -> tuple[str, ...] | None:
    """Checks an argument, and returns it as a tuple of paths and globs."""
    if keys is None:
        return None
    is_many = isinstance(keys, Iterable) and not isinstance(keys, str)
    result = tuple(keys) if is_many else (keys,)
    if not all(isinstance(key, str) for key in result):
        raise TypeError(f'{name} must be a string or a sequence of them, got {keys!r}')
    return tuple(map(str, result))


def _match_one(leaves: Sequence[Leaf], pattern: str) -> list[Leaf]:
    # With a slash after each, a path is a prefix of itself and of all below it.
    literal = [leaf for leaf in leaves if f'{leaf.path}/'.startswith(f'{pattern}/')]
    return literal or [
        leaf for leaf in leaves if fnmatch.fnmatchcase(f'{leaf.path}/', f'{pattern}/*')
    ]


def match(leaves: Sequence[Leaf], keys: Iterable[str], strict: bool) -> set[Leaf]:
    """Returns the leaves that `keys` name; if `strict`, each must name some."""
    result: set[Leaf] = set()
    for pattern in keys:
        found = _match_one(leaves, pattern)
        if strict and not found:
            raise ValueError(_no_match(leaves, pattern))
        result.update(found)
    return result


def paths(leaves: Sequence[Leaf]) -> list[str]:
    """The distinct paths, in order."""
    return list(dict.fromkeys(leaf.path for leaf in leaves))


def _no_match(leaves: Sequence[Leaf], pattern: str) -> str:
    # A forgotten prefix is as common as a slip of the finger.
    spellings = {
        spelling: path
        for path in paths(leaves)
        for spelling in (*path.split('/'), path)
    }
    nearest = difflib.get_close_matches(pattern, spellings, n=1, cutoff=0.4)
    advice = f' Did you mean {spellings[nearest[0]]!r}?' if nearest else ''
    return f'{pattern!r} matches no observation.{advice} The paths are {paths(leaves)}'
