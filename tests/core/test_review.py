import pytest

from gitloop.core import criteria, review
from gitloop.core.records import task as r
from tests.support.records import (
    ALICE,
    BASE,
    BOB,
    CAROL,
    OTHER,
    WORK,
    Ledger,
    began,
    checked,
    decided,
    ended,
    files,
    policy,
    red,
    result,
    trial,
)

CHANGES_TESTS = checked(verdict="needs-review", test_changes=("one", "two"))
TWO_FAILURES = red(trial=trial(result("a", "exit 1"), result("b", "exit 2")))
NO_CHECKPOINT = "it is {}, with no verified checkpoint"


@pytest.mark.parametrize(
    ("events", "decision", "obstacle"),
    [
        ([checked()], {}, None),
        ([checked()], {"agent": "claude"}, None),
        ([], {}, NO_CHECKPOINT.format("open")),
        ([checked(), began()], {}, NO_CHECKPOINT.format("running")),
        ([checked(), decided("BLOCKED")], {}, NO_CHECKPOINT.format("blocked")),
        ([checked(), r.Cancelled()], {}, NO_CHECKPOINT.format("cancelled")),
        ([checked(), r.Feedback(text="No")], {}, "it has undelivered feedback"),
        ([checked(OTHER)], {}, "its checkpoint is now 3333333"),
        ([checked(evidence=files("log"))], {}, "its checkpoint is now 2222222"),
        ([red(problems=("out of scope",), trial=None)], {"waives": ("test",)}, "out of scope"),
        ([TWO_FAILURES], {"waives": ("a",)}, "check a failed (exit 1); check b failed (exit 2)"),
        ([TWO_FAILURES], {"waives": ("a", "b")}, None),
        ([red(), decided(waives=("test",))], {}, None),
        ([red(), decided(waives=("test",))], {"agent": "claude"}, "an agent may accept only verified work"),
        ([checked(trial=None)], {"agent": "claude"}, "an agent may accept only verified work"),
        ([CHANGES_TESTS], {"agent": "claude", "allow_test_changes": True}, "an agent may accept only verified work"),
        ([CHANGES_TESTS], {"waives": ("test",)}, "its checks alone cannot vouch for it: one; two"),
        ([CHANGES_TESTS], {"allow_test_changes": True}, None),
    ],
)
def test_what_stands_in_the_way_of_an_acceptance(events, decision, obstacle):
    assert review.obstacle(Ledger(*events).task(), decided(**decision)) == obstacle


def test_a_plan_that_is_not_followed_and_a_state_of_rework_do_too():
    assert review.obstacle(Ledger(stepwise=True).task(), decided()) == "it has no plan yet"
    task = Ledger(checked()).task()
    task.state = "rework"
    assert review.obstacle(task, decided()) == NO_CHECKPOINT.format("rework")


@pytest.mark.parametrize(
    ("settings", "deciders", "accepted"),
    [
        ({}, [ALICE], True),
        ({"acceptances": 2}, [ALICE, ALICE], False),
        ({"acceptances": 2}, [ALICE, BOB], True),
        ({}, ["claude"], False),
        ({"agent_auditors": ("claude",)}, ["claude"], True),
        ({"agent_auditors": ("claude", "pi"), "acceptances": 2}, ["claude", "pi"], True),
        ({"agent_auditors": ("claude",), "acceptances": 2}, ["claude", "claude"], False),
        ({"independent_auditor": True}, [ALICE], False),
        ({"independent_auditor": True}, [ALICE, BOB], True),
        ({"independent_auditor": True, "agent_auditors": ("codex",)}, ["codex"], False),
        ({"independent_auditor": True, "agent_auditors": ("claude",)}, ["claude"], True),
    ],
)
def test_whose_acceptances_are_enough(settings, deciders, accepted):
    ledger = Ledger(began(), ended(), checked())
    for each in deciders:
        ledger.add(decided(agent=each)) if isinstance(each, str) else ledger.add(decided(), by=each)
    task = ledger.task(**settings)
    reason = "" if accepted else "policy asks for another auditor's acceptance"
    assert (task.state, task.reason) == ("accepted" if accepted else "verified", reason)


def authors(ledger, **decision):
    task = ledger.task()
    return [key for key in (ALICE, BOB, CAROL) if review.is_author(task, key, decided(**decision), policy())]


@pytest.mark.parametrize(
    ("bobs", "is_author"),
    [
        (began(), True),
        (checked(OTHER), True),
        (checked(), False),
        (r.Configured(worker=r.Worker(agent="pi"), limits={}), True),
        (r.Configured(worker=r.Worker(), limits={"rounds": 99}), False),
        (r.Moved(base=BASE, commit=OTHER), False),
        (r.Feedback(text="More"), False),
        (checked(OTHER, fetched=True), False),
    ],
)
def test_what_makes_a_teammate_an_author(bobs, is_author):
    ledger = Ledger(checked())
    ledger.add(bobs, by=BOB)
    assert authors(ledger) == ([ALICE, BOB] if is_author else [ALICE])


