import pytest

from tests.support.repo import CHECK, Home


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


@pytest.fixture
def bare_project(home):
    """A project with a remote, before `git loop init`."""
    return home.project()


@pytest.fixture
def repo(bare_project):
    """That project, set up with a check that fails until src/app.txt says "fixed"."""
    bare_project.loop("init", "--check", CHECK)
    return bare_project
