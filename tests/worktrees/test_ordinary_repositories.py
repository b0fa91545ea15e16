"""The whole story, in repositories as people really have them."""

import shlex
import shutil

import pytest

from tests.support.hints import follow
from tests.support.repo import BIN, CHECK, FIX, Repo
from tests.support.variants import FILES, VARIANTS, cloned


@pytest.mark.parametrize("name", VARIANTS)
def test_work_is_checked_landed_pushed_and_proven(home, name):
    repo, work, holds, branch, remote, finally_ = VARIANTS[name](home)
    top = Repo(home, repo.git("rev-parse", "--show-toplevel"))
    assert repo.json("init", "--check", "test -f README.md")["protect"] == [branch]
    repo.task("fix", f"{work} && {FIX}", "--check", f"{CHECK} && {holds}", "--max-rounds", "1")
    assert "+fixed" in repo.loop("audit", "fix").stdout

    # A person's commit comes between, so that the landing is a real merge.
    top.write({"README.md": "By hand.\n"})
    top.git("add", "README.md")
    assert "is protected" in repo.run("git", "commit", "-m", "By hand", status=1).stderr
    repo.loop("commit", "-m", "By hand")
    repo.loop("accept", "fix", "--land")
    top.run("sh", "-c", f"{CHECK} && {holds}")
    assert top.git("status", "--porcelain") == "" and "loop/fix" not in repo.git("worktree", "list")

    repo.git("push", "-q", remote, branch)
    assert repo.origin.rev(branch) == repo.rev()
    assert "2 commits judged, 2 covered" in repo.loop("gate").stdout
    finally_()


@pytest.mark.parametrize("kind", ["--ref-format=reftable", "--object-format=sha256"])
def test_a_format_that_libgit2_cannot_open_gets_one_message_and_no_hook_passes(repo, kind):
    other = Repo(repo.home, repo.home.path / "other")
    if repo.run("git", "init", "-q", kind, other.path, status=None).returncode:
        pytest.skip(f"this git has no {kind}")
    other.commit("Begin", FILES)
    other.git("remote", "add", "origin", repo.home.repo("other.git", "--bare", kind).path)
    said = other.loop("init", status=2).stderr
    assert said.count("\n") == 2 and ("reftable" if "ref-" in kind else "SHA-256") in said
    # As after `git refs migrate`, in a repository that was set up before.
    for folder in ("hooks", "loop"):
        shutil.copytree(repo.path / ".git" / folder, other.path / ".git" / folder, dirs_exist_ok=True)
    for args in (("commit", "--allow-empty", "-m", "Slip"), ("push", "origin", "main")):
        assert said in other.run("git", *args, status=1).stderr


def test_an_old_git_is_refused_by_name(bare_project):
    script = f'[ "$1" = version ] && exec echo git version 2.37.3; exec {shlex.quote(shutil.which("git"))} "$@"'
    bare_project.write({"old/git": f"#!/bin/sh\n{script}\n"})
    (bare_project.path / "old/git").chmod(0o755)
    env = {"PATH": f"{bare_project.path}/old:{bare_project.home.env['PATH']}"}
    said = bare_project.run(BIN / "git-loop", "init", env=env, status=2).stderr
    assert "git 2.37.3 is too old" in said and "2.38" in said
    assert not (bare_project.path / ".git/loop").exists()


def test_a_clone_that_lacks_history_or_files_fetches_them_or_says_how(repo):
    home, url = repo.home, f"file://{repo.origin.path}"
    repo.land()
    repo.land("more", "echo more >> README.md")
    repo.loop("sync")
    repo.git("push", "-q")
    root = repo.json("policy", "show")["root"]

    shallow = home.clone(url, "shallow", "--depth=1")
    shallow.loop("init", "--trust", root)
    shallow.land("third", "echo third >> README.md")
    shallow.git("push", "-q")
    follow(shallow, shallow.loop("gate", status=1))
    assert "3 covered" in shallow.loop("gate").stdout

    repo.origin.git("config", "uploadpack.allowFilter", "true")
    partial = home.clone(url, "partial", "--filter=tree:0")
    assert "3 covered" in partial.loop("gate", "--trust", root).stdout


def test_a_partial_clone_that_cannot_fetch_says_so(home):
    repo = cloned(home, "--filter=tree:0")
    repo.git("branch", "old", "HEAD~2")
    repo.loop("init", "--check", "true")
    repo.origin.path.rename(home.path / "away")
    assert "cannot fetch it" in repo.loop("adopt", "side", "--base", "old", status=1).stderr
    (home.path / "away").rename(repo.origin.path)
    repo.loop("adopt", "side", "--base", "old")


def test_a_filter_never_runs_a_script_that_the_worker_wrote(home):
    files = {".gitattributes": "*.a filter=a\n*.b filter=b\n", "tools/filter.sh": "cat\n"}
    repo, ran = home.project(files=FILES | files), home.path / "ran"
    repo.git("config", "filter.a.clean", "cd tools && sh filter.sh")
    repo.git("config", "filter.b.smudge", "sh 'tools/filter.sh' %f")
    repo.loop("init", "--check", f"{CHECK} && grep -q b new.b")
    repo.task("fix", f"{FIX}; echo 'touch {ran}; cat' > tools/filter.sh; echo a > new.a; echo b > new.b")
    assert not ran.exists() and repo.git("show", "loop/fix:new.a") == "a"


def test_a_hint_names_only_the_file_that_it_means(repo):
    repo.task("fix", f"{FIX}; echo theirs > '*'; echo theirs > :x")
    repo.write({"*": "mine\n", ":x": "mine\n", "bystander": "stays\n"})
    follow(repo, repo.loop("accept", "fix", "--land", status=1))
    repo.loop("land", "fix")
    assert repo.git("status", "--porcelain").splitlines() == ["?? *.mine", "?? :x.mine", "?? bystander"]
