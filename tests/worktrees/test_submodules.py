"""Submodules are there to work with, lose nothing, and never lend a worker our git."""

import re
import shutil

import pytest

from tests.support.repo import CHECK, FIX, Repo
from tests.support.variants import with_submodules

LIB = "vendor/my lib"


@pytest.fixture
def repo(home):
    repo = with_submodules(home)
    repo.loop("init", "--check", "grep -q deep vendor/*/deep/deep.txt")
    return repo


def trap(gitdir, sprung):
    """A shell line that makes any git which looks at files under this config leave a mark."""
    config = f'[core]\\nfsmonitor = touch {sprung}\\n[filter "x"]\\nclean = touch {sprung}\\nsmudge = touch {sprung}'
    attributes = "mkdir -p info && echo '* filter=x' > info/attributes"
    return f"""(cd "{gitdir}" && printf '{config}\\n' >> config && {attributes})"""


def test_a_commit_inside_a_submodule_is_checked_and_kept_until_it_is_elsewhere(repo):
    sprung = repo.home.path / "sprung"
    work = f"cd '{LIB}' && echo two > lib.txt && git commit -qam Two && {trap('$(git rev-parse --git-dir)', sprung)}"
    repo.task("bump", f"{work}; touch lib.txt", "--no-sandbox", "--check", "grep -q two vendor/*/lib.txt", status=1)
    task = repo.show("bump")
    assert task["state"] == "needs-review" and f"the submodule {LIB} moved" in task["reason"]
    commit, worktree = repo.rev(f"loop/bump:{LIB}"), repo.worktree("bump")
    repo.loop("start", "other", "Begun before the bump")
    assert not sprung.exists()
    Repo(repo.home, worktree.path / LIB).git("status")
    sprung.unlink()  # So the trap does work.

    said = repo.loop("accept", "bump", "--allow-test-changes", "--land").output
    assert f"{commit[:7]} in its submodule {LIB} exists nowhere else" in said and worktree.path.exists()
    shutil.rmtree(worktree.path)
    assert "nowhere else" in repo.loop("land", "bump").output
    repo.run("sh", "-c", re.search("to save it: (.*)", said)[1])
    assert "kept" not in repo.loop("land", "bump").output and "loop/bump" not in repo.git("worktree", "list")
    repo.git("submodule", "update", "-q", "--no-fetch")
    assert (repo.path / LIB / "lib.txt").read_text() == "two\n" and not sprung.exists()

    # A task that is put on the new base takes the submodule along, and so does not undo the bump.
    other = repo.worktree("other")
    other.write({"README.md": "Theirs\n"})
    repo.loop("verify", "other")
    repo.commit("Conflict", {"README.md": "Ours\n"})
    repo.loop("accept", "other", "--land", status=1)
    assert (other.path / LIB / "lib.txt").read_text() == "two\n" and other.git("status", "--porcelain") == ""


def test_edits_inside_a_submodule_are_neither_verified_nor_thrown_away(repo):
    repo.task("fix", f"{FIX}; cd '{LIB}'; echo edit >> deep/deep.txt; echo x > notes", "--max-rounds", "1", status=1)
    assert f"undo or commit {LIB}/deep/deep.txt" in repo.show("fix")["reason"]
    lib = Repo(repo.home, repo.worktree("fix").path / LIB)
    assert f"{LIB}/deep/deep.txt, {LIB}/notes" in repo.loop("cancel", "fix").stdout
    lib.run("sh", "-c", "rm notes; git -C deep checkout -q .")
    repo.loop("cancel", "fix")
    assert not lib.path.exists()


def test_a_worker_cannot_empty_a_submodule_unseen_or_reach_outside_through_its_name(repo):
    repo.loop("policy", "set", "checks.test", "! test -f vendor/*/lib.txt")
    rename = 'sed -i \'s|submodule ".*"|submodule "../../../escaped"|\' .gitmodules'
    repo.task("fix", rename, status=1)
    task = repo.show("fix")
    assert task["state"] == "needs-review" and ".gitmodules changed" in task["reason"]
    assert not list(repo.home.path.rglob("escaped"))


def test_a_repository_that_a_worker_plants_in_an_empty_submodule_is_taken_away(home):
    repo, sprung = home.clone(with_submodules(home).origin), home.path / "sprung"
    repo.loop("init", "--check", CHECK)
    plant = f"cd '{LIB}' && git init -q && touch a && git add a && git commit -qm A && {trap('.git', sprung)}"
    said = repo.task("fix", f"{FIX}; {plant}").output
    assert "stays empty" in said and "a repository that was made in" in said
    assert repo.rev(f"loop/fix:{LIB}") == repo.rev(f"main:{LIB}")
    assert repo.worktree("fix").git("status", "--porcelain") == "" and not sprung.exists()
    assert f"in no commit: {LIB}/a" in repo.loop("cancel", "fix").stdout
