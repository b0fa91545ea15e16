"""Many tasks, in the foreground or left behind."""

import os
import pty
import subprocess

import psutil

from gitloop.unattended.background import RESTARTS
from tests.support.repo import FIX, eventually
from tests.support.workers import SOAK, Desk, jobs


def states(reply):
    return {task["name"]: task["state"] for task in reply["tasks"]}


def test_eight_tasks_start_at_once_while_the_config_is_locked(repo):
    (repo.path / ".git/config.lock").touch()
    names = [f"t{number}" for number in range(8)]
    starts = [repo.spawn("start", name, "A goal", "--command", FIX, "--run") for name in names]
    assert [each.wait() for each in starts] == [0] * 8, [each.stdout.read() for each in starts]
    assert states(repo.json("status")) == dict.fromkeys(names, "verified")
    assert repo.git("branch", "--list", "loop/*", "--format=%(refname:lstrip=3)").split() == names
    assert repo.loop("overlaps").stdout.count("overlap in src/app.txt") == 28
    repo.loop("fsck")


def test_detached_run_keeps_to_its_jobs_and_a_queued_task_can_be_stopped(repo):
    desk = Desk(repo)
    for name in "abc":
        worker = f"echo hello from {name}; {desk.gate(name)}; echo fixed by {name} > src/app.txt; echo bye"
        repo.loop("start", name, "A goal", "--command", worker, "--scope", "src/")
    assert "a and b overlap in src/" in repo.loop("run", "--all", "--jobs", 2, "--detach").stderr
    desk.reach("a")
    desk.reach("b")
    assert "is running" in repo.loop("run", "c", status=1).stderr
    repo.loop("wait", "--timeout", 0.1, status=1)
    assert repo.json("stop", "c")["state"] == "stopped"
    assert not desk.arrived("c")

    follower = repo.spawn("logs", "a", "--follow")
    assert follower.stdout.readline() == "hello from a\n"
    desk.open("a")
    desk.open("b")
    assert follower.stdout.read() == "bye\n"
    assert states(repo.json("wait", "a", "b")) == {"a": "verified", "b": "verified"}
    assert "a and b will conflict in src/app.txt" in repo.loop("overlaps").stdout


def test_tasks_that_were_each_detached_alone_still_run_three_at_once(repo):
    desk = Desk(repo)
    for name in "abcd":
        repo.loop("start", name, "A goal", "--command", f"{desk.gate(name)}; {FIX}", "--detach")
        if name != "d":
            desk.reach(name)
    eventually(lambda: "waiting for another" in repo.show("d")["reason"])
    assert not desk.arrived("d")
    desk.open("b")
    desk.reach("d")
    for name in "acd":
        desk.open(name)
    repo.loop("wait", *"abcd")


def test_chain_runs_across_commands_and_lands_in_order(repo):
    desk = Desk(repo)
    repo.loop("start", "a", "A goal", "--command", f"{desk.gate('a')}; {FIX}", "--detach")
    repo.loop("start", "b", "A goal", "--command", "cp src/app.txt copy", "--after", "a", "--detach")
    desk.open("a")
    repo.loop("wait", "b")
    assert repo.git("show", "loop/b:copy") == "fixed"
    assert "only after a" in repo.loop("accept", "b", "--land", status=1).stderr
    repo.loop("accept", "a")
    assert repo.json("land", "--all")["landed"] == ["a", "b"]


def test_task_that_fails_or_cannot_run_holds_up_only_those_after_it(repo):
    repo.git("config", "loop.agent.mine.command", FIX)
    repo.loop("start", "a", "A goal", "--command", "false", "--max-rounds", 1)
    repo.loop("start", "b", "A goal", "--command", FIX, "--after", "a")
    repo.loop("start", "c", "A goal", "--agent", "mine")
    repo.loop("start", "d", "A goal", "--command", FIX)
    done = repo.loop("run", "--all", status=1)
    assert "b comes after a, which is failed" in done.stderr
    assert states(repo.json("status")) == {"a": "failed", "b": "open", "c": "open", "d": "verified"}


def test_detached_run_restarts_a_killed_driver_a_bounded_number_of_times(repo):
    desk = Desk(repo)
    repo.loop("start", "fix", "A goal", "--command", f"echo try >> tries; {desk.gate('work')}; {FIX}", "--detach")
    for _ in range(1 + RESTARTS):
        desk.reach("work")
        (desk.path / "at-work").unlink()
        eventually(lambda: driver_of(repo)).kill()
    assert repo.json("wait", "fix", status=1)["state"] == "stalled"
    assert (repo.worktree("fix").path / "tries").read_text() == "try\n" * (1 + RESTARTS)
    eventually(lambda: not jobs(repo))


def driver_of(repo):
    found = psutil.process_iter(["cwd", "cmdline"])
    return next((one for one in found if one.info["cwd"] == str(repo.path) and "--kept" in one.info["cmdline"]), None)


def test_terminal_shows_each_task_and_closing_it_saves_the_work(repo):
    for name in "ab":
        repo.loop("start", name, "A goal", "--command", f"{FIX}; sleep 600")
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", "git-loop", "run", "--all", "--jobs", "1"],
        cwd=repo.path,
        env=repo.home.env | {"TERM": "xterm"},
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
    ) as driver:
        os.close(theirs)
        shown = b""
        try:
            while b"queued" not in shown or b"is working" not in shown:
                shown += os.read(ours, 4096)
            eventually(lambda: any(one.name() == "sleep" for one in jobs(repo)))
        finally:
            os.close(ours)
    assert driver.returncode == 1
    assert states(repo.json("status")) == {"a": "stopped", "b": "stopped"}
    assert repo.git("show", "loop/a:src/app.txt") == "fixed"


def test_passing_check_never_times_out_under_load(repo):
    """GIT_LOOP_SOAK=25 makes it 200 runs."""
    repo.loop("policy", "set", "limits.check_timeout", "2")
    checks = [word for number in range(7) for word in ("--check", f"true {number}")]
    repo.task("fix", FIX, *checks)
    load = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(2 * os.cpu_count())]
    try:
        for _ in range(round(SOAK)):
            ran = repo.json("verify", "fix", "--fresh")["checks"]
            assert [(each["outcome"], each["reused"]) for each in ran] == [("passed", False)] * 8
    finally:
        for each in load:
            each.kill()
            each.wait()
