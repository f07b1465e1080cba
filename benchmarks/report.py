"""Runs the benchmarks, and prints the tables of docs/performance.md."""

from __future__ import annotations

import os
import platform
import statistics
from importlib import metadata

os.environ.setdefault('MUJOCO_GL', 'osmesa')
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')

import numpy as np
from absl import app, flags, logging
from matplotlib import figure

import overhead
import real_tasks
import scaling
from overhead import ACME, BARE, GYM, OURS

_PARTS = ['acme', 'episodes', 'gymnasium', 'bare', 'scaling', 'real']
_ONLY = flags.DEFINE_multi_enum('only', _PARTS, _PARTS, 'The tables to make.')
_CHART = flags.DEFINE_string('chart', None, 'Where to save a chart of the first table.')

Rows = dict[str, dict[str, float]]


def print_table(title: str, rows: Rows) -> None:
    """Prints Markdown."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(
        f'\n{title}\n\n| Case | {" | ".join(columns)} |\n|---|{"--:|" * len(columns)}'
    )
    for name, row in rows.items():
        cells = [
            f'{row[x]:.{1 if row[x] < 100 else 0}f}' if x in row else ''
            for x in columns
        ]
        print(f'| {name} | {" | ".join(cells)} |', flush=True)


def compare(cases: list[overhead.Case], over: str, under: str, **options: bool) -> Rows:
    """Measures cases, and adds the ratio of two contenders."""
    rows = {case.name: overhead.measure(case, **options) for case in cases}
    return {k: {**x, f'{over} / {under}': x[over] / x[under]} for k, x in rows.items()}


def save_chart(rows: Rows, path: str) -> None:
    """Draws each contender's overhead as bars."""
    plot = figure.Figure(figsize=(8, 6), layout='constrained')
    axes = plot.subplots()
    colors = {
        OURS: '#0072b2',
        ACME: '#e69f00',
        'dm-env-wrappers': '#f0d58c',
        'Floor': '#999999',
    }
    for i, (name, color) in enumerate(colors.items()):
        widths = [row[name] for row in rows.values()]
        bars = axes.barh(
            np.arange(len(rows)) + (i - 1.5) / 5, widths, 0.2, color=color, label=name
        )
        axes.bar_label(bars, fmt='%.0f', padding=2, fontsize=7)
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set_xlabel('Overhead per step (µs); less is better')
    axes.invert_yaxis()
    axes.legend()
    plot.savefig(path, dpi=100)


def main(argv: list[str]) -> None:
    """Prints the tables that --only asks for."""
    if argv[1:]:
        raise app.UsageError(f'Unexpected arguments: {argv[1:]}')
    logging.set_verbosity(logging.ERROR)
    packages = ['numpy', 'dm-acme', 'dm-env-wrappers', 'gymnasium', 'dm-control']
    versions = ', '.join(f'{name} {metadata.version(name)}' for name in packages)
    print(f'Python {platform.python_version()}, {versions}; {os.cpu_count()} cores')
    if 'acme' in _ONLY.value:
        rows = compare(overhead.acme_cases(), ACME, OURS)
        print_table('Overhead per step, in µs', rows)
        gains = [row[f'{ACME} / {OURS}'] for row in rows.values()]
        mean = statistics.geometric_mean(gains)
        print(f'\nGeometric mean {mean:.2f}, least {min(gains):.2f}')
        if _CHART.value:
            save_chart(rows, _CHART.value)
    if 'episodes' in _ONLY.value:
        rows = compare(overhead.acme_cases(), ACME, OURS, short_episodes=True)
        print_table('Episodes of 10 steps, resets included, in µs per step', rows)
    if 'gymnasium' in _ONLY.value:
        print_table(
            'Against Gymnasium, in µs', compare(overhead.gymnasium_cases(), GYM, OURS)
        )
    if 'bare' in _ONLY.value:
        print_table(
            'Against bare Python, in µs', compare(overhead.bare_cases(), OURS, BARE)
        )
    if 'scaling' in _ONLY.value:
        print_table('Growth at ten times the size', scaling.measure())
    if 'real' in _ONLY.value:
        print_table('Whole steps per second', real_tasks.measure())


if __name__ == '__main__':
    app.run(main)
