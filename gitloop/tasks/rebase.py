"""Putting a task's work on another base: a newer tip of its target, or its predecessors' checkpoints."""

from gitloop.base.errors import Refused
from gitloop.base.text import listing, printable
from gitloop.core.next_step import SETTLED, next_command
from gitloop.core.records.task import Moved
from gitloop.core.task import Task
from gitloop.git.merges import merge
from gitloop.ledger import outgoing, tasks
from gitloop.ledger.evidence import Bundle
from gitloop.ledger.tasks import TaskLedger
from gitloop.worktrees import checkpoints
from gitloop.worktrees.worktree import Worktree


def move_onto(ledger: TaskLedger, task: Task, onto: str, reason: str = "", logs: str = "") -> Task:
    """Conflicts are left in the files, as markers, for the worker to resolve."""
    project = ledger.project
    merged = merge(project, task.base, onto, task.commit)
    if task.commit == task.base:
        commit = onto
    elif onto == task.base and not outgoing.holds_earlier_rounds(project.store, task):
        commit = task.commit
    else:
        commit = checkpoints.replacing(project, task, task.commit, merged.tree, onto, f"onto {onto[:7]}")
    conflicts = tuple(map(printable, merged.conflicts))
    if conflicts:
        resolve = "The worktree now has both sides. Resolve the conflict markers, keeping the intent of each."
        reason = f"it conflicts with {task.started.target} in {listing(conflicts)}\n{resolve}\n{reason}".strip()
    moved = Moved(base=onto, commit=commit, reason=reason, conflicts=conflicts)
    task = ledger.append(moved, Bundle(project, "moved").with_output(logs))
    if (worktree := Worktree(project, task.name)).exists:
        worktree.ensure(task.commit)
    return task


def follow_predecessors(ledger: TaskLedger, task: Task) -> Task:
    """Put the task on its target's tip plus the checkpoints of the tasks that it comes after, if it lacks any."""
    project, store = ledger.project, ledger.project.store
    earlier = [each for each in tasks.predecessors(project, task) if each.state != "cancelled"]
    for each in earlier:
        if each.state not in SETTLED:
            raise Refused(f"{task.name} comes after {each.name}, which is {each.state}", next_command(each, each.state))

    def has(tip: str, other: Task) -> bool:
        return any(store.contains(tip, each) for each in (other.commit, *(landing.tip for landing in other.landings)))

    if all(has(task.base, each) for each in earlier):
        return task
    onto = project.branch_tip(task.started.target)
    for each in earlier:
        if each.state != "landed":
            merged = merge(project, each.base, onto, each.commit)
            if merged.conflicts:
                raise Refused(f"{each.name} conflicts with what comes before it", f"git loop accept {each.name} --land")
            onto = each.commit if each.base == onto else store.scratch_commit(merged.tree, onto, each.commit)
    return task if onto == task.base else move_onto(ledger, task, onto)
