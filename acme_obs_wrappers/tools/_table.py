"""Lays out a table for a terminal."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Iterable, Sequence

WIDTH = 120
_GAP = '  '
_WIDEST = 36  # Of any column but the last, which takes what is left.


def lay_out(rows: Sequence[Sequence[str]], notes: Iterable[str] = ()) -> str:
    """Returns a heading, some rows and any notes. A cell may have several lines."""
    *columns, _ = zip(*rows)
    longest = (max(len(x) for cell in c for x in cell.split('\n')) for c in columns)
    widths = [min(length, _WIDEST) for length in longest]
    widths.append(WIDTH - sum(widths) - len(_GAP) * len(widths))
    lines = [
        _GAP.join(map(str.ljust, line, widths)).rstrip()
        for row in rows
        for line in itertools.zip_longest(*map(_wrap, row, widths), fillvalue='')
    ]
    lines.insert(1, '-' * max(map(len, lines)))
    for note in notes:
        lines += '', textwrap.fill(f'Note: {note}', WIDTH)
    return '\n'.join(lines)


def _wrap(cell: str, width: int) -> list[str]:
    wrap = textwrap.TextWrapper(width, subsequent_indent='  ', break_on_hyphens=False)
    return [piece for line in cell.split('\n') for piece in wrap.wrap(line)]
