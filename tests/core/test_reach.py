"""Each way to use an acceptance on another branch, or without a code owner."""

import pytest

from gitloop.core import code_owners, review
from gitloop.core.gate import NOTHING, Update, judge, judge_push
from gitloop.core.proof import proof_of
from gitloop.core.records import task as r
from tests.support.records import ALICE, BOB, CAROL, TIP, WORK, History, Ledger, Trust, checked, decided, policy

TRUST = Trust(policy(protect=("main", "release/*")))


@pytest.fixture
def history():
    """`fix` is accepted for main, and has landed there. A release was cut from its very base."""
    history = History()
    history.add("base", api="old", web="old")
    history.accept("fix", "base", history.add("fix", "base", api="new"), landed=frozenset({"landed"}))
    history.branches["main"] = history.add("landed", "base", api="new")
    history.add("copy", "base", api="new")
    return history


def uncovered(history, tip, known="base", branch="release/1"):
    return judge(history, tip, [known], TRUST, branch=branch).uncovered


@pytest.mark.parametrize("tip", ["copy", "fix"])
def test_a_backport_needs_an_acceptance_for_its_branch(history, tip):
    history.hints[tip] = history.proofs[:1]
    history.proofs[0] = history.proofs[0]._replace(rewritten=frozenset({tip}))
    assert judge(history, tip, ["base"], TRUST, branch="release/1").limits[tip].proof.task == "fix"
    assert not uncovered(history, tip, branch="main") and not uncovered(history, tip, branch=None)
    history.accept("other release", "base", "copy", target="release/2")
    assert uncovered(history, tip) == [tip]
    history.accept("backport", "base", "copy", target="release/1")
    assert not uncovered(history, tip)


def test_the_very_commit_may_come_from_its_own_branch_or_go_there_in_the_same_push(history):
    assert not uncovered(history, "landed")
    history.branches["main"] = "base"
    release, main = Update("refs/heads/release/1", NOTHING, "landed"), Update("refs/heads/main", "base", "landed")
    for updates, faults in (([release], ["uncovered"]), ([release, main], [None, None])):
        assert [ruling.fault for ruling in judge_push(history, updates, ["base"], TRUST)] == faults


def test_a_branch_that_is_gone_stands_only_for_the_commits_that_its_records_name(history):
    del history.branches["main"]
    assert [uncovered(history, tip) for tip in ("landed", "copy", "fix")] == [[], ["copy"], ["fix"]]


@pytest.fixture
def owned():
    """main gave `api` an owner. Bob alone accepted `fix`, which began before that."""
    history = History()
    history.add("old", api="old", web="old")
    history.add("main", "old", CODEOWNERS="api alice\nweb bob\n")
    history.accept("fix", "old", history.add("fix", "old", api="new"), heard=frozenset({"bob"}), adopted=True)
    history.accept("web", "main", history.add("web", "main", web="new"), heard=frozenset({"bob"}))
    return history


def through(history, way):
    owners = {"CODEOWNERS": history.trees[history.commit("main").tree]["CODEOWNERS"]}
    if way == "squash":
        return history.add("tip", "main", api="new")
    if way == "merge":
        return history.add("tip", "main", "fix", api="new")
    if way == "swapped, behind other work":
        return history.add("tip", "fix", "web", web="new", **owners)
    history.add("updated", "fix", "main", **owners)
    if way == "as one range":
        history.proofs[0] = history.proofs[0]._replace(commit="updated")
    return history.add("tip", "web", "updated", api="new") if way == "nested" else "updated"


@pytest.mark.parametrize("way", ["squash", "merge", "swapped, behind other work", "updated", "nested", "as one range"])
def test_an_old_base_does_not_get_past_a_code_owner(owned, way):
    tip = through(owned, way)
    for elsewhere in ([], ["fix"]):
        judged = judge(owned, tip, ["main"], TRUST, elsewhere, branch="main")
        assert judged.uncovered and {limit.unheard for limit in judged.limits.values()} == {(("alice",),)}
    for heard in (frozenset({"alice"}), None):
        owned.proofs[0] = owned.proofs[0]._replace(heard=heard)
        assert not uncovered(owned, tip, "main", "main")


