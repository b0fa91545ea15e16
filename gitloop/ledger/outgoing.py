"""What a remote gets of a task's checkpoints and evidence: what it already has, and the task's current work.

The refs in this clone hold every round. So the tip that is sent is often a commit made for the purpose.
"""

from collections.abc import Mapping

from gitloop.core import sharing
from gitloop.core.task import Task
from gitloop.git.store import KEEPING, Store
from gitloop.ledger import signed_commits, tasks
from gitloop.ledger.evidence import EVIDENCE
from gitloop.ledger.note_text import COLLECTED, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TASKS, WORK, TaskLedger

# Lists the refs that differ from a remote's only by what must stay here, so that a sync need not read their ledgers.
_SETTLED = "withheld"


def tip(project: Project, ref: str, theirs: str | None, *, for_proof: bool = False) -> str | None:
    """Return what a remote's copy of a shared ref is to become. It descends from `theirs`, unless that was purged."""
    ours = project.store.ref(ref)
    if ours is None or not ref.startswith((WORK, EVIDENCE)):
        return ours
    ledger = TaskLedger(project, ref.rpartition("/")[2])
    if not ledger.exists:
        return theirs
    theirs = theirs if theirs and project.store.peel(theirs) == theirs else None
    if ref.startswith(WORK):
        return _work(project, ledger.load(), ours, theirs, for_proof)
    return _evidence(ledger, ledger.load(), ours, theirs)


def _work(project: Project, task: Task, ours: str, theirs: str | None, for_proof: bool) -> str | None:
    store = project.store
    barred = {*task.purged_checkpoints, *_superseded_before(project, task)}
    is_needed = for_proof or (task.state == "landed" and not task.landed_under_old_rules)
    if not is_needed and holds_earlier_rounds(store, task):
        barred.add(task.commit)
    current = [commit for commit in sorted(sharing.commits(task)) if store.has(commit)]
    going = [commit for commit in current if not holds_any(store, commit, barred)]
    parents = [theirs] if theirs and not holds_any(store, theirs, task.purged_checkpoints) else []
    new = [commit for commit in going if not any(store.contains(parent, commit) for parent in parents)]
    if not new and parents == ([theirs] if theirs else []):
        return theirs
    # Our own tip will do if it adds nothing else. A crash can leave it a checkpoint that no record names.
    extra = store.between(ours, [*parents, *going])
    if all(store.commit(oid).message == KEEPING for oid in extra) and all(store.contains(ours, oid) for oid in parents):
        return ours
    sent = store.scratch_commit(store.edit(None, {}), *parents, *new, message=KEEPING)
    store.keep(WORK + task.name, sent)
    return sent


def builds_on_superseded(project: Project, task: Task) -> bool:
    return holds_any(project.store, task.base, _superseded_before(project, task))


def _superseded_before(project: Project, task: Task) -> set[str]:
    """Return the checkpoints of the tasks that this one comes after, which those tasks have since left behind."""
    store = project.store
    found = set()
    for earlier in tasks.predecessors(project, task):
        target = store.ref(f"refs/heads/{earlier.started.target}")
        alive = [commit for commit in (target, *sharing.commits(earlier)) if commit and store.has(commit)]
        found |= {old for old in sharing.superseded(earlier) if not any(store.contains(kept, old) for kept in alive)}
    return found


def holds_any(store: Store, commit: str, unwanted: set[str]) -> bool:
    """Return True if `commit` is one of `unwanted`, or descends from one."""
    return any(store.contains(commit, oid) for oid in unwanted)


def _evidence(ledger: TaskLedger, task: Task, ours: str, theirs: str | None) -> str | None:
    project, store = ledger.project, ledger.project.store
    here = ledger.evidence.files(ours)
    there = ledger.evidence.files(theirs) if theirs else {}
    current = set() if builds_on_superseded(project, task) else sharing.files(task)
    allowed = (current | there.keys()) - task.purged
    wanted = {path: item for path, item in (there | here).items() if path in allowed}
    if wanted == there:
        return theirs
    parents = [theirs] if theirs and task.purged.isdisjoint(there) else []
    if wanted == here and all(store.contains(ours, parent) for parent in parents):
        return ours
    signer, key = project.signer("verifier", "supervisor", "auditor", "owner")
    tree = store.edit(None, wanted)
    return signed_commits.write(store, signer, key.name, tree, parents, "Evidence: the current work")


class Settled:
    """The refs of which a remote is known to have all that may go. It is only a cache."""

    def __init__(self, project: Project) -> None:
        self._project = project
        self._rows: dict[str, str] = {}
        for line in (project.recall(_SETTLED) or "").splitlines():
            ref, _, row = line.partition(" ")
            self._rows[ref] = row
        self._changed = False

    def holds(self, ref: str, ours: Mapping[str, str], theirs: str | None) -> bool:
        """Return True if `ref` was settled, and neither it, its task's ledger nor the remote's copy has moved since."""
        return ref in self._rows and self._rows[ref] == _row(ours.get(TASKS + _task(ref)), ours.get(ref), theirs)

    def add(self, ref: str, theirs: str | None) -> None:
        store = self._project.store
        if ref.startswith((WORK, EVIDENCE)) and store.ref(ref) != theirs:
            self._rows[ref] = _row(store.ref(TASKS + _task(ref)), store.ref(ref), theirs)
            self._changed = True

    def save(self) -> None:
        if self._changed:
            self._project.remember(_SETTLED, "\n".join(f"{ref} {row}" for ref, row in self._rows.items()))


def _task(ref: str) -> str:
    return ref.rpartition("/")[2]


def _row(ledger: str | None, ours: str | None, theirs: str | None) -> str:
    return f"{ledger} {ours} {theirs}"


def holds_earlier_rounds(store: Store, task: Task) -> bool:
    """Return True if the task's checkpoint descends from one that it superseded, as those of format 1 do."""
    superseded = sharing.superseded(task)
    is_kept = task.checked and task.checked.has_own_commits
    if not superseded or not store.has(task.commit) or is_kept:
        return False
    return not superseded.isdisjoint(checkpoints_in(store, task.commit, task.base))


def checkpoints_in(store: Store, tip: str, base: str) -> list[str]:
    """Return the checkpoints that `tip` adds to `base`, other than commits collected on a feature's branch."""
    ours = filter(store.is_by_the_tool, store.between(tip, [base]))
    return [oid for oid in ours if not named(store.commit(oid).message, COLLECTED)]
