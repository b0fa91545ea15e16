import click

from gitloop.base.text import one_line
from gitloop.cli import options, render
from gitloop.cli.base import Family, Reply, opened
from gitloop.landing import pull_requests


@click.group("pr", cls=Family)
def command() -> None:
    """Look at the forge's issues and pull requests, and merge or close a task's."""


@command.command("triage")
def triage() -> Reply:
    """List open pull requests and issues, each with a next step. It changes nothing."""
    rows = pull_requests.triage(opened())
    lines = [f"#{row['number']} {one_line(row['title'], 50)} ({row['status']}): {row['next_command']}" for row in rows]
    return Reply({"items": rows}, lines or ["Nothing is open."])


@command.command("merge")
@options.name
@click.option("--method", type=click.Choice(["squash", "rebase", "merge"]), default="squash", help="Squash by default.")
def merge(name: str, method: str) -> Reply:
    """Ask the forge to merge a task's pull request, only if it still holds the accepted commit."""
    project = opened()
    pull_requests.merge(project, name, method)
    return render.about(project, name)


@command.command("close")
@options.name
def close(name: str) -> Reply:
    """Close a task's pull request. The task stays as it is."""
    project = opened()
    pull_requests.close(project, name)
    return render.about(project, name)
