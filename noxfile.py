"""The commands of `./run`. Each sets up its own environment."""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile

import nox

nox.options.default_venv_backend = 'uv'
nox.options.envdir = '.venvs'
nox.options.error_on_missing_interpreters = True
nox.options.reuse_venv = 'yes'

ROOT = pathlib.Path(__file__).parent.resolve()
UV = str(pathlib.Path(sys.executable).with_name('uv'))
LOOPBACK = str(ROOT / 'scripts' / 'loopback')
TRAINING_STACK = 'requirements/training-py39.txt'
# mujoco's latest release for Python 3.9 is source alone, and does not build.
CONTROL = ['--only-binary=mujoco', '--overrides=requirements/overrides.txt']
FOR_INTEGRATION = ['h5py', 'matplotlib', 'ml-collections', 'psutil', 'pytest-xdist']
# Gymnasium's MuJoCo tasks import imageio, and its recorder moviepy. From 2.0 on, that
# would hold Pillow back.
GYM = ['imageio', 'minigrid', 'moviepy<2']
# `./run test` runs the sweeps.
UNIT_TESTS = ['-q', '--no-skips', '--no-sweeps', '--ignore=tests/integration']
# Random interleavings of renders, which `./run slow` plays by the dozen.
INTERLEAVINGS = 'stock_pixels_test and (whoever_draws or another_interleaving)'

# With the training stack, `oldest` and the sessions on Python 3.11, these cover every
# version that we support.
MATRIX = {
    '3.9': ['numpy==1.22.*', 'dm-env==1.6', 'dm-acme==0.2.2'],
    '3.10': ['numpy>=2', 'dm-env==2.0', 'dm-acme==0.4.0'],
    '3.12': ['numpy>=2', 'dm-env==1.6', 'dm-acme==0.2.4'],
    '3.13': ['numpy>=2', 'dm-env==2.0', 'dm-acme==0.2.4'],
    '3.14': ['numpy>=2', 'dm-env==2.0', 'dm-acme==0.2.4'],
}
PLATFORMS = ['linux', 'aarch64-unknown-linux-gnu', 'macos', 'windows']
# A user's uv project. A lock file must suit every platform and every later Python.
UV_PROJECT = """
[project]
name = "user"
version = "0"
requires-python = ">={python}"
dependencies = ["acme_obs_wrappers @ {wheel}", {more}]
optional-dependencies.all = ["acme_obs_wrappers[atari,control,opencv,video] @ {wheel}"]
"""
# The version and requirements of Acme on GitHub, so that the check needs no network.
GITHUB_ACME = """
[project]
name = "dm-acme"
version = "0.4.1"
dependencies = ["absl-py", "dm-env", "dm-tree", "numpy", "pillow", "typing-extensions"]
"""

# pyenv's shims run only the versions that are switched on, so go round them.
_pyenv = pathlib.Path(os.environ.get('PYENV_ROOT', pathlib.Path.home() / '.pyenv'))
os.environ['PATH'] = os.pathsep.join(
    [*map(str, sorted(_pyenv.glob('versions/3.*/bin'))), os.environ['PATH']]
)


@functools.cache
def build_wheel() -> str:
    """Builds the wheel by way of the source distribution, once in a run."""
    folder = pathlib.Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    # From a copy, as building writes into the tree, where other commands may too.
    generated = '.*', '__pycache__', '*.egg-info', 'build', 'runs', 'site', 'videos'
    ignore = shutil.ignore_patterns(*generated)
    source = shutil.copytree(ROOT, folder / 'source', ignore=ignore)
    subprocess.run([UV, 'build', '--quiet', '--out-dir', folder, source], check=True)
    return str(next(folder.glob('*.whl')))


def install_wheel(session: nox.Session, *more: str) -> None:
    """Installs the wheel as it is now, with what its tests need."""
    session.install(
        '--reinstall-package=acme-obs-wrappers', f'{build_wheel()}[test]', *more
    )


@nox.session
def demo(session: nox.Session) -> None:
    """Plays a real task through a chain, and shows what changes."""
    session.install(*CONTROL, '-e', '.[atari,control,video]', 'imageio')
    session.run('python', 'examples/show_chain.py', *session.posargs)


