"""Reads a recorded episode by its specs, in the forms that datasets store it in.

A column holds the values of one leaf, with a row for each timestep.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from acme_obs_wrappers._arrays import casting, containers
from acme_obs_wrappers._arrays.casting import Array
from acme_obs_wrappers._arrays.leaf import copy_of
from acme_obs_wrappers.tools._layouts import Layout
from acme_obs_wrappers.transforms import Leaf, Nest

_MISSING: Any = object()


class Table:
    """A column for each leaf of a nest."""

    def __init__(self, nest: Nest, columns: Sequence[Array]) -> None:
        self.nest, self.columns = nest, columns

    @classmethod
    def empty(cls, nest: Nest, count: int) -> Table:
        return cls(nest, [np.empty((count, *x.shape), x.dtype) for x in nest.leaves])

    def get(self, row: int) -> Any:
        """Returns a copy of one row."""
        values = (column[row] for column in self.columns)
        copies = (x if isinstance(x, np.number) else copy_of(x) for x in values)
        return self.nest.unflatten(copies)

    def put(self, row: int, values: Any) -> None:
        nest = self.nest
        for leaf, column, value in zip(nest.leaves, self.columns, nest.flatten(values)):
            column[row, ...] = leaf.read(value)


def read(
    episode: Mapping[Any, Any], nests: Mapping[str, Nest], name: str | None
) -> tuple[dict[str, Table], Layout]:
    """Returns a table for each role that the episode has, without its dummy rows.

    The columns may be the episode's own arrays.
    """
    found = {}
    for role, nest in nests.items():
        if any(str(key).split('/')[0] == role for key in episode):
            whole = _find(episode, [role])  # A pickled nest is read only once.
            source, spec = episode if whole is _MISSING else {role: whole}, nest.spec
            found[role] = [(x, _gather(source, spec, x)) for x in nest.leaves]
        elif f'{role}s' in set(episode):
            raise ValueError(f"episode has '{role}s', and no {role!r}. Rename it")
    if not found.get('observation') or not len(found['observation'][0][1]):
        raise ValueError(
            f'episode has no observation. It has {list(episode)!s:.300}. Put the '
            "observations under 'observation': {**episode, 'observation': episode}"
        )
    layout = Layout(name, len(found['observation'][0][1]))
    tables = {
        role: Table(nests[role], [_fit(x, layout.trim(x, rows)) for x, rows in pairs])
        for role, pairs in found.items()
    }
    return tables, layout


def _gather(episode: Mapping[Any, Any], spec: Any, leaf: Leaf) -> Any:
    """Returns a leaf's rows. Any container on the way to it may be a list of nests."""
    rows, keys = None, [leaf.place.role]
    for key in leaf.place.keys:
        if rows is None and _is_list_of_nests(node := _find(episode, keys), spec, leaf):
            rows, keys = list(node), []
        # Row 0 may be a dummy, so the next one shows how the rows are built.
        sample: Any = _find(rows[:2][-1], keys) if rows else None
        if _has_rows(sample) and not _lines_up(sample, spec):
            raise ValueError(
                f'{leaf.label}: expected {list(containers.by_key(spec))} in each row, '
                f'got one array of {len(sample)}. If it was recorded flat, give a '
                '`like` that flattens too'
            )
        keys, spec = [*keys, key], containers.by_key(spec)[key]
    if rows is not None:
        return [None if row is None else _get(row, keys, leaf) for row in rows]
    column = _get(episode, keys, leaf)
    if not _has_rows(column):
        kind = type(column).__name__
        raise ValueError(f'{leaf.label}: expected an array of rows, got a {kind}')
    return column


def _has_rows(value: Any) -> bool:
    if containers.is_named(value):
        return False
    return containers.is_sequence(value) or bool(np.ndim(value))


def _lines_up(items: Any, spec: Any) -> bool:
    """Whether some items could be those of a container's spec, by position."""
    return not containers.is_named(spec) and len(items) == len(spec)


def _is_list_of_nests(value: Any, spec: Any, leaf: Leaf) -> bool:
    """Decides by the containers' types and lengths. An array's first axis is time."""
    if not _has_rows(value):
        return False
    if not (containers.is_sequence(value) and _lines_up(value, spec)):
        return True
    if isinstance(value, tuple):
        return False
    has_tuples = all(isinstance(x, tuple) for x in value)
    is_square = all(containers.is_sequence(x) and _lines_up(x, spec) for x in value)
    if is_square and not has_tuples:
        raise ValueError(
            f'{leaf.label}: cannot tell the rows from the {len(spec)} columns. Give a '
            'tuple of columns, or a list with a tuple for each row'
        )
    return has_tuples


def _get(node: Any, keys: Sequence[Any], leaf: Leaf) -> Any:
    found = _find(node, keys)
    if found is _MISSING:
        have = list(node) if isinstance(node, Mapping) else 'no keys'
        raise ValueError(f'episode has no {leaf.label}. It has {have!s:.300}')
    return found


def _find(node: Any, keys: Sequence[Any]) -> Any:
    """Follows keys. A slash may join two levels, or a level may stand for a slash."""
    if isinstance(node, np.ndarray) and node.dtype.hasobject and not node.ndim:
        node = node.item()  # `np.savez` stores a dict in this form.
    if not keys:
        return node
    if isinstance(node, dict) and len(keys) == 1 and keys[0] in node:  # A usual row.
        return _find(node[keys[0]], ())
    is_container = containers.is_named(node) or _has_rows(node)
    items = containers.by_key(node) if is_container else {}
    names = set(items)  # On an .npz file, `in` would read the array.
    parts = '/'.join(map(str, keys)).split('/')
    joined = (('/'.join(parts[:n]), *parts[n:]) for n in range(len(parts), 0, -1))
    for name, *rest in dict.fromkeys([tuple(keys), *joined]):
        if name in names and (found := _find(items[name], rest)) is not _MISSING:
            return found
    return _MISSING


def _fit(leaf: Leaf, rows: Any) -> Array:
    """Gives rows their spec's shape and dtype. Axes of length 1 may come and go."""
    if not len(rows):
        return np.empty((0, *leaf.shape), leaf.dtype)
    if isinstance(rows, np.ndarray) and rows.dtype.hasobject:
        rows = list(rows)  # Its dummy row may have been None.
    try:
        column = np.asarray(rows, object if leaf.dtype.hasobject else None)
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
    _check_bounds(leaf, column)
    if column.dtype == leaf.dtype:
        return column
    return casting.cast(column, leaf.dtype, leaf.label)


def _check_bounds(leaf: Leaf, column: Array) -> None:
    """Catches data on another scale than its spec, such as images of 0 to 255."""
    is_float = column.dtype.kind == leaf.dtype.kind == 'f'
    # Simulators and agents do overshoot the bounds of float vectors.
    if (is_float and len(leaf.shape) < 2) or not casting.is_real(column.dtype):
        return
    if leaf.bounds:
        low, high = (x.astype(float) for x in leaf.bounds)
        slack = high / 1000 - low / 1000 if is_float else 0  # It allows for rounding.
        if ((column.min(0) + slack < low) | (column.max(0) - slack > high)).any():
            raise ValueError(
                f'{leaf.label}: expected values from {low.min()} to {high.max()}, got '
                f'{column.dtype} values from {column.min()} to {column.max()}. Rescale '
                'the data, or give a `like` whose spec describes it'
            )


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value
