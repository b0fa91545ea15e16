from typing import NamedTuple

import pytest

from tests.support.page import CHROMIUM, Server, browser, serving
from tests.support.repo import Home, Repo


@pytest.fixture(scope="module")
def tab():
    if not CHROMIUM:
        pytest.skip("the page's browser tests need chromium on PATH")
    with browser() as page:
        yield page


class Site(NamedTuple):
    repo: Repo
    server: Server


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """One project and its page for all the stories of a file. Each has tasks of its own. A file named `bad` fails."""
    repo = Home(tmp_path_factory.mktemp("site") / "home").project()
    repo.loop("init", "--check", "test ! -e bad")
    with serving(repo) as server:
        yield Site(repo, server)
