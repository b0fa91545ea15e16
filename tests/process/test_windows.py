import sys

# What Windows lacks, taken away once the libraries, which have ports of their own, are loaded.
PRETEND = """
import sys, click, pygit2, pydantic.fields, psutil, subprocess, shutil, tempfile, cryptography.exceptions
sys.platform, sys.modules["fcntl"], sys.modules["pwd"] = "win32", None, None
from gitloop.cli import main
main()
"""


def test_windows_gets_one_message_that_names_wsl_and_no_hook_passes(bare_project):
    for words in (["init"], ["run", "--all", "--no-sandbox"], ["hook", "pre-push", "origin"]):
        done = bare_project.run(sys.executable, "-c", PRETEND, *words, status=2)
        assert "WSL" in done.stderr and len(done.output.splitlines()) == 2
    assert not (bare_project.path / ".git/loop").exists()
