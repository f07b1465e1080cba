"""Tests the checks of arguments."""

import numpy as np
from absl.testing import absltest, parameterized

from acme_obs_wrappers import checks


class Config:
    """Like a ConfigDict, it has items and is no Mapping."""

    def items(self):
        return [('a', 1)]


class ChecksTest(parameterized.TestCase):
    @parameterized.parameters(
        (checks.integer, 1e3, 1000),
        (checks.integer, np.uint8(3), 3),
        (checks.number, np.float32(0.5), 0.5),
        (checks.number, 2, 2.0),
        (checks.limit, np.float32('inf'), None),
        (checks.limit, None, None),
        (checks.limit, 5.0, 5),
        (checks.size, np.array([2, 3]), (2, 3)),
        (checks.flag, np.True_, True),
        (checks.mapping, Config(), {'a': 1}),
    )
    def test_gives_plain_data(self, check, value, wanted):
        self.assertEqual(repr(check('x', value)), repr(wanted))

    @parameterized.parameters(
        (checks.integer, True, (), TypeError, 'an integer'),
        (checks.integer, 4, (1, 3), ValueError, 'at most 3, got 4'),
        (checks.number, '1', (), TypeError, 'a number'),
        (checks.number, np.nan, (), ValueError, 'a finite number'),
        (checks.number, np.inf, (), ValueError, 'a finite number'),
        (checks.number, -1, (0,), ValueError, 'at least 0'),
        (checks.limit, 0, (), ValueError, 'at least 1'),
        (checks.limit, -np.inf, (), TypeError, 'an integer'),
        (checks.size, 84, (), TypeError, r'\(height, width\)'),
        (checks.size, [1, 2, 3], (), ValueError, r'\(height, width\)'),
        (checks.size, [1, 10**8], (), ValueError, 'at most 8,192'),
        (checks.mapping, dict, (), TypeError, 'a dict'),
    )
    def test_names_the_argument(self, check, value, limits, error, wanted):
        with self.assertRaisesRegex(error, f'^x must be {wanted}'):
            check('x', value, *limits)


if __name__ == '__main__':
    absltest.main()
