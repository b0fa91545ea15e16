import os
import random

import pytest

from tests.bench.history import grow
from tests.support.repo import Home
from tests.support.team import Team, served, squash_as_a_forge

SOAK = int(os.environ.get("GIT_LOOP_SOAK", 1))


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


def records(repo):
    return repo.git("for-each-ref", "refs/loop/policy", "refs/loop/tasks", "refs/loop/evidence", "refs/loop/work")


def test_a_third_clone_proves_a_squashed_task_and_names_the_bots_commit(team):
    with served(team.server) as team.url:
        team.owner.git("remote", "set-url", "origin", team.url)
        runner, auditor, forge = team.owner, team.join("auditor"), team.clone("forge")
        runner.task("fix")
        runner.loop("sync")
        auditor.loop("sync")
        assert "+fixed" in auditor.loop("audit", "fix").stdout
        task = auditor.json("accept", "fix")
        auditor.loop("sync")
        bots = forge.commit("Bump a dependency", {"deps.txt": "2\n"})
        forge.git("push", "-q")
        squashed = squash_as_a_forge(forge, task["commit"], task["base"])

        ci = team.clone("ci")
        report = ci.json("gate", "--trust", team.root, status=1)
        assert [(each["commit"], each["task"], each["covered"]) for each in report["commits"]] == [
            (squashed, "fix", True),
            (bots, None, False),
        ]
        assert report["commits"][0]["accepted_by"] == ["auditor@example.com"] and not report["checked"]
        assert not (ci.home.path / ".config").exists() and not ci.git("for-each-ref", "refs/loop/")
        ci.loop("gate", "--trust", team.root, "--since", bots)
        ci.loop("gate", "--trust", team.root, "--report-only")
        ci.loop("gate", "--trust", "0" * 40, status=3)
        ci.loop("gate", status=2)

        runner.loop("sync")
        assert runner.show("fix")["landed_as"] == squashed and runner.show("fix")["worktree"] is None
        assert "Accepted-by: auditor@example.com" in runner.git("notes", "--ref=loop", "show", squashed)
        auditor.git("pull", "-q")
        assert "role owner" in auditor.loop("acknowledge", bots, status=1).stderr
        runner.loop("acknowledge", f"{bots}~..{squashed}")
        runner.loop("sync")
        ci.loop("gate", "--trust", team.root)
        shallow = Home(team.folder / "shallow").clone(team.url, "clone", "--depth=1")
        assert "git fetch --unshallow" in shallow.loop("gate", "--trust", team.root, status=1).stderr


def test_a_clone_never_begins_a_rival_ledger_by_accident(team):
    clone = team.clone("new")
    assert f"git loop init --trust {team.root}" in clone.loop("init", status=1).stderr
    clone.loop("init", "--trust", "1" * 40, status=3)
    clone.git("remote", "set-url", "origin", team.folder / "offline")
    assert "--new-root" in clone.loop("init", status=1).stderr
    assert not clone.git("for-each-ref", "refs/loop/")

    clone.loop("init", "--new-root")
    clone.git("remote", "set-url", "origin", team.url)
    before = records(team.server)
    assert "--rejoin" in clone.loop("sync", status=3).stderr and records(team.server) == before
    assert clone.json("init", "--trust", team.root, "--rejoin")["root"] == team.root
    assert "git loop key show" in clone.loop("start", "fix", "A goal", status=1).stderr


def test_another_clone_resumes_and_lands_what_one_began(team):
    other = team.join("other")
    team.owner.task(
        "fix", "echo half >> src/app.txt", "--check", "grep -c half src/app.txt | grep -q 2", "--max-rounds=1", status=1
    )
    team.owner.loop("sync")
    other.loop("sync")
    other.loop("extend", "fix", "--rounds=1", "--run")
    other.loop("accept", "fix", "--land")
    other.git("push", "-q")
    team.owner.loop("sync")
    assert team.owner.state("fix") == "landed"
    team.owner.loop("fsck")


