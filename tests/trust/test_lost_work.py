"""Work that must not be dropped, taken for another's, or stranded."""

import shutil

import pytest

from tests.support import hints
from tests.support.repo import Home


@pytest.fixture
def repo(bare_project):
    bare_project.loop("init", "--check", "true")
    return bare_project


def test_an_edit_to_a_file_that_setup_made_is_part_of_the_change(repo):
    making = "for file in deps.lock untouched; do test -e $file || echo 1.0 > $file; done"
    repo.loop("policy", "set", "setup", f"{making}; mkdir -p node_modules; touch node_modules/a")
    repo.land("a", "echo 2.0 > deps.lock; echo new > node_modules/a")
    assert repo.git("show", "--name-only", "--format=", "--no-notes") == "deps.lock"
    assert repo.git("show", "main:deps.lock") == "2.0"

    repo.task("b", "touch b")
    repo.worktree("b").write({"untouched": "Edited after the checkpoint\n"})
    repo.loop("accept", "b", status=1)
    repo.loop("cancel", "b")
    assert repo.git("show", "refs/loop/rescue/b:untouched") == "Edited after the checkpoint"


def test_undo_takes_back_only_what_that_task_landed(repo):
    for name, command in (("a", "echo same > x"), ("b", "echo same > x; touch b"), ("c", "echo same > x")):
        repo.task(name, command)
    for name in "abc":
        repo.loop("accept", name, "--land")
    assert "already had" in repo.loop("undo", "c", status=1).stderr
    repo.loop("undo", "b")
    assert (repo.path / "x").exists() and not (repo.path / "b").exists()

    repo.loop("undo", "a")
    repo.land("again", "echo same > x")
    assert "no longer has" in repo.loop("undo", "a", status=1).stderr


def test_undo_after_a_rebase_leaves_what_a_teammate_brought(repo):
    repo.land("a", "echo same > x; touch a")
    mate = Home(repo.home.path / "mate", "mate").clone(repo.origin)
    mate.commit("The same", {"x": "same\n"})
    mate.git("push", "-q")
    repo.git("pull", "-q", "--rebase")
    repo.loop("undo", "a")
    assert (repo.path / "x").exists() and not (repo.path / "a").exists()


@pytest.mark.parametrize("how", ["start", "adopt"])
def test_after_a_restored_backup_a_new_task_gets_none_of_the_old_ones_files(repo, how):
    shutil.copytree(repo.path, backup := repo.home.path / "backup", symlinks=True)
    repo.task("t", "echo old > old")
    folder = repo.worktree("t").path.parents[1]
    shutil.rmtree(repo.path)
    shutil.copytree(backup, repo.path, symlinks=True)
    if how == "start":
        repo.task("t", "echo new > new")
    else:
        repo.commit("New", {"new": "new\n"})
        repo.loop("adopt", "t")
    task = repo.json("verify", "t")
    assert repo.git("diff", "--name-only", task["base"], task["commit"]) == "new"
    assert [path.read_text() for path in folder.glob("t.before-*/old")] == ["old\n"]


def test_adopt_says_what_it_leaves(repo):
    repo.land("a", "echo a > a")
    repo.loop("policy", "set", "checks.lint", "true")
    repo.write({"a": "my edit\n"})
    assert "--from-here" in repo.loop("adopt", "mine", "--land", status=2).stderr
    repo.git("commit", "-q", "--no-verify", "--allow-empty", "-m", "Forgot to add it")
    assert "uncommitted work is no part of it: a" in repo.loop("adopt", "mine").stderr


@pytest.mark.parametrize("count", [1, 300])
def test_the_hint_for_files_in_a_landings_way_is_short_and_strands_nothing(repo, count):
    repo.task("a", f'mkdir data; for n in $(seq {count}); do echo theirs > "data/it\'s $n"; done')
    repo.write({f"data/it's {number + 1}": "mine\n" for number in range(count)} | {".git/info/exclude": "data/\n"})
    refused = repo.loop("accept", "a", "--land", status=1)
    assert len(hints.command(refused)) < 500
    hints.follow(repo, refused)
    repo.loop("land", "a")
    assert [path.read_text() for path in repo.path.glob("data/*.mine")] == ["mine\n"] * count


def test_from_here_moves_every_kind_of_edit_and_leaves_what_no_checkpoint_may_hold(repo):
    repo.git("mv", "README.md", "READ ME.md")
    repo.write({"src/app.txt": "staged\n"})
    repo.git("add", "src")
    repo.write({"src/app.txt": "edited again\n", "new/deep/file": "new\n", ".env": "A=1\n"})
    (repo.path / "link").symlink_to("src")
    assert repo.json("start", "mine", "Finish this", "--from-here")["state"] == "verified"
    assert repo.git("status", "--porcelain") == "?? .env" and not (repo.path / "new").exists()
    changed = repo.git("diff", "--name-status", "--no-renames", "main", "loop/mine").replace("\t", " ").splitlines()
    assert changed == ["A READ ME.md", "D README.md", "A link", "A new/deep/file", "M src/app.txt"]
    assert repo.git("show", "refs/loop/rescue/mine:src/app.txt") == "staged"
    refused = repo.loop("start", "more", "Nothing", "--from-here", status=2)
    assert hints.command(refused) == "git loop adopt more"


def test_a_commit_made_in_the_worktree_straight_after_a_round_is_not_set_aside(repo):
    repo.task("a", "echo agent > a")
    repo.worktree("a").commit("By hand", {"a": "person\n"})
    assert repo.git("show", f"{repo.json('verify', 'a')['commit']}:a") == "person"


def test_from_here_leaves_dependencies_programs_and_what_is_out_of_scope_and_says_so(repo):
    staying = {".venv/pyvenv.cfg": "", ".venv/lib/a.py": "", "src/program": "\x7fELF", "notes.txt": "Mine\n"}
    repo.write(staying | {"src/app.txt": "edited\n"})
    done = repo.loop(
        "start", "mine", "Goal", "--from-here", "--scope=*", "--scope=!notes.txt", "--check=false", status=1
    )
    assert "stay here, and are no part of it: .venv/, notes.txt, src/program" in done.stderr
    assert repo.git("diff", "--name-only", "main", "loop/mine") == "src/app.txt" and "Worktree:" in done.stdout
    assert all((repo.path / path).read_text() == text for path, text in staying.items())
