import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.steer import cancel


@define("cancel")
@options.name
@click.argument("reason", default="")
def command(name: str, reason: str) -> Reply:
    """End a task and remove its worktree. No commit or edit is lost."""
    project = opened()
    kept = cancel(project, name, reason)
    reply = render.about(project, name)
    return Reply({**reply.data, "kept": kept}, [*reply.lines, f"  {kept}"])