@pytest.mark.parametrize("objection", ["rework", "block"])
def test_an_acceptance_that_races_with_an_objection_leaves_the_gate_shut(team, objection):
    one, other = team.owner, team.join("other")
    one.task("fix")
    one.loop("sync")
    other.loop("sync")
    one.loop("accept", "fix", "--land")
    other.loop(objection, "fix", "Not like this")
    other.loop("sync")
    assert "not accepted" in one.run("git", "push", status=1).stderr
    other.loop("sync")
    assert one.state("fix") == other.state("fix") == {"rework": "rework", "block": "blocked"}[objection]
    assert team.server.rev("main") != one.rev()


def test_feedback_that_races_with_a_landing_does_not_undo_it(team):
    one, other = team.owner, team.join("other")
    one.task("fix")
    one.loop("sync")
    other.loop("sync")
    other.loop("feedback", "fix", "One more thing")
    other.loop("sync")
    one.loop("accept", "fix", "--land")
    one.git("push", "-q")
    other.loop("sync")
    assert other.state("fix") == "landed" and "One more thing" in other.loop("log", "fix").stdout


def test_two_tasks_made_under_one_name_both_survive(team):
    one, other = team.owner, team.join("other")
    one.task("fix", "echo one > one.txt")
    other.task("fix", "echo other > other.txt")
    other.worktree("fix").write({"draft.txt": "not yet verified\n"})
    one.loop("sync")
    assert "is now fix-" in other.loop("sync").stdout
    one.loop("sync")
    (renamed,) = {task["name"] for task in one.json("status")["tasks"]} - {"fix"}
    assert "one.txt" in other.loop("diff", "fix").stdout and "other.txt" in one.loop("diff", renamed).stdout
    other.loop("verify", renamed)
    other.loop("accept", renamed, "--land")
    assert (other.path / "draft.txt").exists()
    other.loop("fsck")
    one.loop("fsck")


def test_a_bad_record_on_the_remote_is_set_aside_without_force(team):
    one, stranger = team.owner, team.clone("stranger")
    one.task("fix")
    one.loop("sync")
    stranger.git("fetch", "-q", "origin", "refs/loop/tasks/fix")
    forged = stranger.git("commit-tree", "-p", "FETCH_HEAD", "-m", "ACCEPTED", "FETCH_HEAD^{tree}")
    stranger.git("push", "-q", "origin", f"{forged}:refs/loop/tasks/fix")
    assert "set aside" in one.loop("sync").stdout
    team.server.git("merge-base", "--is-ancestor", forged, "refs/loop/tasks/fix")
    other = team.join("other")
    assert other.state("fix") == one.state("fix") == "stopped"
    one.loop("run", "fix")
    one.loop("fsck")


def test_a_remote_that_lost_records_is_reported_and_restored(team):
    one = team.owner
    one.task("fix")
    one.loop("rework", "fix", "Again")
    one.loop("sync")
    whole = records(team.server)
    team.server.git("update-ref", "refs/loop/tasks/fix", "refs/loop/tasks/fix~1")
    team.server.git("update-ref", "-d", "refs/loop/policy")
    one.git("fetch", "--prune", "--all")
    assert "lost or rewound" in one.loop("sync").stdout
    assert records(team.server) == whole == records(one)
    one.git("remote", "set-url", "origin", team.folder / "gone")
    one.loop("sync", status=1)


def test_a_push_takes_its_proof_along_and_nothing_else(team):
    one = team.owner
    one.task("secret-plans", "echo x > plans.txt")
    one.land("fix")
    before = records(team.server)
    one.git("config", "alias.try", "push -qn")
    for dry in (("push", "--dry-run"), ("push", "-n", "origin", "main"), ("try",)):
        one.git(*dry)
    assert records(team.server) == before
    one.git("push", "-q")
    assert team.server.git("for-each-ref", "--format=%(refname)", "refs/loop").split() == [
        "refs/loop/policy",
        "refs/loop/tasks/fix",
        "refs/loop/work/fix",
    ]
    assert team.clone("ci").json("gate", "--trust", team.root)["checked"]
    team.join("other").loop("fsck")


