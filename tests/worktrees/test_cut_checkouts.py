"""A checkout that failed or was killed is finished later, and what a person did in the meantime survives."""

import os

import pytest

FILES = {".gitattributes": "*.s filter=slow\n", **{f"src/{name}": "one\ntwo\n" for name in ("a", "b", "c", "m.s", "z")}}


@pytest.fixture
def arm(repo):
    """While this file exists, a checkout fails at src/m.s."""
    repo.commit("Filtered", FILES)
    arm = repo.home.path / "ARM"
    for key, value in {"smudge": f"test ! -e '{arm}' && cat", "clean": "cat", "required": "true"}.items():
        repo.git("config", f"filter.slow.{key}", value)
    return arm


def half_filled(repo, arm):
    arm.touch()
    repo.loop("start", "a", "A", "--command", "true", "--check", "true", status=1)
    return repo.worktree("a")


def leave_lock(path):
    path.touch()
    os.utime(path, (0, 0))


def test_finishing_a_worktree_keeps_edits_and_takes_no_half_written_file_for_one(repo, arm):
    worktree = half_filled(repo, arm)
    arm.unlink()
    worktree.write({"src/new": "staged\n"})
    worktree.git("add", "src/new")
    worktree.write({"src/a": "mine\n", "src/new": "new\n", "src/b": "one\n", "src/c": "", "src/app.txt": "fixed\n"})
    said = repo.loop("verify", "a").output
    assert repo.git("diff", "--name-only", "main", "loop/a").split() == ["src/a", "src/app.txt", "src/new"]
    assert (worktree.path / "src/a").read_text() == "mine\n" and not worktree.git("status", "--porcelain")
    assert "half written (src/b)" in said and repo.git("show", "refs/loop/rescue/a:src/b") == "one"
    assert repo.git("hash-object", "--stdin", stdin="staged\n") in repo.git("rev-list", "--objects", "loop/rescue/a")


def test_cancel_rescues_the_edits_in_a_worktree_that_cannot_be_filled(repo, arm):
    worktree = half_filled(repo, arm)
    worktree.write({"src/a": "mine\n", "src/new": "new\n", "src/c": ""})
    assert "(src/a, src/new) is saved" in repo.loop("cancel", "a").stdout
    assert repo.git("diff", "--name-only", "main", "refs/loop/rescue/a").split() == ["src/a", "src/new"]
    assert not any(worktree.path.parents[1].iterdir())


def test_finishing_a_worktree_overwrites_nothing_in_a_submodule(repo, arm):
    library = repo.home.repo("library")
    library.commit("Begin", {"code": "theirs\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path, "lib")
    repo.commit("Library", {})
    worktree = half_filled(repo, arm)
    arm.unlink()
    worktree.write({"lib/code": "mine\n"})
    said = repo.loop("verify", "a", status=None).output
    (aside,) = repo.path.glob(".git/loop/run/a/submodule-*")
    assert str(aside) in said and (aside / "code").read_text() == "mine\n"
    assert (worktree.path / "lib/code").read_text() == "theirs\n"


def test_landing_that_was_cut_short_in_the_checkout_finishes_and_spares_the_users_work(repo, arm):
    repo.task("fix", "for f in a app.txt added m.s z; do echo fixed > src/$f; done; ln -s a src/link; rm src/b")
    repo.loop("accept", "fix")
    arm.touch()
    repo.git("read-tree", "-m", "-u", "main", "loop/fix", status=128)
    arm.unlink()
    assert {" M src/app.txt", " D src/m.s", "?? src/added"} <= set(repo.git("status", "--porcelain").split("\n"))

    repo.write({"src/a": "staged\n"})
    repo.git("add", "src/a")
    repo.write({"src/a": "fixed\n", "src/z": "one\n", "README.md": "Unrelated.\n"})
    before = repo.git("status", "--porcelain")
    assert ": src/a, src/z\n" in repo.loop("land", "fix", status=1).stderr
    assert repo.git("status", "--porcelain") == before
    repo.git("reset", "-q")
    repo.git("restore", "src/z")
    repo.loop("land", "fix")
    assert repo.git("status", "--porcelain") == "M README.md" and (repo.path / "src/m.s").read_text() == "fixed\n"


def test_what_a_killed_git_leaves_is_named_with_its_cure(repo):
    repo.task("fix")
    worktree, gitdir = repo.worktree("fix"), repo.path / ".git/worktrees/loop-fix"
    worktree.write({"more": "x\n"})
    for harm, words in (
        (lambda: leave_lock(gitdir / "index.lock"), ("verify", "fix")),
        (lambda: (gitdir / "index").write_bytes(b"torn" * 20), ("verify", "fix")),
        (lambda: leave_lock(repo.path / ".git/packed-refs.lock"), ("prune", "--force")),
    ):
        harm()
        assert repo.json(*words, status=1)["hint"] == "git loop doctor --fix"
        repo.loop("doctor", "--fix", status=None)
        repo.loop(*words)