def test_an_author_is_known_by_person_key_or_address_whatever_the_case():
    assert authors(Ledger(checked(authors=("BOB@example.com", CAROL.key)))) == [ALICE, BOB, CAROL]
    assert authors(Ledger(starter=BOB.key)) == [ALICE, BOB]
    ledger = Ledger(checked(fetched=True, authors=(BOB.person, "home@example.com")), by_hand=True)
    assert authors(ledger) == [BOB] and authors(ledger, email="Home@example.com") == [ALICE, BOB, CAROL]
    assert authors(Ledger(checked(), by_hand=True)) == [ALICE]


@pytest.mark.parametrize(
    ("by", "agent", "state"), [(ALICE, None, "verified"), (BOB, None, "accepted"), (ALICE, "codex", "accepted")]
)
def test_an_old_acceptance_keeps_the_old_rule(by, agent, state):
    ledger = Ledger(began(), checked(authors=(BOB.person,)))
    ledger.add(decided(agent=agent), by=by, old_rules=True)
    assert ledger.task(independent_auditor=True, agent_auditors=("codex",)).state == state


def test_an_override_of_the_rules_of_review_waives_the_quorum_too():
    ledger = Ledger(checked(authors=(BOB.person,)), decided(waives=(review.RULES,)))
    assert ledger.task(independent_auditor=True).state == "accepted"
    assert ledger.task(independent_auditor=True, acceptances=2).state == "accepted"


@pytest.mark.parametrize(
    ("addresses", "others"),
    [
        ([], False),
        (["BOB@example.com", CAROL.person], True),
        ([BOB.person, ALICE.person], False),
        (["x@example.com"], False),
    ],
)
def test_whose_commits_are_anothers(addresses, others):
    assert review.are_anothers(addresses, ["Alice@example.com"], policy()) == others


@pytest.mark.parametrize(
    ("decision", "by_agent"), [({}, False), ({"via": "agent"}, True), ({"via": "agent", "confirmed": True}, False)]
)
def test_when_an_agent_decided(decision, by_agent):
    assert review.agent_decided(Ledger(checked(), decided(**decision)).task().acceptances) == by_agent


def test_an_acceptance_is_of_a_verdict_that_its_signer_had_seen():
    """The machine key could otherwise slip in a verdict that measures the same commit from another base."""
    ledger = Ledger()
    begun = ledger.entries[0].oid
    ledger.add(checked())
    ledger.add(r.Joined())
    ledger.add(r.Joined())
    accepted = ledger.add(decided())
    forged = ledger.add(checked(base=OTHER), after=(ledger.add(r.Joined(), after=(begun,)),))
    ledger.add(r.Joined(), after=(accepted, forged))
    assert (ledger.task().base, ledger.task().commit, ledger.task().acceptances) == (OTHER, WORK, [])


@pytest.mark.parametrize(
    ("outcomes", "waived", "status"),
    [
        (["passed", "passed"], False, "covered"),
        (["passed"], True, "covered"),
        (["passed", "exit 1"], False, "uncovered"),
        (["passed", None], False, "uncovered"),
        ([], False, "uncovered"),
        ([], True, "waived"),
    ],
)
def test_when_a_criterion_is_met(outcomes, waived, status):
    assert criteria.status("must", outcomes, waived=waived) == status
    assert criteria.status("wont", outcomes, waived=waived) == "excluded"
    if_passed_before = "waived" if waived else {"covered": "unproven"}.get(status, status)
    assert criteria.status("must", outcomes, waived=waived, passed_before=True) == if_passed_before
    assert criteria.needs_judgement("must", if_passed_before) == (if_passed_before == "unproven")
    assert not criteria.needs_judgement("should", if_passed_before)
    assert criteria.blocks_acceptance("must", status) == (status == "uncovered")
    assert not criteria.blocks_acceptance("should", status)


@pytest.mark.parametrize(
    ("events", "counts"),
    [
        ([decided("BLOCKED", OTHER)], False),
        ([decided("BLOCKED", agent="claude")], True),
        ([decided("REWORK")], False),
        ([decided("REWORK", OTHER)], True),
        ([checked(OTHER), decided("REWORK", OTHER)], False),
        ([checked(OTHER, trial=trial(tree=OTHER)), decided("REWORK", OTHER)], True),
    ],
)
@pytest.mark.parametrize("old_rules", [False, True])
def test_an_agent_does_not_overrule_a_person(events, counts, old_rules):
    ledger = Ledger(*events)
    ledger.add(checked(delivered=(ledger.entries[-1].oid,)))
    ledger.add(decided(agent="claude"), old_rules=old_rules)
    assert bool(ledger.task().acceptances) == (counts or old_rules)


def test_an_agent_is_an_author_of_what_it_started_but_not_of_what_it_only_adopted():
    for by_hand, agent, is_author in ((False, "claude", True), (True, "claude", False), (False, "codex", False)):
        task = Ledger(starter_agent="claude", by_hand=by_hand).task()
        assert review.is_author(task, ALICE, decided(agent=agent), policy()) == is_author


@pytest.mark.parametrize("digest", ["same", "other"])
def test_work_that_a_person_sent_back_is_known_on_another_base(digest):
    def on(commit, sha256):
        diff = r.File(path="0002-verify/diff.patch", sha256=sha256, size=1)
        return checked(commit, trial=trial(tree=commit), evidence=(diff,))

    task = Ledger(on(OTHER, "same"), decided("REWORK", OTHER), on(WORK, digest)).task()
    assert review.needs_a_person(task) is (digest == "same")