def test_records_ride_on_a_branch_when_the_host_refuses_other_refs(home):
    repo = home.project()
    repo.origin.write(
        {"hooks/update": '#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo "branches only"; exit 1 ;; esac\n'}
    )
    (repo.origin.path / "hooks/update").chmod(0o755)
    root = repo.json("init", "--check", "true")["root"]
    assert "loop-records" in repo.loop("sync").stderr
    repo.land("fix")
    repo.git("push", "-q")
    assert not repo.origin.git("for-each-ref", "refs/loop")
    clone = Home(home.path.parent / "ci").clone(repo.origin)
    clone.loop("gate", "--trust", root)
    repo.loop("sync")
    clone.loop("init", "--trust", root)
    assert "+fixed" in clone.loop("audit", "fix").stdout


def test_records_can_go_to_a_remote_of_their_own(repo, home):
    vault = home.repo("vault.git", "--bare")
    repo.git("remote", "add", "vault", vault.path)
    repo.git("config", "loop.remote", "vault")
    assert "sharing with vault" in repo.loop("sync").stderr
    assert "sharing" not in repo.loop("sync").stderr
    repo.land("fix")
    repo.git("push", "-q")
    assert vault.git("for-each-ref", "refs/loop/tasks") and not repo.origin.git("for-each-ref", "refs/loop")
    assert (
        "no remote holds its ledger" in Home(home.path.parent / "new").clone(repo.origin).loop("init", status=1).stderr
    )


def test_clones_that_sync_at_once_converge(team):
    one, other = team.owner, team.join("other")
    one.loop("start", "shared", "A goal")
    one.loop("sync")
    other.loop("sync")
    for repo, name in ((one, "a"), (other, "b")):
        repo.loop("start", name, "A goal")
        repo.loop("feedback", "shared", f"From {name}")
    racing = [one.spawn("sync"), other.spawn("sync", env={"LANGUAGE": "de", "LC_ALL": "C.UTF-8"})]
    assert [each.wait() for each in racing] == [0, 0], [each.stdout.read() for each in racing]
    one.loop("sync")
    other.loop("sync")
    assert records(one) == records(other) == records(team.server)
    assert sorted(one.show("shared")["feedback"]) == ["From a", "From b"]


@pytest.mark.parametrize("seed", range(SOAK))
def test_any_order_of_writes_and_syncs_converges_and_loses_no_record(team, seed):
    chance, clones = random.Random(seed), [team.owner, team.join("second"), team.join("third")]
    team.owner.task("a", "echo a > a.txt")
    for repo in (*clones, *clones):
        repo.loop("sync")
    written = set()
    for step in range(30):
        repo, name = chance.choice(clones), chance.choice("aab")
        moves = [("sync",)] * 4 + [("start", name, "A goal"), ("feedback", name, f"Note {step}"), ("verify", name)]
        moves += [("accept", name), ("rework", name, "Again"), ("policy", "set", "limits.rounds", str(step + 1))]
        move = chance.choice(moves)
        assert repo.loop(*move, status=None).returncode in ((0,) if move == ("sync",) else (0, 1, 2))
        written |= set(repo.git("rev-list", "--glob=refs/loop/tasks/*", "refs/loop/policy").split())
    for repo in (*clones, *clones[:2]):
        repo.loop("sync")
    states = [
        [(task["name"], task["state"], task["feedback"]) for task in repo.json("status")["tasks"]] for repo in clones
    ]
    assert states[0] == states[1] == states[2]
    for repo in clones:
        assert records(repo) == records(team.server)
        assert written <= set(repo.git("rev-list", "--glob=refs/loop/tasks/*", "refs/loop/policy").split())
        repo.loop("fsck")


