import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.repo.tasks import TaskLedger
from gitloop.workflows.prompt import setback
from gitloop.workflows.verify import verify


@define("verify", "Work")
@options.name
@click.option("--fresh", is_flag=True, help="Run the checks even if they already passed on this tree.")
@click.option("--drop-feedback", is_flag=True, help="Count feedback as dealt with, though no agent has seen it.")
@options.no_sandbox
def command(name: str, fresh: bool, drop_feedback: bool, no_sandbox: bool) -> Reply:
    """Checkpoint the worktree as it is, and run the checks."""
    project = opened(no_sandbox)
    task = verify(project, name, fresh=fresh, drop_feedback=drop_feedback)
    judged = [task.checked] if task.checked else task.course.setbacks if task.course else []
    logs = [setback(TaskLedger(project, name), task)] if any(each.failed for each in judged) else []
    return render.about(project, name, *logs, must_pass=True)
