"""Reads a recorded episode, in the forms that people save it in, by its specs.

A column is the values of one leaf, with a row for each timestep.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers.transforms import Leaf, Nest

_MISSING: Any = object()
_MOST_KEYS = 12  # That an error lists.


def read(episode: Any, nests: Mapping[str, Nest]) -> dict[str, list[Array]]:
    """The columns of each role that the episode has, without any dummy first row.

    They may be the episode's own arrays.
    """
    if not isinstance(episode, Mapping):
        raise TypeError(f'episode must be a mapping, got a {type(episode).__name__}')
    found: dict[str, list[Array]] = {}
    first = None
    for role, nest in nests.items():
        is_there = any(str(key).split('/')[0] == role for key in episode)
        if not is_there and f'{role}s' in set(episode):
            raise ValueError(f"episode has '{role}s', and no {role!r}. Rename it")
        if not is_there and role != 'observation':
            continue
        found[role] = []
        for leaf, rows in zip(nest.leaves, _gather(episode, role, nest)):
            first = first or (leaf.label, len(rows))
            found[role].append(_fit(leaf, _without_dummy(leaf, rows, *first)))
    if not first or not first[1]:
        raise ValueError('episode has no observation')
    return found


def _gather(episode: Mapping[Any, Any], role: str, nest: Nest) -> list[Any]:
    """Each leaf's rows, from a nest of columns or from a list of nests."""
    whole = _find(episode, [role])
    if whole is not _MISSING and _is_list_of_nests(whole, nest):
        rows = list(whole)
        is_bare = rows and not containers.is_named(rows[-1])
        if is_bare and containers.is_named(nest.spec):
            raise ValueError(
                f'{role}: expected the keys {nest.paths}, got one array. If it was '
                'recorded flat, give a `like` that flattens too'
            )
        return [
            [None if x is None else _get(x, leaf.place.keys, leaf) for x in rows]
            for leaf in nest.leaves
        ]
    if whole is not _MISSING:  # A file's array is read anew each time it is asked for.
        episode = {role: whole}
    columns = [_get(episode, [role, *x.place.keys], x) for x in nest.leaves]
    for leaf, column in zip(nest.leaves, columns):
        if containers.is_named(column) or not (
            containers.is_sequence(column) or np.ndim(column)
        ):
            kind = type(column).__name__
            raise ValueError(f'{leaf.label}: expected an array of rows, got a {kind}')
    return columns


def _is_list_of_nests(value: Any, nest: Nest) -> bool:
    spec = nest.spec
    if not containers.is_container(spec) or containers.is_named(value):
        return False
    if not containers.is_sequence(value):  # An array's first axis is always time.
        return bool(np.ndim(value))
    if containers.is_named(spec) or len(value) != len(spec):
        return True
    if isinstance(value, tuple) or not all(map(containers.is_sequence, value)):
        return False
    if all(isinstance(x, tuple) for x in value):
        return True
    if any(len(x) != len(spec) for x in value):
        return False
    raise ValueError(
        f'{nest.leaves[0].place.role}: cannot tell the rows from the {len(spec)} '
        'columns. Give a tuple of columns, or a list with a tuple for each row'
    )


def _get(node: Any, keys: Sequence[Any], leaf: Leaf) -> Any:
    found = _find(node, keys)
    if found is _MISSING:
        have = _paths(node)
        more = ', ...' if len(have) > _MOST_KEYS else ''
        listed = ', '.join(map(repr, have[:_MOST_KEYS])) or 'no keys'
        raise ValueError(f'episode has no {leaf.label}. It has {listed}{more}')
    return found


