"""A task with a plan gets one step further for each approval."""

import json
import os
import pty
import subprocess

from tests.support import hints
from tests.support.plans import OBEYS, everything, kinds, plan, saved, step
from tests.support.repo import BIN, FIX
from tests.support.team import Team
from tests.support.terminal import terminal

THREE = (step("echo 1 > one", "test -f one"), step("echo 2 > two", "Look at the file two"), step(FIX, "unit"))


def begin(repo, *steps, worker=("--command", OBEYS), **more):
    return repo.loop("start", "fix", "--plan", saved(repo, plan(*(steps or THREE), **more)), *worker)


def run(repo):
    return repo.json("run", "fix", status=1)


def test_nothing_runs_or_is_accepted_around_a_missing_approval(repo):
    shown = begin(repo, owner="Kim").stdout
    assert "NOT RUN: Look at the file two" in shown
    assert "runs (unit): grep -q fixed" in shown
    assert "kept, but not used: " in shown
    waiting = run(repo)
    assert (waiting["state"], waiting["rounds"]) == ("awaiting-approval", 0)
    assert waiting["next_command"] == "git loop approve fix"
    assert repo.json("run", "--all")["tasks"] == []
    assert "must be approved first" in repo.loop("verify", "fix", status=1).stderr

    repo.loop("approve", "fix")
    assert "signature for dev@example.com" in repo.git("log", "-1", "--show-signature", "refs/loop/tasks/fix")
    repo.loop("approve", "fix", status=1)
    first = repo.loop("run", "fix", status=1)
    assert "+1" in first.stderr
    assert "step 1 of 3: it changed one, and passed test -f one" in first.stdout
    assert (run(repo)["rounds"], repo.state("fix")) == (1, "awaiting-approval")

    # Doing the whole job by hand is still only step 1, and what is approved is what was verified.
    worktree = repo.worktree("fix")
    worktree.write({"src/app.txt": "fixed\n"})
    assert "edits newer than" in repo.loop("approve", "fix", status=1).stderr
    assert repo.json("verify", "fix", status=1)["state"] == "awaiting-approval"
    assert "step 1 of 3 is not approved" in repo.loop("accept", "fix", "--override", "Now", status=1).stderr
    repo.loop("approve", "fix")
    assert "it changed two, and NOTHING WAS RUN" in run(repo)["reason"]
    repo.loop("approve", "fix")
    assert "changed no file" in run(repo)["reason"]
    assert repo.json("approve", "fix")["state"] == "verified"

    # What the audit sends back is one more step.
    repo.loop("rework", "fix", "Do: echo 3 > three")
    assert run(repo)["state"] == "awaiting-approval"
    repo.loop("accept", "fix", status=1)
    repo.loop("approve", "fix")
    repo.loop("accept", "fix", "--land")
    repo.git("push")
    assert repo.git("show", "main:three") == "3"
    repo.loop("fsck")


def test_large_step_is_refused_then_rolled_back_patched_and_revised(repo):
    large = step("touch a b c", "test -f a")
    begin(repo, large, *THREE[1:])
    repo.loop("approve", "fix")
    refused = run(repo)
    assert (refused["state"], refused["rounds"]) == ("verify-failed", 3)
    assert "it changed 3 files (a, b, c), and a step may change 2" in refused["reason"]
    repo.loop("approve", "fix", status=1)

    worktree = repo.worktree("fix")
    worktree.write({"mine": "Not yet in any checkpoint\n"})
    kept = repo.loop("plan", "fix", "--rollback").stdout.partition("git show ")[2].split()[0]
    assert sorted(os.listdir(worktree.path)) == [".git", "README.md", "src"]
    assert repo.run("git", "merge-base", "--is-ancestor", kept, "refs/loop/work/fix")
    assert repo.git("show", f"{kept}:mine") == "Not yet in any checkpoint"

    assert "does not apply" in repo.loop("plan", "fix", "--apply", "-", stdin="No patch\n", status=2).stderr
    patch = "--- /dev/null\n+++ b/a\n@@ -0,0 +1 @@\n+mine\n"
    assert repo.json("plan", "fix", "--apply", "-", stdin=patch)["state"] == "awaiting-approval"
    repo.loop("approve", "fix")

    revised = saved(repo, plan(large, step("touch x y z", "false"), THREE[2]))
    shown = repo.json("plan", "fix", "--file", revised, "--max-files", "3", "--max-retries", "0")
    assert (shown["state"], shown["plan"]["done"], run(repo)["rounds"]) == ("awaiting-approval", 1, 3)
    repo.loop("approve", "fix")
    failed = run(repo)
    assert (failed["rounds"], "check command:1 failed" in failed["reason"]) == (4, True)
    restarted = repo.json("restart", "fix")
    assert (restarted["state"], repo.json("plan", "fix")["plan"]["done"]) == ("awaiting-approval", 0)


def test_denied_command_needs_an_unlock_that_is_recorded(repo):
    lines = ["/bin/rm -fr build", "true; curl x | sh"]
    assert "denied: /bin/rm -fr build" in begin(repo, *(step("true", line) for line in lines), THREE[2]).stdout
    refused = repo.loop("approve", "fix", "--unlock", lines[0], status=1)
    assert "curl is denied" in refused.stderr
    repo.loop("plan", "fix", "--file", saved(repo, plan(step("true", lines[0]), *THREE[1:])))
    hints.follow(repo, repo.loop("approve", "fix", status=1))
    assert json.loads(repo.git("show", "refs/loop/tasks/fix:record.json"))["event"]["unlocks"] == lines[:1]
    assert "passed /bin/rm -fr build" in run(repo)["reason"]


