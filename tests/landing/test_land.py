"""The merge queue, integration branches, and what comes after a landing."""

import os
import random
import signal
import time
from contextlib import suppress

from tests.support.repo import CHECK

# Each alone is fine.
NOT_BOTH = 'if [ -e left ] && [ -e right ]; then echo "left meets right"; exit 1; fi'


def accepted(repo, name, command=None, *options):
    repo.task(name, command or f"touch {name}", *options)
    repo.loop("accept", name)


def files(repo, revision="main"):
    return set(repo.git("ls-tree", "--name-only", revision).split()) - {"README.md", "src"}


def test_of_two_tasks_that_fail_together_one_lands_and_the_other_goes_back_with_the_log(bare_project):
    repo = bare_project
    repo.loop("init", "--check", NOT_BOTH)
    accepted(repo, "left")
    accepted(repo, "right", "if grep -qx 'left meets right'; then mv right other; else touch right; fi")
    accepted(repo, "third")
    done = repo.json("land", "left", "right", "third", status=1)
    assert done["landed"] == ["left", "third"]
    assert files(repo) == {"left", "third"}
    task = repo.show("right")
    assert (task["state"], task["accepted_by"], task["base"]) == ("rework", [], repo.rev("main~"))
    repo.loop("land", "right", status=1)

    repo.loop("run", "right")
    since = repo.json("audit", "right")["since_last_audit"]
    assert "other" in since
    assert "left" not in since
    repo.loop("accept", "right", "--land")
    assert files(repo) == {"left", "other", "third"}
    repo.git("push")


def test_a_queue_is_checked_once_with_every_members_checks(bare_project):
    repo = bare_project
    repo.loop("init", "--check", "true")
    for name in ("one", "two", "three"):
        accepted(repo, name)
    assert repo.json("land", "--all")["check_runs"] == 1
    assert repo.git("status", "--porcelain") == ""

    accepted(repo, "left", None, "--check", NOT_BOTH)
    accepted(repo, "right")
    assert repo.json("land", "left", "right", status=1)["landed"] == ["left"]


def test_a_conflict_goes_back_on_the_new_base_and_cannot_pass_with_its_markers(repo):
    accepted(repo, "one", "echo fixed once > src/app.txt")
    accepted(repo, "two", "echo fixed twice > src/app.txt")
    repo.loop("land", "one", "two", status=1)
    task = repo.show("two")
    assert (task["state"], task["base"]) == ("conflict", repo.rev())
    assert "conflict markers" in repo.json("verify", "two", status=1)["reason"]
    repo.worktree("two").write({"src/app.txt": "fixed once and twice\n"})
    repo.loop("verify", "two")
    repo.loop("land", "two", status=1)
    repo.loop("accept", "two", "--land")


def test_no_task_is_blamed_for_a_target_that_broke_by_itself(bare_project):
    repo = bare_project
    repo.loop("init", "--check", "[ ! -e poison ]")
    accepted(repo, "fine")
    repo.commit("Break it", {"poison": ""})
    assert "main fails test by itself" in repo.loop("land", "--all", status=1).stderr
    assert repo.state("fine") == "accepted"


def test_an_override_excuses_only_its_own_task_and_shows_wherever_that_does(bare_project):
    repo = bare_project
    repo.loop("init", "--check", NOT_BOTH)
    accepted(repo, "plain")
    repo.task("hot", "echo hot > left; touch right", "--max-rounds", "1", status=1)
    repo.loop("accept", "hot", status=1)
    repo.loop("accept", "hot", "--override", " ", status=2)
    repo.loop("accept", "hot", "--override", "The site is down")
    assert repo.json("land", "hot", "plain", status=1)["landed"] == ["hot"]
    for command in (["show", "hot"], ["audit", "hot"], ["why", "left:1"], ["gate"]):
        assert "The site is down" in repo.loop(*command).stdout
    assert "The site is down" in repo.git("log", "-1")
    repo.git("push")


