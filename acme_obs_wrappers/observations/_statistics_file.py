"""The stored format of running statistics. docs/normalizing.md describes it."""

from __future__ import annotations

import math
import os
import pathlib
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np

from acme_obs_wrappers.observations._columns import Columns
from acme_obs_wrappers.observations._moments import Moments

VERSION = 1


def encode(moments: Moments, columns: Columns, clip: float | None) -> dict[str, Any]:
    """Returns the arrays to store."""
    arrays = {
        'version': np.array(VERSION, np.int64),
        'count': np.array(moments.size, np.int64),
        'clip': np.array(clip or math.inf),
        'names': np.array(list(columns.shapes)),
    }
    for field, row in ('mean', moments.mean), ('variance', moments.variance):
        arrays.update({f'{field}_{i}': x for i, x in enumerate(columns.split(row))})
    return arrays


def decode(
    arrays: Mapping[str, Any], columns: Columns, clip: float | None, source: str
) -> Moments:
    """Returns what `encode` stored, if it is sound, and for such columns and clip."""
    try:
        if (version := int(arrays['version'])) == VERSION:
            stored_clip = float(arrays['clip'])
            shapes, moments = _parse(arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f'{source} holds no sound statistics: {error!r}') from error
    if version != VERSION:
        raise ValueError(
            f'{source} has version {version}, and this release reads {VERSION}. '
            'Upgrade acme_obs_wrappers'
        )
    columns.check_same(shapes, f'The statistics in {source}')
    if stored_clip != (clip or math.inf):
        wanted = None if stored_clip == math.inf else stored_clip
        raise ValueError(
            f'{source} was saved with clip={wanted}. Give RunningStatistics the same'
        )
    return moments


def _parse(arrays: Mapping[str, Any]) -> tuple[dict[str, Any], Moments]:
    names = sorted((str(name), i) for i, name in enumerate(arrays['names']))
    means = [arrays[f'mean_{i}'] for _, i in names]
    variances = [arrays[f'variance_{i}'] for _, i in names]
    mean, variance = (np.concatenate(x, None, dtype=float) for x in (means, variances))
    count, shapes = int(arrays['count']), [x.shape for x in means]
    if shapes != [x.shape for x in variances]:
        raise ValueError('the means and variances differ in shape')
    if count < 0 or not np.isfinite([mean, variance]).all() or (variance < 0).any():
        raise ValueError('a number is out of range')
    by_name = {name: shape for (name, _), shape in zip(names, shapes)}
    return by_name, Moments(count, mean, variance)


def write(path: str | os.PathLike[str], arrays: Mapping[str, Any]) -> None:
    """Replaces a file whole, or not at all."""
    target = pathlib.Path(path).expanduser().resolve()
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


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Returns the arrays of a file. It runs no code from it."""
    with pathlib.Path(path).expanduser().open('rb') as file:
        try:
            with np.load(file, allow_pickle=False) as archive:
                return dict(archive)
        except Exception as error:  # Damage shows as errors of a dozen kinds.
            raise ValueError(f'{path} is no whole .npz file') from error
