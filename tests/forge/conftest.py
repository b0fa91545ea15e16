import pytest

from tests.support import gitea as real


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    if real.PROGRAM is None:
        pytest.skip("gitea is not installed")
    with real.serving(tmp_path_factory.mktemp("gitea")) as server:
        yield server
