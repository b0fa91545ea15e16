"""However a run ends, nothing of it lives on and nothing is lost."""

import os
import random
import shutil
import signal
import time

import pytest

from tests.support.repo import FIX, eventually
from tests.support.workers import SOAK, Desk, follow, jobs, pretend_client


@pytest.mark.parametrize("how", ["stop", "ctrl-c", "kill"])
def test_ended_run_leaves_no_process_and_is_picked_up_with_edits_feedback_and_conversation(repo, how):
    desk = Desk(repo)
    daemon = "setsid sh -c 'while :; do echo >> noise; sleep 0.05; done' > /dev/null 2>&1 &"
    first = f"echo half > half; says Begun; {daemon} sleep 0.1; {desk.gate('work')}"
    agent = pretend_client(repo, f'case "$*" in *talk-1*) cat > heard; {FIX}; says Done;; *) {first};; esac')
    driver = repo.spawn("start", "fix", "Mend it", *agent, "--max-rounds", 1, "--run")
    desk.reach("work")
    repo.loop("feedback", "fix", "Mind the gap")
    if how == "stop":
        repo.loop("stop", "fix")
    else:
        os.killpg(driver.pid, signal.SIGKILL if how == "kill" else signal.SIGINT)
    driver.wait()
    assert eventually(lambda: not jobs(repo), 60 if how == "kill" else 0)

    found = repo.json("resume")
    assert (found["current_phase"], found["state"]) == ("fix", "stalled" if how == "kill" else "stopped")
    assert (found["recovery_decision"], found["next_safe_command"]) == ("RESUMABLE", "git loop run fix")
    task = repo.json("run", "--all")
    assert (task["state"], task["tokens"]) == ("verified", 240)
    assert repo.git("show", "loop/fix:half") == "half"
    assert "Mind the gap" in repo.git("show", "loop/fix:heard")


@pytest.mark.parametrize(("command", "how"), [("verify", "ctrl-c"), ("verify", "stop"), ("land", "ctrl-c")])
def test_checks_side_by_side_end_when_told_and_change_nothing(repo, command, how):
    desk = Desk(repo)
    checks = [word for name in "ab" for word in ("--check", f"test ! -e slow || {{ {desk.gate(name)}; }}")]
    repo.task("fix", FIX, *checks)
    if command == "land":
        repo.loop("accept", "fix")
        repo.commit("Slow down", {"slow": ""})
    else:
        repo.worktree("fix").write({"slow": ""})
    before = repo.git("rev-parse", "main", "refs/loop/tasks/fix")
    running = repo.spawn(command, "fix")
    try:
        desk.reach("a")
        desk.reach("b")
        if how == "stop":
            repo.loop("stop", "fix")
        else:
            os.killpg(running.pid, signal.SIGINT)
        assert running.wait(60) in (1, 130)
    finally:
        running.kill()
    assert "Traceback" not in running.stdout.read()
    assert not jobs(repo)
    assert repo.git("rev-parse", "main", "refs/loop/tasks/fix") == before
    desk.open("a")
    desk.open("b")
    repo.loop(command, "fix")


@pytest.mark.parametrize("lost", ["registration", "folder"])
def test_half_deleted_worktree_is_repaired_by_run(repo, lost):
    repo.loop("start", "fix", "Mend it", "--command", FIX)
    worktree = repo.worktree("fix")
    worktree.write({"stray": "mine\n"})
    shutil.rmtree(worktree.path if lost == "folder" else repo.path / ".git/worktrees/loop-fix")
    repo.loop("run", "fix")
    assert (worktree.path / "stray").exists() == (lost == "registration")
    assert worktree.git("status", "--porcelain") == ""


@pytest.mark.parametrize("verb", ["verify", "cancel"])
def test_what_was_staged_in_a_deleted_worktree_is_not_lost(repo, verb):
    repo.loop("start", "fix", "Mend it")
    worktree = repo.worktree("fix")
    worktree.write({"src/app.txt": "fixed\n"})
    worktree.git("add", "-A")
    shutil.rmtree(worktree.path)
    repo.loop(verb, "fix")
    assert repo.git("show", "refs/loop/rescue/fix:src/app.txt") == "fixed"


def test_restart_keeps_the_old_attempt_and_is_no_way_round_the_gate(repo):
    repo.task("fix", f"{FIX}; echo $GIT_LOOP_ROUND > round")
    old = repo.json("accept", "fix")["commit"]
    task = repo.json("restart", "fix")
    assert (task["state"], task["commit"]) == ("open", None)
    repo.loop("land", "fix", status=1)
    assert follow(repo, task)["commit"] != old
    repo.git("merge-base", "--is-ancestor", old, "refs/loop/work/fix")


def test_driver_killed_at_any_moment_loses_nothing_and_verifies_nothing_falsely(repo):
    """GIT_LOOP_SOAK=25 makes it 100 kills."""
    desk = Desk(repo)
    # Each edit is noted outside once it is made. The first attempt fails its check.
    worker = (
        "setsid sleep 600 & cat >> heard; edit=edit-$(od -An -N4 -tx4 /dev/urandom | tr -d ' '); touch $edit; "
        f"echo $edit >> {desk.path}/$GIT_LOOP_TASK; test -e tried && {FIX}; touch tried"
    )

    def begin(name):
        repo.loop("start", name, "Mend it", "--command", worker)
        repo.loop("feedback", name, f"A word for {name}")
        return time.monotonic(), repo.spawn("run", name)

    began, driver = begin("whole")
    assert driver.wait() == 0
    span, moments = time.monotonic() - began, random.Random(7)
    wanted, kills, number = round(4 * SOAK), 0, 0
    while kills < wanted:
        name, number = f"t{number}", number + 1
        began, driver = begin(name)
        # Nothing happens while the interpreter starts.
        time.sleep(moments.uniform(0.2, 1) * span)
        os.killpg(driver.pid, signal.SIGKILL)
        kills += driver.wait() == -signal.SIGKILL
        if driver.returncode == 0:
            span *= 0.9
        eventually(lambda: not jobs(repo))
        repo.loop("fsck")
        task = repo.show(name)
        if task["state"] != "verified":
            task = follow(repo, task)
        files = repo.git("ls-tree", "--name-only", task["commit"]).split()
        assert set((desk.path / name).read_text().split()) <= set(files)
        assert f"A word for {name}" in repo.git("show", f"{task['commit']}:heard")
        assert repo.git("show", f"{task['commit']}:src/app.txt") == "fixed"
    repo.loop("fsck")
