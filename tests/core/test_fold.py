"""What each record does to a task."""

import pytest

from gitloop.core.policy import Limits
from gitloop.core.records import task as r
from gitloop.core.records.report import Usage
from gitloop.core.task import Streaks
from tests.support.records import (
    ALICE,
    BASE,
    BOB,
    OTHER,
    ROOT,
    TIP,
    WORK,
    Ledger,
    began,
    checked,
    decided,
    ended,
    files,
    red,
    result,
    trial,
)

SAYS = r.Feedback(text="More")
UNDELIVERED = "it has undelivered feedback"
ACCEPTED = (checked(), decided())
TALKED = (began(), ended(conversation="talk"))
OUTPUT = files("round/job-output.txt")
CHANGES_TESTS = checked(verdict="needs-review", test_changes=("a",))
HALT = r.Halted(state="failed", reason="Why")
SKILL = r.SkillUse(name="s", source="", sha256="")


def advised(decision="REWORK", commit=WORK):
    return r.Advised(agent="pi", decision=decision, commit=commit, reason="No", usage=Usage(input=5))


def moved(**fields):
    return r.Moved(base=ROOT, commit=OTHER, **fields)


def configured(**worker):
    return r.Configured(worker=r.Worker(**worker), limits=Limits(rounds=2))


