"""Joining another clone's copy of a ledger, or of a task's files, with ours. Nothing good is dropped."""

from collections.abc import Collection
from typing import NamedTuple

from gitloop.base.text import counted
from gitloop.core.chain import Reading
from gitloop.core.records.envelope import Entry
from gitloop.core.records.task import Joined, Repaired
from gitloop.core.task import Task
from gitloop.git.store import KEEPING, Store
from gitloop.ledger import signed_commits
from gitloop.ledger.ledger import Ledger
from gitloop.ledger.outgoing import holds_any
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import WORK, Broken, TaskLedger

ASIDE = "refs/loop/aside/"


class Join(NamedTuple):
    # None if neither copy has a good record.
    tip: str | None
    # What was wrong with the records that were set aside.
    fault: str | None = None


def identity(reading: Reading) -> str | None:
    """Return the ledger's id, or None if it has no good record."""
    return reading.good[0].record.task if reading.good else None


def heads(entries: Collection[Entry]) -> list[str]:
    return sorted({entry.oid for entry in entries} - {parent for entry in entries for parent in entry.parents})


def aside_ref(name: str, tip: str) -> str:
    return f"{ASIDE}{name}/{tip[:12]}"


def set_aside(project: Project, name: str, tip: str) -> str:
    ref = aside_ref(name, tip)
    project.store.update(ref, lambda old: tip)
    return ref


def ledgers(ledger: Ledger, ours: Reading, theirs: Reading) -> Join:
    """Join two copies of a ledger, which have the same id or no good record.

    The result descends from their tip, so pushing it needs no force.
    """
    store = ledger.project.store
    good = {entry.oid: entry for entry in (*ours.good, *theirs.good)}
    tips = heads(good.values())
    known = theirs.tip is None or theirs.tip in good or any(store.contains(head, theirs.tip) for head in tips)
    dropped = [copy for copy in (ours, theirs) if copy.tip and copy.bad and (copy is ours or not known)]
    for copy in dropped:
        set_aside(ledger.project, ledger.ref.rpartition("/")[2], str(copy.tip))
    fault = next((copy.fault for copy in dropped), None)
    if not good:
        return Join(None, fault)
    if len(tips) == 1 and not dropped:
        return Join(tips[0], fault)
    ledger_id = good[tips[0]].record.task
    if not dropped:
        return Join(ledger.sign(Joined(), ledger_id, tips))
    # Their bad tip becomes a parent that the record disowns. Ours was never shared, and need not be.
    disowned = [] if known else [str(theirs.tip)]
    repaired = Repaired(set_aside=tuple(str(copy.tip) for copy in dropped))
    return Join(ledger.sign(repaired, ledger_id, [*tips, *disowned]), fault)


def mend(ledger: Ledger) -> str:
    """Repair a ledger from its good records and those that this clone last saw. Return what was done, in words."""
    project = ledger.project
    tip = project.store.ref(ledger.ref)
    # What this clone last saw comes first: it decides which ledger this is, and may hold what was cut off.
    readings = (ledger.read_at(oid) for oid in (project.seen(ledger.ref), tip))
    found = [entry for reading in readings if reading.good and is_own(ledger, reading) for entry in reading.good]
    good = {entry.oid: entry for entry in found if entry.record.task == found[0].record.task}
    bad = (tip,) if tip and tip not in good else ()
    aside = [set_aside(project, ledger.ref.rpartition("/")[2], oid) for oid in bad if project.store.has(oid)]
    mended = ledger.sign(Repaired(set_aside=bad), found[0].record.task, heads(good.values())) if good else None
    ledger.publish(tip, mended)
    kept = f"kept {counted(len(good), 'good record')}" if good else "it had no good record, so the name is free again"
    return kept + "".join(f"; the rest is in {ref}" for ref in aside)


def is_own(ledger: Ledger, reading: Reading) -> bool:
    """Return False for a task's records that were copied under another name."""
    if isinstance(ledger, TaskLedger):
        try:
            ledger.fold(reading._replace(good=list(reading.good), bad={}))
        except Broken:
            return False
    return True


def evidence(ledger: TaskLedger, ours: str | None, theirs: str | None) -> str | None:
    """Join two tips of a task's evidence, and return the new tip.

    It has every file of both, ours where they differ, less the purged ones and all history that holds one.
    """
    project, store = ledger.project, ledger.project.store
    purged = ledger.evidence.purged
    files = {tip: ledger.evidence.files(tip) for tip in (theirs, ours) if tip and store.peel(tip) == tip}
    clean = [tip for tip in files if purged.isdisjoint(files[tip])]
    wanted = {path: item for side in files.values() for path, item in side.items() if path not in purged}
    for tip in clean:
        if files[tip] == wanted and all(store.contains(tip, other) for other in clean):
            return tip
    if not files:
        return None
    signer, key = project.signer("verifier", "supervisor", "auditor", "owner")
    return signed_commits.write(store, signer, key.name, store.edit(None, wanted), clean, "Evidence: joined")


def drop_purged_checkpoints(ledger: TaskLedger, task: Task) -> None:
    """Make the task's work ref anew, from its records, if it still holds a checkpoint that an owner purged."""
    store = ledger.project.store

    def without(tip: str | None) -> str | None:
        if tip is None or not holds_any(store, tip, task.purged_checkpoints):
            return tip
        return store.scratch_commit(store.edit(None, {}), *kept_commits(store, task), message=KEEPING)

    store.update(WORK + task.name, without)


def kept_commits(store: Store, task: Task) -> list[str]:
    """Return the commits that the task's work ref must keep, of those that this clone has."""
    named = {commit for step in task.history for commit in step.entry.event.keeps}
    return sorted(oid for oid in named if store.has(oid) and not holds_any(store, oid, task.purged_checkpoints))
