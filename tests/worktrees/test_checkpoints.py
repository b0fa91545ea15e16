"""What enters a checkpoint, whatever the worker did to git."""

from tests.support.hints import follow
from tests.support.repo import CHECK, FIX


def changed(repo, name):
    task = repo.show(name)
    return repo.git("diff", "--name-only", "--no-renames", "-z", task["base"], task["commit"]).split("\0")[:-1]


def test_a_worker_that_cannot_commit_and_one_that_wanders_off_both_get_a_right_checkpoint(repo):
    main = repo.rev()
    repo.task("confined", f"{FIX}; git commit -qam Mine; echo $? > status.txt")
    assert changed(repo, "confined") == ["src/app.txt", "status.txt"]
    assert repo.git("show", "loop/confined:status.txt") != "0"

    steps = (FIX, "git commit -qam One", "touch a", "git add a", "git commit -q --amend -m Two", "git switch -qc away")
    repo.task("free", " && ".join((*steps, "git rm -q README.md", "git commit -qm Three", "touch b")), "--no-sandbox")
    assert changed(repo, "free") == ["README.md", "a", "b", "src/app.txt"]
    worktree = repo.worktree("free")
    assert worktree.git("status", "-sb") == "## loop/free"
    assert (worktree.rev("HEAD^"), repo.rev()) == (main, main)


def test_line_endings_that_git_would_leave_alone_are_no_change(home):
    repo = home.project(files={"src/app.txt": "fixed\r\n", "unix.txt": "a\n"})
    repo.write({".gitattributes": "* text=auto\n"})
    repo.git("add", ".gitattributes")
    repo.git("commit", "-qm", "Attributes")
    repo.git("config", "core.autocrlf", "true")
    repo.loop("init", "--check", CHECK)
    repo.task("idle", "touch src/app.txt unix.txt", "--max-rounds", "1", status=1)
    task = repo.show("idle")
    assert task["commit"] is None and "nothing was changed" in task["reason"]


def test_scope_holds_for_a_person_too_and_sees_both_ends_of_a_rename(repo):
    repo.loop("start", "fix", "Mend", "--scope", "src/")
    worktree = repo.worktree("fix")
    worktree.write({"src/app.txt": "fixed\n", "src/登录.txt": "x\n", "a stray": "x\n"})
    worktree.git("add", ".")
    follow(worktree, worktree.run("git", "commit", "-m", "Mine", status=1))
    worktree.git("commit", "-m", "Mine")
    (worktree.path / "a stray").unlink()
    worktree.git("mv", "README.md", "src/README.md")
    assert "out of scope: README.md (" in repo.json("verify", "fix", status=1)["reason"]
    repo.loop("accept", "fix", "--override", "Scope is not a check", status=1)
    worktree.git("mv", "src/README.md", "README.md")
    repo.loop("verify", "fix")
    assert changed(repo, "fix") == ["src/app.txt", "src/登录.txt"]


def test_a_sensitive_file_enters_no_checkpoint_even_if_it_was_committed(repo):
    repo.loop("start", "fix", "Mend")
    worktree = repo.worktree("fix")
    worktree.write({"deploy/id_rsa": "private\n"})
    worktree.git("add", ".")
    assert "id_rsa is a sensitive file" in worktree.run("git", "commit", "-m", "Key", status=1).stderr
    worktree.commit("Past the hook", {"src/app.txt": "fixed\n"})
    untracked = {".env.local": "A=1\n", ".env.production": "A=2\n", "config.py": f"TOKEN = 'ghp_{'aB3xY9' * 6}'\n"}
    worktree.write(untracked | {".env.example": "A=\n"})

    reason = repo.json("verify", "fix", status=1)["reason"]
    assert all(path in reason for path in (*untracked, "deploy/id_rsa"))
    history = repo.git("log", "--name-only", "--format=", "main..refs/loop/work/fix")
    assert set(history.split()) == {".env.example", "src/app.txt"}
    for path in untracked:
        repo.git("cat-file", "-e", worktree.git("hash-object", path), status=1)
    worktree.git("clean", "-fdq")
    repo.loop("verify", "fix")


def test_a_change_cannot_hide_its_lines_from_the_diff(repo):
    repo.git("switch", "-qc", "side")
    repo.commit("Hide", {".gitattributes": "* -diff\n", "src/app.txt": "fixed, and more\n"})
    repo.loop("adopt", "side", status=None)
    assert "+fixed, and more" in repo.loop("diff", "side").stdout
