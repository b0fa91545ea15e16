"""Removing a worktree loses nothing that exists nowhere else."""

import re


def test_cancel_keeps_every_commit_and_edit_through_a_gc(repo):
    repo.loop("start", "fix", "Mend")
    worktree = repo.worktree("fix")
    commits = [worktree.commit(name, {name: "x\n", ".gitignore": "*.log\nnode_modules\n"}) for name in ("a", "b")]
    worktree.git("switch", "-q", "--detach", "HEAD^")
    commits.append(worktree.commit("Detached, and left behind", {"c": "x\n"}))
    worktree.git("switch", "-q", "--detach", "main")
    commits.append(worktree.commit("Detached", {".gitignore": "*.log\nnode_modules\n"}))
    worktree.write({"staged": "first\n"})
    worktree.git("add", "staged")
    worktree.git("update-index", "--assume-unchanged", "README.md")
    files = {"staged": "second", "untracked": "u", "results/run.log": "ignored", "README.md": "hidden"}
    worktree.write(files | {"node_modules/big.js": "made again by npm"})

    named = re.findall(r"refs/loop/[\w/]+", repo.loop("cancel", "fix").stdout)
    assert not worktree.path.exists() and "loop/fix" not in repo.git("branch")
    assert repo.json("prune", "--force")["dry_run"] is False
    repo.git("reflog", "expire", "--expire=now", "--all")
    repo.git("gc", "-q", "--prune=now")
    reachable = repo.git("rev-list", "--objects", *named)
    blobs = [repo.git("hash-object", "--stdin", stdin=text) for text in ("first\n", *files.values())]
    assert all(oid in reachable for oid in (*commits, *blobs))
    assert "node_modules" not in reachable
    assert "never leaves" in repo.run("git", "push", "origin", "refs/loop/rescue/fix", status=1).stderr


def test_a_worktree_that_holds_another_repository_is_kept(repo):
    repo.loop("start", "fix", "Mend")
    worktree = repo.worktree("fix")
    worktree.run("sh", "-c", "git init -q inner && git -C inner commit -q --allow-empty -m Precious")
    assert "inner/ in it is a repository" in repo.loop("cancel", "fix").stdout
    worktree.commit("Now it is in the index", {})
    assert "inner/ in it is a repository" in repo.loop("cancel", "fix").stdout
    (worktree.path / "inner").rename(repo.home.path / "inner")
    repo.loop("cancel", "fix")
    assert not worktree.path.exists()


def test_the_preview_of_prune_says_why_a_worktree_will_stay(repo):
    repo.loop("start", "fix", "Mend")
    with open(repo.worktree("fix").path / "data.bin", "wb") as file:
        file.truncate(101 << 20)
    repo.loop("cancel", "fix")
    preview = repo.json("prune")
    (item,) = (each for each in preview["items"] if each["kind"] == "worktree")
    assert item["kept"] and "100 MiB" in item["remark"] and "data.bin" in item["remark"]
    assert preview["bytes"] < 1 << 20