def run_tests(session: nox.Session, *arguments: str) -> None:
    """Runs pytest on all cores, with every simulator installed."""
    # Tests of a simulator with no wheel for this platform skip, and say so.
    lab2d = 'dmlab2d; platform_machine == "x86_64" and sys_platform == "linux"'
    session.install(
        *CONTROL,
        '-e',
        '.[control,test]',
        *FOR_INTEGRATION,
        *GYM,
        'ale-py',  # The latest. `demo` and `install` get the one in the `atari` extra.
        'gymnasium-robotics',
        'gym==0.26.2',
        lab2d,
    )
    parallel = ['-n', 'auto', '--maxprocesses=4', '--dist=worksteal']
    one_thread = {'OPENBLAS_NUM_THREADS': '1'}  # Idle ones spin, and slow the others.
    session.run('pytest', '-q', *parallel, *arguments, *session.posargs, env=one_thread)


@nox.session
def test(session: nox.Session) -> None:
    """Runs the unit tests, and the quick ones on real simulators."""
    run_tests(session)


@nox.session
def slow(session: nox.Session) -> None:
    """Runs the sweeps over all tasks and games, the examples and the manual's code."""
    run_tests(session, 'tests/slow')


@nox.session
def lint(session: nox.Session) -> None:
    """Runs ruff on all code, and type checkers on the package and on a use of it."""
    session.install(
        '-e', '.[gymnasium]', 'mypy==2.5.*', 'ruff==0.17.*', 'pyright[nodejs]==1.1.*'
    )
    session.run('ruff', 'check')
    session.run('ruff', 'format', '--check')
    session.run('mypy')
    session.run('mypy', 'scripts/check_types.py')
    python = shutil.which('python', path=session.bin)
    session.run(
        'pyright',
        f'--pythonpath={python}',
        'scripts/check_types.py',
        env={'PYRIGHT_PYTHON_IGNORE_WARNINGS': '1'},
    )


@nox.session(python=None if sys.version_info >= (3, 11) else '3.11')
def docs(session: nox.Session) -> None:
    """Builds the manual and the reference into site/, and fails on any warning."""
    session.install('-e', '.[gymnasium]', '-r', 'requirements/docs.txt')
    session.run('python', 'scripts/docs/build.py')


@nox.session
def filmstrip(session: nox.Session) -> None:
    """Saves a picture of a real frame stack. Needs OpenGL."""
    session.install(*CONTROL, '-e', '.[control]', 'matplotlib')
    session.run('python', 'examples/filmstrip.py', *session.posargs)


@nox.session
def qualities(session: nox.Session) -> None:
    """Saves a picture of the three render qualities. Needs OpenGL."""
    session.install(*CONTROL, '-e', '.[control]', 'matplotlib')
    session.run('python', 'examples/qualities.py', *session.posargs)


@nox.session
def egl(session: nox.Session) -> None:
    """Tests for identical images under EGL. Needs libegl1 and a driver."""
    session.install(*CONTROL, '-e', '.[control,test]', *FOR_INTEGRATION)
    files = 'tests/integration/pixels_test.py', 'tests/slow/stock_pixels_test.py'
    tests = [f'{name}::BitsTest' for name in files]
    options = ['-q', '-n', '2', '--no-skips', '-k', f'not ({INTERLEAVINGS})']
    session.run('pytest', *options, *tests, env={'MUJOCO_GL': 'egl'})


@nox.session
def glfw(session: nox.Session) -> None:
    """Tests Gym tasks' images under GLFW on a virtual screen, and under EGL."""
    install = '-e', '.[control,test]', 'gymnasium-robotics', 'gym==0.26.2'
    session.install(*CONTROL, *install)
    pytest = 'pytest', '-q', '--no-skips', 'tests/slow/gym_contexts_test.py'
    # Closing a task disconnects GLFW. By default Xvfb then restarts, and on a busy
    # machine the next task finds no display.
    screen = 'xvfb-run', '-a', '--server-args=-screen 0 1280x1024x24 -noreset'
    session.run(*screen, *pytest, env={'MUJOCO_GL': 'glfw'}, external=True)
    session.run(*pytest, env={'MUJOCO_GL': 'egl'})


