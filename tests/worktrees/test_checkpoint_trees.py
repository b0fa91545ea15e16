"""Whatever was done to the files and the index, a checkpoint holds what `git add -A && git commit` would."""

import os
import random
import shutil

import pytest

from gitloop.base.files import delete
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.worktrees import checkpoints
from gitloop.worktrees.worktree import Worktree
from tests.support.repo import FIX
from tests.support.variants import ODD_NAMES

ROUNDS = 60 * int(os.environ.get("GIT_LOOP_SOAK", "1"))
NAMES = ("a", "b", "c.log", "d.up", "e.txt")
CONTENTS = (b"", b"one\n", b"two\n", b"one\r\ntwo\r\n", b"mixed\r\nends\n", b"\0\xff\r\n")
RULES = {
    ".gitignore": ("", "*.log\n", "*\n!*/\n!a\n", "!c.log\n", "b/\n"),
    ".gitattributes": ("", "* text=auto\n", "*.txt eol=crlf\n", "*.up filter=upper\n", "* -text\n"),
}
INDEX_COMMANDS = ("add", "add -f", "add -N", "rm -rf --cached", "reset -q", "update-index --chmod=+x")


def meddle(worktree, chance):
    names = NAMES if chance.random() < 0.8 else ODD_NAMES
    tracked = worktree.run("git", "ls-files", "-z").stdout.split("\0")[:-1]
    fresh = "/".join(chance.choices(names, k=chance.randint(1, 3)))
    path = chance.choice(tracked) if tracked and chance.random() < 0.5 else fresh
    path = path.partition("/")[0] if chance.random() < 0.2 else path
    place, action = worktree.path / path, chance.choice(("write", "write", "link", "delete", "mode", "rules", "index"))
    if action == "index":
        command = chance.choice(INDEX_COMMANDS).split()
        worktree.git("--literal-pathspecs", *command, "--", path, status=None)
        return
    for folder in reversed(place.relative_to(worktree.path).parents[:-1]):
        if (folder := worktree.path / folder).is_symlink() or not folder.is_dir():
            delete(folder)
            folder.mkdir()
    if action == "rules":
        place = place.with_name(chance.choice(list(RULES)))
        delete(place)
        place.write_text(chance.choice(RULES[place.name]))
    elif action == "mode":
        if place.is_file() and not place.is_symlink():
            place.chmod(place.stat().st_mode ^ 0o111)
    else:
        delete(place)
        if action == "link" and place.name not in RULES:
            place.symlink_to(chance.choice(NAMES))
        elif action == "write" and place.name not in RULES:
            place.write_bytes(chance.choice(CONTENTS))


def test_the_rules_of_a_deleted_gitattributes_hide_no_change(repo):
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.commit("Rules", {".gitattributes": "*.up filter=upper\n", "a.up": "LOUD\n"})
    repo.task("fix", f"{FIX}; rm .gitattributes; echo loud > a.up")
    assert repo.git("show", "loop/fix:a.up") == "loud"


@pytest.mark.parametrize("seed", [1, 2])
def test_a_checkpoint_is_the_tree_that_git_would_commit(repo, monkeypatch, seed):
    repo.git("config", "filter.upper.clean", "tr a-z A-Z")
    repo.git("config", "core.autocrlf", "input" if seed % 2 else "false")
    repo.loop("start", "fix", "Mend")
    monkeypatch.setattr(os, "environ", repo.home.env)
    project, folder, chance = Project(repo.path), repo.worktree("fix"), random.Random(seed)
    worktree, task, trees = Worktree(project, "fix"), TaskLedger(project, "fix").load(), set()
    for number in range(ROUNDS):
        for _ in range(chance.randint(1, 6)):
            meddle(folder, chance)
        index = {"GIT_INDEX_FILE": str(shutil.copy2(worktree.gitdir / "index", repo.home.path / "index"))}
        # One `git add` can go on obeying a .gitattributes that it removes. We never do.
        listed = folder.run("git", "ls-files", "-z", "*.gitattributes").stdout.split("\0")[:-1]
        if gone := [path for path in listed if not (folder.path / path).is_file()]:
            folder.git("update-index", "--force-remove", "--", *gone, env=index)
        folder.git("add", "-A", env=index)
        expected = folder.git("write-tree", env=index)
        tree = project.store.tree(checkpoints.take(worktree, task, by_agent=True).commit)
        assert tree == expected, f"round {number}:\n{repo.git('diff-tree', '-r', expected, tree)}"
        trees.add(tree)
    assert len(trees) > ROUNDS // 2
