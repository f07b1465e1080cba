"""Runs the benchmarks, and prints the tables of docs/performance.md."""

from __future__ import annotations

import os
import platform
import statistics
from importlib import metadata
from typing import Any

os.environ.setdefault('MUJOCO_GL', 'osmesa')
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')
os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')  # Idle threads count as CPU time.

from absl import app, flags, logging
from matplotlib import figure

import atari
import baseline
import cases
import normalizing
import overhead
import pixel_steps
import replaying
import scaling
import skipping
import whole_chains

_PARTS = [
    'pixels',
    'atari',
    'chains',
    'skipping',
    'repeats',
    'acme',
    'episodes',
    'control',
    'gymnasium',
    'everyday',
    'bare',
    'scaling',
    'statistics',
    'replay',
]
_ONLY = flags.DEFINE_multi_enum('only', _PARTS, _PARTS, 'The tables to make.')
_CHART = flags.DEFINE_string('chart', None, "Where to save a chart of ours and Acme's.")
_AGAINST = flags.DEFINE_string(
    'against', None, 'A git revision to time beside this one.'
)

Rows = dict[str, dict[str, float]]


def print_table(title: str, rows: Rows) -> None:
    """Prints Markdown."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    print(
        f'\n{title}\n\n| Case | {" | ".join(columns)} |\n|---|{"--:|" * len(columns)}'
    )
    for name, row in rows.items():
        cells = [_format(row[x]) if x in row else '' for x in columns]
        print(f'| {name} | {" | ".join(cells)} |', flush=True)


def _format(number: float) -> str:
    return f'{number:.{0 if number >= 100 else 1 if number >= 2 else 2}f}'


def _earlier() -> Any:
    return _AGAINST.value and baseline.load(_AGAINST.value)


def compare(title: str, jobs: list[cases.Case], short_episodes: bool = False) -> Rows:
    """Measures and prints the overhead of some cases."""
    rows = {x.name: overhead.measure(x, short_episodes, _earlier()) for x in jobs}
    print_table(f'{title}, in µs per step', rows)
    return rows


def save_chart(rows: Rows, path: str) -> None:
    """Draws our overhead and Acme's as bars."""
    plot = figure.Figure(figsize=(8, 4), layout='constrained')
    axes = plot.subplots()
    for shift, name, color in (-0.2, 'Ours', '#0072b2'), (0.2, 'Acme', '#e69f00'):
        widths = [row[name] for row in rows.values()]
        places = [i + shift for i in range(len(rows))]
        bars = axes.barh(places, widths, 0.4, color=color, label=name)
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
    if 'pixels' in _ONLY.value:
        print_table('Pixel episodes, as a multiple of the usual', pixel_steps.measure())
        rows = pixel_steps.measure_depth()
        print_table('A pixel step with depth, as a multiple of its time without', rows)
    if 'atari' in _ONLY.value:
        rows = atari.measure(_earlier())
        print_table("Acme's Atari recipe, as a multiple of Acme's speed", rows)
        rows = atari.measure_gymnasium()
        print_table("Gymnasium's Atari recipe, as a multiple of its speed", rows)
        print_table('A layer that changes nothing, on Pong', atari.measure_layers())
    if 'chains' in _ONLY.value:
        rows = whole_chains.measure(_earlier())
        print_table("Whole chains, as a multiple of Acme's speed", rows)
        rows = whole_chains.measure_round_trips()
        print_table("The Gym round trip, as a multiple of Gymnasium's speed", rows)
    if 'skipping' in _ONLY.value:
        rows = skipping.measure_cameras()
        print_table("Unread images, as a multiple of the peer's speed", rows)
    if 'repeats' in _ONLY.value:
        rows = skipping.measure_states()
        print_table("State tasks under a repeat, as a multiple of Acme's speed", rows)
        print_table(
            'Rewards by dtype, in µs per step', skipping.measure_reward_dtypes()
        )
    if 'acme' in _ONLY.value:
        rows = compare('Stacking and casting', cases.core())
        gains = [row['Acme / Ours'] for row in rows.values()]
        mean = statistics.geometric_mean(gains)
        print(f'\nGeometric mean {mean:.2f}, least {min(gains):.2f}')
        if _CHART.value:
            save_chart(rows, _CHART.value)
    if 'episodes' in _ONLY.value:
        compare('Episodes of 10 steps, resets included', cases.core(), True)
    if 'control' in _ONLY.value:
        compare('Control wrappers', cases.control())
    if 'gymnasium' in _ONLY.value:
        compare('Against Gymnasium', cases.gymnasium())
    if 'everyday' in _ONLY.value:
        compare('Everyday jobs against Gymnasium', cases.everyday())
    if 'bare' in _ONLY.value:
        compare('Against bare Python', cases.bare())
    if 'scaling' in _ONLY.value:
        print_table('Growth at ten times the size', scaling.measure())
    if 'statistics' in _ONLY.value:
        rows = normalizing.measure()
        print_table("Statistics of batches, as a multiple of Gymnasium's speed", rows)
    if 'replay' in _ONLY.value:
        print_table('Replayed rows', replaying.measure())
        if earlier := _earlier():
            print_table('A long replay', replaying.measure_long(earlier))


if __name__ == '__main__':
    app.run(main)
