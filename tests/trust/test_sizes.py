"""Input past a limit is refused in bounded memory. How quickly is for the benchmark."""

import json
import sys

import pygit2
import pytest

from gitloop.core.policy import parse
from gitloop.ledger import signed_commits
from gitloop.ledger.project import Project
from tests.support import tamper
from tests.support.repo import BIN, FIX

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")

TASK = "refs/loop/tasks/fix"


def capped(repo, *args, **how):
    """Half a gigabyte for us, and for each program that we start."""
    return repo.run("sh", "-c", 'ulimit -v 524288 && exec "$0" "$@"', BIN / "git-loop", *args, **how)


def chain(repo, parent, count, message):
    """Unsigned commits on top of `parent`."""
    stream = "".join(
        f"commit refs/flood\ncommitter x <x> {number} +0000\ndata {len(message)}\n{message}\n"
        + f"from {parent}\n" * (not number)
        for number in range(count)
    )
    repo.git("fast-import", "--quiet", "--force", stdin=stream)
    return repo.rev("refs/flood")


def test_what_a_person_or_a_worker_gives_is_refused_or_cut_at_its_limit(repo):
    with open(huge := repo.home.path / "huge", "wb") as file:
        file.truncate(4 << 30)
    assert "100,000 characters" in capped(repo, "start", "a", "x" * 100_001, status=2).stderr
    assert "1,048,576 characters" in capped(repo, "start", "a", "Goal", "--brief", huge, status=2).stderr
    assert "20 MiB" in capped(repo, "start", "a", "Goal", "--attach", huge, status=2).stderr
    assert repo.git("for-each-ref", "refs/loop/tasks") == ""

    flood = """printf '{"status": "done", "summary": "'; head -c 600000000 /dev/zero | tr '\\0' x; echo '"}'"""
    capped(repo, "start", "fix", "Goal", "--command", f"{FIX}; {flood}", "--max-rounds", "1", "--run", status=1)
    assert "over the limit of 65,536" in repo.git("log", "-p", TASK)
    assert "is longer than" in capped(repo, "decide", "fix", huge, status=2).stderr


def test_a_huge_record_or_ledger_breaks_only_its_task_and_is_set_aside(repo):
    repo.loop("start", "fix", "Goal")
    good, key = repo.rev(TASK), tamper.our_key(repo.home, "machine")
    wide = tamper.tree_with(repo, good, "record.json", json.dumps({"format": 1, "x": "x" * (5 << 20)}))
    deep = tamper.tree_with(repo, good, "record.json", "[" * 100_000)
    for tip, said in (
        (tamper.signed_with(repo, key, wide, good), "larger than 4 MiB"),
        (tamper.signed_with(repo, key, deep, good), "nested too deeply"),
        (chain(repo, good, 6, "x" * (3 << 20)), "past the limit"),
        (chain(repo, good, 10_001, "x"), "past the limit"),
    ):
        repo.git("update-ref", TASK, tip)
        assert said in capped(repo, "fsck", status=3).stdout
    capped(repo, "fsck", "--repair")
    assert repo.state("fix") == "open"


def test_a_flood_cannot_push_good_records_out_of_reach(repo, monkeypatch):
    repo.loop("start", "fix", "Goal")
    project, good = Project(repo.path), repo.rev(TASK)
    flood = chain(repo, repo.rev(), 20, "x")
    tip = tamper.signed_with(repo, tamper.our_key(repo.home, "machine"), f"{good}^{{tree}}", flood, good)
    monkeypatch.setattr(signed_commits, "CHAIN_COMMITS", 10)
    read = dict(signed_commits.ancestry(project.store, tip, project.trust.knows))
    assert isinstance(read[good], signed_commits.Signed) and len(read) < 15


def test_a_nested_policy_and_evidence_that_names_a_billion_files_are_refused(repo):
    repo.loop("start", "fix", "Goal")
    repo.loop("sync")
    repo.origin.loop("init", "--server", "--trust", repo.rev("refs/loop/policy"))
    objects = pygit2.Repository(repo.origin.path)
    inner, mode = objects.create_blob(b""), 0o100644
    for _ in range(9):
        folder = objects.TreeBuilder()
        for name in "0123456789":
            folder.insert(name, inner, mode)
        inner, mode = folder.write(), 0o40000
    update = f"{'0' * 40} {repo.origin.git('commit-tree', '-m', 'x', inner)} refs/loop/evidence/fix\n"
    assert "over 100,000 files" in capped(repo.origin, "hook", "pre-receive", stdin=update, status=3).stderr

    policy = "refs/loop/policy"
    nested = tamper.tree_with(repo, policy, "policy.toml", "a = " + "[" * 100_000)
    repo.git("update-ref", policy, tamper.signed_with(repo, tamper.our_key(repo.home, "personal"), nested, policy))
    assert "cannot be trusted" in capped(repo, "status", status=3).stderr


def test_a_key_of_many_parts_and_a_nested_hook_event_are_refused(home):
    for part in ("a", '"a\\""', " 'a' "):
        with pytest.raises(ValueError, match="more than 64 parts"):
            parse(".".join([part] * 100_000) + " = 1")
    assert "only an agent" in capped(home.repo("any"), "agent-hook", "claude", stdin="[" * 100_000, status=1).stderr


def test_a_huge_file_stays_in_the_worktree_and_a_huge_diff_is_cut(repo):
    worker = (
        f'{FIX}; truncate -s 4G huge; for n in 1 2 3; do yes "$(printf %0999d $n)" | head -c 7000000 > $n.txt; done'
    )
    done = capped(repo, "start", "fix", "Goal", "--command", worker, "--max-rounds", "1", "--run", status=1)
    assert "huge is larger than 100 MiB" in done.stdout
    assert (repo.worktree("fix").path / "huge").stat().st_size == 4 << 30
    assert "only the beginning of the diff" in capped(repo, "audit", "fix", status=None).stdout
