import pytest

from gitloop.core.gate import NOTHING, Update, is_accepted, judge, judge_push
from gitloop.core.proof import Pass
from tests.support.records import History, Trust, policy

CHECKS = {"all": "run all", "src": {"run": "run src", "when": ["src*"]}}


@pytest.fixture
def history():
    history = History()
    history.add("base", src="0", doc="0")
    history.add("code", "base", src="1")
    history.add("words", "code", doc="1")
    return history


@pytest.mark.parametrize(
    ("tip", "known", "passes", "unchecked"),
    [
        ("code", "base", [("run all", "code"), ("run src", "code")], ()),
        ("code", "base", [("run all", "code")], ("src",)),
        ("code", "base", [("run all", "base"), ("run src", "base")], ("all", "src")),
        ("code", "base", [("another", "code")], ("all", "src")),
        ("words", "base", [("run all", "code"), ("run src", "code")], ("all",)),
        ("words", "base", [("run all", "words")], ("src",)),
        ("words", "code", [("run all", "words")], ()),
        ("words", "code", [], ("all",)),
        ("words", "words", [], ()),
    ],
)
def test_each_check_needs_a_pass_on_the_paths_that_it_bears_on(history, tip, known, passes, unchecked):
    history.accept("code", "base", "code", passes=passes)
    history.accept("words", "code", "words", passes=passes)
    judged = judge(history, tip, [known], Trust(policy(checks=CHECKS)))
    assert (judged.unchecked, judged.checked, judged.uncovered) == (unchecked, not unchecked, [])


def test_a_pass_after_another_setup_or_on_a_tree_that_is_missing_is_none(history):
    proof = history.accept("code", "base", "code", passes=[("run all", "code"), ("run src", "words")])
    assert judge(history, "code", ["base"], Trust(policy(checks=CHECKS, setup="make"))).unchecked == ("all", "src")
    assert judge(history, "code", ["base"], Trust(policy(checks=CHECKS))).proofs == [proof]
    del history.trees[history.commit("words").tree]
    assert judge(history, "code", ["base"], Trust(policy(checks=CHECKS))).unchecked == ("src",)


def test_a_check_with_when_applies_unless_every_line_before_has_its_paths_so(history):
    trust = Trust(policy(checks={"src": CHECKS["src"]}))
    history.add("side", "base", note="note")
    history.add("merge", "code", "side", note="note")
    assert judge(history, "merge", ["code"], trust).checked
    assert not judge(history, "merge", ["code", "side"], trust).checked
    assert not judge(history, "base", [], trust).checked


def test_a_tip_that_no_task_covers_may_have_its_pass_from_a_hinted_task_or_any(history):
    trust = Trust(policy(checks={"all": "run all"}), baseline=["code"], acknowledged=["words"])
    history.accept("passing", "gone", "gone", passes=[("run all", "words")])
    assert judge(history, "words", [], trust)[:2] == ({"words": ("acknowledged", None)}, ())
    history.accept("hinted", "gone", "gone", hinted=["words"])
    assert not judge(history, "words", [], trust).checked


@pytest.mark.parametrize(
    ("updates", "faults"),
    [
        ([("heads/main", "base", "code")], [None]),
        ([("heads/release/1", NOTHING, "code")], [None]),
        ([("heads/main", "base", "words")], ["uncovered"]),
        ([("heads/main", "words", "unchecked")], ["unchecked"]),
        ([("heads/main", "code", NOTHING)], ["deleted"]),
        ([("heads/main", "code", "base")], ["rewound"]),
        ([("heads/main", "unknown", "code")], ["rewound"]),
        ([("heads/main", "tag of base", "code")], ["rewound"]),
        ([("heads/side", "base", "words"), ("notes/main", NOTHING, "words"), ("tags/v1", "code", NOTHING)], []),
        ([("tags/v1", NOTHING, "tag of code")], [None]),
        ([("tags/v1", NOTHING, "words")], ["uncovered"]),
        ([("tags/v1", NOTHING, "a blob")], ["no commit"]),
        ([("tags/v1", NOTHING, "words"), ("heads/main", "words", "unchecked")], ["unchecked", None]),
        ([("tags/v1", NOTHING, "words"), ("heads/main", "base", "words")], ["uncovered", None]),
        ([("tags/v1", NOTHING, "unchecked"), ("heads/side", "words", "unchecked")], ["uncovered"]),
    ],
)
def test_what_a_push_may_do(history, updates, faults):
    history.accept("code", "base", "code", passes=[("run all", "code")])
    history.branches["main"] = "code"
    history.accept("unchecked", "words", history.add("unchecked", "words", more="more"))
    trust = Trust(policy(checks={"all": "run all"}, protect=("main", "release/*")))
    pushed = [Update(f"refs/{ref}", old, new) for ref, old, new in updates]
    rulings = list(judge_push(history, pushed, ["base"], trust))
    assert [ruling.fault for ruling in rulings] == faults
    for ruling in rulings:
        assert ruling.update in pushed and bool(ruling.judged.uncovered) == (ruling.fault == "uncovered")
        assert ruling.fault != "unchecked" or ruling.judged.unchecked == ("all",)


@pytest.mark.parametrize(
    ("oid", "task", "accepted"),
    [
        ("words", "fix", True),
        ("signed", "fix", True),
        ("squash", "fix", True),
        ("code", "member", True),
        ("code", "fix", False),
        ("base", "member", False),
        ("later", "member", False),
    ],
)
def test_which_of_an_agents_commits_may_go_to_an_ordinary_branch(history, oid, task, accepted):
    history.add("squash", "base", src="1", doc="1")
    history.add("later", "words", more="more")
    proof = history.accept("fix", "base", "words", signed=frozenset({"signed"}))
    assert is_accepted(history, oid, task, proof) == accepted
    assert is_accepted(history, oid, task, proof._replace(commit="gone")) == (oid == "signed")


@pytest.mark.parametrize(("tip", "checked"), [("code", True), ("merge", True), ("words", False), ("other", False)])
def test_a_waiver_on_a_later_tip_counts_only_while_its_task_made_the_newest_change(history, tip, checked):
    history.add("merge", "code", history.add("side", "base", note="note"), note="note")
    history.add("other", "code", other="other")
    history.accept("code", "base", "code", waived_later=frozenset({Pass("run all", "", history.commit(tip).tree)}))
    history.accept("words", "code", "words")
    assert judge(history, tip, ["side"], Trust(policy(checks={"all": "run all"}))).checked == checked


@pytest.mark.parametrize(("passes", "fault"), [([], "unchecked"), ([("run all", "words")], None)])
def test_what_another_protected_branch_has_needs_no_cover_but_does_need_a_pass(history, passes, fault):
    history.accept("code", "base", "code", passes=passes)
    trust = Trust(policy(checks={"all": "run all"}, protect=("main", "new")))
    moved, made = Update("refs/heads/main", "base", "words"), Update("refs/heads/new", NOTHING, "words")
    tag = Update("refs/tags/v1", "base", "words")
    rulings = list(judge_push(history, [moved, made, tag], ["words"], trust))
    assert [ruling.fault for ruling in rulings] == [fault, None, None]
    assert rulings[0].judged.covers["words"] == ("elsewhere", None)
