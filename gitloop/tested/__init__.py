"""Which changed pieces of source a test holds: each is undone in turn, and the new tests run without it."""