CASES = [
    ([], {"id": "id", "name": "fix", "state": "open", "base": BASE, "commit": BASE, "clone": "here", "starter": ALICE}),
    ([], {"worker": r.Worker(), "limits": Limits(), "steps": None}),
    ([r.Renamed(name="new"), r.Proposed(url="url")], {"name": "new", "pull_request": "url"}),
    ([r.Purged(paths=("a",), checkpoints=(OTHER,), reason="")], {"purged": {"a"}, "purged_checkpoints": {OTHER}}),
    # Rounds
    (
        [began(3, clone="far")],
        {"state": "running", "reason": "", "rounds": 3, "spent": 1, "agent": "codex", "clone": "far"},
    ),
    ([began(), ended(message="Said")], {"state": "running", "reason": "Said", "reported_done": True, "commit": WORK}),
    ([*TALKED, began(2)], {"reported_done": False, "conversation": "talk", "spent": 2, "last_round": TALKED[1]}),
    ([*TALKED, *TALKED], {"seconds": 4, "usage": Usage(input=2), "conversation_usage": Usage(input=2)}),
    ([*TALKED, began(), ended(conversation="new")], {"conversation": "new", "conversation_usage": Usage(input=1)}),
    ([*TALKED, began(agent="pi")], {"conversation": None}),
    ([*TALKED, began(), ended(outcome="lost-conversation")], {"conversation": None, "streaks": Streaks(errors=1)}),
    ([*TALKED, configured(model="big")], {"conversation": "talk", "limits": Limits(rounds=2)}),
    ([*TALKED, configured(agent="pi")], {"conversation": None, "worker": r.Worker(agent="pi")}),
    ([*TALKED, r.Claimed(clone="here")], {"conversation": "talk", "claim": r.Claimed(clone="here")}),
    ([*TALKED, HALT, r.Claimed(clone="far")], {"conversation": None, "clone": "far", "state": "running"}),
    (
        [*TALKED, began(2), ended(outcome="limit")],
        {"rounds": 1, "spent": 1, "reported_done": False, "streaks": Streaks()},
    ),
    ([*TALKED, began(2), ended(outcome="stopped")], {"rounds": 2, "spent": 1}),
    ([ended(outcome="error"), ended(outcome="timeout")], {"streaks": Streaks(errors=2)}),
    ([ended(outcome="error"), ended(changed=False), ended(changed=False)], {"streaks": Streaks(idle=2)}),
    ([ended(changed=False), ended()], {"streaks": Streaks()}),
    ([red(), HALT], {"state": "failed", "reason": "Why", "streaks": Streaks()}),
    ([ended(evidence=OUTPUT), HALT], {"output": OUTPUT[0]}),
    ([ended(evidence=OUTPUT), began()], {"output": None}),
    ([HALT.model_copy(update={"evidence": OUTPUT})], {"output": OUTPUT[0]}),
    # Verdicts
    ([ended(), red(), red()], {"state": "verify-failed", "reported_done": False, "streaks": Streaks(failures=2)}),
    ([red()], {"reason": "check test failed (exit 1)"}),
    ([red(), checked()], {"state": "verified", "checked": checked(), "verifier": ALICE, "streaks": Streaks()}),
    ([checked(), ended(OTHER)], {"checked": None}),
    ([checked(), ended()], {"checked": checked()}),
    ([SAYS, checked()], {"state": "rework", "reason": UNDELIVERED}),
    ([SAYS, red()], {"state": "verify-failed"}),
    ([*ACCEPTED, checked(evidence=files("new"))], {"state": "accepted", "checked": checked()}),
    ([*ACCEPTED, checked(OTHER)], {"state": "verified", "acceptances": []}),
    ([*ACCEPTED, red()], {"state": "verify-failed", "acceptances": []}),
    ([*ACCEPTED, red(trial=None, problems=("a",))], {"state": "verify-failed"}),
    ([*ACCEPTED, CHANGES_TESTS], {"state": "needs-review"}),
    ([CHANGES_TESTS, decided(allow_test_changes=True), CHANGES_TESTS], {"state": "accepted"}),
    ([red(), decided(waives=("test",)), red()], {"state": "accepted"}),
    ([red(), decided(waives=("test",)), red(trial=trial(result("b", "exit 1")))], {"state": "verify-failed"}),
    # Sending back
    ([*ACCEPTED, SAYS], {"state": "rework", "reason": UNDELIVERED, "rejected": WORK, "acceptances": []}),
    ([red(), SAYS], {"state": "verify-failed", "rejected": None, "streaks": Streaks()}),
    (
        [ended(), decided("REWORK", reason="No")],
        {"state": "rework", "reason": "No", "rejected": WORK, "reported_done": False},
    ),
    ([decided("REWORK")], {"rejected": None}),
    ([*ACCEPTED, decided("BLOCKED")], {"state": "blocked", "rejected": None, "feedback": {}}),
    ([r.Cancelled(reason="Why"), decided("REWORK"), checked()], {"state": "cancelled", "reason": "Why"}),
    (
        [checked(), advised(), advised()],
        {"state": "rework", "rejected": WORK, "advice": advised(), "usage": Usage(input=10)},
    ),
    ([checked(), advised(commit=OTHER)], {"state": "verified", "advice": None}),
    ([checked(), advised("BLOCKED")], {"state": "verified", "rejected": None}),
    ([checked(), advised("ACCEPTED"), checked(OTHER)], {"advice": None}),
    ([checked(), SAYS, checked(OTHER)], {"rejected": WORK}),
    # Moving
    ([ended(), moved()], {"state": "running", "base": ROOT, "commit": OTHER, "reported_done": False, "rejected": None}),
    ([moved(reason="Why\nMore\nStill")], {"state": "rework", "reason": "Why"}),
    ([moved(reason="Why", conflicts=("a",))], {"state": "conflict", "conflicts": ("a",)}),
    ([moved(rejected=True)], {"rejected": OTHER}),
    ([checked(), SAYS, moved()], {"rejected": OTHER}),
    ([*ACCEPTED, moved()], {"state": "stopped", "reported_done": True, "acceptances": []}),
    (
        [
            *TALKED,
            moved(conflicts=("a",), rejected=True),
            ended(outcome="error"),
            ended(),
            r.Restarted(base=TIP, commit=TIP),
        ],
        {"state": "open", "commit": TIP, "spent": 0, "conflicts": (), "reported_done": False, "streaks": Streaks()}
        | {"conversation": None, "last_round": None, "rejected": None},
    ),
    # The rest
    ([*ACCEPTED, r.Repaired()], {"state": "stopped", "checked": None, "reported_done": True}),
    ([HALT, r.Repaired()], {"state": "stopped", "reported_done": False}),
    ([r.Repaired()], {"state": "open"}),
    ([*ACCEPTED, r.Relinked(skills=(SKILL,))], {"state": "stopped", "checked": None}),
    ([r.Relinked(skills=())], {"state": "open"}),
    ([checked(), r.Collected(commit=WORK, tip=TIP, trial=trial())], {"state": "landed", "rewritten": (TIP,)}),
    ([red(), r.Collected(commit=WORK, tip=TIP, trial=trial())], {"state": "verify-failed"}),
    ([checked(), r.Landed(tip=TIP), r.Rechecked(tip=TIP, trial=trial())], {"state": "verified", "rechecks": []}),
    (
        [*ACCEPTED, r.Landed(tip=TIP, rewritten=(TIP,))],
        {"state": "landed", "reason": "", "rewritten": (TIP,), "landed_under": ROOT},
    ),
    ([*ACCEPTED, r.Landed(tip=TIP), began()], {"state": "landed"}),
    (
        [*ACCEPTED, r.Landed(tip=TIP, rewritten=(TIP,)), decided("BLOCKED")],
        {"state": "blocked", "rewritten": (), "landed_under": None},
    ),
]