def test_a_killed_landing_leaves_the_old_tip_or_a_checked_one_and_the_next_finishes_it(bare_project):
    repo, chance = bare_project, random.Random(4)
    repo.loop("init", "--check", NOT_BOTH)

    def queue(number):
        names = [f"a{number}", f"b{number}"]
        for name in names:
            accepted(repo, name)
        return names

    queue("x")
    began = time.monotonic()
    repo.loop("land", "--all")
    whole = time.monotonic() - began
    for number in range(2 * int(os.environ.get("GIT_LOOP_SOAK", "1"))):
        names, old, commits = queue(number), repo.rev(), int(repo.git("rev-list", "--count", "main"))
        landing = repo.spawn("land", "--all")
        time.sleep(whole * chance.uniform(0.3, 1))
        with suppress(ProcessLookupError):
            os.killpg(landing.pid, signal.SIGKILL)
        landing.communicate()
        if repo.rev() != old:
            repo.git("push")
        repo.loop("land", "--all")
        assert [(task["state"], task["worktree"]) for task in map(repo.show, names)] == [("landed", None)] * 2
        assert int(repo.git("rev-list", "--count", "main")) == commits + 2
        assert repo.git("status", "--porcelain") == ""
        repo.git("push")
    repo.loop("fsck")


def test_an_integration_branch_is_promoted_only_whole_and_checked(bare_project):
    repo = bare_project
    repo.loop("init", "--check", NOT_BOTH)
    for branch in ("next", "clash"):
        repo.git("branch", branch)
    repo.land("one", "touch one", "--base", "next")
    repo.land("right", "touch right", "--base", "clash")
    tip = repo.land("left", "touch left")
    assert "left meets right" in repo.loop("promote", "clash", status=1).stderr
    assert repo.rev() == tip
    repo.loop("promote", "next")
    assert files(repo) == {"left", "one"}
    repo.git("push")

    repo.git("switch", "-q", "next")
    repo.commit("Slip it in", {"stray": ""})
    repo.loop("promote", "next", status=1)
    assert "stray" not in files(repo)


def test_only_a_landed_and_checked_tip_is_shipped(repo):
    shipped = repo.home.path / "shipped"
    repo.loop("ship", status=2)
    repo.loop("policy", "set", "ship", f'echo "$SHIP_SHA" $(cat src/app.txt) > {shipped}')
    repo.loop("ship", status=1)
    tip = repo.land()
    repo.write({"src/app.txt": "uncommitted\n"})
    assert repo.json("ship") == {"commit": tip, "status": 0}
    assert shipped.read_text() == f"{tip} fixed\n"
    assert "exit 3" in repo.loop("ship", "--command", "exit 3", status=1).stderr

    repo.commit("Slip it in\n\nLoop-Task: fix", {})
    repo.loop("ship", status=1)
    repo.git("push", "--no-verify")
    repo.loop("ship", status=1)
    assert shipped.read_text() == f"{tip} fixed\n"


def test_why_names_the_work_behind_a_line_and_undo_lands_a_checked_revert(bare_project):
    repo = bare_project
    repo.loop("init", "--check", CHECK)
    repo.land()
    repo.land("more", "echo more > more")
    found = repo.json("why", "more:1")
    assert (found["task"], found["agent"], found["accepted_by"]) == ("more", "command", [repo.home.email])
    assert "test" in found["checks"]
    assert repo.json("why", "README.md:1")["summary"] == "that line is older than git loop init"
    for place in ("more:9", "more", "absent:1", "more:0"):
        repo.loop("why", place, status=2)

    assert repo.json("undo", "more")["state"] == "landed"
    assert files(repo) == set()
    tip = repo.rev()
    repo.loop("undo", "more", status=1)
    repo.loop("undo", "fix", status=1)
    assert repo.rev() == tip
    repo.git("push")


def test_a_checkpoint_that_was_pushed_as_it_is_does_not_land_a_second_time(repo):
    repo.task()
    commit = repo.json("accept", "fix")["commit"]
    repo.git("push", "-q", "origin", "loop/fix:main")
    repo.run("sh", "-c", repo.json("land", "fix", status=1)["hint"].removeprefix("on main: "))
    assert (repo.state("fix"), repo.rev()) == ("landed", commit)


def test_a_bare_land_claims_no_check_that_it_did_not_run(repo):
    assert "no check was run" in repo.loop("land").stdout
