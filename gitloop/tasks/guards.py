"""Refusals that several commands share."""

from gitloop.base.errors import Refused
from gitloop.base.text import listing
from gitloop.core.next_step import next_command
from gitloop.core.task import FINISHED, Task
from gitloop.ledger import sources
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks import extensions
from gitloop.worktrees.worktree import Worktree


def require_unfinished(task: Task, *, landed_is_fine: bool = False) -> None:
    if task.state in FINISHED and not (landed_is_fine and task.state == "landed"):
        raise Refused(f"task {task.name} is {task.state}", "begin another: git loop start NAME GOAL")


def require_approved(task: Task) -> None:
    if task.steps and not task.steps.approved:
        raise Refused(f"{task.name} cannot go on: {task.steps.waiting}", next_command(task, task.state))


def require_adoptable(project: Project, adopter: str, commit: str, known: list[str]) -> None:
    """Raise if what `commit` adds to the `known` commits holds work that must still pass another task's gates."""
    for name in sources.held(project, adopter, commit, known):
        ledger = TaskLedger(project, name)
        if ledger.exists:
            source = ledger.load()
            for extension in extensions.of(project, source):
                extension.require_adoptable(project, source, adopter)


def require_no_newer_edits(project: Project, task: Task) -> None:
    """Raise if the work, or anything else that its verdict rested on, has changed since the checkpoint."""
    for extension in extensions.of(project, task):
        extension.require_as_judged(project, task)
    worktree = Worktree(project, task.name)
    follows = task.started.follows
    edits = worktree.newer_edits(task.commit)
    # A target moves on for other reasons, and the gate judges those commits by themselves.
    own_branch = follows and follows != task.started.target and not worktree.exists
    if own_branch and project.store.ref(f"refs/heads/{follows}") not in (None, task.commit):
        edits = [f"new commits on {follows}"]
    if edits:
        message = f"{task.name} has edits newer than its checkpoint {task.commit[:7]}: {listing(edits)}"
        raise Refused(message, f"git loop verify {task.name}")
