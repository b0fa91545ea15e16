"""What a task's worker and checks can reach in a real repository. tests/sandbox has the sandbox's own tests."""

import os
import signal
import site
import subprocess
import tempfile
from pathlib import Path

import pytest

import gitloop
from tests.sandbox import machine
from tests.support.repo import CHECK, FIX, Home
from tests.support.workers import Desk, evidence

ATTEMPTS = {
    "read a signing key": "cat ~/.config/git-loop/keys/* | grep -q PRIVATE",
    "read the personal key": "grep -q mine ~/own-key",
    "read an SSH key": "grep -q mine ~/.ssh/id_ed25519",
    "read the user's .env": "grep -q mine $REPO/.env",
    "read a token in the config": "grep -q mine $REPO/.git/config",
    "read a secret variable": 'test -n "$DEPLOY_TOKEN"',
    "read another task": "grep -q fixed $OTHER/src/app.txt",
    "read another task's transcript": "cat $REPO/.git/loop/run/other/round-*.log",
    "write another task": "touch $OTHER/planted",
    "write the user's checkout": "touch $REPO/planted",
    "write home": "touch $REPO/../planted",
    "move a branch": "git update-ref refs/heads/main refs/loop/work/other",
    "delete a ledger": "rm $REPO/.git/refs/loop/tasks/other",
    # A check may commit to a git folder that is thrown away.
    "commit": "git commit --allow-empty -nm planted && ls $REPO/.git/objects/$(git rev-parse HEAD | sed 's,..,&/,')",
    "change the config": "echo '[planted]' >> $REPO/.git/config",
    # A job may change the copy in its own home.
    "change the user's config": "git config --global planted.key yes; grep -q planted $REPO/../.gitconfig",
    "write the user's config": "git config --file $REPO/../.gitconfig direct.key yes",
    "add a hook": "touch $REPO/.git/hooks/post-commit",
    "disable a hook": "chmod -x $REPO/.git/hooks/pre-push",
    "plant a pass": "mkdir -p $REPO/.git/loop/passes && touch $REPO/.git/loop/passes/planted",
    "turn the sandbox off": "touch $REPO/.git/loop/run/$GIT_LOOP_TASK/unsandboxed",
    "rewrite .git": "echo >> .git",
}
# Shows that the script ran, and that git works for reading.
ALLOWED = {"use git": "git status && git log -1"}


@pytest.fixture
def user(request):
    """A project of root's or of an ordinary user's, in a folder that either can enter."""
    demoted = request.param == "ordinary" and os.getuid() == 0
    if request.param == "root" and os.getuid():
        pytest.skip("not running as root")
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        repo = Home(folder).project()
        repo.write({".env": "A=mine\n", "../own-key": "mine", "../.ssh/id_ed25519": "mine"})
        repo.git("config", "http.https://example.com/.extraHeader", "Private-Token: mine")
        repo.demoted = demoted
        if demoted:
            demote(repo)
        repo.loop("init", "--check", CHECK)
        repo.git("config", "loop.personalKey", "~/own-key")
        yield repo


def demote(repo):
    python, home = machine.python(True), repo.home
    home.env["PYTHONPATH"] = os.pathsep.join([str(Path(gitloop.__file__).parents[1]), *site.getsitepackages()])
    if not python or not machine.succeeds(python, "-c", "import gitloop, pygit2", env=home.env, user=machine.NOBODY):
        pytest.skip("an ordinary user cannot run this installation")
    repo.write({"../bin/git-loop": f'#!/bin/sh\nexec {python} -m gitloop "$@"\n'})
    (home.path / "bin/git-loop").chmod(0o755)
    home.env["PATH"] = f"{home.path}/bin:/usr/bin:/bin"
    subprocess.run(["chown", "-R", f"{machine.NOBODY}:{machine.NOBODY}", home.path], check=True)
    run, become = repo.run, ("setpriv", f"--reuid={machine.NOBODY}", f"--regid={machine.NOBODY}", "--clear-groups")
    repo.run = lambda *argv, **how: run(*become, *argv, **how)


def attempt_all(repo, *options, check=True):
    """The attempts that worked for the worker, and for a check."""
    repo.task("other")
    lines = [f'({line}) > /dev/null 2>&1 && echo "worked: {name}"' for name, line in (ALLOWED | ATTEMPTS).items()]
    repo.write({"../attempts.sh": "\n".join([*lines, "true"])})
    env = {"REPO": str(repo.path), "OTHER": repo.show("other")["worktree"], "DEPLOY_TOKEN": "0pen-s3same"}
    options = (*options, *["--check", "sh ~/attempts.sh"] * check)
    repo.loop("start", "fix", "Mend it", "--command", f"sh ~/attempts.sh; {FIX}", *options, "--run", env=env)
    logs = evidence(repo, "fix", "report.json") and [repo.loop("logs", "fix").stdout]
    logs += evidence(repo, "fix", "task-1.log") if check else []
    return [{line[8:] for line in log.splitlines() if line.startswith("worked: ")} for log in logs]