def _find(node: Any, keys: Sequence[Any]) -> Any:
    """Follows keys. A slash may join two levels, or a level stand for a slash."""
    if isinstance(node, np.ndarray) and node.dtype.hasobject and not node.ndim:
        node = node.item()  # What `np.savez` makes of a dict.
    if not keys:
        return node
    key, *rest = keys
    if not containers.is_named(node):
        has_items = containers.is_sequence(node) or np.ndim(node)
        is_there = has_items and isinstance(key, int) and key < len(node)
        return _find(node[key], rest) if is_there else _MISSING
    items = containers.by_key(node)
    parts = '/'.join(map(str, keys)).split('/')
    names = set(items)  # Not `in`, which reads the array of an .npz file.
    joined = [('/'.join(parts[:n]), *parts[n:]) for n in range(1, len(parts) + 1)]
    ways = dict.fromkeys([tuple(keys), *joined])
    found = (_find(items[name], left) for name, *left in ways if name in names)
    return next((x for x in found if x is not _MISSING), _MISSING)


def _paths(node: Any) -> list[str]:
    if not isinstance(node, Mapping):
        return []
    if hasattr(
        node, 'files'
    ):  # An .npz file is flat, and may hold what we cannot read.
        return list(node)
    inner = {key: _paths(node[key]) for key in node}
    return [x for k, xs in inner.items() for x in [f'{k}/{y}' for y in xs] or [str(k)]]


def _without_dummy(leaf: Leaf, rows: Any, first: str, count: int) -> Any:
    """Checks the number of rows against that of the first observation."""
    is_observation = leaf.place.role == 'observation'
    if len(rows) == count - (not is_observation):
        return rows
    if is_observation or len(rows) != count:
        wanted = f'{count - 1}, or {count} with a dummy first'
        raise ValueError(
            f'{leaf.label} has {len(rows)} rows, and {first} has {count}. '
            f'Expected {count if is_observation else wanted}'
        )
    if _looks_real(leaf, rows):
        raise ValueError(
            f'{leaf.label} has {count} rows, as {first} has, so its first should be a '
            f'dummy. But it is {rows[0]!s:.60}. If the dummy is the last row, or the '
            'last observation was not recorded, drop the last row'
        )
    return rows[1:]


def _looks_real(leaf: Leaf, rows: Any) -> bool:
    """Whether a first row is none of the things that people use for a dummy.

    Those are None, NaN, 0, the minimum, and an index that is no valid action. Among
    floats they are also any whole number, and a copy of the next row.
    """
    row = np.ravel(rows[0])
    if leaf.dtype.kind in 'iu' and leaf.bounds and casting.is_real(row.dtype):
        low, high = leaf.bounds[0].min(), leaf.bounds[1].max()
        return bool(((low < row) & (row <= high) & (row != 0)).any())
    if row.dtype.kind != 'f' or len(rows) < 2 or np.array_equal(rows[0], rows[1]):
        return False
    minimum = np.ravel(leaf.spec.generate_value())
    if row.shape == minimum.shape and np.allclose(row, minimum):
        return False
    return bool((np.isfinite(row) & (row != np.round(row))).any())


def _fit(leaf: Leaf, rows: Any) -> Array:
    """Gives rows their spec's shape and dtype. Axes of length 1 may come and go."""
    if not len(rows):
        return np.empty((0, *leaf.shape), leaf.dtype)
    try:
        if leaf.dtype.hasobject:
            column = np.asarray(rows, object)
        elif isinstance(rows, np.ndarray) and rows.dtype.hasobject:  # It held a None.
            column = np.asarray(list(rows))
        else:
            column = np.asarray(rows)
    except ValueError as error:
        raise ValueError(f'{leaf.label}: its rows differ in shape') from error
    shape = column.shape[1:]
    if [n for n in shape if n != 1] != [n for n in leaf.shape if n != 1]:
        raise ValueError(
            f'{leaf.label}: expected rows of shape {leaf.shape}, got {shape}'
        )
    column = column.reshape(len(column), *leaf.shape)
    if getattr(leaf.spec, 'string_type', None) is str:  # HDF5 gives text as bytes.
        return np.frompyfunc(_text, 1, 1)(column)  # type: ignore[no-any-return]
    if column.dtype.hasobject and not leaf.dtype.hasobject:
        raise ValueError(f'{leaf.label}: expected numbers in every row, got others')
    if column.dtype == leaf.dtype:
        return column
    return casting.cast(column, leaf.dtype, leaf.label)


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value
