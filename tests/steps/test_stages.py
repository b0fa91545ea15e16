"""One task through a graph of stages."""

import os
import signal

from tests.support import hints
from tests.support.plans import OBEYS, saved
from tests.support.repo import FIX, eventually
from tests.support.workers import Desk, evidence, jobs


def node(name, *needs, **more):
    return {"id": name, "depends_on": needs, **more}


def graph(repo, *nodes):
    return saved(repo, {"nodes": nodes}, "graph.json")


def ended(repo):
    subjects = repo.git("log", "--reverse", "--format=%s", "refs/loop/tasks/fix").splitlines()
    return [line.split()[1] for line in subjects if line.startswith("Stage ")]


def test_standard_graph_hands_output_on_and_a_failed_check_goes_back_to_the_writer(repo):
    worker = f"""asked=$(cat); stage=$(echo "$asked" | sed -n 's/^# Your stage: \\([a-z]*\\).*/\\1/p')
        case $stage:$asked in implement:*"failed (exit 1)"*) {FIX}; echo $GIT_LOOP_ROUND >> src/app.txt;;
        implement:*) echo no > src/app.txt;;
        *) touch src/wrote 2>/dev/null && echo I WROTE; echo "words of $stage";; esac"""
    repo.loop("start", "fix", "Mend it", "--command", worker, "--scope", "src/")
    assert 'allowed_paths: ["src/"]' in repo.loop("stages", "generate", "fix").stdout
    task = repo.json("stages", "run", "fix")
    assert (task["state"], task["rounds"], task["plan"]["done"]) == ("verified", 2, 6)
    assert ended(repo)[2:] == ["plan", "implement", "verify", "implement", "verify", "closeout"]
    assert "I WROTE" not in "".join(evidence(repo, "fix", "output.md"))
    assert repo.git("diff", "--name-only", "main", task["commit"]) == "src/app.txt"
    closeout = evidence(repo, "fix", "prompt.md")[-1]
    assert all(words in closeout for words in ("words of contract", "words of scout", "+fixed", "[passed]"))

    repo.loop("rework", "fix", "Once more")
    repo.loop("run", "fix")
    assert ended(repo)[8:11] == ["implement", "verify", "implement"]
    repo.loop("accept", "fix", "--land")


def test_readers_run_side_by_side_and_a_finished_stage_outlives_a_crash(repo):
    desk = Desk(repo)
    repo.loop("start", "fix", "Mend it")
    sides = [node(name, command=desk.gate(name)) for name in ("left", "right")]
    write = node("write", "left", "right", command=FIX, write_policy="exclusive")
    driver = repo.spawn("stages", "run", "fix", graph(repo, *sides, write))
    desk.reach("left")
    desk.reach("right")
    desk.open("left")
    eventually(lambda: ended(repo) == ["left"])
    os.kill(driver.pid, signal.SIGKILL)
    driver.communicate()
    eventually(lambda: not jobs(repo))

    assert repo.state("fix") == "stalled"
    assert "have not finished: right, write" in repo.loop("verify", "fix", status=1).stderr
    (desk.path / "at-left").unlink()
    desk.open("right")
    repo.loop("run", "--all")
    assert (ended(repo), desk.arrived("left"), repo.state("fix")) == (["left", "right", "write"], False, "verified")


def test_a_driver_killed_before_its_first_record_leaves_the_task_stalled(repo):
    repo.loop("start", "fix", "Mend it", "--command", "sleep 600")
    driver = repo.spawn("stages", "run", "fix")
    eventually(lambda: jobs(repo))
    os.kill(driver.pid, signal.SIGKILL)
    driver.communicate()
    assert repo.state("fix") == "stalled"
    assert repo.json("restart", "fix")["state"] == "open"


def test_write_policy_and_the_graphs_checks_hold_for_edits_by_hand_too(repo):
    repo.loop("start", "fix", "Mend it", "--command", OBEYS)
    bounds = {"mode": "exclusive", "allowed_paths": ["src/**"], "forbidden_paths": ["./src/keys"]}
    check = node("check", "write", command="test ! -e src/extra")
    greedy = node("write", prompt=f"Do: {FIX}; touch src/keys", write_policy=bounds)
    refused = repo.json("stages", "run", "fix", graph(repo, greedy, check), status=1)
    assert (refused["state"], "may not write src/keys" in refused["reason"]) == ("verify-failed", True)
    repo.loop("feedback", "fix", "Do: rm src/keys")
    repo.loop("run", "fix")

    worktree = repo.worktree("fix")
    worktree.write({"README.md": "By hand.\n"})
    assert "no stage may write README.md" in repo.json("verify", "fix", status=1)["reason"]
    worktree.write({"README.md": "A project.\n", "src/extra": ""})
    assert "check task:1 failed" in repo.json("verify", "fix", status=1)["reason"]


def test_denied_command_waits_and_a_failed_reader_holds_up_the_writer(repo):
    repo.loop("start", "fix", "Mend it")
    scout = node("scout", role="scout", command="touch wrote")
    write = node("write", "scout", role="implementer", command=f"rm -rf build; {FIX}")
    file = graph(repo, scout, write)
    assert "rm -rf is denied" in repo.loop("stages", "validate", file, status=1).stdout
    assert repo.json("stages", "run", "fix", file, status=1)["state"] == "awaiting-approval"
    assert ended(repo) == []
    assert "takes no plan" in repo.loop("plan", "fix", "--revise", "Steps", status=1).stderr
    hints.follow(repo, repo.loop("approve", "fix", status=1))
    failed = repo.json("run", "fix", status=1)
    assert (failed["state"], failed["rounds"], ended(repo)) == ("failed", 0, ["scout"])


def test_graph_that_only_reads_ends_with_its_output_and_passes_no_absent_check(repo):
    repo.loop("start", "fix", "Look", "--command", "echo Seen")
    task = repo.json("stages", "run", "fix", graph(repo, node("look"), node("lint", checks="lint")), status=1)
    look, lint = task["plan"]["stages"]
    assert (repo.git("show", look["output"]), lint["state"]) == ("Seen", "NOTHING WAS RUN")
    assert (task["state"], task["next_command"]) == ("blocked", "git loop cancel fix")


def test_every_example_loads_and_a_copy_overwrites_nothing(repo):
    for name, about in repo.json("examples", "list")["examples"].items():
        path = repo.json("examples", "copy", name)["path"]
        read = ["plan", "--dry-run", "--file"] if about.startswith("Plan") else ["stages", "validate"]
        assert repo.json(*read, path)["unknown"] == []
    assert "exists" in repo.loop("examples", "copy", "plan", status=2).stderr
    assert repo.loop("examples", "show", "plan").stdout == (repo.path / "plan.yaml").read_text()


def test_findings_take_no_work_out_of_its_graph(repo):
    repo.loop("start", "fix", "Mend it")
    repo.loop("stages", "run", "fix", graph(repo, node("write", command=FIX, write_policy="exclusive")))
    repo.write({"../audit.md": "Decision: REWORK\n\nFinding: It shouts\nRequired fix: Be quiet\n"})
    assert "not the checks" in repo.loop("decide", "fix", "../audit.md", "--as-task", "other", status=1).stderr
