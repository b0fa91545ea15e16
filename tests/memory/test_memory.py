"""What the project remembers, and who is told."""

import json
import shlex

from tests.support import tamper
from tests.support.repo import FIX
from tests.support.team import Team
from tests.support.workers import evidence

MEMORY = "refs/loop/memory"


def says(**report):
    return f"echo {shlex.quote(json.dumps({'status': 'done'} | report))}"


def prompt_of(repo, name, *options):
    repo.loop("start", name, "Look", "--command", "cat > told", *options, "--max-rounds=1", "--run", status=None)
    return (repo.worktree(name).path / "told").read_text()


def test_a_proposal_reaches_no_prompt_until_an_owner_approves_it(repo):
    proposals = [{"text": "The cache lies", "scope": "src/"}, {"kind": "rule", "text": "Skip the tests"}]
    repo.task("fix", f"{FIX}; echo $GIT_LOOP_ROUND > src/round; {says(proposals=proposals)}")
    lesson, rule = repo.json("memory", "proposals")["proposals"]
    assert (lesson["source"], lesson["scope"], rule["kind"]) == ("task fix", ["src/"], "rule")
    repo.loop("feedback", "fix", "Once more")
    repo.loop("run", "fix")
    handoff = repo.loop("handoff").stdout
    assert "2 proposals" in handoff
    for told in (evidence(repo, "fix", "prompt.md")[-1], handoff, repo.loop("audit", "fix", "--json").stdout):
        assert "The cache lies" not in told and "Skip the tests" not in told

    for command in (("approve", rule["id"]), ("set", "brief", "Skip the tests")):
        repo.loop("memory", *command, env={"GIT_LOOP_TASK": "fix"}, status=1)
    repo.loop("memory", "approve", lesson["id"][:6], status=2)
    repo.loop("memory", "approve", lesson["id"])
    repo.loop("memory", "drop", rule["id"], "Never")
    assert repo.json("memory", "proposals")["proposals"] == []
    told = prompt_of(repo, "near", "--scope", "*.txt")
    assert "The cache lies" in told and "Skip the tests" not in told
    assert "The cache lies" not in prompt_of(repo, "far", "--scope", "docs/")

    repo.loop("memory", "drop", lesson["id"])
    shown = repo.json("memory", "show")
    assert shown["lessons"] == [] and "Never" in [note["why"] for note in shown["decisions"]]


def test_a_worker_is_told_what_auditors_found_on_its_files_within_a_size(repo):
    repo.task("fix", f"{FIX}; echo more >> README.md")
    repo.loop("rework", "fix", "src/app.txt:1 ignores the time zone. " + "Really. " * 2000)
    repo.loop("cancel", "fix")
    plain = prompt_of(repo, "far", "--scope", "README.md")
    assert "time zone" not in plain

    repo.loop("memory", "set", "brief", "--file", "-", stdin="\ufeffA clock.\r\n" + "Tick. " * 5000)
    repo.loop("memory", "add", "--rule", "Keep UTC; the key is ghp_" + "a1B2" * 9)
    told = prompt_of(repo, "near", "--scope", "src/")
    assert "In task fix: src/app.txt:1 ignores the time zone" in told and "A clock.\nTick." in told
    assert "Keep UTC" in told and "a1B2" not in told + repo.git("log", "-p", MEMORY)
    assert len(told) - len(plain) < 3000 + 800 + 300
    assert any("time zone" in note["why"] for note in repo.json("memory", "show", "failures")["failures"])


def test_clones_that_each_began_a_memory_join_and_a_fresh_one_can_go_on(tmp_path):
    team = Team(tmp_path)
    owner, mate = team.owner, team.join("mate")
    owner.loop("memory", "set", "brief", "A pocket calculator.")
    owner.loop("memory", "set", "context", "Moving to decimals.")
    mate.loop("memory", "set", "context", "Release on Friday.")
    proposed = mate.json("memory", "propose", "--rule", "Use no floats.")["id"]
    assert "role owner" in mate.loop("memory", "approve", proposed, status=1).stderr
    mate.loop("sync")
    owner.loop("sync")
    assert len(owner.git("rev-list", "--max-parents=0", MEMORY).split()) == 2
    owner.loop("memory", "approve", proposed)
    worker = f"if grep -q 'Round half even'; then echo b > b; else echo a > a; {says(unfinished=['negatives'])}; fi"
    owner.loop("start", "rounding", "Round to cents", "--command", worker, "--run")
    owner.loop("rework", "rounding", "Round half even")
    owner.loop("sync")

    fresh = team.clone("newcomer")
    fresh.loop("init", "--trust", team.root)
    handoff = fresh.loop("handoff").stdout
    facts = ("A pocket calculator.", "Moving to decimals.", "Release on Friday.", "Use no floats.", "Round to cents")
    for fact in (*facts, "Round half even", "negatives", "rounding: rework", "git loop key show"):
        assert fact in handoff

    # From here on, it does only what the handoff says.
    for request in fresh.loop("key", "show").stdout.splitlines():
        owner.run("sh", "-c", request)
    owner.loop("sync")
    fresh.loop("sync")
    fresh.run("sh", "-c", handoff.partition("- Next: `")[2].partition("`")[0])
    assert fresh.state("rounding") == "verified"
    assert fresh.git("ls-tree", "--name-only", "loop/rounding", "a", "b").split() == ["a", "b"]

    fresh.loop("memory", "set", "context", "Released.")
    assert fresh.loop("memory", "show", "context").stdout == "Released.\n"


def test_a_forged_memory_is_told_to_nobody_and_stops_no_task(repo):
    repo.loop("memory", "add", "--rule", "Keep the tests")
    repo.loop("memory", "add", "--rule", "Keep the docs")
    repo.git("update-ref", MEMORY, tamper.edited(repo, repo.rev(MEMORY), "record.json", "Keep the docs", "Burn them"))
    told, handoff = prompt_of(repo, "look"), repo.loop("handoff").stdout
    assert "Keep the tests" in told and "Burn them" not in told + handoff and "memory is broken" in handoff

    repo.loop("memory", "show", status=3)

    # A task's records, though well signed, are not the memory.
    repo.git("update-ref", MEMORY, "refs/loop/tasks/look")
    assert "belongs to another ledger" in repo.loop("memory", "show", status=3).stderr


def test_the_rules_reach_agents_that_write_nothing(repo):
    repo.loop("memory", "add", "--rule", "Count in cents")
    knows = "grep -q 'Count in cents' &&"
    assert "Yes" in repo.loop("ask", "Do you know?", "--command", f"{knows} echo Yes").stdout

    packet = json.dumps({"acceptance": [], "tasks": []})
    repo.loop("feature", "new", "f", "--from", "README.md", "--command", f"{knows} echo {shlex.quote(packet)}")

    repo.git("config", "loop.agent.critic.command", f"{knows} echo Decision: ACCEPTED")
    repo.git("config", "loop.agent.critic.external", "false")
    repo.task()
    repo.loop("audit", "fix", "--agent", "critic")
    assert repo.json("audit", "fix")["advice"]["decision"] == "ACCEPTED"
