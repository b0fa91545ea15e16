"""Checking every signature, chain, hash and note, and repairing what can be."""

from collections.abc import Iterator
from typing import NamedTuple

from gitloop.model.errors import Untrusted
from gitloop.model.records import File, Repaired
from gitloop.model.task import Task
from gitloop.model.text import listing
from gitloop.repo import notes, policies, signed, tasks
from gitloop.repo.policies import Trust
from gitloop.repo.project import Project
from gitloop.repo.store import FILE, Item
from gitloop.repo.tasks import WORK, Broken, TaskLedger

ASIDE = "refs/loop/aside/"


class Problem(NamedTuple):
    where: str
    what: str
    # What `--repair` did about it, if anything.
    repair: str | None = None


def fsck(project: Project, *, repair: bool) -> tuple[int, list[Problem]]:
    """The number of tasks, and what is wrong."""
    problems: list[Problem] = []
    try:
        project.trust  # noqa: B018
    except Untrusted as error:
        problems.append(
            Problem(
                "policy", error.message, _repair_policy(project) if repair and "upgrade" not in error.hint else None
            )
        )
        if problems[0].repair is None:
            return 0, problems
    names = sorted(tasks.tips(project))
    for name in names:
        problems += _task(TaskLedger(project, name), repair)
    stored, expected = notes.stored(project), notes.expected(tasks.every_task(project))
    wrong = sorted(
        commit[:7] for commit in stored.keys() | expected.keys() if stored.get(commit) != expected.get(commit)
    )
    ours = notes.is_ours(project, project.store.ref(notes.REF))
    # A note that a crash left out of date is ours to finish. One that we did not sign is a forgery.
    if (wrong and (not ours or any(problems))) or (not ours and stored):
        what = f"not what the records say, on {listing(wrong)}" if wrong else "not signed by this clone"
        problems.append(Problem("notes", what, "rebuilt" if repair else None))
    if repair or (wrong and ours and not problems):
        notes.rebuild(project)
    return len(names), problems


def _task(ledger: TaskLedger, repair: bool) -> Iterator[Problem]:
    store = ledger.project.store
    try:
        task: Task | None = ledger.load()
    except Broken as error:
        yield Problem(ledger.name, error.fault, _repair_ledger(ledger) if repair and not ledger.read().newer else None)
        task = ledger.load() if repair and ledger.exists and not ledger.read().bad else None
    if task is None:
        return
    # A clone that was sent only the proofs never had the logs.
    expected = store.ref(ledger.evidence.ref) or task.clone == ledger.project.clone
    if faults := ledger.evidence.faults(task.manifest) if expected else []:
        what = f"evidence is missing or changed: {listing(file.path for file in faults)}"
        yield Problem(ledger.name, what, _repair_evidence(ledger, faults) if repair else None)
    work = store.ref(WORK + ledger.name)
    named = {commit for step in task.steps for commit in step.entry.event.keeps}
    if (
        loose := [commit for commit in named if store.has(commit) and not (work and store.contains(work, commit))]
        if expected
        else []
    ):
        if repair:
            store.keep(WORK + ledger.name, *loose)
        yield Problem(
            ledger.name, f"no ref keeps {listing(each[:7] for each in loose)}", "kept again" if repair else None
        )
    if expected and not store.has(task.commit):
        yield Problem(ledger.name, f"its checkpoint {task.commit[:7]} is gone; fetch it with git loop sync")


def _set_aside(project: Project, name: str, tip: str | None) -> str:
    if tip is None or not project.store.has(tip):
        return "there was nothing to keep"
    project.store.update(f"{ASIDE}{name}/{tip[:12]}", lambda old: tip)
    return f"the rest is in {ASIDE}{name}/{tip[:12]}"


def _repair_ledger(ledger: TaskLedger) -> str:
    project = ledger.project
    with ledger.hold("repair"):
        tip = project.store.ref(ledger.ref)
        good: dict[str, tuple[str, ...]] = {}
        task_id = None
        # What this clone last saw comes first: it decides which task this is, and may hold what was cut off.
        for reading in (ledger.read_at(project.seen(ledger.ref)), ledger.read_at(tip)):
            try:
                task = ledger.fold(reading._replace(bad={}))
            except Broken:
                continue
            task_id = task_id or task.id
            good |= {entry.oid: entry.parents for entry in reading.good if task.id == task_id}
        heads = sorted(good.keys() - {parent for parents in good.values() for parent in parents})
        aside = _set_aside(project, ledger.name, tip) if tip not in good else "nothing was dropped"
        if task_id is None:
            ledger.publish(tip, None)
            return f"it had no good record, so the name is free again; {aside}"
        ledger.publish(tip, ledger.sign(Repaired(set_aside=(tip,) if tip and tip not in good else ()), task_id, heads))
        return f"kept {len(good)} good records; {aside}"


def _repair_evidence(ledger: TaskLedger, faults: list[File]) -> str:
    store, evidence = ledger.project.store, ledger.evidence
    tip = store.ref(evidence.ref)
    earlier = [oid for oid, _ in reversed(signed.ancestry(store, tip))] if tip else []
    found = {
        file.path: next((data for oid in earlier if (data := evidence.read(file, oid)) is not None), None)
        for file in faults
    }
    if restored := {path: Item(FILE, store.write(data)) for path, data in found.items() if data is not None}:
        evidence.put(restored, "restored")
    if lost := tuple(found.keys() - restored.keys()):
        with ledger.hold("repair"):
            ledger.append(Repaired(lost=lost))
    return f"{len(restored)} restored, {len(lost)} recorded as lost"


def _repair_policy(project: Project) -> str | None:
    """Go back to the newest policy that can be trusted, but never behind the one that this clone last saw."""
    store = project.store
    tip, seen = store.ref(policies.REF), project.seen(policies.REF)
    candidates = [oid for oid, _ in reversed(signed.ancestry(store, tip))] if tip else []
    for oid in [*candidates, *filter(None, [seen])]:
        try:
            trust = Trust(store, oid, project.recall("root"))
        except Untrusted:
            continue
        if seen is None or seen in trust.policies:
            aside = _set_aside(project, "policy", tip)
            store.swap(policies.REF, tip, oid)
            return f"back at {oid[:7]}; {aside}"
    return None
