from tests.support.repo import FIX
from tests.support.workers import jobs, pretend_client


def states(report):
    return {task["name"]: task["state"] for task in report["tasks"]}


def test_a_night_ends_at_its_deadline_with_edits_kept_and_the_next_goes_on(repo):
    heard, before = repo.home.path / "heard", repo.rev()
    repo.loop("start", "long", "Goal", "--command", f"test -e begun || {{ touch begun; sleep 600; }}; {FIX}")
    assert "has passed" in repo.loop("nightly", "--deadline", "2001-01-01", status=2).stderr
    night = repo.json("nightly", "--deadline", "4s", status=1)
    assert night["out_of_time"] and states(night) == {"long": "stopped"} and not jobs(repo)

    repo.git("config", "loop.alertCommand", f"sleep 0.5; echo $LOOP_NAME >> {heard}")
    text = repo.loop("nightly", "--markdown").stdout
    assert text.startswith("# Morning report") and "**long** (verified)" in text and heard.read_text() == "long\n"
    assert repo.json("nightly")["ran"] == [] and repo.rev() == before


def test_a_task_that_may_not_run_fails_the_night_and_holds_up_no_other(repo):
    repo.loop("start", "outside", "Goal", *pretend_client(repo, FIX)[:2])
    repo.loop("start", "fix", "Goal", "--command", FIX)
    night = repo.json("nightly", status=1)
    assert states(night) == {"fix": "verified", "outside": "open"} and "outside was left out" in night["error"]
