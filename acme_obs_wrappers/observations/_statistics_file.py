"""The stored format of running statistics. `RunningStatistics.save` describes it."""

from __future__ import annotations

import hashlib
import math
import os
import pathlib
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers.observations._columns import Columns, Shapes
from acme_obs_wrappers.observations._moments import Moments, as_row

VERSION = 2
Sources = dict[str, Moments]  # The moments of each source of samples, by its id.


def encode(total: Moments, sources: Sources, columns: Columns) -> dict[str, Any]:
    """Returns the arrays to store."""
    arrays = {
        'version': np.array(VERSION, np.int64),
        'count': np.array(total.size, np.int64),
        'clip': np.array(columns.clip or math.inf),
        'names': np.array(list(columns.shapes)),
        'source_ids': np.array(list(sources), str),
        'source_counts': np.array([x.size for x in sources.values()], np.int64),
        'source_means': np.array([np.ravel(x.mean) for x in sources.values()]),
        'source_variances': np.array([np.ravel(x.variance) for x in sources.values()]),
    }
    for field, row in ('mean', total.mean), ('variance', total.variance):
        for i, part in enumerate(columns.split(row).values()):
            arrays[f'{field}_{i}'] = part
    return arrays


def decode(
    arrays: Mapping[str, Any], columns: Columns, origin: str
) -> tuple[Moments, Sources]:
    """Returns what `encode` stored, if it is valid, and for such columns."""
    whose = f'The statistics in {origin}'
    try:
        if (version := int(arrays['version'])) <= VERSION:
            stored_clip = float(arrays['clip'])
            shapes, total, sources = _parse(arrays)
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f'{whose} are not valid: {error!r}') from error
    if version > VERSION:
        raise ValueError(
            f'{whose} have version {version}, and this release reads up to {VERSION}. '
            'Upgrade acme_obs_wrappers'
        )
    columns.check_same(shapes, whose)
    if (wanted := None if stored_clip == math.inf else stored_clip) != columns.clip:
        raise ValueError(
            f'{whose} have clip={wanted}, and these have clip={columns.clip}. '
            'Create both RunningStatistics with the same clip'
        )
    return total, sources


def _parse(arrays: Mapping[str, Any]) -> tuple[Shapes, Moments, Sources]:
    names = sorted((str(name), i) for i, name in enumerate(arrays['names']))
    shapes = {name: arrays[f'mean_{i}'].shape for name, i in names}
    if shapes != {name: arrays[f'variance_{i}'].shape for name, i in names}:
        raise ValueError('the means and variances differ in shape')
    width = sum(map(math.prod, shapes.values()))

    def checked(size: Any, mean: Any, variance: Any) -> Moments:
        rows = np.array([mean, variance], float).reshape(2, width)
        if size < 0 or not np.isfinite(rows).all() or (rows[1] < 0).any():
            raise ValueError('a number is out of range')
        return Moments(int(size), *map(as_row, rows))

    parts = ([arrays[f'{x}_{i}'] for _, i in names] for x in ('mean', 'variance'))
    total = checked(arrays['count'], *(np.concatenate(x, None) for x in parts))
    # Version 1 is one source. Every reader must give that source the same id.
    sources = {hashlib.sha256(total.to_bytes()).hexdigest()[:32]: total}
    if arrays['version'] > 1:
        fields = [arrays[f'source_{x}'] for x in ('counts', 'means', 'variances')]
        sources = {
            str(key): checked(*(field[i] for field in fields))
            for i, key in enumerate(arrays['source_ids'])
        }
    return shapes, total, {key: x for key, x in sources.items() if x.size}


def write(path: str, arrays: Mapping[str, Any]) -> None:
    """Replaces a file completely, or not at all."""
    target = pathlib.Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f'.{uuid.uuid4().hex}.tmp')
    try:
        with draft.open('xb') as file:
            np.savez(file, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str) -> dict[str, Any]:
    """Returns the arrays of a file, without running any code from the file."""
    with open(path, 'rb') as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except Exception as error:  # Damage shows as errors of a dozen kinds.
            raise ValueError(f'{path} is damaged, or is not an .npz file') from error
