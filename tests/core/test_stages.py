"""What each record does to a task that goes through a graph of stages."""

import pytest

from gitloop.core.next_step import next_command
from gitloop.core.records import task as r
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import DOCS, Approved, StageEnded, StagesSet, Step
from tests.support.records import BASE, OTHER, ROOT, WORK, Ledger, began, checked, decided

STAGES = (
    Step(id="read", mode="reads"),
    Step(id="code", mode="writes", needs=("read",), allowed=(("src/",),), forbidden=("*.lock",)),
    Step(id="docs", mode="writes", needs=("code",), allowed=(DOCS,)),
    Step(id="format", mode="writes", needs=("docs",), commands=("fmt",), allowed=(("src/*.py",),)),
    Step(id="test", mode="checks", needs=("format",), commands=("test",)),
    Step(id="aside", mode="reads"),
)
NAMES = [stage.id for stage in STAGES]
BAD = {"problems": ("bad",)}


def end(stage, commit=WORK, **fields):
    known = {"base": BASE, "commit": commit, "stage": stage, "output": "", "usage": Usage(input=1)}
    return lambda oid: StageEnded(**{"proposal": oid} | known | fields)


def after(*events, stages=STAGES, needs_approval=False):
    ledger = Ledger()
    proposal = ledger.add(StagesSet(stages=stages, context={}, needs_approval=needs_approval))
    for event in events:
        ledger.add(event(proposal) if callable(event) else event)
    return ledger.task()


ALL = [end(name) for name in NAMES]
START, WRITTEN = (BASE, BASE), (BASE, WORK)


@pytest.mark.parametrize(
    ("events", "state", "done", "mark", "failures"),
    [
        ([], "open", [], START, 0),
        ([end("read", proposal=ROOT), end("unknown"), end("code")], "open", [], START, 0),
        ([end("read")], "running", ["read"], START, 0),
        ([end("read", **BAD)], "verify-failed", [], START, 0),
        ([end("read"), end("read", **BAD), began()], "running", ["read"], START, 0),
        ([end("read"), end("code", **BAD), end("code", **BAD), began()], "running", ["read"], START, 2),
        ([*ALL[:2], end("docs", **BAD)], "verify-failed", ["read", "code"], WRITTEN, 1),
        ([*ALL[:2], end("docs", OTHER, **BAD), end("aside")], "running", ["read", "code", "aside"], WRITTEN, 1),
        ([*ALL[:4], end("test", **BAD), end("aside")], "verify-failed", [*NAMES[:4], "aside"], WRITTEN, 1),
        ([*ALL[:4], end("test", **BAD), began()], "running", ["read"], WRITTEN, 1),
        ([*ALL, checked()], "verified", NAMES, WRITTEN, 0),
        ([*ALL[:5], checked()], "running", NAMES[:5], WRITTEN, 0),
        ([*ALL, checked(OTHER), began()], "running", ["read", "aside"], (BASE, OTHER), 0),
        ([*ALL, r.Restarted(base=ROOT, commit=ROOT)], "open", [], (ROOT, ROOT), 0),
        ([*ALL, r.Moved(base=ROOT, commit=OTHER)], "running", NAMES, (ROOT, OTHER), 0),
        ([*ALL, r.Moved(base=ROOT, commit=OTHER, conflicts=("a",))], "running", NAMES, WRITTEN, 0),
    ],
)
def test_which_stages_are_done(events, state, done, mark, failures):
    task = after(*events)
    assert (task.state, list(task.steps.done), task.steps.marks[-1], task.streaks.failures) == (
        state,
        done,
        mark,
        failures,
    )


def test_a_failure_is_told_until_it_is_mended_and_only_the_last_stage_claims_the_task():
    failed = after(end("read", **BAD))
    assert (failed.reason, [each.stage for each in failed.steps.setbacks]) == ("stage read: bad", ["read"])
    assert after(end("read", **BAD), end("read")).steps.setbacks == []
    assert after(*ALL[:4]).steps.missing(WRITTEN) == "these stages have not finished: test, aside"
    assert (after(*ALL[:5]).reported_done, after(*ALL).reported_done, after(*ALL).usage) == (
        False,
        True,
        Usage(input=6),
    )
    assert after(end("read", usage=None), needs_approval=True).state == "awaiting-approval"


def test_what_comes_before_and_after_a_stage_and_what_no_stage_may_write():
    steps = after().steps
    assert [stage.id for stage in steps.before(STAGES[2])] == ["read", "code"]
    assert [stage.id for stage in steps.after(STAGES[1])] == ["docs", "format", "test"]
    assert steps.forbids(["src/a", "src/a.lock", "a.md", "b"]) == ["src/a.lock", "b"]
    assert steps.closing_checks == ["test"]