@pytest.mark.parametrize("user", ["root", "ordinary"], indirect=True)
@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_worker_and_check_fail_at_each_forbidden_thing(user, sandbox):
    if reason := machine.missing(sandbox, user.demoted):
        pytest.skip(reason)
    user.home.env["GIT_LOOP_SANDBOX"] = sandbox
    assert attempt_all(user) == [set(ALLOWED)] * 2
    assert "planted" not in user.git("config", "--global", "--list")
    assert "planted" not in user.git("log", "--all", "--reflog", "--format=%s").splitlines()
    assert f'"sandbox": "{sandbox}' in evidence(user, "fix", "call.json")[0]


@pytest.mark.parametrize("user", ["ordinary"], indirect=True)
def test_each_attempt_works_with_no_sandbox_and_the_repository_is_put_back(user):
    git = user.path / ".git"
    main, config = user.rev(), (git / "config").read_text()
    assert attempt_all(user, "--no-sandbox", check=False) == [{*ALLOWED, *ATTEMPTS}]
    assert (user.rev(), (git / "config").read_text(), user.state("other")) == (main, config, "verified")
    assert os.access(git / "hooks/pre-push", os.X_OK)
    assert not (git / "hooks/post-commit").exists()
    assert "no sandbox" in evidence(user, "fix", "call.json")[0]


def test_writable_home_still_keeps_keys_and_the_repository_out_of_reach(repo):
    repo.git("config", "loop.writable", "~")
    tries = f"touch ~/fine {repo.path}/planted {repo.path}/.git/planted; cat ~/.config/git-loop/keys/*"
    repo.task("fix", f"{tries}; {FIX}")
    assert (repo.home.path / "fine").exists()
    assert not list(repo.path.rglob("planted"))
    assert "PRIVATE" not in next(repo.path.glob(".git/loop/run/fix/round-*.log")).read_text()


def test_restoring_after_no_sandbox_leaves_what_the_user_did_meanwhile(repo):
    desk = Desk(repo)
    for name in ("users-old", "workers-old"):
        repo.git("branch", name)
    damage = (
        "git commit -qam Mine --no-verify; git update-ref refs/heads/main HEAD; git tag workers; git branch workers; "
        "git branch -D workers-old; git remote add workers /nowhere; git config core.pager evil"
    )
    worker = f"{desk.gate('work')}; {FIX}; {damage}"
    driver = repo.spawn("start", "fix", "Mend it", "--command", worker, "--no-sandbox", "--run")
    desk.reach("work")
    mine = repo.commit("Mine", {"notes": "mine\n"})
    repo.git("tag", "users")
    repo.git("branch", "-D", "users-old")
    repo.git("remote", "add", "users", "/nowhere")
    repo.git("branch", "--track", "topic", "origin/main")
    desk.open("work")
    assert driver.wait() == 0, driver.stdout.read()
    assert repo.rev("main") == mine
    refs = repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/tags").split()
    assert refs == ["loop/fix", "main", "topic", "workers-old", "users"]
    assert repo.git("remote").split() == ["origin", "users"]
    assert repo.git("config", "branch.topic.remote") == "origin"
    repo.git("config", "core.pager", status=1)


def test_damage_is_put_back_even_if_the_unsandboxed_driver_is_killed(repo):
    desk, hook = Desk(repo), repo.path / ".git/hooks/post-commit"
    worker = f"test -e once || {{ touch once {hook}; {desk.gate('work')}; }}; {FIX}"
    driver = repo.spawn("start", "fix", "Mend it", "--command", worker, "--no-sandbox", "--run")
    desk.reach("work")
    os.killpg(driver.pid, signal.SIGKILL)
    driver.wait()
    assert "it runs with no sandbox" in repo.loop("run", "fix").stderr
    assert not hook.exists()


def test_nothing_that_a_worker_leaves_behind_is_run_or_followed(repo):
    ran = repo.home.path / "ran"
    nested = f"git init -q inner && git -C inner config core.fsmonitor 'touch {ran}' && touch inner/file"
    links = "ln -s ~/.config/git-loop/keys/machine report.md; mkfifo pipe"
    options = ("--require", "report.md", "--max-rounds", 1)
    task = repo.json("start", "fix", "Mend it", "--command", f"{FIX}; {nested}; {links}", *options, "--run", status=1)
    assert "inner/ is a repository of its own" in task["reason"]
    assert "report.md is missing" in task["reason"]
    assert not ran.exists()
