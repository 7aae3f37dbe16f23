import unittest

from length import to_metres
from temperature import to_celsius


class Units(unittest.TestCase):
    def test_length(self):
        self.assertAlmostEqual(to_metres(10), 3.048)

    def test_temperature(self):
        self.assertAlmostEqual(to_celsius(212), 100)
