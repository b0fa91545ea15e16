import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.review.decide import object_to


@define("block")
@options.name
@click.argument("reason")
def command(name: str, reason: str) -> Reply:
    """Hold a task until a person runs or verifies it again."""
    project = opened()
    object_to(project, name, "BLOCKED", reason)
    return render.about(project, name)
