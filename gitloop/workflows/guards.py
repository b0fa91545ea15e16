"""Refusals that several commands share."""

from gitloop.model.errors import Refused
from gitloop.model.progress import next_command
from gitloop.model.task import FINISHED, Task
from gitloop.model.text import listing
from gitloop.repo.project import Project
from gitloop.repo.worktrees import Worktree


def require_unfinished(task: Task, *, landed_is_fine: bool = False) -> None:
    if task.state in FINISHED and not (landed_is_fine and task.state == "landed"):
        raise Refused(f"task {task.name} is {task.state}", "begin another: git loop start NAME GOAL")


def require_approved(task: Task) -> None:
    if task.course and not task.course.approved:
        raise Refused(f"{task.name} cannot go on: {task.course.waiting}", next_command(task, task.state))


def require_no_newer_edits(project: Project, task: Task) -> None:
    if task.started.skills:
        from gitloop.workflows.research import linked

        linked(project, task)  # The work was judged against these skills, so they must be what they were.
    worktree, follows = Worktree(project, task.name), task.started.follows
    edits = worktree.newer_edits(task.commit)
    # A target moves on for other reasons, and the gate judges those commits by themselves.
    own_branch = follows and follows != task.started.target and not worktree.exists
    if own_branch and project.store.ref(f"refs/heads/{follows}") not in (None, task.commit):
        edits = [f"new commits on {follows}"]
    if edits:
        message = f"{task.name} has edits newer than its checkpoint {task.commit[:7]}: {listing(edits)}"
        raise Refused(message, f"git loop verify {task.name}")
