import os
import signal
import sys

import pytest

from tests.support import forks
from tests.support.repo import CHECK, Home

# Under nohup or `&` these come ignored, and would be so in every command that a story interrupts.
for number in (getattr(signal, name) for name in ("SIGINT", "SIGHUP") if hasattr(signal, name)):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)  # Still nothing to us, but a child gets the default.


def pytest_xdist_auto_num_workers():
    """A story spends much of its time waiting for another process."""
    return min(2 * (os.cpu_count() or 1), 8)


@pytest.fixture(scope="session", autouse=True)
def fork_server(tmp_path_factory):
    """Half of a story's time would otherwise go to starting Python."""
    if sys.platform == "win32":
        yield
        return
    with forks.serving(Home(tmp_path_factory.mktemp("forks")).env):
        yield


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
