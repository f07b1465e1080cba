"""Package metadata."""

import pathlib

import setuptools

# dm-acme 0.3.0 and 0.4.0 need dm-launchpad, which exists only for Python up to 3.10 on
# x86_64 Linux. Elsewhere pip falls back to 0.2.4, but uv's lock files must be told to.
PORTABLE_ACME = 'dm-acme>=0.2.2,!=0.3.0,!=0.4.0'
X86_LINUX = 'sys_platform == "linux" and platform_machine == "x86_64"'
NOT_X86_LINUX = '(sys_platform != "linux" or platform_machine != "x86_64")'
ACME = [
    f'dm-acme>=0.2.2; python_version < "3.11" and {X86_LINUX}',
    f'{PORTABLE_ACME}; python_version < "3.11" and {NOT_X86_LINUX}',
    f'{PORTABLE_ACME}; python_version >= "3.11"',
]

# From 0.11.1, ale-py needs Gymnasium 1.1 but does not declare it, and has no games
# beside an older one. So the extra takes an earlier ale-py wherever that has a wheel.
OLD_ALE = 'python_version < "3.14" and platform_machine != "aarch64"'
NEW_ALE = 'python_version >= "3.14" or platform_machine == "aarch64"'
ATARI = [
    f'ale-py>=0.9,<0.11.1; {OLD_ALE}',
    f'ale-py>=0.11.1; {NEW_ALE}',
    'gymnasium>=0.29',
]

setuptools.setup(
    name='acme_obs_wrappers',
    version='0.5.0',
    description='Observation wrappers for Acme and dm_control',
    long_description=pathlib.Path(__file__).with_name('README.md').read_text('utf-8'),
    long_description_content_type='text/markdown',
    packages=setuptools.find_packages(include=['acme_obs_wrappers*']),
    package_data={'acme_obs_wrappers': ['py.typed']},
    python_requires='>=3.9',
    install_requires=[
        *ACME,
        'dm-env>=1.6',
        'dm-tree>=0.1.6',
        'numpy>=1.22',
        'pillow>=7',
    ],
    extras_require={
        'atari': ATARI,
        'control': ['dm-control>=1.0.12'],
        'gymnasium': ['gymnasium>=0.29'],
        'opencv': ['opencv-python-headless>=4.6.0.66'],
        'video': ['av>=14'],
        'test': [
            'absl-py>=1.0',
            'attrs>=22.2',
            'av>=14',
            'cloudpickle>=1.2',
            'gymnasium>=0.29',
            'hypothesis>=6.0',
            'opencv-python-headless>=4.6.0.66',
            'pytest>=7.0',
        ],
    },
    classifiers=[
        'Intended Audience :: Science/Research',
        'Programming Language :: Python :: 3',
        'Topic :: Scientific/Engineering :: Artificial Intelligence',
        'Typing :: Typed',
    ],
)
