"""The core story without a sandbox, in words that Windows has too. It is all that runs on Windows itself."""

import os
import shlex
import sys
from pathlib import Path

import psutil
import pytest

from gitloop.base import locks
from gitloop.sandbox import supervise
from gitloop.sandbox.jobs import Job, shell
from tests.support.repo import BIN, FIX, eventually

WINDOWS = sys.platform == "win32"
PYTHON = shlex.quote(Path(sys.executable).as_posix())
CHECK = "read -r word < src/app.txt; case $word in fixed*) ;; *) exit 1 ;; esac"
# Leaves a daemon whose parent is gone, and which writes its id to the file that is named.
DAEMON = """
import subprocess, sys
stay = "import os, sys, time; print(os.getpid(), file=open(sys.argv[1], 'w'), flush=True); time.sleep(300)"
apart = {"creationflags": subprocess.DETACHED_PROCESS} if sys.platform == "win32" else {"start_new_session": True}
subprocess.Popen([sys.executable, "-c", stay, sys.argv[1]], **apart)
"""


@pytest.fixture
def project(home):
    if WINDOWS:
        home.env |= {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP", "PATHEXT")}
        home.env |= {"PATH": f"{BIN};{os.environ['PATH']}", "USERPROFILE": str(home.path)}
        home.env["WIN_PD_OVERRIDE_LOCAL_APPDATA"] = str(home.path / "AppData")
    with (home.path / ".gitconfig").open("a") as config:
        config.write("[core]\nautocrlf = true\n")  # As Git for Windows is installed.
    return home.project("my pröject")


def test_work_is_checked_accepted_landed_and_gated(project):
    project.write({".git/hooks/pre-push": "#!/bin/sh\necho theirs ran >&2\n"})
    (project.path / ".git/hooks/pre-push").chmod(0o755)
    project.loop("init", "--check", CHECK)
    project.write({"README.md": "Mine\n"})
    assert "main is protected" in project.run("git", "commit", "-am", "Mine", status=1).stderr
    project.git("commit", "-qam", "Mine", "--no-verify")
    assert "not accepted" in project.run("git", "push", status=1).stderr
    project.git("reset", "--hard", "origin/main")

    worker = f"if [ -e tried ]; then {FIX}; else echo ✓ > tried; fi"
    project.loop("start", "fix", "Mend it ✓", "--command", worker)
    if WINDOWS:
        refusal = project.loop("run", "fix", status=1).stderr
        assert "WSL" in refusal and "--no-sandbox" in refusal
        project.git("config", "loop.agent.codex.command", PYTHON)
        assert "--command" in project.loop("run", "fix", "--no-sandbox", "--agent", "codex", status=1).stderr
    project.loop("run", "fix", "--no-sandbox")
    (task,) = project.json("status")["tasks"]
    assert (task["state"], task["rounds"], task["goal"]) == ("verified", 2, "Mend it ✓")
    assert Path(task["worktree"]).is_relative_to(project.home.path)

    project.loop("accept", "fix")
    project.loop("land", "fix", "--no-sandbox")
    assert (project.path / "src/app.txt").read_bytes() == b"fixed\r\n" and not os.path.exists(task["worktree"])
    assert "theirs ran" in project.run("git", "push").stderr
    project.loop("gate")
    project.loop("fsck")


def test_a_persons_edits_are_screened_and_verified_and_tampering_is_undone(project):
    project.loop("init", "--check", CHECK)
    project.loop("start", "fix", "Mend it", "--scope", "src/", "--command", "git config core.hooksPath elsewhere")
    assert "put back" in project.loop("run", "fix", "--no-sandbox", status=1).stderr
    assert "elsewhere" not in project.git("config", "--list")
    worktree = project.worktree("fix")
    assert f"worktree {worktree.path.as_posix()}\n" in project.git("worktree", "list", "--porcelain")
    worktree.write({"README.md": "Mine\n"})
    assert "out of the scope" in worktree.run("git", "commit", "-am", "Mine", status=1).stderr
    worktree.git("restore", ".")
    worktree.write({"src/app.txt": "fixed\n", "src/git.exe": "Not to be run"})
    worktree.path /= "src"
    worktree.loop("verify", "fix", "--no-sandbox")


def test_nothing_outlives_a_stop_or_a_killed_driver(project, tmp_path):
    mark = tmp_path / "daemon"
    leave = f"{PYTHON} -c {shlex.quote(DAEMON)} {shlex.quote(mark.as_posix())}"

    def daemon():
        process = psutil.Process(int(eventually(lambda: mark.exists() and mark.read_text())))
        mark.write_text("")
        return process

    project.loop("init", "--check", CHECK)
    project.loop("start", "fix", "Mend it", "--command", f"{leave}; {PYTHON} -c 'import time; time.sleep(300)'")
    project.loop("run", "fix", "--no-sandbox", "--detach")
    first = daemon()
    assert project.state("fix") == "running"
    project.loop("stop", "fix")
    assert not first.is_running() and project.state("fix") == "stopped"

    with project.spawn("run", "fix", "--no-sandbox") as driver:
        second = daemon()
        driver.kill()
    eventually(lambda: not second.is_running())
    eventually(lambda: project.state("fix") == "stalled")


def test_a_shell_line_arrives_whole_and_its_ending_is_told(tmp_path):
    def run(line, timeout=60, stdin=b""):
        job = Job(shell(line), tmp_path, tmp_path / "log", timeout, None, stdin)
        outcome = supervise.run(job)
        return outcome.ending, outcome.status, job.log.read_bytes()

    awkward = 'a\\\\b \\" "c" * {d,e} ~ %PATH% ^& ü\nend\\'
    assert run(f"printf %s {shlex.quote(awkward)}; exit 3") == ("exited", 3, awkward.encode())
    assert run("exec sh -c 'exit 4'")[:2] == ("exited", 4) and run("kill -9 $$")[1] != 0
    echo = f"{PYTHON} -c 'import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())'"
    assert run(echo, stdin=(flood := b"line\r\n\x1a\n" * 100_000)) == ("exited", 0, flood)
    assert run("while :; do echo more; done", timeout=0.3)[:2] == ("timeout", 137)


def test_a_check_sees_neither_the_users_editable_install_nor_an_earlier_checks_edit(project):
    site = project.home.path / "env" / ("Lib" if WINDOWS else "lib/python3") / "site-packages"
    site.mkdir(parents=True)
    (site / "app.pth").write_text(f"{project.path / 'src'}\n", "utf-8")
    project.home.env["PATH"] += f"{os.pathsep}{project.home.path / 'env/bin'}"
    spoil = "read -r word < package && [ $word = a ] && echo b > package"
    project.loop("init", "--setup", "echo a > package", "--check", spoil)
    led_away = f"case $PYTHONPATH in *rooms?[0-9]?*src*) {spoil} ;; *) exit 1 ;; esac"
    project.task("fix", FIX, "--no-sandbox", "--check", led_away)


def test_a_held_lock_can_be_read_and_deleted_but_not_taken(tmp_path):
    with locks.hold(lock := tmp_path / "lock", "run"):
        assert locks.holder(lock) == "run"
        with pytest.raises(locks.Busy), locks.hold(lock, wait=0):
            pass
        lock.unlink()
    assert not lock.exists()
