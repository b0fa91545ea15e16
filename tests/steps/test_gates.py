"""Steps that give a verdict, or wait for a person."""

import json

from tests.steps.test_stages import ended, graph, node
from tests.support.plans import OBEYS, plan, saved, step
from tests.support.repo import FIX
from tests.support.workers import evidence

LEAKS = "printf 'Decision: REWORK\\n\\nFinding: It leaks the key\\n'"
REVIEW = f'if grep -q key src/app.txt; then {LEAKS}; else echo \'{{"decision": "ACCEPTED"}}\'; fi'


def test_an_objection_goes_to_the_writer_and_one_that_stands_is_for_a_person(repo):
    repo.loop(
        "start", "fix", "Mend it", "--command", f"{FIX}; echo key $GIT_LOOP_ROUND >> src/app.txt", "--max-rounds", "2"
    )
    write = node("write", role="implementer")
    task = repo.json(
        "stages", "run", "fix", graph(repo, write, node("review", "write", role="reviewer", command=REVIEW)), status=1
    )
    assert (task["state"], task["rounds"], "It leaks the key" in task["reason"]) == ("verify-failed", 2, True)
    assert any("objected to\n\nDecision: REWORK" in asked for asked in evidence(repo, "fix", "prompt.md"))
    audit = repo.loop("audit", "fix").stdout
    assert audit.index("It leaks the key") < audit.index("Measured")
    repo.loop("accept", "fix", "--override", "Now", status=1)
    assert "It leaks the key" in repo.json("verify", "fix", status=1)["reason"]
    assert "--reason" in repo.loop("approve", "fix", status=1).stderr

    assert repo.json("approve", "fix", "--reason", "It is a test key")["state"] == "verified"
    assert "a person let the task go on: It is a test key" in repo.loop("audit", "fix").stdout

    # An edit by hand goes past the reviewer too, although no round is left.
    repo.worktree("fix").write({"src/app.txt": "fixed\n"})
    assert repo.json("verify", "fix", status=1)["next_command"] == "git loop run fix"
    repo.loop("run", "fix")
    assert (repo.state("fix"), ended(repo)[4:]) == ("verified", ["write", "review"])
    assert repo.json("audit", "fix")["objections"] == []
    repo.loop("accept", "fix", "--land")
    repo.loop("fsck")


def test_one_graph_has_a_reader_that_waits_a_small_writer_and_loop_agents_gates(repo):
    repo.loop("start", "fix", "Mend it", "--command", OBEYS)
    asks = {"decision": "escalate-to-human", "requiresHuman": True, "humanEscalation": {"question": "Which name?"}}
    gate = {"verdictGate": {"fromNodeId": "says", "accept": ["VERDICT: pass"]}}
    file = graph(
        repo,
        node("plan", role="planner", command="grep -q Shorter && echo A short plan || echo A long plan", approval=True),
        node("decide", "plan", role="judge", command=f"echo '{json.dumps(asks)}'", decisionGate={"enabled": True}),
        node("write", "decide", role="implementer", prompt=f"Do: {FIX}", checks="unit", max_files=1, approval=True),
        node("says", "write", static={"resultMarkdown": "VERDICT: pass"}),
        node("gate", "says", shell=gate),
    )
    first = repo.loop("stages", "run", "fix", file, status=1)
    assert ("A long plan" in first.stderr, repo.state("fix")) == (True, "awaiting-approval")
    repo.loop("rework", "fix", "Shorter")
    assert "A short plan" in repo.loop("run", "fix", status=1).stderr
    repo.loop("approve", "fix")

    assert "needs a person: Which name?" in repo.json("run", "fix", status=1)["reason"]
    assert (repo.json("run", "fix", status=1)["rounds"], ended(repo)) == (0, ["plan", "plan", "decide"])
    repo.loop("approve", "fix", "--reason", "Call it app")
    assert "it changed src/app.txt, and passed grep" in repo.json("run", "fix", status=1)["reason"]
    assert any("Call it app" in asked and "A short plan" in asked for asked in evidence(repo, "fix", "prompt.md"))
    repo.loop("approve", "fix")
    assert repo.json("run", "fix")["state"] == "verified"


def test_a_missing_program_stops_a_plan_of_one_step_and_spends_no_round(repo):
    file = saved(repo, plan(step(FIX, ["verify.sh unit", "`no-such-linter src`"])))
    assert "runs (unit): grep" in repo.loop("start", "fix", "--plan", file, "--command", OBEYS).stdout
    repo.loop("approve", "fix")
    task = repo.json("run", "fix", status=1)
    assert (task["state"], task["rounds"], "no-such-linter is not installed" in task["reason"]) == ("failed", 0, True)

    # Where only the finished work shows it, that work is kept, and the worker is not sent back.
    repo.loop("plan", "fix", "--file", saved(repo, plan(step(FIX, "grep -q fixed src/app.txt && no-such-linter"))))
    repo.loop("approve", "fix")
    assert [repo.json("run", "fix", status=1)["rounds"] for _ in range(2)] == [1, 1]


