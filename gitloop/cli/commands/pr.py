import click

from gitloop.base.text import one_line
from gitloop.cli import options, render
from gitloop.cli.base import Family, Reply, opened
from gitloop.landing import pull_requests


@click.group("pr", cls=Family)
def command() -> None:
    """Look at the forge's issues and pull requests, share a task as one, or check them in CI."""


@command.command("triage")
def triage() -> Reply:
    """List open pull requests and issues, each with a next step. It changes nothing."""
    rows = pull_requests.triage(opened())
    lines = [f"#{row['number']} {one_line(row['title'], 50)} ({row['status']}): {row['next_command']}" for row in rows]
    return Reply({"items": rows}, lines or ["Nothing is open."])


@command.command("draft")
@options.name
def draft(name: str) -> Reply:
    """Share a task's work as a draft pull request. Its reviews become feedback, and each new round updates it."""
    from gitloop.landing import proposing

    project = opened()
    return render.about(project, name, proposing.draft(project, name))


@command.command("check")
@click.argument("numbers", nargs=-1, type=options.COUNT, metavar="[N...]")
def check(numbers: tuple[int, ...]) -> Reply:
    """In CI: verify the open pull requests, record their approvals, and set the status `git loop` on each.

    It exits 0 whatever their checks found, since the status says that.
    """
    from gitloop.landing import request_check

    found = request_check.check(opened(), numbers)
    lines = [f"#{each.number} {each.result}: {one_line(each.text, 300)}" for each in found]
    return Reply(
        {"requests": [each._asdict() for each in found]}, lines or ([] if numbers else ["No pull request is open."])
    )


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