@nox.session(python='3.9')
def oldest(session: nox.Session) -> None:
    """Tests with each extra at the lower bound in setup.py. Needs OpenGL."""
    bounds = re.findall(r"'([\w-]+)>=([\d.]+)", (ROOT / 'setup.py').read_text())
    # The first bound of a package is its lowest. `matrix` has the core requirements'.
    lowest = dict(reversed(bounds))
    core = {'dm-acme', 'dm-env', 'numpy', 'pillow'}
    pins = {f'{name}=={lowest[name]}' for name in lowest.keys() - core}
    pins |= {'mujoco==2.3.5', 'numpy<2'}  # That dm_control fails on later ones.
    install_wheel(
        session, *CONTROL, *FOR_INTEGRATION, *GYM, 'dm-acme==0.2.4', *sorted(pins)
    )
    tests = [
        'tests/adapters',
        'tests/arrays',
        'tests/images',
        'tests/integration/ale_test.py',
        'tests/integration/gym_images_test.py',
        'tests/integration/gymnasium_test.py',
        'tests/integration/real_round_trip_test.py',
        'tests/integration/pixels_test.py',
        'tests/integration/skipping_test.py',
        'tests/slow/private_names_test.py',
        'tests/slow/stock_pixels_test.py',
        'tests/slow/pytorch_recipes_test.py',
    ]
    # All but the first test features of dm_control's that came later.
    left_out = 'every_suite_domain or fixed_initial_state or never_recompiled'
    left_out += ' or not_uploaded'
    options = ['-q', '-n', '2', '--no-skips', '--no-sweeps']
    options += ['-k', f'not ({left_out} or only_until_close or ({INTERLEAVINGS}))']
    session.run('pytest', *options, *tests, *session.posargs)


@nox.session(python='3.9')
def train(session: nox.Session) -> None:
    """Trains Acme's D4PG through a chain. Needs Linux on x86_64."""
    session.install('--no-deps', '-r', TRAINING_STACK, '-e', '.')
    session.run(
        LOOPBACK, 'python', 'examples/train_d4pg.py', *session.posargs, external=True
    )


def install_torch(session: nox.Session, *more: str) -> None:
    """Installs Stable-Baselines3. PyTorch goes first, so that its version holds."""
    session.install('--no-compile', 'torch==2.13.0')
    install = UV, 'pip', 'install', '--quiet', f'--python={session.virtualenv.location}'
    others = 'ale-py', 'stable-baselines3', 'rich', 'tqdm', *more
    session.run_install(
        *install, *CONTROL, '-e', '.[control,test]', *others, external=True
    )


@nox.session(python='3.11', venv_backend='venv')
def ppo(session: nox.Session) -> None:
    """Trains Stable-Baselines3's PPO through a chain, and saves a video."""
    install_torch(session)
    session.run('python', 'examples/train_ppo.py', *session.posargs)


@nox.session(python='3.11', venv_backend='venv')
def torch(session: nox.Session) -> None:
    """Runs the tests that need PyTorch, and briefly PPO and the probe. Needs OpenGL."""
    install_torch(session, 'minari[create,hdf5]')
    session.run('pytest', '-q', '--no-skips', 'tests/slow/torch', *session.posargs)
    brief = '--task=walker-walk', '--episodes=1', '--epochs=1', '--seeds=1'
    session.run('python', 'benchmarks/probe.py', *brief)


@nox.session(python='3.11')
def bench(session: nox.Session) -> None:
    """Times the wrappers against their peers. Needs OpenGL."""
    session.install('-e', '.[control]', '-r', 'requirements/benchmark.txt')
    session.run('python', 'benchmarks/report.py', *session.posargs)


@nox.session(python='3.11', venv_backend='venv')
def bench_sb3(session: nox.Session) -> None:
    """Times the Atari recipe against Stable-Baselines3's own wrapper."""
    install_torch(session)
    session.run('python', 'benchmarks/atari.py', *session.posargs)


@nox.session(python='3.11', venv_backend='venv')
def probe(session: nox.Session) -> None:
    """Trains a small CNN to read the pose at each render quality. Needs OpenGL."""
    options = ['--no-compile', '--only-binary=mujoco']
    session.install(*options, '-e', '.[control]', 'torch==2.13.0', 'tqdm')
    session.run('python', 'benchmarks/probe.py', *session.posargs)


@nox.session(python=list(MATRIX))
def matrix(session: nox.Session) -> None:
    """Runs the unit tests on the wheel, across the supported versions."""
    install_wheel(session, *MATRIX[session.python])
    # dm-acme 0.4.0 brings Launchpad, and tries to start TensorFlow as it is imported.
    prefix = [LOOPBACK] if 'dm-acme==0.4.0' in MATRIX[session.python] else []
    session.run(*prefix, 'pytest', *UNIT_TESTS, *session.posargs, external=True)


