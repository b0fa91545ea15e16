"""How records and policies are read, and how a record reads in `git log`."""

import json

import pytest

from gitloop.base.errors import NewerFormat
from gitloop.core import policy
from gitloop.core.policy import Limits
from gitloop.core.records import envelope
from gitloop.core.records import task as r
from gitloop.core.records.report import Usage
from gitloop.core.records.steps import Approved, PlanProposed, RolledBack, StageEnded, StagesSet, StepChecked
from tests.support import records
from tests.support.records import BASE, ROOT, TIP, WORK, checked, decided, ended, files, red, started, trial

POLICY = """default_branch = "main"
protect = ["main"]
keys = [{ person = "a", key = "ssh-ed25519 A", roles = ["owner"] }]
"""


def test_a_policy_is_read():
    assert policy.parse(POLICY + "# " + "." * 99).protect == ("main",)
    assert policy.parse("format = 1\n" + POLICY).format == 1
    with pytest.raises(NewerFormat):
        policy.parse("format = 99\nunknown = 1\n" + POLICY)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a." * 64 + "a = 1", "a key has more than 64 parts"),
        ("a = " + "[" * 9999, "it is nested too deeply"),
        (POLICY + "limits.rounds = 0", "limits.rounds: Input should be greater than 0"),
        (
            POLICY.replace("owner", "auditor"),
            "keys: no key has the role owner, so nobody could change the policy again",
        ),
    ],
    ids=range(4),
)
def test_a_bad_policy_is_refused_with_its_cause(text, complaint):
    with pytest.raises(ValueError) as refused:
        policy.parse(text)
    assert str(refused.value) == complaint


@pytest.mark.parametrize(
    ("data", "complaint"), [(b"[" * 99999, "^it is nested too deeply$"), (b"[]", "^format: expected 2$")], ids=range(2)
)
def test_so_is_a_bad_record(data, complaint):
    with pytest.raises(ValueError, match=complaint):
        envelope.parse(data)


def test_a_family_of_records_is_loaded_only_for_a_kind_that_is_not_known_yet(monkeypatch):
    loaded = []
    monkeypatch.setattr(envelope, "import_module", loaded.append)
    record = {"format": 2, "tool": "", "root": ROOT, "policy": ROOT, "task": "", "time": "", "event": {}}
    with pytest.raises(NewerFormat):
        envelope.parse(json.dumps(record | {"kind": "plan-of-tomorrow"}).encode())
    assert loaded == ["gitloop.core.records.steps"]


def test_only_prose_is_redacted():
    event = started(name="secret", goal="secret")
    dumped = event.model_dump(mode="json", context=str.upper)
    assert (dumped["name"], dumped["goal"], event.model_dump()["goal"]) == ("secret", "SECRET", "secret")


def test_a_manifests_digest_is_that_of_its_sorted_lines():
    assert r.digest(files("b", "a")) == "d355f3b40ff8e59def470957d4a103a07e98261217effca6c98eb7cb9771e23d"


ON = {"base": BASE, "commit": WORK}
SKILL = r.SkillUse(name="s", source="", sha256="")
HEADLINES = {
    "Started: Mend it": started(),
    "Worker or limits changed": r.Configured(worker=r.Worker(), limits=Limits()),
    "Linked to skills: none": r.Relinked(skills=()),
    "Linked to skills: s, s": r.Relinked(skills=(SKILL, SKILL)),
    "Round ended at 2222222: done": ended(),
    "Checked 2222222: verified": checked(),
    "Checked 2222222: verify-failed (check test failed (exit 1))": red(),
    "Moved onto 1111111": r.Moved(**ON),
    "Moved onto 1111111: Why": r.Moved(**ON, reason="Why"),
    "Restarted from 1111111": r.Restarted(**ON),
    "Feedback: More": r.Feedback(text="More"),
    "Halted as failed: Why": r.Halted(state="failed", reason="Why"),
    "pi advises REWORK on 2222222": r.Advised(agent="pi", decision="REWORK", commit=WORK, reason="", usage=Usage()),
    "ACCEPTED 2222222": decided(),
    "ACCEPTED 2222222 with an override of a, b: Why": decided(waives=("a", "b"), reason="Why"),
    "Accepted 2222222 as merged": r.MergeAccepted(commit=WORK, commits=()),
    "Landing on main as 4444444": r.Landing(target="main", commits=(), tip=TIP, trial=trial(), acceptances=()),
    "Proposed as url": r.Proposed(url="url"),
    "Landed: the branch is at 4444444": r.Landed(tip=TIP),
    "Collected on its feature's branch as 4444444": r.Collected(commit=WORK, tip=TIP, trial=trial()),
    "Checked again in 4444444": r.Rechecked(tip=TIP, trial=trial()),
    "Shipped 4444444": r.Shipped(tip=TIP, command="", status=0),
    "Shipped 4444444, which failed with exit 2": r.Shipped(tip=TIP, command="", status=2),
    "Purged 2222222, log": r.Purged(paths=("log",), checkpoints=(WORK,), reason=""),
    "Joined with another clone's records": r.Joined(),
    "Plan proposed: 0 steps": PlanProposed(steps=(), context={}, max_files=1, max_retries=1),
    "Approved step 1 at 2222222": Approved(proposal=ROOT, step=1, commit=WORK, via="script"),
    "Approved the plan in record 6666666": Approved(proposal=ROOT, commit=WORK, via="script"),
    "Approved the plan in record 6666666, unlocking rm": Approved(
        proposal=ROOT, commit=WORK, via="script", unlocks=("rm",)
    ),
    "Step 1 at 2222222: bad": StepChecked(**ON, proposal=ROOT, step=1, files=(), problems=("bad",)),
    "Rolled back step 1 to 2222222": RolledBack(**ON, proposal=ROOT, step=1, discarded=TIP),
    "Graph set: 0 stages": StagesSet(stages=(), context={}, needs_approval=False),
    "Stage a at 2222222: done": StageEnded(**ON, proposal=ROOT, stage="a", output=""),
}


@pytest.mark.parametrize(("headline", "event"), HEADLINES.items(), ids=range(len(HEADLINES)))
def test_each_record_has_a_headline(headline, event):
    assert event.headline() == headline


def test_a_kind_of_record_names_who_may_sign_it(monkeypatch):
    monkeypatch.setattr(r, "EVENTS", {})

    class Part(r.Event):
        pass

    class Whole(Part, kind="whole", role="owner"):
        pass

    assert (r.EVENTS, Whole.kind, Whole().roles, len(Part().roles)) == ({"whole": Whole}, "whole", ("owner",), 5)


@pytest.mark.parametrize("entry", ["https://a.test", "a.test:0", "a.test:65536", "localhost", "127.0.0.1", "a b"])
def test_a_policy_lists_only_hosts_and_ports(entry):
    assert records.policy(network=("a.test", "*.a.test:1", "localhost:65535")).network[2] == "localhost:65535"
    with pytest.raises(ValueError, match=f"{entry}'? (is not HOST or HOST:PORT|needs its port)"):
        records.policy(network=(entry,))
