import pytest

from gitloop.core.proof import Pass, Proof, carries, covered_by, covers, proof_of
from gitloop.core.records import task as r
from tests.support.records import (
    ALICE,
    BASE,
    BOB,
    OTHER,
    TIP,
    TREE,
    WORK,
    History,
    Ledger,
    checked,
    decided,
    policy,
    red,
    result,
    trial,
)


@pytest.fixture
def history():
    """main has moved on from `base`. The task `fix` changes x and adds y."""
    history = History()
    history.add("base", x="old")
    history.add("fix", "base", x="new", y="new")
    history.add("main", "base", other="other")
    history.accept("fix", "base", "fix", landed=frozenset({"landed"}))
    return history


def how(history, tip, known="main", acknowledged=()):
    found = covers(history, history.between(tip, [known]), frozenset(acknowledged))
    return {oid: cover and (cover.how, cover.proof and cover.proof.task) for oid, cover in found.items()}


FIX = {"x": "new", "y": "new"}


@pytest.mark.parametrize(
    ("name", "edits", "cover"),
    [
        ("landed", FIX, ("landing", "fix")),
        ("squashed", FIX, ("content", "fix")),
        ("landed", FIX | {"more": "more"}, None),
        ("landed", {"x": "new"}, None),
        ("landed", FIX | {"other": None}, None),
        ("empty", {}, None),
    ],
)
def test_a_commit_is_covered_by_its_content_and_not_by_being_named(history, name, edits, cover):
    assert how(history, history.add(name, "main", **edits)) == {name: cover}


def test_a_change_that_is_there_already_covers_no_empty_commit_but_an_empty_one_does(history):
    history.add("same", "main", **FIX)
    history.add("empty", "same")
    assert carries(history, history.commit("empty"), history.proofs[0]) == []
    history.accept("nothing", "base", history.add("nothing", "base"))
    assert how(history, "empty", "same") == {"empty": ("content", "nothing")}


def test_nothing_covers_a_conflict_a_root_or_a_change_whose_commits_are_missing(history):
    history.add("clash", "main", x="other")
    history.add("resolved", "clash", **FIX)
    assert how(history, "resolved", "clash") == {"resolved": None}
    assert how(history, history.add("root", **FIX)) == {"root": None}
    history.proofs[:] = [history.proofs[0]._replace(base="gone"), history.proofs[0]._replace(commit="gone")]
    assert how(history, history.add("landed", "main", **FIX)) == {"landed": None}


def test_signed_and_acknowledged_commits_need_no_content(history):
    history.add("one", "main", a="a")
    history.add("two", "one", b="b")
    history.add("three", "two", c="c")
    history.accept("old", "gone", "gone", signed=frozenset({"one", "two", "elsewhere"}), landed=frozenset({"two"}))
    expected = {"three": ("acknowledged", None), "two": ("landing", "old"), "one": ("content", "old")}
    assert how(history, "three", acknowledged=["three"]) == expected


def test_a_hint_picks_among_tasks_with_the_same_change(history):
    history.accept("twin", "base", "fix", hinted=[history.add("squashed", "main", **FIX)])
    assert how(history, "squashed", acknowledged=["squashed"]) == {"squashed": ("content", "twin")}


def test_a_merge_is_covered_only_if_it_is_clean_and_has_two_related_parents(history):
    history.add("clean", "main", "fix", **FIX)
    assert how(history, "clean") == {"clean": ("merge", None), "fix": ("content", "fix")}
    history.add("root")
    for name, parents, edits in (
        ("evil", ["fix"], FIX | {"more": "more"}),
        ("ours", ["fix"], {}),
        ("octopus", ["fix", "base"], FIX),
        ("unrelated", ["root"], {}),
    ):
        assert how(history, history.add(name, "main", *parents, **edits))[name] is None


@pytest.fixture
def ranged(history):
    """An adopted range that opens a door, and shuts it."""
    history.add("a", "base", a="a")
    history.add("open", "a", door="open")
    history.add("shut", "open", door=None, z="z")
    history.proofs.clear()
    history.accept("range", "base", "shut", adopted=True)
    return history


def rebase(history, onto, *edits):
    for each in edits:
        onto = history.add(f"{onto}+", onto, **each)
    return onto


RANGE = [{"a": "a"}, {"door": "open"}, {"door": None, "z": "z"}]


def test_a_range_is_covered_as_it_was_merged_rebased_or_squashed(ranged):
    ranged.hints[ranged.add("merge", "main", "shut", a="a", z="z")] = ranged.proofs
    squash = ranged.add("squash", "main", a="a", z="z")
    for tip, count in (("shut", 3), ("merge", 4), (squash, 1), (rebase(ranged, "main", *RANGE), 3)):
        assert list(how(ranged, tip).values()) == [("content", "range")] * count
    assert how(ranged, ranged.add("evil", "main", "shut", a="a"))["evil"] is None


