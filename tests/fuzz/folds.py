"""Random graphs of records."""

import contextlib
import hashlib
import json
from importlib import import_module

from gitloop.core.fold import fold
from gitloop.core.policy import Key, Policy
from gitloop.core.proof import proof_of
from gitloop.core.records import envelope
from gitloop.core.records import task as records
from gitloop.features import fold as feature
from gitloop.ledger.note_text import notes_of
from gitloop.ledger.summary import summarise
from gitloop.memory import fold as memory
from tests.fuzz.dice import ODD, OIDS, Dice

for module in envelope.FAMILIES.values():
    import_module(module)

KINDS = sorted(records.EVENTS)
KEY = Key(person="dev", key="ssh-ed25519 AAAA", roles=("owner", "auditor", "supervisor", "verifier"))
POLICY = Policy(default_branch="main", protect=("main",), keys=(KEY,))
# What carries a task towards a landing, which chance alone would seldom reach.
_ONWARD = {"checked": "decided", "decided": "landing", "landing": "landed", "round-began": "round-ended"}


def _record(kind, event):
    facts = {"tool": "", "root": OIDS[0], "policy": OIDS[0], "task": "id", "time": "2027-01-01T00:00:00Z"}
    return {"format": 1, **facts, "kind": kind, "event": event}


def record(data):
    dice = Dice(data)
    kind = dice.pick(KINDS)
    fields = spot = _record(kind, dice.fields(records.EVENTS[kind], {}))
    while isinstance(spot[name := dice.pick(list(spot))], dict) and spot[name] and dice.below(8):
        spot = spot[name]
    spot[name] = dice.pick([*ODD, *KINDS])
    for text in (data, json.dumps(fields).encode()):
        with contextlib.suppress(ValueError):
            event = envelope.parse(text)[1]
            assert isinstance(event.headline(), str) and event.roles and isinstance(event.keeps, tuple)


def _graph(dice, opening, family):
    """Any kind can stand in any ledger, since a key may sign whatever its role allows."""
    others = [kind for kind in KINDS if not records.EVENTS[kind].opens]
    likely = [kind for kind in others if kind.startswith(family)]
    entries = []

    def latest(*kinds):
        found = [entry for entry in entries if entry.event.kind in kinds]
        return found[-1] if found else None

    def named(*kinds):
        return entry.oid if (entry := latest(*kinds)) else OIDS[0]

    known = {
        "commit": lambda: OIDS[not dice.below(6)],
        "decision": lambda: dice.pick(("ACCEPTED", "ACCEPTED", "REWORK", "BLOCKED")),
        "stepwise": lambda: family == "plan-",
        "problems": lambda: ["a"] * (not dice.below(5)),
        "base": lambda: OIDS[2],
        "manifest": lambda: checked.event.manifest if (checked := latest("checked")) else "",
        "proposal": lambda: {"text": dice.pick("ab")} if "memory" in kind else named("plan-proposed", "stage-graph"),
        "acceptances": lambda: [named("decided")],
        "replaces": lambda: [named("memory-written", "memory-ruled")],
        "failed": lambda: named("feature-failed"),
    }
    for number in range(2 + dice.below(24)):
        onward = "checked" in family and entries and _ONWARD.get(entries[-1].event.kind, "checked")
        kind = dice.pick(dice.pick(([onward] if onward else likely,) * 3 + (likely, others))) if entries else opening
        try:
            parsed = envelope.parse(json.dumps(_record(kind, dice.fields(records.EVENTS[kind], known))).encode())
        except ValueError:
            assert entries
            continue
        parents = {dice.pick([*entries[-1:] * 12, *entries]).oid for _ in range(1 + dice.below(2))} if entries else ()
        oid = hashlib.sha1(bytes([number, dice.below(256)])).hexdigest()
        entries.append(envelope.Entry(oid, tuple(sorted(parents)), KEY, *parsed))
    # A ledger has one tip.
    heads = sorted({entry.oid for entry in entries} - {parent for entry in entries for parent in entry.parents})
    joined = envelope.parse(json.dumps(_record("joined", {})).encode())
    return [*entries, envelope.Entry("f" * 40, tuple(heads), KEY, *joined)]


def _reordered(dice, entries):
    placed = {}
    while ready := [each for each in entries if each.oid not in placed and set(each.parents) <= placed.keys()]:
        entry = dice.pick(ready[::-1])
        placed[entry.oid] = entry
    return list(placed.values())


def task_fold(data):
    dice = Dice(data)
    entries = _graph(dice, "started", dice.pick(("plan-", "stage-", *[(*_ONWARD, "claimed")] * 2)))
    task = fold(entries, POLICY)
    assert task == fold(_reordered(dice, entries), POLICY)
    summarise(task), notes_of(task)
    if proof_of(task, POLICY):
        assert task.acceptances and all(each.decided.decision == "ACCEPTED" for each in task.acceptances)
    return task


def other_folds(data):
    """These follow the order in which the ledger is read, which its tip fixes for every clone."""
    dice = Dice(data)
    feature.fold(_graph(dice, "feature-opened", "feature-"))
    memory.fold(_graph(dice, "memory-begun", "memory-")).page("brief")
