"""The meaning of `keys` and `exclude`."""

from __future__ import annotations

import difflib
import fnmatch
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Optional, Union

from acme_obs_wrappers import checks
from acme_obs_wrappers._arrays.leaf import Leaf

Keys = Optional[Union[str, Iterable[str]]]
"""The type of `keys` and `exclude`: a path or glob, several of them, or None."""


def patterns(name: str, keys: Keys) -> tuple[str, ...] | None:
    """Checks an argument, and returns it as a tuple of paths and globs."""
    return None if keys is None else checks.strings(name, keys)


def frozen(keys: object) -> object:
    """A string or a sequence as a tuple, and a dict as a copy. The rest is kept."""
    if isinstance(keys, str):
        return (keys,)
    if isinstance(keys, Iterable) and not isinstance(keys, Mapping):
        return tuple(keys)
    return keys.copy() if isinstance(keys, dict) else keys


def _with_positions(leaf: Leaf) -> str:
    return '/'.join(map(str, leaf.place.keys))


def _index(paths: Mapping[Leaf, str]) -> dict[str, list[Leaf]]:
    """The leaves at or below each path and each of its parents."""
    below: dict[str, list[Leaf]] = {}
    for leaf, path in paths.items():
        for parent in itertools.accumulate(path.split('/'), '{}/{}'.format):
            below.setdefault(parent, []).append(leaf)
    return below


def _look_up(index: Mapping[str, list[Leaf]], pattern: str) -> list[Leaf]:
    """The leaves below a path, or else below every path that matches it as a glob."""
    matches = (path for path in index if fnmatch.fnmatchcase(path, pattern))
    return index.get(pattern) or [leaf for path in matches for leaf in index[path]]


def match_each(
    leaves: Sequence[Leaf], keys: Iterable[str], strict: bool
) -> list[list[Leaf]]:
    """Returns the leaves that each of `keys` names; if `strict`, it must name some."""
    by_path = _index({leaf: leaf.path for leaf in leaves})
    by_position = _index({leaf: _with_positions(leaf) for leaf in leaves})
    groups = []
    for pattern in keys:
        groups.append(_look_up(by_path, pattern) or _look_up(by_position, pattern))
        if strict and not groups[-1]:
            role = leaves[0].place.role if leaves else 'observation'
            raise ValueError(
                f'{pattern!r} matches no {role}.{suggestion(pattern, paths(leaves))} '
                f'The paths are {paths(leaves)}'
            )
    return groups


def match(leaves: Sequence[Leaf], keys: Iterable[str], strict: bool) -> set[Leaf]:
    """Returns the leaves that any of `keys` names."""
    return set().union(*match_each(leaves, keys, strict))


def paths(leaves: Sequence[Leaf]) -> list[str]:
    """The distinct paths, in order. A leaf with no name goes by its position."""
    return list(dict.fromkeys(leaf.path or _with_positions(leaf) for leaf in leaves))


def suggestion(word: object, names: Iterable[object]) -> str:
    """A sentence that names the nearest spelling, if any is near."""
    # A forgotten prefix is as common as a typo.
    spellings = {x: name for name in names for x in (*str(name).split('/'), str(name))}
    nearest = difflib.get_close_matches(str(word), spellings, n=1, cutoff=0.4)
    return f' Did you mean {spellings[nearest[0]]!r}?' if nearest else ''
