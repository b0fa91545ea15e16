"""A disk that is truly full, so that the errors are libgit2's, git's and the kernel's own."""

import shutil
import subprocess
import sys

import pytest

from tests.support.full_disk import SIZE
from tests.support.workers import SOAK


@pytest.mark.parametrize("name", ["start", "accept", *(["init", "run", "land", "sync"] if SOAK > 1 else [])])
def test_full_disk_gives_one_clear_message_and_the_command_works_once_there_is_room(name, tmp_path, pytestconfig):
    (tmp_path / "disk").mkdir()
    mount = f'mount -t tmpfs -o size={SIZE} tmpfs "$0" && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path / "disk"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("this system does not let a user mount a small tmpfs in a private namespace")
    argv = [*private, sys.executable, "-m", "tests.support.full_disk", tmp_path, name, str(max(1, int(SOAK)))]
    done = subprocess.run(argv, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
