import click

from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.steer import feedback


@define("feedback")
@options.name
@click.argument("text")
def command(name: str, text: str) -> Reply:
    """Tell the worker something, at any time. The task does not pass until it is delivered."""
    project = opened()
    feedback(project, name, text)
    return render.about(project, name)
