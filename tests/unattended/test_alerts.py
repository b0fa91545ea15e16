import json
import os
import shlex
import signal

from tests.support.repo import FIX, eventually
from tests.support.terminal import terminal
from tests.support.workers import Desk, report

QUESTION = "-u $(touch pwned) `touch pwned` '; touch pwned; ' <b>which?</b>"


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def watchers(repo):
    return list(repo.path.glob(".git/loop/run/*/alert"))


def test_each_task_of_a_detached_run_alerts_in_its_own_time_with_its_words_as_data(repo):
    desk, heard, noticed = Desk(repo), repo.home.path / "heard", repo.home.path / "noticed"
    notifier = repo.home.path / "bin" / "notify-send"
    notifier.parent.mkdir()
    notifier.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >> {noticed}\n')
    notifier.chmod(0o755)
    repo.home.env["PATH"] = f"{notifier.parent}:{repo.home.env['PATH']}"
    repo.git("config", "loop.alert", "Bell, desktop")
    repo.git("config", "loop.alertCommand", f'printf "%s\\n" "$LOOP_NAME $LOOP_STATE $LOOP_REASON" "$(cat)" >> {heard}')
    repo.loop("start", "asks", "Goal", "--command", report("blocked", QUESTION))
    repo.loop("start", "slow", "Goal", "--command", f"{desk.gate('slow')}; {FIX}")

    with terminal(repo, "run", "--all", "--detach") as screen:
        screen.finish()
        screen.expect("\a")
        eventually(lambda: len(lines(heard)) == 2)
        assert lines(heard)[0] == f"asks blocked the worker needs a person: {QUESTION}"
        assert json.loads(lines(heard)[1]) == repo.show("asks") and repo.state("slow") == "running"
        assert lines(noticed)[1:3] == ["--", "git loop: asks is blocked"] and "&lt;b&gt;which" in lines(noticed)[3]
        desk.open("slow")
        screen.expect("\a")
    eventually(lambda: not watchers(repo))
    assert lines(heard)[2::2] == ["slow verified Goal"] and not (repo.path / "pwned").exists()


def test_a_killed_driver_alerts_until_dismissed_and_a_stop_that_was_asked_for_does_not(repo):
    desk, heard = Desk(repo), repo.home.path / "heard"
    repo.git("config", "loop.alertCommand", f'echo "$LOOP_TITLE" >> {shlex.quote(str(heard))}')
    repo.git("config", "loop.alertRepeat", "1s")
    for name, number in (("stopped", signal.SIGINT), ("killed", signal.SIGKILL)):
        driver = repo.spawn("start", name, "Goal", "--command", desk.gate(name), "--run")
        desk.reach(name)
        os.killpg(driver.pid, number)
        driver.communicate()
    eventually(lambda: len(lines(heard)) >= 2)
    assert repo.json("alert", "--dismiss") == {"dismissed": ["killed"]}
    assert set(lines(heard)) == {"git loop: killed is stalled"} and not watchers(repo)


def test_a_bad_setting_is_named_before_anything_runs(repo):
    repo.git("config", "loop.alertCommand", "echo no mailer >&2; exit 7")
    assert "(exit 7): no mailer" in repo.loop("alert", "--test", status=1).stderr
    repo.git("config", "loop.alert", "siren")
    assert "not 'siren'" in repo.task(status=2).stderr and repo.show("fix")["rounds"] == 0
