"""Fakes and checks for tests of environments and wrappers.

Nothing here needs TensorFlow, pytest or Hypothesis.
"""

from acme_obs_wrappers.testing._checker import check_environment
from acme_obs_wrappers.testing._contract import WrapperContractMixin
from acme_obs_wrappers.testing._same import assert_same
from acme_obs_wrappers.testing.fakes import FakeEnvironment

__all__ = [
    'FakeEnvironment',
    'WrapperContractMixin',
    'assert_same',
    'check_environment',
]
