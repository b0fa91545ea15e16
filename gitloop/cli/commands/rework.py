import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.review.decide import object_to


@define("rework")
@options.name
@click.argument("reason")
def command(name: str, reason: str) -> Reply:
    """Send a task back to its worker, with the reason."""
    project = opened()
    object_to(project, name, "REWORK", reason)
    return render.about(project, name)
