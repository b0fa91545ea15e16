import pytest

from gitloop.core.limits import halt_before_round, open_round, over_budget
from gitloop.core.next_step import Next, at_rest, next_command, wants_round
from gitloop.core.policy import Limits
from gitloop.core.records import task as r
from gitloop.core.records.report import Usage
from tests.support.records import BASE, Ledger, began, checked, decided, ended, red

ERROR, IDLE = ended(outcome="error", message="It broke"), ended(outcome="in_progress", changed=False)
FAILED = "check test failed (exit 1)"


@pytest.mark.parametrize(
    ("limits", "events", "halt"),
    [
        ({}, [], None),
        ({"errors": 2}, [began(), ERROR], None),
        ({"errors": 1}, [began(), ERROR], ("failed", "the worker failed 1 time in a row: It broke")),
        ({"failures": 1}, [began(), ended(), red()], ("verify-failed", f"1 verification failed in a row: {FAILED}")),
        ({"idle_rounds": 1}, [began(), IDLE], ("failed", "the worker changed nothing in 1 round in a row")),
        (
            {"idle_rounds": 1},
            [began(), IDLE, red()],
            ("verify-failed", f"the worker changed nothing in 1 round in a row: {FAILED}"),
        ),
        ({"rounds": 1}, [began()], None),
        ({"rounds": 1}, [began(), ended()], ("budget-exceeded", "it used its 1 round")),
        ({"rounds": 1}, [began(), ERROR], ("failed", "it used its 1 round: It broke")),
        ({"rounds": 1}, [began(), ended(), red()], ("verify-failed", f"it used its 1 round: {FAILED}")),
        ({"tokens": 1}, [began(), ended()], ("budget-exceeded", "it used its budget of 1 tokens")),
        ({"seconds": 2}, [began(), ended()], ("budget-exceeded", "it used its budget of 2 seconds")),
    ],
)
def test_when_the_driver_halts(limits, events, halt):
    found = halt_before_round(Ledger(*events, limits=Limits(**limits)).task())
    assert (found and (found.state, found.reason.partition("\n")[0])) == halt


@pytest.mark.parametrize(
    ("usage", "seconds", "spent"),
    [
        (Usage(input=8, cost=0.5), 7, None),
        (Usage(input=9), 0, ("it used its budget of 10 tokens", "--tokens 10")),
        (Usage(cost=1), 0, ("it used its budget of $1", "--cost 1")),
        (None, 8, ("it used its budget of 10 seconds", "--seconds 10")),
    ],
)
def test_a_budget_counts_the_round_in_progress(usage, seconds, spent):
    task = Ledger(began(), ended(), limits=Limits(tokens=10, cost=1, seconds=10)).task()
    assert over_budget(task, usage, seconds) == spent


def test_a_round_is_open_until_it_ends():
    ledger = Ledger(began(), r.Feedback(text="A note"))
    assert open_round(ledger.task()) == ledger.entries[1]
    assert open_round(Ledger(began(), ended()).task()) is None and open_round(Ledger().task()) is None


@pytest.mark.parametrize(
    ("start", "events", "command", "rests", "wants"),
    [
        ({}, [], "run fix", False, True),
        ({}, [began(), ended()], "wait fix", False, False),
        ({}, [began(), ended(), r.Feedback(text="A note")], "wait fix", False, True),
        ({}, [began(), ended(), checked()], "audit fix", True, True),
        ({}, [began(), ended(), checked(verdict="needs-review")], "audit fix", True, True),
        ({}, [began(), ended(), checked(), decided()], "land fix", True, True),
        ({}, [red(), decided(waives=("test",), reason="Now")], "land fix", True, True),
        ({}, [began(), ended(), red()], "run fix", False, True),
        ({"limits": Limits(rounds=1)}, [began(), ended(), red()], "extend fix --rounds 5 --run", False, True),
        ({"by_hand": True}, [], "cancel fix", False, True),
        ({"by_hand": True, "follows": "mine"}, [], "verify fix", False, True),
        ({"by_hand": True}, [red()], "verify fix", False, True),
        ({"by_hand": True}, [red(BASE)], "verify fix", False, True),
        ({"stepwise": True}, [], "plan fix", True, True),
    ],
)
def test_what_comes_next(start, events, command, rests, wants):
    task = Ledger(*events, **start).task()
    assert (next_command(task, task.state), at_rest(task), wants_round(task)) == (f"git loop {command}", rests, wants)


def test_a_waiver_that_is_one_acceptance_short_leads_to_an_audit():
    task = Ledger(red(), decided(waives=("test",), reason="Now")).task(acceptances=2)
    assert next_command(task, task.state) == "git loop audit fix"


def test_a_finished_or_broken_task_still_leads_on():
    task = Ledger().task()
    assert [next_command(task, state) for state in ("landed", "cancelled")] == ["git loop log fix", "git loop status"]
    assert str(Next("mend", "git loop fsck --repair")) == "git loop fsck --repair"
