"""Removing an evidence file or a checkpoint that leaked something. Records keep its hash, so every proof stays good."""

from typing import NamedTuple

from gitloop.base.errors import BadInput, Refused
from gitloop.base.text import one_line, required
from gitloop.core import sharing
from gitloop.core.records.task import OnCommit, Purged
from gitloop.core.task import Task
from gitloop.ledger import remotes
from gitloop.ledger.outgoing import holds_any
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.team import joining
from gitloop.team.sync import exchange, forget_logs, refs_of
from gitloop.worktrees.worktree import Worktree


class Removed(NamedTuple):
    # Evidence files, with any copies of them, and then checkpoints.
    names: list[str]
    remotes: list[str]


def purge(project: Project, name: str, what: str, reason: str) -> Removed:
    """Remove an evidence file or a checkpoint, here and on the remotes.

    `what` is the file's path, or the checkpoint's id. A checkpoint takes its evidence with it.
    """
    ledger = TaskLedger.named(project, name)
    task = ledger.load()
    what = what.removeprefix(f"{ledger.evidence.ref}:")
    checkpoints = _checkpoints(project, task, what)
    events = (step.entry.event for step in task.history)
    about = [event for event in events if isinstance(event, OnCommit) and event.commit in checkpoints]
    paths = {file.path for event in about for file in event.evidence}
    hashes = {file.sha256 for file in task.manifest if file.path == what}
    if not hashes and not checkpoints and what not in task.purged:
        hint = f"git ls-tree -r --name-only {ledger.evidence.ref}; or: git loop log {name}"
        raise BadInput(f"{name} has no evidence file or checkpoint {one_line(what)}", hint)
    files = [file.path for file in task.manifest if file.sha256 in hashes or file.path in paths]
    if files or checkpoints - task.purged_checkpoints:
        reason = required(reason, "reason", f"git loop purge {name} FILE REASON")
        task = ledger.append(Purged(paths=tuple(files), checkpoints=tuple(checkpoints), reason=reason))
    ledger.evidence.update(lambda tip: joining.evidence(ledger, tip, None))
    joining.drop_purged_checkpoints(ledger, task)
    Worktree(project, name).forget_visits(checkpoints)
    forget_logs(project)
    holders = remotes.holders(project)
    for remote in holders:
        exchange(remote, refs_of([name]))
    return Removed([*files, *checkpoints] or [what], [remote.name for remote in holders])


def _checkpoints(project: Project, task: Task, given: str) -> set[str]:
    """Return the checkpoint that `given` names, if any. Raises if the task's current work needs it."""
    store = project.store
    current = sharing.commits(task)
    found = {oid for oid in (*sharing.superseded(task), *current) if len(given) >= 7 and oid.startswith(given.lower())}
    needed = current - {task.commit} if task.landed_under_old_rules else current
    if any(holds_any(store, commit, found) for commit in needed if store.has(commit)):
        if task.state == "landed":
            raise Refused(f"{given} is part of what {task.name} landed", "change the secret that it holds")
        hint = f"have it redone first: git loop rework {task.name} REASON; or end it: git loop cancel {task.name}"
        raise Refused(f"{given} is part of the current work of {task.name}", hint)
    return found