@pytest.mark.parametrize("names", [("code", "docs", "format"), ("docs", "format"), ("format",)])
def test_work_goes_back_to_an_agent_that_writes_code_if_there_is_one(names):
    stages = [stage.model_copy(update={"needs": ()}) for stage in STAGES if stage.id in names]
    assert after(*map(end, names), stages=stages).steps.writer.id == names[0]


@pytest.mark.parametrize(
    ("stages", "events", "verb"),
    [
        (STAGES[:1], [], "run"),
        (STAGES[:1], [decided("BLOCKED", BASE, reason="No")], "cancel"),
        (STAGES, [decided("BLOCKED", BASE, reason="No")], "run"),
    ],
)
def test_a_blocked_graph_in_which_no_stage_writes_can_only_be_cancelled(stages, events, verb):
    task = after(*events, stages=stages)
    assert next_command(task, task.state) == f"git loop {verb} fix"


def test_only_a_stage_that_writes_moves_the_checkpoint():
    assert [after(*ALL[:count]).commit for count in (1, 2)] == [BASE, WORK]
    assert after(ALL[0]).steps.done["read"].stage == "read"


GATED = (
    Step(id="plan", mode="reads", verdict=True),
    Step(id="code", mode="writes", needs=("plan",)),
    Step(id="review", mode="reads", needs=("code",), verdict=True),
    Step(id="look", mode="reads", needs=("code",), approval=True),
)
REWORK, BLOCKED = ({"verdict": word, **BAD} for word in ("REWORK", "BLOCKED"))
WROTE = [end("plan", BASE), end("code")]


def gated(*events):
    """An event that is a dict approves the latest result."""
    ledger = Ledger()
    proposal = result = ledger.add(StagesSet(stages=GATED, context={}, needs_approval=False))
    for event in events:
        if isinstance(event, dict):
            ledger.add(Approved(**{"proposal": proposal, "commit": WORK, "result": result, "via": "script"} | event))
        elif callable(event):
            result = ledger.add(event(proposal))
        else:
            ledger.add(event)
    return ledger.task()


PASSED = [*WROTE, end("review"), end("look"), {"step": 4}]
NO = r.Feedback(text="No")


@pytest.mark.parametrize(
    ("events", "state", "done", "writer"),
    [
        ([*WROTE, end("review", **REWORK)], "verify-failed", "plan code", "code"),
        ([*WROTE, end("review", **REWORK), end("look")], "verify-failed", "plan code", "code"),
        ([*WROTE, end("review", **REWORK), began()], "running", "plan", "code"),
        ([*WROTE, end("review", **REWORK), {"step": 3}], "verify-failed", "plan code", "code"),
        ([*WROTE, end("review", **REWORK), {"step": 3, "reason": "Fine"}], "open", "plan code review", "code"),
        ([*WROTE, end("review", **BAD), {"step": 3, "reason": "Fine"}], "verify-failed", "plan code", "code"),
        ([*WROTE, end("review", **BLOCKED)], "awaiting-approval", "plan code", "code"),
        ([*WROTE, end("review", **BLOCKED), NO, {"step": 3, "reason": "Fine"}], "rework", "plan code", "code"),
        ([end("plan", BASE, **REWORK)], "awaiting-approval", "", None),
        ([end("plan", BASE, **REWORK), NO], "rework", "", "code"),
        ([*WROTE, end("look"), end("review")], "awaiting-approval", "plan code review", "code"),
        ([*WROTE, end("look"), {"step": 4, "result": OTHER}], "awaiting-approval", "plan code", "code"),
        ([*WROTE, end("look"), r.Moved(base=ROOT, commit=OTHER)], "open", "plan code", "code"),
        ([*PASSED, checked()], "verified", "plan code review look", "code"),
        ([*PASSED, checked(OTHER)], "open", "plan code review look", "code"),
        ([*PASSED, end("code", OTHER), checked(OTHER)], "open", "plan code", "code"),
    ],
)
def test_a_verdict_or_an_approval_holds_up_the_graph(events, state, done, writer):
    task = gated(*events)
    steps = task.steps
    assert (task.state, list(steps.done), steps.writer and steps.writer.id) == (state, done.split(), writer)


def test_only_a_person_can_put_another_graph_in_place_of_one_with_gates():
    free = StagesSet(stages=STAGES, context={}, needs_approval=False)
    assert [gated(*graphs).state for graphs in ([free], [free, free])] == ["awaiting-approval"] * 2
    assert after(free).state == "open"