def test_nor_does_a_base_of_ones_own_or_a_signed_commit(owned):
    owned.add("unowned", "main", CODEOWNERS=None)
    owned.proofs[0] = owned.proofs[0]._replace(base="unowned", commit=owned.add("edit", "unowned", api="new"))
    assert uncovered(owned, owned.add("squash", "main", api="new"), "main", "main") == ["squash"]
    owned.proofs[1] = owned.proofs[1]._replace(signed=frozenset({owned.add("driver", "main", api="any")}))
    assert uncovered(owned, "driver", "main", "main") == ["driver"]


def test_a_pull_does_not_judge_newer_work_by_older_owners(owned):
    owned.accept("hand over", "main", owned.add("handed", "main", CODEOWNERS="api bob"), heard=frozenset())
    owned.accept("api", "handed", owned.add("api", "handed", api="bob's"), heard=frozenset({"bob"}))
    pull = owned.add("pull", "web", "api", CODEOWNERS="api bob", api="bob's")
    assert not uncovered(owned, pull, "main", "main")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_last_line_that_matches_decides(encoding):
    text = "# Owners\r\n* @All\r\n\r\n/api/ A@x.org @org/api # why\r\ndocs/* @docs\r\n/api/free\r\nmy\\ file @me\r\n"
    owners = {
        "api/deep/x": (("a@x.org", "@org/api"),),
        "api/free": (),
        "docs/a.md": (("@docs",),),
        "docs/deep/a.md": (("@all",),),
        "my file": (("@me",),),
    }
    assert {path: code_owners.groups(text.encode(encoding), [path]) for path in owners} == owners
    assert "UTF-8" in code_owners.in_words(code_owners.groups(text.encode("utf-16"), ["api/free"]))


def test_who_is_awaited_and_who_may_sign_for_a_merge():
    settings = {"code_owners": True, "independent_auditor": True, "teams": {"Org/API": (CAROL.person,)}}
    rules = policy(**settings)
    ledger = Ledger(checked(owners=(("@org/api",),)))
    assert review.awaited(ledger.task(**settings), rules) == {BOB.person, CAROL.person}
    ledger.add(decided(), by=BOB)
    task = ledger.task(**settings)
    assert "@org/api" in task.reason and review.awaited(task, rules) == {CAROL.person} and not proof_of(task, rules)
    ledger.add(decided(), by=CAROL)
    ledger.add(r.MergeAccepted(commit=WORK, commits=(TIP,)), by=BOB)
    proof = proof_of(ledger.task(**settings), rules)
    assert proof.heard == {BOB.person, CAROL.person, "@org/api"} and not proof.signed
    ledger.add(r.MergeAccepted(commit=WORK, commits=(TIP,)), by=CAROL)
    assert proof_of(ledger.task(**settings), rules).signed == {TIP}


def test_an_owners_override_waives_every_rule_of_review():
    settings = {"code_owners": True, "independent_auditor": True, "acceptances": 3, "require_ci": True}
    ledger = Ledger(checked(owners=(("@nobody",),)))
    ledger.add(decided(waives=(review.RULES,), reason="The shop is down"), by=ALICE)
    proof = proof_of(ledger.task(**settings), policy(**settings))
    assert proof.heard is None and proof.passes and "The shop is down" in proof.override


@pytest.mark.parametrize(
    ("text", "path", "owners"),
    [
        (r".*\\.go @bob", "src/deep/a.go", "@bob"),
        (r".*\\.go @bob", "src/ago", ""),
        ("src/.* @bob\n.*go @eve", "src/a.go", "@bob; @eve"),
        ("!docs/.* @bob", "src/a", "@bob"),
        ("!docs/.* @bob", "docs/a", ""),
        ("[a-z]+ @bob", "abc", "@bob"),
        (r"\\pL+ @bob", "any/file", "@bob"),
        ("README.* @bob\nREADME.md @eve\n*.[ch] @c", "README.md", "@eve"),
        ("[The API][2] @bob # why\napi/", "api/a", "@bob"),
        ("[API] @bob\napi/\napi/own @eve", "api/own", "@eve"),
        ("[API] @bob\napi/\n[Docs]\n*.md @eve\nweb/", "api/a.md", "@bob; @eve"),
        ("[API] @bob\napi/\n[Docs]\n*.md @eve\nweb/", "web/a", ""),
    ],
)
def test_expressions_and_sections_give_owners(text, path, owners):
    assert code_owners.in_words(code_owners.groups(text.encode(), [path])) == owners