def test_a_purged_file_leaves_every_copy_and_the_proofs_stay_good(team):
    one, other = team.owner, team.join("other")
    team.server.loop("init")
    one.land("fix", "echo fixed > src/app.txt", "--check", "echo leaked-$((6 * 7))")
    one.loop("sync")
    other.loop("sync")
    one.git("push", "-q")
    log = next(path for path in one.json("audit", "fix")["evidence"] if path.endswith("task-1.log"))
    blob = one.rev(log)
    other.loop("purge", "fix", log, status=1)
    one.loop("purge", "fix", log)
    other.loop("sync")
    for repo in (one, other, team.server):
        assert blob not in repo.git("rev-list", "--objects", "--all", "--reflog")
    other.loop("fsck")
    one.loop("audit", "fix")
    team.clone("ci").loop("gate", "--trust", team.root)


def test_a_blank_root_pins_nothing_less(team):
    ci = team.clone("ci")
    for command in ("gate", "init"):
        assert "blank" in ci.loop(command, "--trust", "", status=2).stderr
    ci.loop("gate", "--trust", team.root, "--policy", "", status=3)


def test_a_push_carries_its_proof_past_a_name_clash_and_says_what_it_joined(team):
    one, other = team.owner, team.join("other", personal=("owner", "auditor"))
    team.server.loop("init")
    for repo, name in ((one, "one"), (other, "other")):
        repo.git("pull", "-q")
        repo.loop("policy", "set", "protect", "--add", name)
        repo.write({name: "x\n"})
        repo.git("add", name)
        repo.loop("commit", "-m", "Fix typo")
        said = repo.run("git", "push").stderr
    assert "is now fix-typo-" in said and set(other.json("policy", "show")["protect"]) == {"main", "one", "other"}
    team.clone("ci").loop("gate", "--trust", team.root)
    one.git("pull", "-q")
    assert "git loop sync" in one.loop("gate", status=1).stderr


def test_the_records_branch_does_not_publish_a_checkpoint_for_other_branches(team):
    one = team.owner
    one.task("fix")
    one.loop("sync", "--branch")
    one.git("fetch", "-q")
    assert one.git("branch", "-r", "--contains", "loop/fix") == "origin/loop-records"
    assert "not accepted" in one.run("git", "push", "origin", "loop/fix", status=1).stderr


def test_an_acknowledged_commit_is_covered_but_must_still_be_checked(repo):
    repo.commit("Direct", {"x": "x"})
    repo.loop("acknowledge", "HEAD..HEAD~", status=2)
    repo.loop("acknowledge", "HEAD")
    assert not repo.json("gate")["checked"]
    repo.run("git", "push", status=1)
    assert "git loop adopt" in repo.loop("land", status=1).stderr
    assert "test failed" in repo.loop("adopt", "direct", "--land", status=1).stderr
    repo.loop("accept", "direct", "--override", "It was red before", "--land")
    repo.git("push", "-q")


def test_hundreds_of_tasks_arrive_at_once_and_a_bad_one_is_still_set_aside(team):
    one = team.owner
    one.git("gc", "-q")
    grow(one, 210)
    forged = one.git("commit-tree", "-p", "refs/loop/tasks/t7", "-m", "Forged", "refs/loop/tasks/t7^{tree}")
    one.git("tag", "-am", "One", "v1")
    one.git("push", "-q", "--no-verify", "origin", "main", "v1", "refs/loop/*", "^refs/loop/notes")
    team.server.git("fetch", "-q", one.path, f"{forged}:refs/loop/tasks/t7")
    new = one.home.clone(team.url, "new", "--no-local")
    assert "t7: set aside" in new.loop("init", "--trust", team.root).stderr
    assert not (new.path / ".git/refs/loop/tasks/t8").exists() and new.rev("v1^{}") == one.rev()
    assert new.rev("refs/loop/notes^{tree}") == one.rev("refs/loop/notes^{tree}")
    new.git("fsck", "--strict")
    new.loop("fsck")
    new.git("update-ref", "refs/loop/tasks/t8", "refs/loop/tasks/t8~")
    assert new.state("t8") == "broken"
