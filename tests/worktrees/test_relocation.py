"""A repository that is moved keeps its work, and one that is copied leaves the original's alone."""

import shutil

import pytest

from tests.support.repo import CHECK, Repo
from tests.support.variants import with_submodules


@pytest.fixture
def repo(home):
    """With hooks that go by a path in the config, a submodule, and a task that has an unsaved edit."""
    repo = with_submodules(home)
    repo.git("config", "core.hooksPath", "tools")
    repo.loop("init", "--check", CHECK)
    repo.loop("start", "fix", "Mend")
    repo.worktree("fix").write({"src/app.txt": "fixed, unsaved\n"})
    return repo


@pytest.mark.parametrize("how", ["mv", "cp -r"], ids=["renamed", "to another disk"])
def test_a_moved_repository_keeps_its_gate_and_its_worktrees(repo, how):
    moved = Repo(repo.home, repo.home.path / "new place")
    repo.run(*how.split(), repo.path, moved.path)
    shutil.rmtree(repo.path, ignore_errors=True)
    assert "is protected" in moved.run("git", "commit", "--allow-empty", "-m", "Slip", status=1).stderr
    worktree = moved.worktree("fix")
    assert worktree.git("status", "--porcelain") == "M src/app.txt"
    assert "is protected" not in worktree.run("git", "commit", "-qam", "Mine").stderr

    # A new clone in the old place has worktrees of its own.
    again = repo.home.clone(repo.origin, repo.path.name)
    again.loop("init", "--check", CHECK)
    again.loop("start", "fix", "Mend")
    assert again.worktree("fix").path != worktree.path
    moved.loop("verify", "fix")
    moved.loop("accept", "fix", "--land")
    moved.git("push", "-q")
    assert repo.origin.git("show", "main:src/app.txt") == "fixed, unsaved"


def test_a_copy_never_touches_a_worktree_of_the_original(repo):
    repo.git("switch", "-qc", "side")
    repo.git("worktree", "add", "-q", "../mine", "main")
    theirs, mine = repo.worktree("fix"), Repo(repo.home, repo.home.path / "mine")
    copy = Repo(repo.home, repo.home.path / "copy")
    repo.run("cp", "-r", repo.path, copy.path)

    lost = Repo(repo.home, shutil.copytree(repo.path, repo.home.path / "lost", symlinks=True))
    lost.write({".git/loop/place": ""})
    assert lost.show("fix")["worktree"] is None

    copy.loop("verify", "fix", status=1)
    copy.worktree("fix").write({"src/app.txt": "fixed in the copy\n"})
    copy.loop("verify", "fix")
    copy.loop("accept", "fix", "--land")
    assert copy.git("show", "main:src/app.txt") == "fixed in the copy"
    assert str(copy.path) in copy.git("config", "core.hooksPath")
    assert (theirs.git("status", "--porcelain"), mine.git("status", "--porcelain")) == ("M src/app.txt", "")
    assert theirs.git("rev-parse", "--git-common-dir") == str(repo.path / ".git")
    repo.loop("verify", "fix")
    assert repo.git("show", "loop/fix:src/app.txt") == "fixed, unsaved"
    shutil.rmtree(theirs.path.parents[2] / "rooms")
    repo.loop("verify", "fix", "--fresh")
