"""Putting a task's work on another base: a newer tip of its target, or its predecessors' checkpoints."""

from gitloop.base.errors import Refused
from gitloop.base.text import listing, printable
from gitloop.core.next_step import SETTLED, next_command
from gitloop.core.records.task import Moved
from gitloop.core.task import Task
from gitloop.git.merges import join_entries, merge, replay
from gitloop.ledger import outgoing, tasks
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.note_text import CHECKPOINT, named
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.worktrees import checkpoints, kept_commits
from gitloop.worktrees.worktree import Worktree


def move_onto(
    ledger: TaskLedger,
    task: Task,
    onto: str,
    reason: str = "",
    logs: str = "",
    *,
    join: bool = False,
    authors: tuple[str, ...] = (),
) -> Task:
    """Move the task's work onto `onto`. Conflicts are left in the files, as markers, for the worker to resolve.

    With `join`, entries that both sides added to a changelog are no conflict.
    """
    project = ledger.project
    merged = merge(project, task.base, onto, task.commit, labels=(task.started.target, task.name))
    if join:
        merged = join_entries(project, task.base, onto, task.commit, merged)
    if task.commit == task.base:
        commit = onto
    elif onto == task.base and not outgoing.holds_earlier_rounds(project.store, task):
        commit = task.commit
    else:
        commit = _rebased(project, task, onto, merged.tree)
    conflicts = tuple(map(printable, merged.conflicts))
    if conflicts:
        resolve = "The worktree now has both sides. Resolve the conflict markers, keeping the intent of each."
        reason = f"it conflicts with {task.started.target} in {listing(conflicts)}\n{resolve}\n{reason}".strip()
    moved = Moved(base=onto, commit=commit, reason=reason, conflicts=conflicts, authors=authors)
    task = ledger.append(moved, Bundle(project, "moved").with_output(logs))
    worktree = Worktree(project, task.name)
    if worktree.exists:
        worktree.ensure(task.commit)
    return task


def _rebased(project: Project, task: Task, onto: str, tree: str) -> str:
    """Return a commit of `tree` on `onto`, with a person's own commits kept if each of them applies there."""
    store = project.store
    subject = f"onto {onto[:7]}"

    def reword(oid: str, tree: str, parent: str) -> str | None:
        labels = [CHECKPOINT] if named(store.commit(oid).message, CHECKPOINT) else []
        return (
            checkpoints.commit(project, task, tree, [parent], subject, *labels) if store.is_by_the_tool(oid) else None
        )

    own = checkpoints.last_own_commit(store, task.commit, task.base)
    is_a_line = kept_commits.is_a_line(store, task.base, task.commit)
    if is_a_line and kept_commits.are_kept(store, task.base, task.commit):
        if kept_commits.against_keeping(store, task, task.base, own, store.tree(task.commit)) is None:
            commits = replay(project, task.base, task.commit, onto, reword)
            if commits and store.tree(commits[0]) == tree:
                return commits[0]
        if not outgoing.checkpoints_in(store, own, task.base):
            project.say(f"{task.name}: your commits will land as one, since they do not apply one by one")
    return checkpoints.replacing(project, task, task.commit, tree, onto, subject)


def follow_predecessors(ledger: TaskLedger, task: Task) -> Task:
    """Put the task on its target's tip plus the checkpoints of the tasks that it comes after, if it lacks any."""
    project, store = ledger.project, ledger.project.store
    earlier = [other for other in tasks.predecessors(project, task) if other.state != "cancelled"]
    for other in earlier:
        if other.state not in SETTLED:
            message = f"{task.name} comes after {other.name}, which is {other.state}"
            raise Refused(message, next_command(other, other.state))

    def has(tip: str, other: Task) -> bool:
        commits = [other.commit, *(landing.tip for landing in other.landings)]
        return any(store.contains(tip, commit) for commit in commits)

    if all(has(task.base, other) for other in earlier):
        return task
    onto = project.branch_tip(task.started.target)
    for other in earlier:
        if other.state != "landed":
            merged = merge(project, other.base, onto, other.commit)
            if merged.conflicts:
                hint = f"git loop accept {other.name} --land"
                raise Refused(f"{other.name} conflicts with what comes before it", hint)
            onto = other.commit if other.base == onto else store.scratch_commit(merged.tree, onto, other.commit)
    return task if onto == task.base else move_onto(ledger, task, onto)
