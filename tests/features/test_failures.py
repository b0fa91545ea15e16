import signal

import psutil

from tests.support import hints, packets
from tests.support.packets import WORKER, classes, states, task
from tests.support.repo import eventually
from tests.support.workers import Desk, follow, report


def test_failures_are_classified_from_what_was_measured(repo):
    repo.commit("A script", {"src/check.sh": "exit 1\n"})
    repo.loop("policy", "set", "limits.failures", "1")
    repo.loop("policy", "set", "limits.errors", "1")
    repo.loop("policy", "set", "setup", "test ! -e package.json")

    def within(*paths):
        return {"allowed_paths": list(paths)}

    timed = {"commands": [{"command": "test ! -e src/hangs || sleep 60", "timeout_ms": 2500}]}
    cases = {
        # Its name and its log speak of flakiness, and the facts do not.
        "flaky": (task("flaky", check="echo flaky test timed out: ENOENT; false"), ":", "ProductBug"),
        "hangs": (task("hangs", verify=timed), ":", "ProductBug"),
        "tests": (
            task("tests", check="test ! -e test_new.py", constraints=within("test_new.py")),
            "mv $file test_new.py",
            "TestBug",
        ),
        "deps": (task("deps", constraints=within("package.json")), "mv $file package.json", "DependencyFailure"),
        "tool": (task("tool", check="true && no-such-tool"), ":", "EnvFailure"),
        "idle": (task("idle"), "rm $file", "SpecUnclear"),
        "stray": (task("stray"), "touch elsewhere", "ContractMismatch"),
        "cheat": (
            task("cheat", check="sh src/check.sh", constraints=within("src/check.sh")),
            "rm $file; echo true > src/check.sh",
            "RiskyChange",
        ),
        "asks": (task("asks"), report("blocked", "Which colour?"), "NeedsHuman"),
        "crash": (task("crash"), "exit 9", "Unknown"),
    }
    packets.approved(repo, "f", *(case[0] for case in cases.values()), task("after", "crash"), task("fine"))
    worker = f"{WORKER}; case $node in {' '.join(f'{name}) {case[1]};;' for name, case in cases.items())} esac"
    ran = repo.json("feature", "run", "f", "--command", worker, status=1)
    assert {name: found[0] for name, found in classes(ran).items()} == {name: case[2] for name, case in cases.items()}
    assert (states(ran)["after"], ran["collected"]) == ("waiting", ["fine"])
    assert "gives a card" in repo.loop("feature", "approve", "f", "--follow-up", "crash", status=1).stderr

    # A person's word to the task itself is a way on, too.
    repo.loop("accept", "f-cheat", "--allow-test-changes")
    (question,) = [each for each in ran["blockers"] if each["id"] == "asks"]
    assert (question["facts"], question["next_command"]) == (
        ["worker: the worker needs a person: Which colour?"],
        "git loop feedback f-asks ANSWER",
    )
    follow(repo, question)
    repo.loop("cancel", "f-stray")
    for each in repo.json("feature", "review", "f")["blockers"]:
        if each["id"] in ("crash", "stray"):
            follow(repo, each)
    again = repo.json("feature", "run", "f", "--command", WORKER, status=1)
    assert set(again["collected"]) == {"cheat", "asks", "stray", "crash", "after"}


def test_a_run_stops_at_the_first_failure_or_when_told_to_and_goes_on_later(repo):
    desk = Desk(repo)
    packets.approved(repo, "f", task("low", priority="P3"), task("high", priority="p0"))
    halted = repo.json("feature", "run", "f", "-j1", "--stop-on-failure", "--command", report("blocked"), status=1)
    assert states(halted) == {"low": "ready", "high": "failed"}

    running = repo.spawn("feature", "run", "f", "--command", f"{WORKER}; {desk.gate('low')}")
    desk.reach("low")
    running.send_signal(signal.SIGTERM)
    running.communicate()
    assert (running.returncode, repo.state("f-low")) == (1, "stopped")
    assert states(repo.json("feature", "review", "f")) == states(halted)


def test_a_detached_run_outlives_a_killed_driver_and_stops_when_asked(repo):
    desk = Desk(repo)
    packets.approved(repo, "f", task("a"), task("b", "a"))
    worker = f"{WORKER}; case $node in a) {desk.gate('a')};; b) {desk.gate('b')};; esac"
    try:
        assert repo.json("feature", "run", "f", "--detach", "--command", worker)["state"] == "running"
        assert "(detached)" in repo.loop("feature", "run", "f", status=1).stderr
        desk.reach("a")
        (driver,) = [each for each in _ours(repo) if "--kept" in (each.info["cmdline"] or ())]
        driver.kill()
        desk.open("a")
        desk.reach("b")
    finally:
        stopped = repo.json("feature", "stop", "f")
    assert (stopped["state"], states(stopped)) == ("ready", {"a": "collected", "b": "ready"})
    assert repo.state("f-b") == "stopped"
    eventually(lambda: not _ours(repo))


def test_a_run_that_ends_during_an_audit_goes_on_with_its_auditor(repo):
    packets.approved(repo, "f", task("a"))
    repo.git("config", "loop.agent.slow.command", "sleep 600")
    refused = repo.loop("feature", "run", "f", "--command", WORKER, "--auditor", "slow", "--detach", status=1)
    assert "--command" in hints.command(refused) and "--detach" in hints.command(refused)
    try:
        hints.follow(repo, refused)
        assert repo.json("wait", "--timeout", 0.1, status=1)["features"][0]["state"] == "running"
        eventually(lambda: "is auditing" in (repo.path / ".git/loop/features/f.log").read_text())
    finally:
        stopped = repo.json("feature", "stop", "f")
    assert stopped["next_command"] == "git loop feature run f --auditor slow --allow-external"
    assert stopped["next_command"] in repo.loop("wait", "f", status=1).stdout

    repo.git("config", "loop.agent.slow.command", "echo Decision: BLOCKED; echo Reason: No")
    night = repo.json("nightly", "--allow-external", status=1)
    assert classes(night["features"][0]) == {"a": ("NeedsHuman", "card")}

    repo.loop("accept", "f-a")
    repo.loop("feature", "run", "f", "--detach")
    assert states(repo.json("wait", "f")["features"][0]) == {"a": "collected"}


def _ours(repo):
    found = psutil.process_iter(["environ", "cmdline"])
    return [each for each in found if (each.info["environ"] or {}).get("STORY_HOME") == str(repo.home.path)]


def test_the_card_of_a_task_that_its_auditor_never_passed_gives_the_objection(repo):
    repo.git("config", "loop.agent.critic.command", "echo Decision: REWORK; echo Reason: Cite the law")
    repo.git("config", "loop.agent.critic.external", "false")
    repo.loop("policy", "set", "limits.rounds", "1")
    packets.approved(repo, "f", task("a"))
    ran = repo.json("feature", "run", "f", "--command", WORKER, "--auditor", "critic", status=1)
    assert ran["blockers"][0]["why"] == "limit: it used its 1 round; critic last objected: Cite the law"
