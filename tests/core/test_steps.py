"""The fold alone keeps a task from going round its plan, whatever records a clone writes."""

import hashlib
import random

import pytest

from gitloop.core.fold import fold
from gitloop.core.policy import Key, Limits, Policy
from gitloop.core.records import task as r
from gitloop.core.records.envelope import Entry, Record
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import Approved, PlanProposed, PlanStep, RolledBack, StagesSet, Step, StepChecked

KEY = Key(person="dev", key="ssh-ed25519 AAAA", roles=("owner", "auditor", "supervisor", "verifier"))
POLICY = Policy(default_branch="main", protect=("main",), keys=(KEY,))
BASE, WORK, OTHER = "0" * 40, "1" * 40, "2" * 40
RECORD = Record(format=1, tool="", root=BASE, policy=BASE, task="id", time="", kind="", event={})
PLAN = PlanProposed(steps=[PlanStep(id=n, action=n) for n in "abc"], context={}, max_files=2, max_retries=2)
GRAPH = StagesSet(stages=[Step(id="only", mode="reads")], context={}, needs_approval=False)


class Ledger:
    def __init__(self):
        self.entries = []
        facts = {"name": "fix", "goal": "", "target": "main", "base": BASE, "clone": "here", "stepwise": True}
        self.add(r.Started(worker=r.Worker(), limits=Limits(), **facts))
        self.proposal = self.add(PLAN)

    def add(self, event, *parents):
        oid = hashlib.sha1(f"{len(self.entries)} {event}".encode()).hexdigest()
        parents = parents or tuple(entry.oid for entry in self.entries[-1:])
        self.entries.append(Entry(oid, parents, KEY, RECORD, event))
        return oid

    def approval(self, step=None, commit=WORK):
        return Approved(proposal=self.proposal, step=step, commit=commit, via="script")

    def checked(self, step, commit=WORK, **more):
        return StepChecked(proposal=self.proposal, step=step, base=BASE, commit=commit, files=(), **more)

    def honest(self):
        steps = [event for step in (1, 2, 3) for event in (self.checked(step), self.approval(step))]
        return [self.approval(commit=BASE), *steps, verdict(), decision()]

    def after(self, events):
        for event in events:
            self.add(event)
        return fold(self.entries, POLICY)


def verdict(commit=WORK):
    return r.Checked(base=BASE, commit=commit, verdict="verified")


def decision(what="ACCEPTED", commit=WORK):
    return r.Decided(decision=what, commit=commit, manifest=r.digest(()), via="script", waives=("test",))


def test_only_the_whole_chain_of_approvals_leads_to_an_acceptance():
    assert Ledger().after(Ledger().honest()).state == "accepted"
    for left_out in range(7):
        events = Ledger().honest()
        del events[left_out]
        task = Ledger().after(events)
        assert (task.checked, task.acceptances) == (None, [])


@pytest.mark.parametrize(
    "event",
    [PLAN, r.Restarted(base=BASE, commit=BASE), r.Repaired()],
    ids=lambda event: event.kind,
)
def test_approvals_do_not_outlive_what_they_were_given_for(event):
    *approved, checked, accepted = Ledger().honest()
    assert Ledger().after([*approved, event, checked, accepted]).acceptances == []


def test_work_before_the_approval_and_a_graph_in_place_of_the_plan_count_for_nothing():
    ended = r.RoundEnded(base=BASE, commit=WORK, outcome="done", changed=True, usage=Usage(), seconds=1, enforced="")
    task = Ledger().after([r.Claimed(clone="far"), r.RoundBegan(round=1, agent="a", clone="far"), ended, GRAPH])
    assert (task.state, task.rounds, task.commit, task.steps.kind) == ("awaiting-approval", 0, BASE, "plan")


@pytest.mark.parametrize(("conflicts", "state"), [((), "verified"), (("a",), "open")])
def test_only_a_clean_move_onto_a_new_base_keeps_the_approvals(conflicts, state):
    moved = r.Moved(base=OTHER, commit="3" * 40, conflicts=conflicts)
    checked = r.Checked(base=OTHER, commit=moved.commit, verdict="verified")
    assert Ledger().after([*Ledger().honest()[:7], moved, checked]).state == state


@pytest.mark.parametrize("rival", [PLAN.model_copy(update={"max_files": 1}), decision("BLOCKED")], ids=lambda e: e.kind)
@pytest.mark.parametrize("fork", range(1, 11))
def test_revision_or_objection_from_a_racing_clone_leaves_the_gate_shut(rival, fork):
    ledger = Ledger()
    ledger.after(ledger.honest())
    tip = ledger.entries[-1].oid
    ledger.add(r.Joined(), tip, ledger.add(rival, ledger.entries[fork].oid))
    assert ledger.after([]).acceptances == []


def test_no_order_of_records_verifies_a_checkpoint_that_was_not_approved():
    chance, verified = random.Random(6), 0
    for _ in range(300):
        ledger = Ledger()
        noise = [ledger.checked(step, OTHER) for step in (1, 2, 3, 4)]
        noise += [ledger.checked(3, problems=("too large",)), r.Feedback(text="No"), verdict(OTHER)]
        noise += [RolledBack(proposal=ledger.proposal, step=1, base=BASE, commit=BASE, discarded=WORK)]
        events = ledger.honest()
        for event in chance.sample(noise, 2):
            events.insert(chance.randrange(len(events) + 1), event)
        task = ledger.after([*events, verdict(OTHER), decision(commit=OTHER)])
        if task.checked:
            verified += 1
            assert (task.checked.commit, len(task.steps.done)) == (WORK, 3)
    assert 0 < verified < 300
