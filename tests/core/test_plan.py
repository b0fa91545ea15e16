"""What each record does to a task that goes step by step."""

import pytest

from gitloop.core.next_step import at_rest, next_command
from gitloop.core.records import task as r
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import (
    Approved,
    PlanProposed,
    PlanStep,
    Reviewed,
    RolledBack,
    StagesSet,
    Step,
    StepChecked,
)
from tests.support.records import BASE, OTHER, ROOT, WORK, Ledger, began, decided, ended, trial

SAYS = r.Feedback(text="More")
GRAPH = StagesSet(stages=[Step(id="only", mode="reads")], context={}, needs_approval=False)


def plan(steps="ab", **fields):
    return PlanProposed(
        steps=[PlanStep(id=name, action=name) for name in steps], context={}, max_files=2, max_retries=2, **fields
    )


def yes(step=None, commit=None):
    return lambda oid: Approved(proposal=oid, step=step, commit=commit or (WORK if step else BASE), via="script")


def tried(step=1, commit=WORK, **fields):
    return lambda oid: StepChecked(proposal=oid, step=step, base=BASE, commit=commit, files=(), trial=trial(), **fields)


def back(step, commit, proposal=None):
    return lambda oid: RolledBack(proposal=proposal or oid, step=step, base=BASE, commit=commit, discarded=OTHER)


def after(*events):
    ledger = Ledger(stepwise=True)
    proposal = ledger.add(plan())
    for event in events:
        oid = ledger.add(event(proposal) if callable(event) else event)
        proposal = oid if isinstance(event, PlanProposed) else proposal
    return ledger.task()


BAD = tried(problems=("too large",))
ONE = (yes(), tried(), yes(1))
BOTH = (*ONE, tried(2, OTHER), yes(2, OTHER))
WAITS = "its plan must be approved first"


@pytest.mark.parametrize(
    ("events", "state", "reason", "done"),
    [
        ([], "awaiting-approval", WAITS, 0),
        ([yes(commit=WORK)], "awaiting-approval", WAITS, 0),
        ([decided("BLOCKED", reason="No")], "blocked", "No", 0),
        ([decided("REWORK", reason="No")], "rework", "No", 0),
        ([r.Cancelled(reason="No")], "cancelled", "No", 0),
        ([r.Relinked(skills=())], "awaiting-approval", WAITS, 0),
        ([yes()], "open", "", 0),
        ([yes(), SAYS], "open", "", 0),
        ([yes(), BAD], "verify-failed", "step 1 of 2: too large", 0),
        ([yes(), tried()], "awaiting-approval", "step 1 of 2: it changed no file, and passed run test", 0),
        ([yes(), tried(), SAYS], "rework", "it has undelivered feedback", 0),
        ([yes(), tried(), SAYS, yes(1)], "rework", "it has undelivered feedback", 0),
        ([yes(), BAD, yes(commit=WORK)], "verify-failed", "step 1 of 2: too large", 0),
        (ONE, "open", "", 1),
        (BOTH, "open", "", 2),
        ([*BOTH, back(1, BASE)], "open", "", 0),
        ([*BOTH, back(2, WORK)], "open", "", 1),
        ([*BOTH, back(2, BASE), back(1, BASE, ROOT), back(0, OTHER), back(4, OTHER)], "open", "", 2),
        ([*ONE, tried(2, OTHER), back(2, WORK)], "open", "", 1),
        ([*BOTH, plan("abc")], "awaiting-approval", WAITS, 2),
        ([*BOTH, plan("axb")], "awaiting-approval", WAITS, 1),
        ([*BOTH, plan("a")], "awaiting-approval", WAITS, 1),
        ([*ONE, plan("ab")], "awaiting-approval", WAITS, 1),
        ([decided("BLOCKED"), plan()], "awaiting-approval", WAITS, 0),
        ([*BOTH, r.Restarted(base=BASE, commit=BASE)], "awaiting-approval", WAITS, 0),
    ],
)
def test_state_and_progress(events, state, reason, done):
    task = after(*events)
    assert (task.state, task.reason, len(task.steps.done)) == (state, reason, done)


def test_only_the_last_approval_sends_the_task_to_its_verification():
    assert [after(*events).reported_done for events in (ONE, BOTH, [*BOTH, plan()], [*BOTH, tried(3)])] == [
        *(False, True, False, False)
    ]
    assert after(*ONE).steps.summary() == {"kind": "plan", "approved": True, "done": 1, "total": 2}


def test_failures_in_a_row_and_usage_are_counted():
    assert [after(yes(), *tries).streaks.failures for tries in ([BAD, BAD], [BAD, tried()])] == [2, 0]
    used = Usage(input=1, output=2, cost=4)
    review = Reviewed(agent="pi", usage=used)
    assert after(review, review, plan(usage=used)).usage == Usage(input=3, output=6, cost=12)


@pytest.mark.parametrize(
    ("event", "stands"),
    [(ended(changed=False), True), (ended(), False), (r.Moved(base=ROOT, commit=OTHER), False)],
)
def test_a_steps_result_stands_until_the_work_changes(event, stands):
    assert bool(after(yes(), BAD, began(), event).steps.setbacks) == stands


def test_a_plan_takes_the_place_of_a_graph():
    assert Ledger(GRAPH, began()).task().steps.kind == "stages"
    assert Ledger(GRAPH, plan()).task().steps.kind == "plan"


def test_an_approval_that_had_not_seen_an_objection_does_not_count():
    ledger = Ledger(stepwise=True)
    proposal = ledger.add(plan())
    objection = ledger.add(decided("BLOCKED"))
    ledger.add(r.Renamed(name="new"), after=(proposal,))
    ledger.add(r.Joined(), after=(objection, ledger.add(yes()(proposal))))
    assert not ledger.task().steps.approved


@pytest.mark.parametrize(
    ("events", "verb", "rests"),
    [
        ([], "approve", True),
        ([decided("REWORK", reason="No")], "plan", True),
        ([decided("BLOCKED", reason="No")], "approve", True),
        ([yes()], "run", False),
        ([yes(), SAYS], "run", False),
        ([yes(), decided("BLOCKED", reason="No")], "run", False),
        ([yes(), tried()], "approve", True),
    ],
)
def test_what_comes_next_to_a_plan(events, verb, rests):
    task = after(*events)
    assert (next_command(task, task.state), at_rest(task)) == (f"git loop {verb} fix", rests)
