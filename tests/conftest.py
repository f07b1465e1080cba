"""Chooses a renderer, and gives CI its options."""

import ctypes.util
import os
import re

import pytest

# dm_control reads this once, as it is imported.
os.environ.setdefault(
    'MUJOCO_GL', 'osmesa' if ctypes.util.find_library('OSMesa') else 'disable'
)
# Its render thread deadlocks if the cycle collector is what frees an environment.
os.environ.setdefault('DISABLE_RENDER_THREAD_OFFLOADING', '1')


def pytest_addoption(parser):
    parser.addoption('--no-skips', action='store_true', help='Fail if a test skips.')
    parser.addoption(
        '--no-sweeps',
        action='store_true',
        help='Leave out the contract and the drawn tests, which take half the time.',
    )


def pytest_collection_modifyitems(config, items):
    def is_sweep(item):
        is_contract = hasattr(item.cls, 'make_wrapper')
        is_drawn = hasattr(item.function, 'is_hypothesis_test')
        return (
            is_contract or is_drawn or re.search('Properties|Chains|Drawn', item.nodeid)
        )

    if config.getoption('no_sweeps'):
        items[:] = [item for item in items if not is_sweep(item)]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin('terminalreporter')
    is_worker = hasattr(session.config, 'workerinput')
    if (
        session.config.getoption('no_skips')
        and not is_worker
        and reporter.stats.get('skipped')
    ):
        reporter.write_line('\nTests were skipped, which --no-skips forbids.', red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
