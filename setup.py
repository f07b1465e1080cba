"""Package metadata."""

import pathlib

import setuptools

setuptools.setup(
    name='acme_obs_wrappers',
    version='0.4.0',
    description='Observation wrappers for Acme and dm_control',
    long_description=pathlib.Path(__file__).with_name('README.md').read_text('utf-8'),
    long_description_content_type='text/markdown',
    packages=setuptools.find_packages(include=['acme_obs_wrappers*']),
    package_data={'acme_obs_wrappers': ['py.typed']},
    python_requires='>=3.9',
    install_requires=['dm-acme>=0.2.2', 'dm-env>=1.6', 'numpy>=1.22', 'pillow>=7'],
    extras_require={
        'atari': ['ale-py>=0.9', 'gymnasium>=0.29'],
        'control': ['dm-control>=1.0.12'],
        'gymnasium': ['gymnasium>=0.29'],
        'opencv': ['opencv-python-headless>=4.6.0.66'],
        'video': ['av>=14'],
        'test': [
            'absl-py>=1.0',
            'attrs>=22.2',
            'av>=14',
            'cloudpickle>=1.2',
            'dm-tree>=0.1.6',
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
