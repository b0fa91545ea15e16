from gitloop.cli import options, render
from gitloop.cli.base import Reply, define, opened
from gitloop.tasks.steer import stop


@define("stop")
@options.name
def command(name: str) -> Reply:
    """End the worker and all that it started. Its edits are kept."""
    project = opened()
    stop(project, name)
    return render.about(project, name)
