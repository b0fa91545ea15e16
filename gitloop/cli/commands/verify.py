import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.ledger.project import Project
from gitloop.ledger.tasks import TaskLedger
from gitloop.tasks.prompt import setback
from gitloop.tasks.verify import verify


@define("verify")
@options.name
@click.option("--fresh", is_flag=True, help="Run the checks even if they already passed on this tree.")
@click.option("--drop-feedback", is_flag=True, help="Count feedback as dealt with, though no agent has seen it.")
@click.option("--update", is_flag=True, help="First move the work onto the tip of its target.")
@options.no_sandbox
def command(name: str, fresh: bool, drop_feedback: bool, update: bool, no_sandbox: bool) -> Reply:
    """Checkpoint the worktree as it is, and run the checks."""
    project = opened(no_sandbox)
    if update:
        from gitloop.tasks.update import bring_up_to_date

        if bring_up_to_date(project, name, check=False).state == "conflict":
            return render.about(project, name, must_pass=True)
    return verified(project, name, fresh=fresh, drop_feedback=drop_feedback)


def verified(project: Project, name: str, *, fresh: bool = False, drop_feedback: bool = False) -> Reply:
    """Verify a task, and reply with the log of whatever failed."""
    task = verify(project, name, fresh=fresh, drop_feedback=drop_feedback)
    if task.checked:
        failed = bool(task.checked.failed)
    else:
        failed = any(judged.failed for judged in task.steps.setbacks) if task.steps else False
    logs = [setback(TaskLedger(project, name), task)] if failed else []
    reply = render.about(project, name, *logs, must_pass=True)
    if task.state == "verify-failed" and reply.data["worktree"]:
        return reply._replace(lines=[f"Worktree: {reply.data['worktree']}", *reply.lines])
    return reply
