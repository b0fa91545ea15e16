import pytest


@pytest.fixture
def repo(bare_project):
    """A project whose own check passes, and fails for a file named `poison`."""
    bare_project.loop("init", "--check", "test ! -e poison")
    return bare_project