@pytest.mark.parametrize(("events", "expected"), CASES)
def test_what_records_make_of_a_task(events, expected):
    task = Ledger(*events).task()
    assert {name: getattr(task, name) for name in expected} == expected


def test_steps_say_what_each_record_changed_and_a_link_changes_the_skills():
    ledger = Ledger(r.Relinked(skills=(SKILL,)), checked())
    task = ledger.task()
    assert task.history == list(zip(ledger.entries, [None, "open", "open"], ["open", "open", "verified"], strict=True))
    assert task.started.skills == (SKILL,)


@pytest.mark.parametrize("event", [SAYS, advised(), decided("REWORK", reason="No"), moved(reason="No")])
def test_feedback_waits_until_a_round_or_a_verdict_delivers_it(event):
    ledger = Ledger(checked())
    told = ledger.add(event)
    assert ledger.task().feedback == {told: "More" if event is SAYS else "No"}
    ledger.add(ended(delivered=(told, OTHER)))
    assert ledger.task().feedback == {}
    ledger.add(checked(delivered=(ledger.add(SAYS),)))
    assert (ledger.task().state, ledger.task().rejected) == ("verified", None)


def test_a_landing_counts_only_on_acceptances_that_stand():
    ledger = Ledger(checked())
    accepted = ledger.add(decided())
    ledger.land()
    ledger.land(accepted, OTHER)
    assert (ledger.task().landings, ledger.task().landed_under) == ([], None)
    ledger.land(accepted)
    assert (ledger.task().landings, ledger.task().landed_under) == ([ledger.entries[-1].event], ROOT)


@pytest.mark.parametrize("delay", range(4))
def test_an_acceptance_that_missed_an_objection_does_not_count(delay):
    ledger = Ledger(checked(), decided("BLOCKED"), checked())
    fork = ledger.entries[-1].oid
    ledger.add(decided("BLOCKED"), by=BOB)
    theirs = ledger.add(checked(), by=BOB)
    ledger.add(checked(), after=(fork,))
    for _ in range(delay + 1):
        ledger.add(checked())
    ledger.add(r.Joined(), after=(theirs, ledger.add(decided())))
    assert ledger.task().acceptances == []
    ledger.add(decided())
    assert ledger.task().state == "accepted"


def test_what_led_to_a_landing_comes_before_a_racing_clones_work():
    ledger = Ledger()
    begun = ledger.entries[0].oid
    for event in (*ACCEPTED, r.Landed(tip=TIP)):
        landed = ledger.add(event)
    ledger.add(r.Joined(), after=(landed, ledger.add(r.Cancelled(), after=(begun,))))
    assert ledger.task().state == "landed"


@pytest.mark.parametrize(("judged", "commit"), [(False, OTHER), (True, WORK)])
def test_work_after_a_claim_was_taken_over_is_left_out_unless_it_was_judged(judged, commit):
    ledger = Ledger()
    first = ledger.add(r.Claimed(clone="here"))
    for event in (began(), r.Joined(), r.Joined(), checked(), *[decided("BLOCKED")] * judged):
        ours = ledger.add(event)
    ledger.add(r.Claimed(clone="far"), after=(first,))
    ledger.add(r.Joined(), after=(ours, ledger.add(checked(OTHER))))
    assert (ledger.task().commit, ledger.task().rounds) == (commit, int(judged))


def test_an_acceptance_must_have_seen_every_objection():
    ledger = Ledger(checked())
    fork = ledger.entries[-1].oid
    tips = []
    for reason in ("One", "Another"):
        ledger.add(decided("BLOCKED", reason=reason), after=(fork,))
        ledger.add(r.Feedback(text="Pad"))
        tips.append(ledger.entries[-1].oid)
    for seen in tips:
        side = Ledger()
        side.entries = list(ledger.entries)
        side.add(checked(delivered=tuple(tips)), after=(seen,))
        accepted = side.add(decided())
        side.add(r.Renamed(name="joined"), after=(accepted, *tips))
        assert not side.task().acceptances


def test_rounds_that_the_service_refused_are_not_counted():
    task = Ledger(began(), ended(), began(2), ended(), began(3), ended(outcome="limit")).task()
    assert (task.rounds, task.spent) == (2, 2)


@pytest.mark.parametrize(("obstructed", "is_done", "failures"), [(True, True, 0), (False, False, 1)])
def test_a_failure_that_is_the_sandboxs_asks_for_no_new_round(obstructed, is_done, failures):
    task = Ledger(began(), ended(), red(obstructed=obstructed)).task()
    assert (task.state, task.reported_done, task.streaks.failures) == ("verify-failed", is_done, failures)