@pytest.mark.parametrize(
    ("edits", "covered"),
    [
        (RANGE[:2], [False, False]),
        (RANGE[1:], [False, False]),
        ([*RANGE[:2], {"more": "more"}, RANGE[2]], [False] * 4),
        ([RANGE[0], {"door": "wide"}, RANGE[2]], [False] * 3),
        ([*RANGE, {"more": "more"}], [False, True, True, True]),
    ],
)
def test_only_the_whole_range_is(ranged, edits, covered):
    assert [cover is not None for cover in how(ranged, rebase(ranged, "main", *edits)).values()] == covered


def test_the_commits_of_a_task_that_was_not_adopted_are_covered_only_as_one(ranged):
    ranged.proofs[0] = ranged.proofs[0]._replace(adopted=False)
    assert set(how(ranged, "shut").values()) == {None}


def test_a_rebase_may_drop_what_is_there_already_and_a_merge_that_changed_nothing(ranged):
    ranged.add("has a", "main", a="a")
    assert list(how(ranged, rebase(ranged, "has a", *RANGE[1:]), "has a").values()) == [("content", "range")] * 2
    for name, more, covered in (("plain", {}, True), ("evil", {"more": "more"}, False)):
        ranged.add(f"{name} merge", "a", "main", other="other", **more)
        ranged.proofs.clear()
        ranged.accept(name, "main", ranged.add(name, f"{name} merge", z="z"), adopted=True)
        ranged.add(onto := f"onto {name}", "main", newer="newer")
        assert all(how(ranged, rebase(ranged, onto, {"a": "a"}, {"z": "z"}), onto).values()) == covered


REVERT = {"x": "old", "y": None}


@pytest.mark.parametrize("first", ["landed", "squashed", "fix", "signed"])
def test_an_acceptance_covers_one_landing(history, first):
    history.proofs[0] = history.proofs[0]._replace(signed=frozenset({"signed"}))
    if first != "fix":
        history.add(first, "main", **FIX, **{"driver": "made"} if first == "signed" else {})
    history.add("revert", first, **REVERT)
    history.add("side", "base", side="side")
    history.add("pull", "revert", "side", side="side")
    history.add("unrelated", "pull", more="more")
    assert how(history, history.add("again", "unrelated", **FIX), "unrelated") == {"again": None}


def test_nor_does_a_range_come_back_rebased_or_merged(ranged):
    ranged.add("revert", ranged.add("squash", "main", a="a", z="z"), a=None, z=None)
    assert not any(how(ranged, rebase(ranged, "revert", *RANGE), "revert").values())
    assert how(ranged, ranged.add("merge", "revert", "shut", a="a", z="z"), "revert")["merge"] is None


def test_another_tasks_landing_of_the_same_change_does_not_use_it_up(history):
    history.add("revert", history.add("first", "main", **FIX), **REVERT)
    history.add("second", "revert", **FIX)
    history.hints["second"] = history.proofs[:1]
    unrelated = history.accept("unrelated", "base", "main")
    for hints in ([history.proofs[0]], [unrelated]):
        history.hints["first"] = hints
        assert how(history, "second", "revert") == {"second": None}
    history.accept("twin", "base", "fix", hinted=["first"])
    assert how(history, "second", "revert") == {"second": ("content", "fix")}


def test_a_change_made_after_a_revert_has_its_own_landing(history):
    history.add("revert", history.add("first", "main", **FIX), **REVERT)
    history.accept("redo", "revert", history.add("redo", "revert", **FIX))
    history.add("newer", "revert", newer="newer")
    assert how(history, history.add("second", "newer", **FIX), "newer") == {"second": ("content", "redo")}


@pytest.mark.parametrize("swapped", [False, True])
@pytest.mark.parametrize(("later", "covered"), [(REVERT, False), ({"more": "more"}, True)])
def test_a_second_copy_may_be_merged_in_unless_that_brings_the_change_back(history, later, covered, swapped):
    history.add("later", history.add("landed", "main", **FIX), **later)
    ours, theirs = ("fix", "later") if swapped else ("later", "fix")
    tree = history.merged(*(history.commit(each).tree for each in ("base", ours, theirs)))
    history.add("merge", ours, theirs, **history.trees[tree])
    assert (how(history, "merge", "later")["merge"] is not None) == covered
    assert how(history, "merge", "later", ["merge"])["merge"] == ("merge" if covered else "acknowledged", None)


def accepted(*more, first=None, **decision):
    ledger = Ledger(first or checked())
    ledger.acceptance = ledger.add(decided(**decision))
    for event in more:
        ledger.add(event)
    return ledger