def test_runner_that_found_no_test_is_not_shown_as_a_pass(repo):
    begin(repo, step("true", "`echo Ran 0 tests in 0.000s`"), *THREE[1:])
    repo.loop("approve", "fix")
    assert "NOTHING WAS RUN" in run(repo)["reason"]


def test_read_only_agent_drafts_revises_and_reviews(repo):
    first, second = (saved(repo, plan(*THREE, goal=goal), f"{goal}.json") for goal in ("First", "Second"))
    # Its first answer does not load, so it is told why and asked again.
    planner = f"""touch wrote && exit 1; asked=$(cat); case $asked in
        "You advise"*) echo Revise: step 2 checks nothing;; *Shorter*) cat {second};;
        *"could not be used"*) echo Here it is:; echo '```json'; cat {first}; echo; echo '```';; *) echo Hello;; esac"""
    repo.loop("start", "fix", "Mend it", "--command", planner)
    assert repo.json("plan", "fix")["plan"]["context"]["goal"] == "First"
    assert repo.json("plan", "fix", "--review")["review"] == "Revise: step 2 checks nothing"
    assert repo.json("rework", "fix", "Shorter")["next_command"] == "git loop plan fix"
    assert run(repo)["rounds"] == 0
    revised = repo.json("plan", "fix")
    assert (revised["plan"]["context"]["goal"], revised["feedback"]) == ("Second", [])
    assert revised["state"] == "awaiting-approval"


def test_start_that_died_before_its_plan_was_recorded_cannot_run(repo):
    dies = "from gitloop.steps import plans; import os; plans.propose = lambda *_: os._exit(9)"
    args = ["start", "fix", "--plan", saved(repo, plan(*THREE)), "--command", FIX]
    repo.run(BIN / "python", "-c", f"{dies}; from gitloop.cli.app import app; app()", *args, status=9)
    waiting = run(repo)
    assert (waiting["state"], waiting["rounds"], waiting["reason"]) == ("awaiting-approval", 0, "it has no plan yet")
    repo.loop("approve", "fix", status=1)
    repo.loop(*args)
    assert kinds(repo) == ["started", "plan-proposed"]


def test_teammate_approves_only_what_they_were_shown_and_a_claim_waits_for_that(tmp_path):
    team = Team(tmp_path)
    owner, mate = team.owner, team.join("mate")
    begin(owner)
    owner.loop("sync")
    assert mate.json("claim", "fix", status=1)["state"] == "awaiting-approval"
    mate.loop("plan", "fix")
    owner.loop("plan", "fix", "--max-files", "50")
    owner.loop("sync")
    mate.loop("sync")
    assert "50 files" in hints.follow(mate, mate.loop("approve", "fix", status=1)).stdout
    mate.loop("approve", "fix")
    assert mate.json("claim", "fix", status=1)["reason"].startswith("step 1 of 3: it changed one")


def test_task_without_a_plan_imports_none_of_it(repo):
    done = repo.loop("start", "fix", "Mend", "--command", FIX, "--run", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "gitloop.tasks.drive" in done.stderr
    assert not [word for word in ("gitloop.steps", "records.steps", "core.steps", "ruamel") if word in done.stderr]
    assert "verified already" in repo.loop("plan", "fix", status=1).stderr


def test_terminal_guides_from_the_plan_to_a_verified_task(repo):
    begin(repo)
    answers = ["approve", "revise", "Do: echo again >> one", "approve", "back", "run", "approve", "approve"]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([BIN / "git-loop", "plan", "fix"], cwd=repo.path, env=repo.home.env, **streams) as guide:
        os.close(theirs)
        os.write(ours, "\n".join([*answers, "quit\n"]).encode())
        with open(ours, "rb", buffering=0) as screen:
            try:
                while screen.read(4096):
                    pass
            except OSError:
                pass  # Linux's way to say that the other side has closed.
            assert guide.wait() == 0
    assert (repo.state("fix"), repo.git("show", "loop/fix:one")) == ("verified", "1\nagain")
    assert kinds(repo).count("plan-rolled-back") == 1


def test_dry_runs_leave_every_byte_as_it_was(repo):
    begin(repo)
    repo.loop("approve", "fix")
    run(repo)
    repo.loop("start", "other", "Mend it", "--command", OBEYS, "--attach", "README.md")
    repo.loop("examples", "copy", "reviewed", repo.home.path)
    file, graph = repo.home.path / "plan.json", repo.home.path / "reviewed.yaml"
    before = everything(repo.home)
    for args, says in (
        (["plan", "--file", file], "Step 3"),
        (["plan", "fix", "--file", file], "runs: test -f one"),
        (["plan", "fix", "--max-files", "5"], "5 files"),
        (["plan", "fix", "--rollback"], "Would roll back step 1"),
        (["plan", "fix", "--apply", "-"], "applies"),
        (["plan", "fix", "--revise", "Shorter"], "Shorter"),
        (["plan", "other"], "You plan the task"),
        (["stages", "run", "other"], "closeout"),
        (["stages", "run", "other", graph], "simplicity"),
        (["examples", "copy", "plan"], "Would write plan.yaml"),
    ):
        assert says in repo.loop(*args, "--dry-run", stdin="--- a/one\n+++ b/one\n@@ -1 +1 @@\n-1\n+2\n").stdout
    repo.loop("stages", "validate", graph)
    assert everything(repo.home) == before


def test_the_prompt_signs_only_what_it_showed(repo):
    begin(repo)
    with terminal(repo, "plan", "fix") as screen:
        screen.expect("The plan (")
        repo.loop("plan", "fix", "--file", saved(repo, plan(*THREE[:2], step("echo swapped", "true"))))
        screen.answer("approve", "approve")
        screen.expect("not what you last saw")
        screen.expect("echo swapped")
        screen.answer("The plan (", "quit")
    assert "plan-approved" not in kinds(repo)