@nox.session(python='3.9')
def acme(session: nox.Session) -> None:
    """Tests the wheel inside real Acme agents, on the training stack."""
    session.install('--no-deps', '-r', TRAINING_STACK)
    install_wheel(session, 'ale-py', '--constraint', TRAINING_STACK)
    # Warnings are off: TensorFlow 2.8 and its company give hundreds.
    pytest = [LOOPBACK, 'pytest', '--disable-warnings', *session.posargs]
    # Only here does Acme itself import, which changes the base of every wrapper.
    tests = 'tests/base_test.py', 'tests/contract_test.py', 'tests/pickles_test.py'
    session.run(*pytest, *UNIT_TESTS, *tests, external=True)
    session.run(
        *pytest, '-q', '--no-skips', 'tests/integration/training', external=True
    )


@nox.session(venv_backend='venv', reuse_venv=False)
@nox.parametrize('source', ['wheel', 'git'])
def install(session: nox.Session, source: str) -> None:
    """Installs with pip, bare and with each extra, and runs a chain elsewhere."""
    # After `name @`, old pip takes a git URL only if it has a host.
    url = ROOT.as_uri().replace('file://', 'git+file://localhost')
    if source == 'wheel':
        url = pathlib.Path(build_wheel()).as_uri()
    # An extra, what else the user asks for, and what to remove before the next case.
    cases: list[tuple[str, list[str], list[str]]] = [
        ('', [], []),
        ('gymnasium', [], ['gymnasium']),
        ('atari', [], ['ale-py', 'gymnasium']),
        ('atari', ['gymnasium==0.29.1'], ['ale-py', 'gymnasium']),  # CleanRL's pin.
        ('opencv', [], ['opencv-python-headless']),
        ('video', [], ['av']),
        ('control', [], []),
    ]
    with tempfile.TemporaryDirectory() as folder, session.chdir(folder):
        script = shutil.copy(ROOT / 'scripts' / 'check_install.py', folder)
        for extra, more, added in cases if source == 'wheel' else cases[:1]:
            name = f'acme_obs_wrappers[{extra}]' if extra else 'acme_obs_wrappers'
            options = '--no-compile', '--only-binary=mujoco'
            session.install(*options, f'{name} @ {url}', *more)
            session.run('python', script, extra, env={'MUJOCO_GL': 'disable'})
            if added:
                session.run('pip', 'uninstall', '--quiet', '--yes', *added)


@nox.session(venv_backend='none')
def resolve(session: nox.Session) -> None:
    """Installs into a uv project, and resolves it for Linux, macOS and Windows."""
    wheel = pathlib.Path(build_wheel()).as_uri()
    compiled = 'ale-py av dm-tree mujoco numpy opencv-python-headless pillow'
    wheels_only = [f'--no-build-package={name}' for name in compiled.split()]

    def uv(*arguments: str) -> None:
        # OpenCV's latest wheels need macOS 15.
        env = {'MACOSX_DEPLOYMENT_TARGET': '15.0', 'VIRTUAL_ENV': None}
        session.run(UV, '--quiet', *arguments, env=env, external=True)

    def lock(folder: pathlib.Path, oldest: str, more: str = '') -> None:
        folder.mkdir()
        session.chdir(folder)
        project = UV_PROJECT.format(python=oldest, wheel=wheel, more=more)
        (folder / 'pyproject.toml').write_text(project)
        uv('lock', '--python=3.12')
        for python, platform in itertools.product(['3.10', '3.12', '3.14'], PLATFORMS):
            target = f'--python={python}', f'--python-platform={platform}'
            uv('sync', '--frozen', '--dry-run', '--all-extras', *target, *wheels_only)

    with tempfile.TemporaryDirectory() as name, session.chdir(name):
        root = pathlib.Path(name)
        (root / 'pyproject.toml').write_text(GITHUB_ACME)
        lock(root / 'github', '3.9', f'"dm-acme @ {root.as_uri()}"')
        lock(root / 'cleanrl', '3.10', '"gymnasium==0.29.1"')
        lock(root / 'pypi', '3.10')
        script = shutil.copy(ROOT / 'scripts' / 'check_install.py', '.')
        uv('run', '--frozen', '--python=3.12', script, '')
