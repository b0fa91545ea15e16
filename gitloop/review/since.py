"""What changed in a task since it was last audited."""

from typing import Any

from gitloop.core.records import task as r
from gitloop.core.task import Task
from gitloop.git.diffs import diff
from gitloop.git.merges import Merge, merge
from gitloop.ledger.local_state import LocalState
from gitloop.ledger.project import Project


def last_audited(project: Project, task: Task) -> str | None:
    """Return the latest earlier checkpoint that was shown here or, failing that, decided or advised on."""
    local = LocalState(project, task.name)
    events = (step.entry.event for step in reversed(task.history))
    decided = [event.commit for event in events if isinstance(event, r.Decided | r.Advised)]
    commits = (local.shown, local.shown_before, *decided)
    return next(
        (oid for oid in commits if oid and oid not in (task.commit, task.base) and project.store.has(oid)), None
    )


def changes(project: Project, task: Task, earlier: str | None, *, for_person: bool) -> dict[str, Any]:
    """Return the pack's fields on the task's own changes since `earlier`, without what a newer base brought along.

    If the user accepted it before, and all that is new is in files that conflicted, they are since that acceptance.
    """
    store = project.store
    accepted = _accepted_by_user(project, task) if for_person else None
    for commit in filter(None, (accepted, earlier)):
        moved = carried(project, task, commit)
        changed = store.changes(moved.tree, store.tree(task.commit))
        resolved = moved.conflicts if commit == accepted and changed.keys() <= set(moved.conflicts) else ()
        # A conflict with no markers, such as over a deleted file, can be settled in a way that this diff does not show.
        if changed.keys() != set(resolved) or task.state == "conflict":
            resolved = ()
        if resolved or commit == earlier:
            # Markers that are still there are news to the auditor.
            unresolved = {path: store.item(store.tree(commit), path) for path in moved.conflicts if path not in changed}
            patch = project.redactor.text(diff(project, store.edit(moved.tree, unresolved), task.commit))
            return {"last_audited": commit, "since_last_audit": patch, "only_resolved": list(resolved)}
    return {"last_audited": None, "since_last_audit": None, "only_resolved": []}


def carried(project: Project, task: Task, commit: str) -> Merge:
    """Return an earlier checkpoint, merged onto the task's present base."""
    events = (step.entry.event for step in reversed(task.history))
    bases = (event.base for event in events if isinstance(event, r.OnCommit) and event.commit == commit)
    return merge(project, next(bases, task.base), task.base, commit, labels=(task.started.target, task.name))


def _accepted_by_user(project: Project, task: Task) -> str | None:
    """Return the earlier checkpoint that the user last accepted, unless anyone has objected since."""
    for entry, _, _ in reversed(task.history):
        decided = entry.event
        if isinstance(decided, r.Decided) and decided.decision != "ACCEPTED":
            return None
        if isinstance(decided, r.Decided) and not (decided.agent or decided.account) and decided.commit != task.commit:
            user = project.policy.holder(project.machine.public)
            if user and user.person == entry.signer.person and project.store.has(decided.commit):
                return decided.commit
    return None
