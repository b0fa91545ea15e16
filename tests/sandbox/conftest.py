import tempfile
from pathlib import Path

import pytest

from tests.sandbox.machine import SANDBOXES, Machine


@pytest.fixture
def root(request):
    """Unlike tmp_path, a folder that another user can be let into, and whose sockets have short names."""
    with tempfile.TemporaryDirectory(dir=getattr(request, "param", None)) as folder:
        yield Path(folder).resolve()


@pytest.fixture(params=SANDBOXES)
def confined(request, root):
    return Machine(root, request.param)


@pytest.fixture(params=["none", *SANDBOXES])
def machine(request, root):
    return Machine(root, request.param)
