import json
import sys

from tests.support import packets
from tests.support.repo import FIX
from tests.support.workers import Desk, jobs, pretend_client

# `git loop`, by a clock that jumps two hours once the file that is named first exists.
JUMPING = """
import datetime, os, sys, time
from gitloop.cli import main
from gitloop.unattended import nightly
file, gmtime = sys.argv.pop(1), time.gmtime
seconds = lambda: time.time() + 7200 * os.path.exists(file)
time.gmtime = lambda given=None: gmtime(seconds() if given is None else given)
class Clock(datetime.datetime):
    now = classmethod(lambda cls, zone: cls.fromtimestamp(seconds(), zone))
nightly.datetime = Clock
main()
"""


def states(report):
    return {task["name"]: task["state"] for task in report["tasks"]}


def test_a_night_ends_at_its_deadline_with_edits_kept_and_the_next_goes_on(repo):
    heard, before = repo.home.path / "heard", repo.rev()
    repo.loop("start", "long", "Goal", "--command", f"test -e begun || {{ touch begun; sleep 600; }}; {FIX}")
    assert "has passed" in repo.loop("nightly", "--deadline", "2001-01-01", status=2).stderr
    argv = (repo.worktree("long").path / "begun", "nightly", "--deadline", "1h", "--json")
    night = json.loads(repo.run(sys.executable, "-c", JUMPING, *argv, status=1).stdout)
    assert night["out_of_time"] and states(night) == {"long": "stopped"} and not jobs(repo)
    assert night["tasks"][0]["reason"] == "the deadline of a nightly run came; its edits are kept"
    assert night["rounds"] == night["tasks"][0]["rounds"] == 1

    repo.git("config", "loop.alertCommand", f"sleep 0.5; echo $LOOP_NAME >> {heard}")
    text = repo.loop("nightly", "--markdown").stdout
    assert text.startswith("# Morning report") and "**long** (verified)" in text and heard.read_text() == "long\n"
    assert repo.json("nightly")["ran"] == {"tasks": [], "features": []} and repo.rev() == before


def test_a_task_that_may_not_run_fails_the_night_and_holds_up_no_other(repo):
    repo.loop("start", "outside", "Goal", *pretend_client(repo, FIX)[:2])
    repo.loop("start", "fix", "Goal", "--command", FIX)
    night = repo.json("nightly", status=1)
    assert states(night) == {"fix": "verified", "outside": "open"} and "outside could not run" in night["error"]


def test_one_night_at_a_time_has_a_feature_and_takes_it_as_far_as_its_audit(bare_project):
    repo, heard = bare_project, bare_project.home.path / "heard"
    repo.loop("init", "--check", "true")
    desk, before = Desk(repo), repo.rev()
    packets.approved(repo, "shop", packets.task("a"), packets.task("b", "a"))
    worker = f"{packets.WORKER}; test $node = a || {{ {desk.gate('b')}; }}"
    repo.loop("feature", "run", "shop", "--task", "a", "--command", worker)
    repo.git("config", "loop.alertCommand", f'echo "$LOOP_TITLE" >> {heard}')

    first = repo.spawn("nightly")
    desk.reach("b")
    second = repo.json("nightly")
    assert second["ran"] == {"tasks": [], "features": []} and second["features"][0]["state"] == "running"
    desk.open("b")
    text = first.communicate()[0]
    assert first.returncode == 0 and "2 of 2 tasks collected, 2 of 2 required criteria covered" in text
    assert "git loop audit shop" in repo.loop("status").stdout
    assert heard.read_text() == "git loop: shop is deliverable\n" and repo.state("shop") == "verified"
    assert repo.rev() == before

    packets.approved(repo, "bad", packets.task("c"))
    night = repo.json("nightly", "--feature", "bad", status=2)
    assert night["ran"]["features"] == ["bad"] and "bad could not run: no coding agent" in night["error"]
