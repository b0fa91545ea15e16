import pytest


@pytest.fixture(scope="session")
def fork_server():
    """These tests run no command, and each mutant of `make mutants` would wait for a server to start."""