def test_what_a_proof_holds():
    ledger = accepted(first=checked(adopted=True), via="agent")
    ledger.land(ledger.acceptance)
    ledger.add(r.Rechecked(tip=TIP, trial=trial(result("lint"), tree=TIP, setup="make")))
    passes = {Pass("run test", "", TREE), Pass("run test", "", OTHER), Pass("run lint", "make", TIP)}
    assert proof_of(ledger.task(), policy()) == Proof(
        task="fix",
        base=BASE,
        commit=WORK,
        adopted=True,
        landed={TIP},
        signed=set(),
        passes=passes,
        waived_later=set(),
        accepted_by=(ALICE.person,),
        agent_decided=True,
        override=None,
        target="main",
        rewritten=set(),
        heard=None,
        worker=None,
        checks=(("test", "passed"),),
    )
    ledger.add(r.Landed(tip=TIP))
    assert proof_of(ledger.task(), policy()) and not proof_of(ledger.task(), policy(acceptances=2))


@pytest.mark.parametrize("ledger", [Ledger(), Ledger(checked()), accepted(decided("BLOCKED")), accepted(r.Cancelled())])
def test_there_is_none_without_a_standing_acceptance(ledger):
    assert proof_of(ledger.task(), policy()) is None


def test_a_failure_counts_as_a_pass_only_for_the_command_that_was_waived():
    failing = trial(
        result(outcome="exit 1"), result("lint", "exit 1"), result(command="new", outcome="exit 1"), tree=TIP
    )
    proof = proof_of(
        accepted(r.Rechecked(tip=TIP, trial=failing), first=red(), waives=("test",), reason="Why").task(), policy()
    )
    assert proof.passes == {Pass("run test", "", TREE)} and proof.waived_later == {Pass("run test", "", TIP)}
    assert proof.override == f"test waived by {ALICE.person}: Why"


def test_a_format_1_pass_holds_under_the_checks_and_setup_that_it_names():
    then = policy(setup="make", checks={"test": "run test"})
    task = accepted(first=checked(trial=trial(setup=None, suite=then.suite))).task()
    assert proof_of(task, then).passes == {Pass("run test", "make", TREE)}
    assert proof_of(task, policy(checks={"test": "run test"})).passes == set()
    assert then.suite == "d4d10beb0f657e7d24f2e482c1b63edddb81f78756896bf2e92f0e4aa6ea533d"


def test_only_an_old_landing_or_a_quorum_of_its_auditors_signs_for_a_commit():
    ledger = accepted()
    ledger.land(ledger.acceptance, commits=(BASE,), old_rules=True)
    ledger.land(ledger.acceptance, commits=(TREE,), old_rules=True)
    ledger.add(r.MergeAccepted(commit=WORK, commits=(TIP,)))
    ledger.add(r.MergeAccepted(commit=WORK, commits=(OTHER,)), by=BOB)
    ledger.add(r.MergeAccepted(commit=OTHER, commits=(WORK,)))
    assert proof_of(ledger.task(), policy()).signed == {BASE, TREE, TIP}
    ledger.add(decided(), by=BOB)
    assert proof_of(ledger.task(), policy(acceptances=2)).signed == {BASE, TREE}
    ledger.add(r.MergeAccepted(commit=WORK, commits=(TIP,)), by=BOB)
    assert proof_of(ledger.task(), policy(acceptances=2)).signed == {BASE, TREE, TIP}
    for event in (decided("BLOCKED"), checked(), decided()):
        ledger.add(event)
    assert proof_of(ledger.task(), policy()).signed == set()


def test_a_merge_cannot_bring_back_an_undone_change_from_commits_that_are_not_judged(history):
    history.add("revert", history.add("first", "main", **FIX), **REVERT)
    history.add("merge", "revert", history.add("copy", "base", **FIX), **FIX)
    assert covers(history, ["merge"], frozenset()) == {"merge": None}


def test_a_rebased_range_skips_no_commit_that_still_changes_something(ranged):
    tip = rebase(ranged, "main", {"a": "a"}, {"z": "z"})
    assert not all(how(ranged, tip).values())


@pytest.mark.parametrize("swapped", [False, True])
def test_a_landing_at_the_tip_of_an_adopted_range_keeps_its_own_task(history, swapped):
    history.add("landed", history.add("theirs", "main", more="more"), **FIX)
    proofs = [history.proofs[0], history.accept("range", "main", "landed", adopted=True)]
    history.hints["landed"] = proofs[::-1] if swapped else proofs
    assert how(history, "landed") == {"landed": ("landing", "fix"), "theirs": ("content", "range")}


def test_a_landing_that_was_reverted_cannot_be_used_again_by_a_commit_or_a_merge(history):
    history.add("undone", history.add("squashed", "main", **FIX), x="old", y=None)
    history.add("again", "undone", **FIX)
    history.add("merge", "undone", "fix", **FIX)
    history.add("first", "main", "fix", **FIX)
    proof = history.proofs[0]._replace(adopted=True)
    used = {name: not covered_by(history, history.commit(name), proof) for name in ("again", "merge", "first")}
    assert used == {"again": True, "merge": True, "first": False}


def test_a_task_that_was_sent_back_or_never_checked_proves_nothing():
    assert proof_of(Ledger().task(), policy()) is None
    assert proof_of(Ledger(checked(), decided(), decided("BLOCKED")).task(), policy()) is None
