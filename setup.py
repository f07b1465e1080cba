"""Package metadata."""

import pathlib

import setuptools

setuptools.setup(
    name='acme_obs_wrappers',
    version='0.2.0',
    description='Observation wrappers for Acme and dm_control',
    long_description=pathlib.Path(__file__).with_name('README.md').read_text('utf-8'),
    long_description_content_type='text/markdown',
    packages=[
        'acme_obs_wrappers',
        'acme_obs_wrappers._arrays',
        'acme_obs_wrappers._dm_control',
        'acme_obs_wrappers._engine',
        'acme_obs_wrappers.testing',
    ],
    package_data={'acme_obs_wrappers': ['py.typed']},
    python_requires='>=3.9',
    install_requires=['dm-acme>=0.2.2', 'dm-env>=1.6', 'numpy>=1.22'],
    extras_require={
        'atari': ['ale-py>=0.9', 'gymnasium>=1.0'],
        'control': ['dm-control>=1.0.34'],
        'gymnasium': ['gymnasium>=1.0'],
        'video': ['av>=14'],
        'test': [
            'absl-py>=2.1',
            'attrs>=23.1',
            'av>=14',
            'cloudpickle>=3.0',
            'dm-tree>=0.1.8',
            'gymnasium>=1.0',
            'hypothesis>=6.100',
            'pytest>=8.0',
        ],
    },
    classifiers=[
        'Intended Audience :: Science/Research',
        'Programming Language :: Python :: 3',
        'Topic :: Scientific/Engineering :: Artificial Intelligence',
        'Typing :: Typed',
    ],
)
