import pytest

from tests.support.forks import fork_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with fork_server(tmp_path_factory.mktemp("forks")) as running:
        yield running
