import pytest

from gitloop.core import sharing
from gitloop.core.records import task as r
from gitloop.core.records.steps import Approved, PlanProposed, PlanStep, StepChecked
from tests.support.records import (
    BASE,
    OTHER,
    ROOT,
    TIP,
    TREE,
    WORK,
    Ledger,
    began,
    checked,
    decided,
    ended,
    files,
    red,
    trial,
)


def two_rounds():
    first = ended(OTHER, evidence=files("1/prompt.md", "1/report.json"))
    second = ended(evidence=files("2/prompt.md", "2/report.json", "2/job-output.txt", "2/purged"))
    events = began(), first, red(OTHER, evidence=files("red/diff")), began(2), second
    return Ledger(*events, r.Purged(paths=("2/purged",), reason=""), evidence=files("brief/a"))


def test_only_the_current_round_may_go():
    ledger = two_rounds()
    assert sharing.files(ledger.task()) == {"brief/a"}
    ledger.add(checked(evidence=files("green/diff")))
    advice = {"agent": "pi", "decision": "ACCEPTED", "reason": "", "usage": {}}
    ledger.add(r.Advised(commit=WORK, evidence=files("audit/prompt.md", "audit/answer.md"), **advice))
    accepted = ledger.add(decided(manifest=ledger.task().checked.manifest))
    ledger.land(accepted, evidence=files("landing/log"))
    ledger.add(r.Rechecked(tip=TREE, trial=trial(), evidence=files("recheck/log")))
    task = ledger.task()
    assert (sharing.commits(task), sharing.superseded(task)) == ({BASE, WORK, TIP, TREE}, {OTHER})
    assert sharing.files(task) == {"brief/a", "green/diff", "audit/answer.md", "landing/log", "recheck/log"}


def test_nothing_of_a_cancelled_task_does():
    task = Ledger(checked(OTHER), checked(base=ROOT, evidence=files("green/diff")), r.Cancelled()).task()
    assert (sharing.commits(task), sharing.files(task), sharing.superseded(task)) == (set(), set(), {WORK, OTHER})


def test_a_verdict_lists_a_prompt_only_if_it_quotes_no_earlier_round():
    assert sharing.round_evidence(two_rounds().task()) == files("2/report.json")
    first = Ledger(began(), ended(evidence=files("1/prompt.md", "1/job-output.txt", "1/in/job-output.txt")))
    assert sharing.round_evidence(first.task()) == files("1/prompt.md", "1/in/job-output.txt")
    assert sharing.round_evidence(Ledger().task()) == ()


def test_a_collected_task_shares_its_commit_on_the_features_branch():
    stray, collected = (
        r.Collected(commit=commit, tip=tip, trial=trial()) for commit, tip in ((OTHER, TREE), (WORK, TIP))
    )
    assert sharing.commits(Ledger(checked(), stray, collected).task()) == {BASE, WORK, TIP}


@pytest.mark.parametrize("finished", [False, True])
def test_approved_steps_go_only_while_the_plan_is_under_way(finished):
    ledger = Ledger(stepwise=True)
    steps = [PlanStep(id=name, action=name) for name in "ab"]
    plan = ledger.add(PlanProposed(steps=steps, context={}, max_files=1, max_retries=1, evidence=files("plan/file")))
    ledger.add(Approved(proposal=plan, commit=BASE, via="script"))
    for step, commit in ((1, OTHER), (2, WORK)):
        facts = {"proposal": plan, "step": step, "commit": commit}
        ledger.add(StepChecked(base=BASE, files=(), evidence=files(f"{step}/diff"), **facts))
        if step == 1 or finished:
            ledger.add(Approved(via="script", **facts))
    assert sharing.superseded(ledger.task()) == ({OTHER} if finished else set())
    assert sharing.files(ledger.task()) == ({"plan/file"} if finished else {"plan/file", "2/diff"})
