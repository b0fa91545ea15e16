"""Checking every signature, chain, hash and note, and repairing what can be."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gitloop.base import parallel
from gitloop.base.errors import NewerFormat, Untrusted
from gitloop.base.text import listing
from gitloop.core.records.task import File, Repaired
from gitloop.core.task import FINISHED, State, Task
from gitloop.features.ledger import FeatureLedger
from gitloop.features.ledger import names as feature_names
from gitloop.git.store import FILE, Item, Store
from gitloop.ledger import notes, policies, signed_commits, tasks
from gitloop.ledger.note_text import notes_of
from gitloop.ledger.policies import Trust
from gitloop.ledger.project import Damaged, Project
from gitloop.ledger.tasks import WORK, Broken, TaskLedger, rebuild_notes
from gitloop.memory.ledger import MemoryLedger
from gitloop.team import joining


class Problem(NamedTuple):
    where: str
    what: str
    # What `--repair` did about it, if anything.
    repair: str | None = None
    # A later release wrote it. That is not damage, and no repair touches it.
    newer: bool = False

    @property
    def hint(self) -> str:
        return "upgrade git loop" if self.newer else "git loop fsck --repair"


class FsckReport(NamedTuple):
    # Each task's target and state, or None if it is broken.
    tasks: dict[str, tuple[str, State] | None]
    problems: list[Problem]


class _Survey(NamedTuple):
    """What was found in one task."""

    problems: list[Problem]
    # What the task's notes should say.
    notes: dict[str, str]
    # None if it is broken.
    target_and_state: tuple[str, State] | None = None


def fsck(project: Project, *, repair: bool) -> FsckReport:
    problems: list[Problem] = []
    try:
        project.trust  # noqa: B018
    except Damaged:
        raise
    except Untrusted as error:
        newer = isinstance(error.__cause__, NewerFormat)
        fixed = _repair_policy(project) if repair and not newer else None
        problems.append(Problem("policy", error.message, fixed, newer))
        if not fixed:
            return FsckReport({}, problems)
    names = sorted(tasks.tips(project))
    surveys = parallel.each(lambda name: _task(TaskLedger(project, name), repair=False), names)
    for name, survey in zip(names, surveys, strict=True):
        if repair and survey.problems:
            # Repairs write, so they are made here and not in the forks.
            problems += _task(TaskLedger(project, name), repair=True).problems
        else:
            problems += survey.problems
    expected_notes = notes.expected(survey.notes for survey in surveys)
    problems += _notes(project, expected_notes, repair, after_faults=bool(problems))
    for name in feature_names(project):
        problems += _feature_or_memory(FeatureLedger(project, name), f"feature {name}", repair)
    problems += _feature_or_memory(MemoryLedger(project), "the memory", repair)
    found = {name: survey.target_and_state for name, survey in zip(names, surveys, strict=True)}
    return FsckReport(found, problems)


def _notes(project: Project, expected: Mapping[str, str], repair: bool, *, after_faults: bool) -> Iterator[Problem]:
    stored = notes.stored(project)
    wrong = sorted(oid[:7] for oid in stored.keys() | expected.keys() if stored.get(oid) != expected.get(oid))
    ours = notes.is_ours(project, project.store.ref(notes.REF))
    if notes.is_diverted(project):
        what = f"{notes.ALIAS} no longer points to {notes.REF}"
    elif wrong and (after_faults or not ours):
        what = f"not what the records say, on {listing(wrong)}"
    elif stored and not ours:
        what = "not signed by this clone"
    else:
        what = ""
    # Notes of our own that only lag behind good records were cut short by a crash, and are simply finished.
    if repair or (wrong and not what):
        rebuild_notes(project)
    if what:
        yield Problem("notes", what, "rebuilt" if repair else None)


def _feature_or_memory(ledger: FeatureLedger | MemoryLedger, where: str, repair: bool) -> Iterator[Problem]:
    if (fault := _fault(ledger)) is None:
        return
    newer = ledger.read().newer
    fixed = joining.mend(ledger) if repair and not newer else None
    if fixed and (tip := ledger.project.store.ref(ledger.ref)) and _fault(ledger):
        # Its records are good, but they are another ledger's.
        fixed = f"it had no record of its own; {_set_aside(ledger.project, ledger.ref.rpartition('/')[2], tip)}"
        ledger.publish(tip, None)
    yield Problem(where, fault, fixed, newer)


def _fault(ledger: FeatureLedger | MemoryLedger) -> str | None:
    try:
        ledger.load()
    except Untrusted as error:
        return error.message.partition(" is broken: ")[2] or error.message
    return None


def _task(ledger: TaskLedger, *, repair: bool) -> _Survey:
    problems = []
    try:
        task = ledger.load()
    except Broken as error:
        newer = ledger.read().newer
        fixed = _repair_ledger(ledger) if repair and not newer else None
        problems.append(Problem(ledger.name, error.fault, fixed, newer))
        if not fixed or not ledger.exists or ledger.read().bad:
            return _Survey(problems, {})
        task = ledger.load()
    problems += _evidence_and_checkpoints(ledger, task, repair)
    return _Survey(problems, notes=notes_of(task), target_and_state=(task.started.target, task.state))


def _evidence_and_checkpoints(ledger: TaskLedger, task: Task, repair: bool) -> Iterator[Problem]:
    if faults := ledger.evidence.damaged(task.manifest):
        what = f"evidence is missing or changed: {listing(file.path for file in faults)}"
        yield Problem(ledger.name, what, _repair_evidence(ledger, faults) if repair else None)
    # A clone that was sent only the proofs never had the checkpoints.
    if task.clone == ledger.project.clone:
        yield from _checkpoints(ledger.project.store, task, repair)


def _checkpoints(store: Store, task: Task, repair: bool) -> Iterator[Problem]:
    work = store.ref(WORK + task.name)
    named = joining.kept_commits(store, task)
    if loose := [commit for commit in named if not (work and store.contains(work, commit))]:
        if repair:
            store.keep(WORK + task.name, *loose)
        yield Problem(task.name, f"no ref keeps {listing(oid[:7] for oid in loose)}", "kept again" if repair else None)
    if not store.has(task.commit) and not (task.state in FINISHED and task.purged_checkpoints):
        yield Problem(task.name, f"its checkpoint {task.commit[:7]} is gone; fetch it with git loop sync")


def _set_aside(project: Project, name: str, tip: str | None) -> str:
    if tip is None or not project.store.has(tip):
        return "there was nothing to keep"
    return f"the rest is in {joining.set_aside(project, name, tip)}"


def _repair_ledger(ledger: TaskLedger) -> str:
    with ledger.hold("repair"):
        return joining.mend(ledger)


def _repair_evidence(ledger: TaskLedger, faults: list[File]) -> str:
    store = ledger.project.store
    evidence = ledger.evidence
    earlier = evidence.versions()
    restored = {}
    for file in faults:
        versions = (evidence.read(file, oid) for oid in earlier)
        data = next((version for version in versions if version is not None), None)
        if data is not None:
            restored[file.path] = Item(FILE, store.write(data))
    if restored:
        evidence.put(restored, "restored")
    if lost := tuple(file.path for file in faults if file.path not in restored):
        with ledger.hold("repair"):
            ledger.append(Repaired(lost=lost))
    return f"{len(restored)} restored, {len(lost)} recorded as lost"


def _repair_policy(project: Project) -> str | None:
    """Go back to the newest policy that can be trusted, but never behind the one that this clone last saw."""
    store = project.store
    tip = store.ref(policies.REF)
    seen = project.seen(policies.REF)
    candidates = [oid for oid, _ in reversed(signed_commits.ancestry(store, tip))] if tip else []
    if seen:
        candidates.append(seen)
    root = project.root
    for oid in candidates:
        try:
            trust = Trust(store, oid, root)
        except Untrusted:
            continue
        if seen is None or seen in trust.policies:
            aside = _set_aside(project, "policy", tip)
            store.swap(policies.REF, tip, oid)
            return f"back at {oid[:7]}; {aside}"
    return None