def test_a_graph_goes_by_name_and_auto_goes_by_the_scope(repo):
    for name, scope in (("minimal", "docs/"), ("standard", "src/"), ("supervised", "pyproject.toml")):
        repo.loop("start", name, "Mend it", "--scope", scope)
        assert f"auto: {name}" in repo.loop("stages", "run", name, "auto", "--dry-run").stderr
    repo.write({".agents/workflows/ours.yaml": "nodes: [{id: only, role: implementer}]"})
    assert "only: waiting" in repo.loop("stages", "run", "minimal", "ours", "--dry-run").stdout
    assert "ours, auto, minimal" in repo.loop("stages", "validate", "theirs", status=2).stderr


def test_a_reviewer_with_no_clear_verdict_opens_nothing(repo):
    repo.loop("start", "fix", "Look", "--command", "echo Fine, I suppose")
    task = repo.json("stages", "run", "fix", graph(repo, node("look", role="reviewer")), status=1)
    assert (task["state"], "no clear verdict" in task["reason"]) == ("awaiting-approval", True)
    assert "no clear verdict" in repo.loop("audit", "fix").stdout
    repo.loop("approve", "fix", "--reason", "I read it")
    assert repo.json("run", "fix", status=1)["next_command"] == "git loop cancel fix"


def test_neither_adopting_nor_another_graph_hides_an_objection(repo):
    repo.git("config", "loop.agent.bot.command", f"{FIX}; echo key >> src/app.txt")
    repo.git("config", "loop.agent.bot.external", "false")
    repo.git("config", "loop.agent", "bot")
    assert repo.json("start", "fix", "Mend it", "--max-rounds", "1")["next_command"] == "git loop run fix"
    write = node("write", role="implementer")
    reviewed = graph(repo, write, node("review", "write", role="reviewer", command=REVIEW))
    repo.loop("stages", "run", "fix", reviewed, status=1)
    assert "git loop cancel fix" in repo.loop("adopt", "copy", "loop/fix", status=1).stderr
    repo.loop("show", "copy", status=2)

    assert "It leaks the key" in repo.loop("stages", "run", "fix", graph(repo, write), status=1).stdout
    refused = repo.loop("approve", "fix", status=1).stderr
    assert ("It leaks the key" in refused, "--reason" in refused) == (True, True)
    assert repo.json("approve", "fix", "--reason", "It is a test key")["state"] == "open"
    first, _, last = repo.json("audit", "fix")["objections"]
    assert ("It leaks the key" in first, last) == (True, "  a person let the task go on: It is a test key")

    commit = repo.rev("loop/fix")
    repo.loop("cancel", "fix")
    repo.loop("adopt", "copy", commit)
    audit = repo.loop("audit", "copy").stdout
    assert ("(bot: from fix)" in audit, "it holds a checkpoint of task fix, by bot" in audit) == (True, True)


def test_unmarked_work_of_a_graph_cannot_join_a_branch_that_was_adopted(repo):
    repo.git("switch", "-qc", "mine")
    repo.commit("My own", {"mine.txt": "mine\n"})
    repo.loop("adopt", "own", status=None)
    repo.loop("start", "fix", "Mend it", "--base", "main", "--command", FIX)
    repo.loop("stages", "run", "fix", graph(repo, node("write", role="implementer", approval=True)), status=1)
    repo.worktree("fix").git("commit", "-q", "--amend", "--no-verify", "-m", "With no mark")
    repo.git("merge", "-q", "--no-edit", "loop/fix")
    assert "hold the work of fix" in repo.loop("verify", "own", status=1).stderr


def test_an_edit_made_while_a_reader_waits_goes_to_the_first_writer(repo):
    repo.loop("start", "fix", "Mend it", "--command", FIX)
    waits = node("plan", role="planner", command="echo A plan", approval=True)
    repo.loop("stages", "run", "fix", graph(repo, waits), status=1)
    repo.worktree("fix").write({"src/mine.txt": "mine\n"})
    assert "undo them in" in repo.loop("approve", "fix", status=1).stderr

    repo.loop("stages", "run", "fix", graph(repo, waits, node("write", "plan", role="implementer")), status=1)
    repo.loop("approve", "fix")
    repo.loop("run", "fix", status=1)
    assert "next stage that writes: src/mine.txt" in repo.loop("approve", "fix").stderr
    assert repo.json("run", "fix")["state"] == "verified"
    assert repo.git("show", "loop/fix:src/mine.txt") == "mine"
