import unittest

from tokens import is_valid


class Tokens(unittest.TestCase):
    def test_a_fresh_token_is_valid(self):
        self.assertTrue(is_valid({"user": 1, "expires": 100}, now=99))

    def test_a_token_is_refused_from_the_moment_it_expires(self):
        self.assertFalse(is_valid({"user": 1, "expires": 100}, now=100))
