"""Bringing a task that fell behind up to date with its target."""

import dataclasses
import shlex

from gitloop.base.errors import Refused
from gitloop.core.limits import open_round
from gitloop.core.next_step import next_command
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import tasks
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import authorship, verify
from gitloop.tasks.guards import require_approved, require_unfinished
from gitloop.tasks.rebase import move_onto
from gitloop.worktrees import checkpoints
from gitloop.worktrees.worktree import Worktree


def bring_up_to_date(project: Project, name: str, *, check: bool) -> Task:
    """Move the work, with any edits in its worktree, onto its target's tip.

    With `check`, work that had a verdict gets a new one, so that no worker is sent back for what the target has mended.
    """
    ledger = TaskLedger.named(project, name)
    with ledger.hold("verify"):
        task = ledger.load()
        require_unfinished(task)
        require_approved(task)
        tip = project.branch_tip(task.started.target)
        if project.store.contains(task.base, tip):
            return task
        worktree = Worktree(project, name)
        _require_movable(task, worktree)
        was_judged = task.checked is not None
        work = checkpoints.take(worktree, task, by_agent=False)
        authors = authorship.authors(project, task, work, fetched=False)
        edited = dataclasses.replace(task, base=work.base, commit=work.commit)
        task = move_onto(ledger, edited, tip, join=True, authors=authors)
        project.say(f"{name}: moved onto {task.started.target} at {tip[:7]}")
        if check and was_judged and not task.feedback:
            task = verify.judge(ledger, task, work._replace(base=task.base, commit=task.commit))
        return task


def _require_movable(task: Task, worktree: Worktree) -> None:
    if open_round(task):
        raise Refused(f"a round of {task.name} was cut short", f"git loop run {task.name}")
    if task.state == "conflict":
        raise Refused(f"{task.name} has yet to resolve its last conflict", next_command(task, task.state))
    for earlier in tasks.predecessors(worktree.project, task):
        if earlier.state not in FINISHED:
            message = f"{task.name} builds on {earlier.name}, which has not landed"
            raise Refused(message, next_command(earlier, earlier.state))
    if task.started.follows and not worktree.exists:
        rebase = shlex.join(["git", "rebase", task.started.target, task.started.follows])
        raise Refused(f"{task.name} follows your branch", f"{rebase} && git loop verify {task.name}")
