import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress

import pytest

from tests.support.repo import BIN, eventually
from tests.support.team import Team


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def machine(team, name):
    joined = team.join(name, personal=(), machine=("verifier",))
    joined.home.env["MACHINE"] = name
    return joined


def listen(repo):
    """Returns a function that gives the alerts so far."""
    (heard := repo.home.path / "heard").touch()
    repo.git("config", "loop.alertCommand", f'echo "$LOOP_NAME $LOOP_STATE" >> {heard}')
    return lambda: sorted(heard.read_text().splitlines())


def kinds(repo, name):
    return [step["kind"] for step in repo.json("log", name)["transitions"]]


def test_only_the_machine_that_holds_the_claim_has_a_result(team):
    slow, quick, release = machine(team, "slow"), machine(team, "quick"), team.folder / "release"
    worker = f"case $MACHINE in slow) until [ -e {release} ]; do sleep 0.05; done ;; esac; echo $MACHINE > who.txt"
    team.owner.loop("start", "fix", "A goal", "--command", worker)
    team.owner.loop("sync")
    first = slow.spawn("claim", "fix")
    eventually(lambda: "Claimed" in team.server.git("log", "--format=%s", "refs/loop/tasks/fix"))
    assert "--take-over" in quick.loop("claim", "fix", status=1).stderr
    heard = listen(quick)
    quick.loop("claim", "fix", "--take-over")
    assert eventually(heard) == ["fix verified"]
    release.touch()
    first.communicate()

    team.owner.loop("sync")
    assert "+quick" in team.owner.loop("diff", "fix").stdout and kinds(team.owner, "fix").count("checked") == 1
    assert slow.show("fix")["commit"] == team.owner.show("fix")["commit"]
    assert "role auditor" in quick.loop("accept", "fix", status=1).stderr
    team.owner.loop("accept", "fix", "--land")


def test_a_dask_cluster_finishes_twelve_tasks_though_a_worker_is_killed(team):
    doomed, survivor = machine(team, "doomed"), machine(team, "survivor")
    names = [f"t{number}" for number in range(12)]
    for name in names:
        team.owner.loop(
            "start", name, "A goal", "--command", f"case $MACHINE in doomed) sleep 600 ;; esac; echo 1 > {name}"
        )

    heard = listen(team.owner)
    with ExitStack() as running:

        def start(repo, *argv):
            quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
            child = subprocess.Popen(
                [BIN / "dask", *argv], cwd=repo.path, env=repo.home.env, start_new_session=True, **quiet
            )
            running.callback(end, child)
            return child

        found = team.folder / "scheduler.json"
        local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        start(team.owner, "scheduler", *local, "--port", "0", "--scheduler-file", found)
        address = json.loads(
            eventually(lambda: found.exists() and found.read_text().endswith("}") and found.read_text())
        )["address"]
        victim = start(doomed, "worker", address, *local, "--nthreads", "1", "--no-nanny")
        run = team.owner.spawn("run", "--all", "--cluster", address)
        running.callback(end, run)
        eventually(
            lambda: (
                any(task["state"] == "running" for task in doomed.json("status")["tasks"])
                and list(doomed.path.glob(".git/loop/run/*/round-*.log"))
            )
        )
        start(survivor, "worker", address, *local, "--nthreads", "2", "--no-nanny")
        end(victim)
        assert run.wait(240) == 0, run.stdout.read()

    eventually(lambda: len(heard()) >= 12)
    assert heard() == sorted(f"{name} verified" for name in names)
    timelines = [kinds(team.owner, name) for name in names]
    assert [each.count("checked") for each in timelines] == [1] * 12
    assert sorted(each.count("claimed") for each in timelines) == [1] * 11 + [2]
    team.owner.loop("fsck")


def end(child):
    if child.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
    child.wait()
